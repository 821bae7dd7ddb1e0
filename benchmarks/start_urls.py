"""Whether a page costs the same CPU in a crawl of ten times as many start URLs.

python benchmarks/start_urls.py [COUNT] [--shape NAME]

The time is the worker's own, from its first page to its exit, so that its start does not flatter
the larger crawl. The parser processes, which keep no scope, are left out for the same reason.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import psutil
from measuring import SCRAPIX, environment

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.site import Site, html, redirect

GOAL = 1.2
SHAPES = {"no extension": "/page/{}/text", "redirecting": "/old/{}"}


def crawl(path, count):
    """CPU milliseconds a page, and the lines that the crawl printed besides its progress."""
    at_first_page = []

    def answer(hit):
        if not at_first_page:
            at_first_page.append(sum(worker.cpu_times()[:2]))
        if hit.path.startswith("/old/"):
            return redirect(f"/page/{hit.path[5:]}/text")
        return html(hit.path) if hit.path.endswith("/text") else missing

    with Site() as site, tempfile.TemporaryDirectory() as folder:
        missing, site.fallback = site.fallback, answer
        config, log = Path(folder, "config.json"), Path(folder, "log")
        config.write_text(json.dumps({"start_urls": [site / path.format(n) for n in range(count)]}))
        with log.open("w") as output:
            command = [SCRAPIX, "crawl", "-f", config]
            variables = environment(SCRAPIX_STATE_DIR=folder)
            worker = psutil.Popen(command, env=variables, stdout=output, stderr=output)
            # Its times can be read until it is reaped.
            os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)
            seconds = sum(worker.cpu_times()[:2]) - at_first_page[0]
        lines = [it for it in log.read_text().splitlines() if not it.startswith("running: ")]
        if worker.wait() or len({it for it in site.asked if it.endswith("/text")}) < count:
            raise SystemExit("\n".join(["the crawl is incomplete:", *lines[-5:]]))
        return 1000 * seconds / count, len(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("count", nargs="?", type=int, default=1000, help="the smaller crawl's")
    parser.add_argument("--shape", action="append", choices=SHAPES)
    arguments = parser.parse_args()
    for name in arguments.shape or SHAPES:
        costs = []
        for count in (arguments.count, 10 * arguments.count):
            cost, lines = crawl(SHAPES[name], count)
            costs.append(cost)
            print(f"{name:13} {count:7,} URLs {cost:6.2f} ms a page {lines:3} lines", flush=True)
        print(f"{name:13} x{costs[1] / costs[0]:.2f}; the goal is x{GOAL}")


if __name__ == "__main__":
    main()
