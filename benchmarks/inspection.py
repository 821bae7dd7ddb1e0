"""CPU time and memory of `scrapix inspect` and `scrapix report` as a site's ledger grows.

python -m benchmarks.inspection
"""

import os
import random
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.measuring import SCRAPIX
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.frontier.messages import Outcome, Rules, SyncRequest
from scrapix_scrapy.jobs.job import JobRecord
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.stores.ledger import Entry, Ledger
from scrapix_scrapy.urls.identity import request_key

HOME, GONE = "http://site.test/", "http://site.test/gone"


def write_state(folder, size):
    """A made-up ledger. Each page has a menu of 20 links, 10 others, and one that is broken."""
    pick, urls = random.Random(1), [f"{HOME}guide/page-{number}.html" for number in range(size)]
    os.environ["SCRAPIX_STATE_DIR"] = str(folder)
    with closing(State.open(Environment.read())) as state:
        config = {"start_urls": [HOME]}
        job = state.add_job(JobRecord("job", "site", "", "site", "docs", "site", 0, False, config))
        job.frontier.open(None)
        missing = Outcome(request_key(GONE), GONE, "failed", "HTTP 404", 404)
        job.frontier.sync("worker", SyncRequest(notes=[missing]), Rules())
        for first in range(0, size, 1000):
            entries = {
                request_key(url): Entry(url, packed_links=Entry.pack_links(links))
                for url in urls[first : first + 1000]
                for links in [[*urls[:20], *pick.choices(urls, k=10), GONE]]
            }
            Ledger(state.store, "site").put_many(entries)


def measure(*arguments):
    with subprocess.Popen([SCRAPIX, *arguments], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


def main():
    print("| Pages | `inspect` | `report --csv` |\n|---|---|---|")
    for size in (1000, 10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            write_state(Path(folder), size)
            inspect = measure("inspect", GONE, "--index-uid", "docs", "--json")
            print(f"| {size:,} | {inspect} | {measure('report', 'job', '--csv')} |", flush=True)


if __name__ == "__main__":
    main()
