"""The arrays of common keys change no result, whatever was written and deleted."""

import random
import sqlite3
from contextlib import closing

from scrapix_scrapy.search.hits import SearchRequest
from scrapix_scrapy.stores.index import open_index_by_uid
from scrapix_scrapy.stores.index.sqlite import common_keys

WORDS = ["walrus", "walruses", "walnut", "tusk", "whisker", "ice", "floe", "clam", "海象"]


def test_results_are_the_same_with_and_without_them(tmp_path, monkeypatch):
    monkeypatch.setattr(common_keys, "BLOCK", 16)

    def history(name):
        draw, results = random.Random(1), []
        with closing(open_index_by_uid(name, None, tmp_path)) as index:
            for turn in range(12):
                uids = [f"p{draw.randrange(15 * (turn + 1))}" for _ in range(30)]
                words = WORDS[: 3 + turn]
                texts = (" ".join(draw.choices(words, k=draw.randint(1, 9))) for _ in uids)
                index.write([{"uid": a, "content": b} for a, b in zip(uids, texts, strict=True)])
                index.delete([*uids[:4], "unknown"])
                if turn == 5:
                    with closing(sqlite3.connect(index.location)) as db:
                        db.executescript(
                            "DROP TABLE common_keys; DROP TABLE common_postings;"
                            "PRAGMA user_version = 2"
                        )
                for query in ("wal", "tusk ice", "clam floe walrus", "海象"):
                    found = index.find(SearchRequest(query, 200))
                    results.append([(hit.document["uid"], hit.coverage) for hit in found.hits])
        with closing(sqlite3.connect(index.location)) as db:
            return results, db.execute("SELECT count(*) FROM common_keys").fetchone()[0]

    plain, none = history("plain")
    monkeypatch.setattr(common_keys, "CHOOSE_EVERY", 20)
    copied, some = history("copied")
    assert none == 0 < some
    assert all(plain[-4:])
    assert copied == plain
