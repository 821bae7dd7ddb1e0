"""Recovery times, politeness, job control, Redis round trips and memory, with default settings.

python -m benchmarks.cluster [recovery] [politeness] [control] [round-trips] [memory]
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from statistics import median, quantiles
from unittest.mock import patch

from tests.support.fleet import Fleet, exit_code, hold, kill, open_state
from tests.support.relay import Relay
from tests.support.running import ask, config_for, save, wait_until
from tests.support.servers import RedisServer
from tests.support.site import Reply, Site, html, tree

BACK_ENDS = ("sqlite", "redis")


@contextmanager
def setting(back_end, pages=None):
    """A site, a fleet and a relay to Redis, all with state of their own."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        RedisServer(Path(scratch, "redis")) as redis,
        Relay(redis.port) as relay,
        Site(pages) as site,
        Fleet(scratch) as fleet,
    ):
        ports = {"redis": redis.port, "counted redis": relay.port}
        url = f"redis://127.0.0.1:{ports[back_end]}" if back_end in ports else ""
        with patch.dict(os.environ, REDIS_URL=url, SCRAPIX_STATE_DIR=f"{scratch}/state"):
            yield site, fleet, relay


def start_crawl(fleet, config, *options, **popen):
    return fleet.start("scrapix", "crawl", "-f", save(fleet.folder, config), *options, **popen)


def recovery():
    for back_end, is_remote in [("sqlite", False), ("redis", False), ("redis", True)]:
        with setting(back_end, tree(20)) as (site, fleet, _):
            held, config = hold(site, "/p1"), config_for(site)
            remote = {"SCRAPIX_STATE_DIR": f"{fleet.folder}/remote"} if is_remote else None
            first = start_crawl(fleet, config, env=remote)
            held.wait_until_asked()
            kill(first)
            killed_at = time.monotonic()
            start_crawl(fleet, config)
            wait_until(lambda held=held: held.asked == 2)
            seconds = time.monotonic() - killed_at
            held.release()
        where = "on another node" if is_remote else "by a rerun"
        print(f"{back_end}: a killed worker's page is fetched {where} after {seconds:.1f} s")


def start_three(site, fleet, *options):
    home = hold(site, "/")
    command = start_crawl(fleet, config_for(site), "--workers", 3, "--delay-ms", 100, *options)
    wait_until(lambda: site.asked and ask("jobs")[0]["workers"] == 3)
    home.release()
    return command


def politeness():
    for back_end in BACK_ENDS:
        with setting(back_end, tree(1000, 30)) as (site, fleet, _):
            assert exit_code(start_three(site, fleet, "--max-pages", 200)) == 0
        times = sorted(hit.at for hit in site.hits if hit.path not in ("/", "/robots.txt"))
        gaps = [1000 * (later - at) for at, later in pairwise(times)]
        print(
            f"{back_end}: three workers, 100 ms, max_pages 200: {len(site.asked)} pages; gaps in "
            f"ms: mean {sum(gaps) / len(gaps):.1f}, median {median(gaps):.1f}, "
            f"5th percentile {quantiles(gaps, n=20)[0]:.1f}, least {min(gaps):.1f}"
        )


def control():
    for back_end in BACK_ENDS:
        with setting(back_end, tree(1000, 30)) as (site, fleet, _), open_state() as state:
            start_three(site, fleet)
            wait_until(lambda site=site: len(site.asked) > 10)
            [job], took = state.jobs(), {}
            for change in (job.pause, job.resume, job.cancel):
                change()
                at = time.monotonic()
                time.sleep(3)
                since = [hit.at - at for hit in site.hits if hit.at > at]
                took[change.__name__] = min(since) if change == job.resume else max([0, *since])
        print(
            f"{back_end}: the site sees " + ", ".join(f"{k} in {v:.2f} s" for k, v in took.items())
        )


def round_trips():
    paths = list(tree(500))
    for name, pages, options in [
        ("5 links a page", tree(1000), []),
        ("500 links a page", {path: html(path, *paths) for path in paths}, []),
        ("a chain", tree(200, 1), ["--max-depth", 200]),
        ("100 ms delay", tree(200), ["--delay-ms", 100]),
        ("100 ms delay, a chain", tree(100, 1), ["--delay-ms", 100]),
        ("100 ms delay, three workers", tree(200), ["--delay-ms", 100, "--workers", 3]),
    ]:
        with setting("counted redis", pages) as (site, fleet, relay):
            assert exit_code(start_crawl(fleet, config_for(site), *options)) == 0
        assert len(site.asked) == len(pages)
        print(f"{name}: {len(relay.requests) / len(pages):.2f} round trips a page", flush=True)


def memory():
    """Peak resident size of the crawler, as sitemaps of 50,000 URLs go into the queue."""

    def listing(root, tag, urls):
        entries = "".join(f"<{tag}><loc>{url}</loc></{tag}>" for url in urls)
        return Reply(f"<{root}>{entries}</{root}>", content_type="application/xml")

    for back_end, sitemaps in [(name, size) for name in BACK_ENDS for size in (2, 20)]:
        with setting(back_end, {"/": html("Home")}) as (site, fleet, _):
            names = [f"/{number}.xml" for number in range(sitemaps)]
            site.pages["/sitemap.xml"] = listing(
                "sitemapindex", "sitemap", map(site.__truediv__, names)
            )
            for name in names:
                urls = (site / f"{name[:-4]}/page-{number}" for number in range(50_000))
                site.pages[name] = listing("urlset", "url", urls)
            command, peak = start_crawl(fleet, config_for(site), "--max-pages", 1), 0
            while command.poll() is None:
                sample = ["ps", "-o", "rss=", "-p", str(command.pid)]
                peak = max(peak, int(subprocess.run(sample, capture_output=True).stdout or 0))
                time.sleep(0.2)
            assert command.returncode == 0, command.log.read_text()
            [job] = ask("jobs")
        print(
            f"{back_end}: {job['queued']:,} URLs queued in {job['duration_seconds']:.0f} s, "
            f"peak {peak / 1024:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    parts = [recovery, politeness, control, round_trips, memory]
    by_name = {part.__name__.replace("_", "-"): part for part in parts}
    if unknown := set(sys.argv[1:]) - by_name.keys():
        sys.exit(f"no such part: {', '.join(unknown)}\n{__doc__}")
    for name in sys.argv[1:] or by_name:
        by_name[name]()
