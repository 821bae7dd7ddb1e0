"""Whole-process time to crawl a manual behind nginx: `python -m benchmarks.speed`.

The contenders take turns, with 16 requests at once and no delay, and nginx's log confirms that
each fetched the same pages.
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from tests.support.servers import DJANGO_MANUAL, NginxServer

PROJECT = Path(__file__).parents[1]
SCRAPIX = Path(sys.executable).with_name("scrapix")
PEERS = [sys.executable, PROJECT / "benchmarks" / "peer_spiders.py"]
FIRST, AGAIN = "Scrapix, first crawl", "Scrapix, nothing changed"
OBVIOUS, FLOOR = "Scrapy, LinkExtractor, markdownify, datasketch", "Scrapy only fetching"


def timed(nginx, command):
    """The seconds that it took, and the status of each path that it asked for."""
    nginx.access_log.write_text("")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("REDIS", "MEILI"))}
    began = time.perf_counter()
    subprocess.run(command, check=True, env=environment)
    seconds = time.perf_counter() - began
    lines = map(str.split, nginx.access_log.read_text().splitlines())
    return seconds, {path: status for status, _, path in lines}


def one_round(nginx, folder, with_obvious):
    url = nginx.url + "/"
    scrapix = [SCRAPIX, "crawl", url, "--concurrency", "16", "--silent", "--state-dir", folder]
    seconds, asked = timed(nginx, scrapix)
    yield FIRST, seconds
    pages = {path for path, status in asked.items() if status == "200"}
    # The floor gets the dead links too, since a crawl has to try them each time.
    (folder / "urls.txt").write_text("\n".join(nginx.url + path for path in asked))
    others = [(AGAIN, scrapix, "304"), (FLOOR, [*PEERS, "floor", url, folder], "200")]
    others += [(OBVIOUS, [*PEERS, "obvious", url, folder], "200")] * with_obvious
    for name, command, expected in others:
        seconds, answers = timed(nginx, command)
        if differing := pages ^ {path for path, status in answers.items() if status == expected}:
            sys.exit(f"{name} did not get the same pages: {sorted(differing)[:5]}")
        yield name, seconds
    print(f"{len(pages)} pages and {len(asked) - len(pages)} other requests", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--site", type=Path, default=DJANGO_MANUAL)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-obvious", action="store_true", help="leave the slowest one out")
    arguments = parser.parse_args()
    for code in (PROJECT / "scrapix_scrapy", sysconfig.get_path("purelib")):
        compileall.compile_dir(code, quiet=2, workers=0)
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, NginxServer(scratch, arguments.site) as nginx:
        for number in range(arguments.rounds):
            folder = Path(scratch) / f"round-{number}"
            for name, seconds in one_round(nginx, folder, not arguments.no_obvious):
                times[name].append(seconds)
    medians = {name: statistics.median(each) for name, each in times.items()}
    for name, median in medians.items():
        each = ", ".join(f"{seconds:.1f}" for seconds in times[name])
        print(f"{name:<48}{median:6.1f} s  {median / medians[FLOOR]:5.2f} x the floor  ({each})")
    if OBVIOUS in medians:
        print(f"Scrapix is {medians[OBVIOUS] / medians[FIRST]:.1f} times as fast as that stack")


if __name__ == "__main__":
    main()
