"""Time and memory as a crawl grows, and throughput as workers join.

python -m benchmarks.scale growth|workers
"""

import argparse
import json
import random
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from itertools import accumulate
from pathlib import Path

import psutil
import redis

from benchmarks.measuring import SCRAPIX, environment, megabytes
from tests.support.running import save, wait_until
from tests.support.servers import NginxServer, RedisServer
from tests.support.site import Reply, Site, tree

HOSTS = [f"127.0.1.{number}" for number in range(1, 101)]
WORDS = [f"w{number}" for number in range(50_000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
LATENCY, WINDOW = 0.5, 20


def path_of(number):
    return f"/guide/section-{number % 50}/page-{number}.html" if number else "/index.html"


def write_site(root, pages_a_host):
    """Pages of 400 words and up to 30 links: five children, a menu and some others."""
    pick = random.Random(1)
    for host in HOSTS:
        for number in range(pages_a_host):
            children = range(5 * number + 1, min(5 * number + 6, pages_a_host))
            targets = [*children, *range(15), *pick.choices(range(pages_a_host), k=10)]
            menu = "".join(f'<a href="{path_of(each)}">Page {each}</a>' for each in targets)
            title = f"Page {number} of {host}"
            texts = (" ".join(pick.choices(WORDS, cum_weights=ZIPF, k=100)) for _ in range(4))
            body = "".join(f"<h2>Part {at}</h2><p>{text}</p>" for at, text in enumerate(texts))
            file = Path(f"{root}/{host}{path_of(number)}")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(
                f"<title>{title}</title><nav>{menu}</nav><main><h1>{title}</h1>{body}</main>"
            )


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
    write_site(folder / "site", pages // len(HOSTS))
    nginx = NginxServer(folder / "nginx", folder / "site" / "$host")
    nginx.directives = "".join(f"listen {host}:{nginx.port}; " for host in HOSTS)
    urls = [f"http://{host}:{nginx.port}{path_of(0)}" for host in HOSTS]
    with nginx, RedisServer(folder / "redis") as server:
        for back_end, redis_url in [("SQLite", ""), ("Redis", server.url)]:
            (folder / back_end).mkdir()
            status, peak = measure_crawl(folder / back_end, urls, redis_url)
            assert status["pages"]["new"] == pages, status
            # The job's own time leaves out the start-up, which would flatter the larger crawl.
            yield back_end, 1000 * status["duration_seconds"] / pages, peak
        sizes = bytes_by_key(server.url).most_common(6)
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
