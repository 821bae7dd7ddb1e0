"""A crawl and a re-crawl with several workers, and what each tenth of the pages costs.

python -m benchmarks.large_crawl FOLDER [--pages 1000000] [--server kvrocks] [--workers 2]
"""

import argparse
import json
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import redis

from benchmarks.generated_site import serve_site, write_site
from benchmarks.measuring import SCRAPIX, environment, megabytes
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.jobs.state import State
from tests.support.running import save
from tests.support.servers import KvrocksServer, RedisServer, ValkeyServer

SERVERS = {"kvrocks": KvrocksServer, "redis": RedisServer, "valkey": ValkeyServer}
COLUMNS = (
    "pages",
    "ms",
    "worker CPU ms",
    "server CPU ms",
    "worker MB",
    "server MB",
    "server disk MB",
)


def cpu_seconds(processes):
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def disk_megabytes(folder):
    total = 0
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += file.stat().st_blocks * 512
    return total / 2**20


class Meter:
    """Prints the time of a page since the last row, and the memory and disk that are in use."""

    def __init__(self, crawler, server):
        self.crawler, self.server = psutil.Process(crawler.pid), server
        self.last = self._read(0, [])
        print(*(f"{name:>15}" for name in COLUMNS), flush=True)

    def _read(self, pages, workers):
        server = cpu_seconds([psutil.Process(self.server.process.pid)])
        return pages, time.monotonic(), cpu_seconds(workers), server

    def row(self, pages):
        workers = [self.crawler, *self.crawler.children(recursive=True)]
        now = self._read(pages, workers)
        count, *seconds = (new - old for new, old in zip(now, self.last, strict=True))
        self.last = now
        server = megabytes([psutil.Process(self.server.process.pid)])
        sizes = megabytes(workers), server, disk_megabytes(self.server.folder)
        times = (f"{1000 * each / count:15.2f}" for each in seconds)
        print(f"{pages:15,}", *times, *(f"{size:15.0f}" for size in sizes), flush=True)


def crawl(folder, server, urls, options, outcome):
    command = [SCRAPIX, "crawl", "-f", save(folder, {"start_urls": urls}), "--json", "--silent"]
    command += ["--concurrency", "64", "--workers", str(options.workers)]
    variables = environment(SCRAPIX_STATE_DIR=folder / "state", REDIS_URL=server.url)
    began, peak = time.monotonic(), 0
    with (
        subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as crawler,
        closing(State.open(Environment(redis_url=server.url))) as state,
    ):
        meter, tenth = Meter(crawler, server), options.pages // 10
        while crawler.poll() is None:
            running = (job.state() for job in state.jobs())
            done = sum(it.counters.get(outcome, 0) for it in running if it.status == "running")
            if done // tenth > meter.last[0] // tenth:
                meter.row(done)
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, megabytes(meter.crawler.children(recursive=True)))
            time.sleep(2)
        status = json.load(crawler.stdout)
    assert (crawler.returncode, status["pages"][outcome]) == (0, options.pages), status
    seconds, since_row = time.monotonic() - began, time.monotonic() - meter.last[1]
    print(
        f"{options.pages:,} {outcome} in {seconds:.0f} s, {since_row:.0f} s after the last row; "
        f"the workers' peak was {peak:.0f} MB",
        flush=True,
    )


def print_stored(folder, server, pages):
    sizes = {name: disk_megabytes(folder / "state" / name) for name in ("indexes", "archive")}
    with redis.Redis.from_url(server.url, protocol=2) as client:
        if isinstance(server, KvrocksServer):
            sizes["state, with its log"] = disk_megabytes(server.folder)
            sizes["state, in tables"] = client.info("keyspace")["used_db_size"] / 2**20
        else:
            sizes["state"] = client.info("memory")["used_memory"] / 2**20
    print("Bytes a page:", {name: round(size * 2**20 / pages) for name, size in sizes.items()})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new one, with 10 GB for a million pages")
    parser.add_argument("--pages", type=int, default=1_000_000)
    parser.add_argument("--server", choices=SERVERS, default="kvrocks")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    folder = options.folder.absolute()
    if not (folder / "site").exists():
        write_site(folder / "site", options.pages, parts=1, menu=5, others=2)
    nginx, urls = serve_site(folder / "nginx", folder / "site")
    with nginx, SERVERS[options.server](folder / "server") as server:
        for outcome in ("new", "unchanged"):
            crawl(folder, server, urls, options, outcome)
            print_stored(folder, server, options.pages)


if __name__ == "__main__":
    main()
