"""How often a reader's query finds the right page: `python -m benchmarks.search.relevance FOLDER`.

Each site is crawled once, with default settings, and its documents are written to both indexes.
"Meilisearch, directly" is the query as typed, sent to the server under our default settings.
"""

import argparse
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.search.pagefind import pagefind_results
from benchmarks.search.sites import SITES, documents, page_name, queries
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.search import run
from scrapix_scrapy.search.hits import SearchRequest
from scrapix_scrapy.stores.index import open_index
from tests.support.servers import MeilisearchServer

CONTENDERS = ("embedded", "meilisearch", "direct", "pagefind")


def filled_index(site, folder, server=None):
    keys = {"meilisearch": {"url": server.url, "api_key": server.key}} if server else {}
    index = open_index(
        CrawlConfig(start_urls=["http://localhost/"], index_uid=site, **keys), folder
    )
    if not index.exists():
        assert index.write(documents(site, folder)) == {}
    return closing(index)


def sections(index, query, limit=5):
    return [hit["_section"] for hit in run.search(index, SearchRequest(query, limit))["hits"]]


def results(contender, site, texts, folder, server):
    """The first five URLs for each query."""
    if contender == "pagefind":
        return pagefind_results(site, documents(site, folder), texts, folder)
    with filled_index(site, folder, None if contender == "embedded" else server) as index:
        if contender == "direct":
            asked = {"limit": 5, "attributesToRetrieve": ["url"]}
            replies = (index.native_search(asked | {"q": text}) for text in texts)
            return [[hit["url"] for hit in reply["hits"]] for reply in replies]
        return [[each["url"] for each in sections(index, text)] for text in texts]


def score(contender, labelled, folder, server, show_misses):
    places = defaultdict(list)
    began = time.perf_counter()
    for site in SITES:
        rows = [row for row in labelled if row.site == site]
        found = results(contender, site, [row.query for row in rows], folder, server)
        for row, urls in zip(rows, found, strict=True):
            names = list(map(page_name, urls))
            place = next((n for n, name in enumerate(names, 1) if name in row.pages), None)
            for part in ("all", row.kind, site):
                places[part].append(place)
            if show_misses and place != 1:
                print(f"  {place or '-'} {row.query!r} wants {row.pages[0]}: {' '.join(names[:3])}")
    print(f"{contender} ({time.perf_counter() - began:.0f} s): first, top five, of")
    print(
        "; ".join(
            f"{k} {it.count(1)} {len(it) - it.count(None)} {len(it)}" for k, it in places.items()
        )
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the crawls and the indexes between runs")
    parser.add_argument("--half", choices=["seen", "unseen"], default="seen")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--misses", action="store_true", help="list the queries that went wrong")
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        server = None
        if {"meilisearch", "direct"} & set(arguments.only):
            server = stack.enter_context(MeilisearchServer(folder / "meilisearch"))
        for contender in arguments.only:
            score(contender, queries(arguments.half), folder, server, arguments.misses)


if __name__ == "__main__":
    main()
