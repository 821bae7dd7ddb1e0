"""Crawl seeded sites through outages mixed with real edits, and check the index after each.

python -m benchmarks.bad_nights [COUNT] [--seed N]

Pages are parsed in this process: starting the parsers would take most of each small crawl.
"""

import argparse
import os
import pickle
import sys
import tempfile
import time
from collections import Counter

from scrapix_scrapy.parsing.pool import ParserPool
from tests.support.bad_nights import Nights

NIGHTS_FOR_A_SITE = 20


async def parse_here(pool, function, *arguments):
    parser = pickle.loads(pickle.loads(pool._setup)[0])
    return function(parser, *arguments)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=500, help="bad nights")
    parser.add_argument("--seed", type=int, default=1, help="of the first site")
    arguments = parser.parse_args()
    # A retry waits for seconds, and ends as the first try did.
    os.environ["MAX_RETRIES"] = "0"
    ParserPool.run, ParserPool.warm_up = parse_here, lambda _: None
    seen, problems, began = Counter(), 0, time.monotonic()
    for seed, done in enumerate(range(0, arguments.count, NIGHTS_FOR_A_SITE), arguments.seed):
        with tempfile.TemporaryDirectory() as folder, Nights(seed) as nights:
            os.environ["SCRAPIX_STATE_DIR"] = folder
            for problem in nights.run(min(NIGHTS_FOR_A_SITE, arguments.count - done)):
                print(f"seed {seed}, {problem}", flush=True)
                problems += 1
            seen += nights.seen + Counter([f"language: {nights.language}"])
    for name, count in sorted(seen.items()):
        print(f"{count:>7,} {name}")
    print(f"{arguments.count} bad nights, {problems} problems")
    print(f"{time.monotonic() - began:.0f} s, {time.process_time():.0f} s of them on the CPU")
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
