"""Memory while a client-rendered site is crawled: `python -m benchmarks.browser_memory [PAGES]`.

Every page leaks 5 MB in the browser and fills its local storage. Memory is the proportional set
size of the crawler and all that it starts, so pages that processes share count once.
"""

import json
import statistics
import sys
import tempfile
import time

import psutil

from benchmarks.measuring import megabytes
from tests.support.apps import APP, app, data, is_alive, script
from tests.support.running import config_for, start
from tests.support.site import Site

LEAK = """window.leak = new Uint8Array(5e6).fill(1);
localStorage[location.pathname] = "x".repeat(10000);"""
PARTS = 5
ALLOWED_GROWTH = 1.15


def main(pages):
    paths = ["/", *(f"/p{number}" for number in range(1, pages))]
    routes = {path: data(path, *paths[at * 10 + 1 : at * 10 + 11]) for at, path in enumerate(paths)}
    samples, seen = [[] for _ in range(PARTS)], set()
    with (
        Site(app(routes) | {"/app.js": script(LEAK + APP)}) as site,
        tempfile.TemporaryDirectory() as state,
    ):
        config = json.dumps(config_for(site, crawler_type="browser"))
        arguments = "crawl", "-f", config, "--json", "--silent"
        with start("scrapix", *arguments, env={"SCRAPIX_STATE_DIR": state}, stderr=None) as crawler:
            root = psutil.Process(crawler.pid)
            while crawler.poll() is None:
                family = [root, *root.children(recursive=True)]
                seen.update(family)
                done = sum(path.startswith("/data/") for path in site.asked)
                if 0 < done < pages:
                    samples[done * PARTS // pages].append(megabytes(family))
                time.sleep(1)
            status = json.load(crawler.stdout)

    medians = [statistics.median(part) for part in samples]
    for part, median in enumerate(medians):
        print(f"up to page {(part + 1) * pages // PARTS:<4} {median:5.0f} MB")
    # The first part has the start-up in it.
    growth, left = medians[-1] / medians[1], sum(map(is_alive, seen))
    indexed, seconds = status["pages_indexed"], status["duration_seconds"]
    print(f"last part / second part: {growth:.2f}")
    print(f"{indexed} pages indexed in {seconds:.0f} s; {left} processes left")
    return growth > ALLOWED_GROWTH or left > 0 or indexed != pages


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 300))
