"""The embedded index's time to answer: `python -m benchmarks.search.latency FOLDER`.

A page is four to eight sections drawn from the English sites, with three made-up words so that the
vocabulary grows as a real one does. The first run builds the index, or carries on with a build
that was stopped, and later runs time it. Each query opens the file anew, as the API does.
"""

import argparse
import random
import statistics
import string
import time
from contextlib import closing
from pathlib import Path

from benchmarks.search.sites import SEED, documents, queries
from scrapix_scrapy.search import run
from scrapix_scrapy.search.hits import SearchRequest
from scrapix_scrapy.search.passages import passages
from scrapix_scrapy.stores.index import open_index_by_uid

ENGLISH = ("django", "python", "postgresql", "git")
BATCH = 2000


def real_sections(folder):
    found = (it for site in ENGLISH for each in documents(site, folder) for it in passages(each))
    return [it for it in found if it.anchor and it.heading and not it.is_continued]


def page(number, sections):
    draw = random.Random(SEED + number)
    chosen, outline, content = draw.sample(sections, draw.randint(4, 8)), [], ""
    for each in chosen:
        place = {"start": len(content), "level": 2, "heading": each.heading, "anchor": each.anchor}
        outline.append(place | ({"entry": True} if each.is_entry else {}))
        content += each.text[:2000].strip() + " "
    content += " ".join("".join(draw.choices(string.ascii_lowercase, k=n)) for n in (6, 8, 10))
    return {
        "uid": f"p{number}",
        "url": f"https://example.com/{number}",
        "title": chosen[0].heading,
        "content": content,
        "language": "en",
        "version": str(number % 10),
        "_outline": outline,
    }


def milliseconds(ask, texts):
    wall, cpu = [], []
    for text in texts:
        began, began_cpu = time.perf_counter(), time.process_time()
        ask(text)
        wall.append(1000 * (time.perf_counter() - began))
        cpu.append(1000 * (time.process_time() - began_cpu))
    return "; ".join(
        f"{name} median {statistics.median(times):.1f} ms, "
        f"95th percentile {statistics.quantiles(times, n=20)[-1]:.1f} ms"
        for name, times in (("wall", wall), ("CPU", cpu))
    )


def english_queries():
    return [it.query for half in ("seen", "unseen") for it in queries(half) if it.site in ENGLISH]


def large_index(folder):
    return closing(open_index_by_uid("large", None, folder / "large"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as for benchmarks.search.relevance")
    parser.add_argument("--pages", type=int, default=100_000)
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    with large_index(folder) as index:
        starts = range(0, arguments.pages, BATCH)
        if missing := [start for start in starts if not index.get([f"p{start}"])]:
            sections, began = real_sections(folder), time.process_time()
            for start in missing:
                index.write([page(number, sections) for number in range(start, start + BATCH)])
            seconds = time.process_time() - began
            print(f"{len(missing) * BATCH:,} pages made and written in {seconds:.0f} s of CPU")
            return
        print(f"{arguments.pages:,} pages, {Path(index.location).stat().st_size / 1e6:,.0f} MB")
    for name, options in {
        "ten hits with snippets": {},
        "and a filter that passes a tenth": {"filter": "version = 3"},
        "and a facet": {"facets": ["version"]},
    }.items():

        def ask(text, options=options):
            with large_index(folder) as index:
                return run.search(index, SearchRequest(text, 10, **options))

        print(f"{name}: {milliseconds(ask, english_queries())}", flush=True)


if __name__ == "__main__":
    main()
