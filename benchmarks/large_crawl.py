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
TIMES = "ms a page", "workers' CPU", "server's CPU"
SIZES = "workers' MB", "server's MB", "tables, MB", "log, MB", "index, MB", "archive, MB"


def cpu_seconds(processes):
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def disk_megabytes(folder, *patterns):
    total = 0
    for pattern in patterns or ["*"]:
        for file in folder.rglob(pattern):
            with suppress(FileNotFoundError):
                total += file.stat().st_blocks * 512
    return total / 2**20


def stored_megabytes(folder):
    return [
        disk_megabytes(folder / "server", "*.sst"),
        disk_megabytes(folder / "server", "*.log", "*.aof", "*.rdb"),
        disk_megabytes(folder / "state" / "indexes"),
        disk_megabytes(folder / "state" / "archive"),
    ]


class Meter:
    """Prints the times of a page since the last row, and the memory and disk that are in use."""

    def __init__(self, folder, crawler, server):
        self.folder, self.crawler = folder, psutil.Process(crawler.pid)
        self.server = [psutil.Process(server.process.pid)]
        self.pages, self.clocks = 0, (time.monotonic(), 0, cpu_seconds(self.server))
        self.peak = 0
        print(*(f"{name:>12}" for name in ("pages", *TIMES, *SIZES)), flush=True)

    def sample(self, pages, *, prints):
        workers = [self.crawler, *self.crawler.children(recursive=True)]
        self.peak = max(self.peak, memory := megabytes(workers))
        if prints:
            clocks = time.monotonic(), cpu_seconds(workers), cpu_seconds(self.server)
            spent = (new - old for new, old in zip(clocks, self.clocks, strict=True))
            times = [f"{1000 * each / (pages - self.pages):12.2f}" for each in spent]
            sizes = memory, megabytes(self.server), *stored_megabytes(self.folder)
            print(f"{pages:12,}", *times, *(f"{size:12.0f}" for size in sizes), flush=True)
            self.pages, self.clocks = pages, clocks


def crawl(folder, server, urls, options, outcome):
    command = [SCRAPIX, "crawl", "-f", save(folder, {"start_urls": urls}), "--json", "--silent"]
    command += ["--concurrency", "64", "--workers", str(options.workers), "--job", outcome]
    variables = environment(SCRAPIX_STATE_DIR=folder / "state", REDIS_URL=server.url)
    began, tenth, first_page = time.monotonic(), options.pages // 10, 0
    with (
        subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as crawler,
        closing(State.open(Environment(redis_url=server.url))) as state,
    ):
        meter = Meter(folder, crawler, server)
        while crawler.poll() is None:
            job = state.find_job(outcome)
            done = job.state().counters.get(outcome, 0) if job else 0
            first_page = first_page or (done and time.monotonic())
            with suppress(psutil.NoSuchProcess):
                meter.sample(done, prints=done // tenth > meter.pages // tenth)
            time.sleep(min(options.pages / 100_000, 5))
        status = json.load(crawler.stdout)
    assert (crawler.returncode, status["pages"][outcome]) == (0, options.pages), status
    ended = time.monotonic()
    print(
        f"{options.pages:,} {outcome} in {ended - began:.0f} s: {first_page - began:.0f} s to the "
        f"first page, and {ended - meter.clocks[0]:.0f} s after the last row. "
        f"The workers' peak was {meter.peak:.0f} MB",
        flush=True,
    )


def print_stored(folder, server, pages):
    with redis.Redis.from_url(server.url, protocol=2) as client:
        if isinstance(server, KvrocksServer):
            client.execute_command("COMPACT")
            time.sleep(1)
            while client.info("rocksdb")["is_compacting"] == "yes":
                time.sleep(1)
            state = disk_megabytes(server.folder, "*.sst") * 2**20
        else:
            state = client.info("memory")["used_memory"]
    index, archive = (round(size * 2**20 / pages) for size in stored_megabytes(folder)[2:])
    print(f"Bytes a page: state {state // pages:.0f}, index {index}, archive {archive}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new one, with 25 GB for a million pages")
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
