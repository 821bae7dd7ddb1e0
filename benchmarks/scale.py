"""Time and memory as a crawl grows, and throughput as workers join.

python -m benchmarks.scale growth|workers
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import redis

from benchmarks.generated_site import HOSTS, serve_site, write_site
from benchmarks.measuring import SCRAPIX, environment, megabytes
from tests.support.running import save, wait_until
from tests.support.servers import RedisServer
from tests.support.site import Reply, Site, tree

LATENCY, WINDOW = 0.5, 20


def start_crawl(folder, urls, redis_url, *options):
    config = save(folder, {"start_urls": urls})
    command = [SCRAPIX, "crawl", "-f", config, "--json", "--silent", *map(str, options)]
    variables = environment(SCRAPIX_STATE_DIR=folder / "state", REDIS_URL=redis_url)
    return subprocess.Popen(command, env=variables, stdout=subprocess.PIPE)


def measure_crawl(folder, urls, redis_url):
    """The job's status, and the peak megabytes of the crawler with its parsers."""
    with start_crawl(folder, urls, redis_url, "--concurrency", 32) as crawler:
        root, peak = psutil.Process(crawler.pid), 0
        while crawler.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, megabytes([root, *root.children(recursive=True)]))
            time.sleep(0.5)
        assert crawler.returncode == 0
        return json.load(crawler.stdout), peak


def bytes_by_key(redis_url):
    with redis.Redis.from_url(redis_url, decode_responses=True, socket_timeout=None) as client:
        sizes = Counter()
        for key in client.scan_iter():
            sizes[key.rpartition(":")[2]] += client.memory_usage(key, samples=0)
        return sizes


def crawl_generated_site(folder, pages):
    """Yields each back end, with its milliseconds a page and its peak megabytes."""
    write_site(folder / "site", pages)
    nginx, urls = serve_site(folder / "nginx", folder / "site")
    with nginx, RedisServer(folder / "redis") as server:
        for back_end, redis_url in [("SQLite", ""), ("Redis", server.url)]:
            (folder / back_end).mkdir()
            status, peak = measure_crawl(folder / back_end, urls, redis_url)
            assert status["pages"]["new"] == pages, status
            # The job's own time leaves out the start-up, which would flatter the larger crawl.
            yield back_end, 1000 * status["duration_seconds"] / pages, peak
        sizes = bytes_by_key(server.url).most_common(6)
        with redis.Redis.from_url(server.url) as client:
            sizes.append(("in all", client.info("memory")["used_memory"]))
    print("  bytes a page in Redis:", ", ".join(f"{key} {size // pages}" for key, size in sizes))


def growth(sizes):
    first = {}
    for pages in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            for back_end, each, peak in crawl_generated_site(Path(scratch), pages):
                first_each, first_peak = first.setdefault(back_end, (each, peak))
                print(
                    f"{back_end}, {pages:,} pages: {each:.2f} ms a page ({each / first_each:.2f} x)"
                    f", peak {peak:.0f} MB ({peak / first_peak:.2f} x)",
                    flush=True,
                )


def pages_in_window(workers, on_redis):
    """What slow sites are asked for in WINDOW seconds, once every worker is under way."""
    slow = {path: Reply(page, wait=LATENCY) for path, page in tree(500, 20).items()}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sites = [stack.enter_context(Site(slow, host=host)) for host in HOSTS[:16]]
        redis_url = stack.enter_context(RedisServer(folder / "redis")).url if on_redis else ""
        options = "--concurrency", 16, "--workers", workers
        with start_crawl(folder, [site / "/" for site in sites], redis_url, *options) as crawler:
            wait_until(lambda: sites[0].asked)
            began = time.monotonic() + 5
            time.sleep(5 + WINDOW)
            crawler.terminate()
    return sum(began <= hit.at < began + WINDOW for site in sites for hit in site.page_hits)


def workers():
    for back_end in ("SQLite", "Redis"):
        one, four = (pages_in_window(count, back_end == "Redis") for count in (1, 4))
        print(f"{back_end}: one worker {one} pages, four {four} ({four / one:.2f} x)", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["growth", "workers"])
    parser.add_argument("--pages", type=int, nargs="+", default=[10_000, 100_000])
    arguments = parser.parse_args()
    if arguments.part == "growth":
        growth(arguments.pages)
    else:
        workers()
