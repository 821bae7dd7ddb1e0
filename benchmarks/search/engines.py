"""FTS5 against tantivy, as the embedded index's source of candidates.

`python -m benchmarks.search.engines FOLDER`, after `pip install tantivy` and the first run of
benchmarks.search.latency, whose pages and queries it takes. Writing is timed as CPU.
"""

import argparse
import sqlite3
import tempfile
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import tantivy

from benchmarks.search.latency import BATCH, english_queries, large_index, milliseconds
from scrapix_scrapy.search.query import expand, read_query
from scrapix_scrapy.search.ranking import CANDIDATES
from scrapix_scrapy.stores.index.sqlite.postings import Postings, highest_first


def keywords(text):
    return [f'"{term.text}"' for term in read_query(text, ["en"]).keywords]


class Fts5:
    name = "FTS5's own BM25"

    def __init__(self, folder):
        self.db = sqlite3.connect(folder / "fts5.sqlite3")
        self.db.execute(
            "CREATE VIRTUAL TABLE pages USING fts5(title, body, content = '', tokenize = porter)"
        )

    def write(self, rows):
        with self.db:
            self.db.executemany("INSERT INTO pages VALUES (?, ?)", rows)

    def best(self, text):
        query = "SELECT rowid FROM pages(?) ORDER BY bm25(pages, 5, 1) LIMIT ?"
        return self.db.execute(query, (" OR ".join(keywords(text)), CANDIDATES)).fetchall()


class Tantivy:
    name = "tantivy"

    def __init__(self, folder):
        schema = tantivy.SchemaBuilder()
        for field in ("title", "body"):
            schema.add_text_field(field, tokenizer_name="en_stem")
        self.index = tantivy.Index(schema.build(), str(folder))

    def write(self, rows):
        """A writer locks the index, so processes that share one must open it for each batch."""
        writer = self.index.writer(num_threads=1)
        for title, body in rows:
            writer.add_document(tantivy.Document(title=title, body=body))
        writer.commit()
        writer.wait_merging_threads()
        self.index.reload()

    def best(self, text):
        words = " ".join(keywords(text))
        query = self.index.parse_query(words, ["title", "body"], field_boosts={"title": 5})
        return self.index.searcher().search(query, CANDIDATES, count=False).hits

    def second_writer(self):
        _first = self.index.writer(num_threads=1)
        try:
            self.index.writer(num_threads=1)
        except ValueError as error:
            return str(error)
        return "accepted"


def our_best(db, text):
    postings, query = Postings(db), read_query(text, ["en"])
    expand(query, postings)
    scores, coverage = postings.score(query)
    return highest_first(np.flatnonzero(coverage), scores)[:CANDIDATES]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, texts = parser.parse_args().folder.absolute(), english_queries()
    with large_index(folder) as index, tempfile.TemporaryDirectory() as scratch:
        engines = Fts5(Path(scratch)), Tantivy(Path(scratch))
        seconds = dict.fromkeys(engines, 0)
        pages = ((each["title"], each["content"]) for each in index.scan())
        while rows := list(islice(pages, BATCH)):
            for engine in engines:
                began = time.process_time()
                engine.write(rows)
                seconds[engine] += time.process_time() - began
        for engine in engines:
            times = milliseconds(engine.best, texts)
            print(f"{engine.name}: written in {seconds[engine]:.0f} s; {times}", flush=True)
        with closing(sqlite3.connect(index.location)) as db:
            times = milliseconds(lambda text: our_best(db, text), texts)
        print(f"FTS5 as posting lists, with corrections and completions: {times}")
        print(f"A second writer in tantivy: {engines[1].second_writer()}")


if __name__ == "__main__":
    main()
