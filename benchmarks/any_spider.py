"""An unchanged CrawlSpider that logs in, on two scrapyd nodes: our scheduler and scrapy-redis's.

python -m benchmarks.any_spider [--pages 3000] [--rounds 3]
"""

import argparse
import os
import secrets
import signal
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median

import requests

from tests.support.running import wait_until
from tests.support.scrapyd import ScrapydServer
from tests.support.servers import RedisServer
from tests.support.site import Reply, Site, html

KILLS = 5
LATENCY = 0.02
SPIDER = """
import os

import scrapy
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule


class Shop(CrawlSpider):
    name = "shop"
    rules = [Rule(LinkExtractor(allow="/p"), "product", follow=True)]

    async def start(self):
        url, fields = os.environ["SHOP"] + "/login", {"user": "ann", "password": "secret"}
        yield scrapy.FormRequest(url, formdata=fields, dont_filter=True)

    def product(self, response):
        yield {"url": response.url, "title": response.css("title::text").get()}


class Saving:
    def process_item(self, item):
        with open(os.environ["ITEMS"], "a") as file:
            file.write(item["url"] + "\\n")
        return item
"""
COMMON = {
    "SPIDER_MODULES": ["shop"],
    "ITEM_PIPELINES": {"shop.Saving": 300},
    "LOG_LEVEL": "INFO",
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
}
SCHEDULERS = {
    "Scrapix": {
        "ADDONS": {"scrapix_scrapy.Addon": 100},
        "SCHEDULER": "scrapix_scrapy.scheduler.FrontierScheduler",
    },
    "scrapy-redis": {
        "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
        "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
        "SCHEDULER_PERSIST": True,
    },
}
# Plain Scrapy would download the Public Suffix List at the first cookie.
PREAMBLE = "from scrapix_scrapy._compat import use_bundled_public_suffixes as _use\n_use()\n"


def shop(site, size, needs_session):
    """Each page links to the first ten, as a menu does, and to five that only it links to."""
    sessions, menu = set(), [f"/p{number}" for number in range(10)]

    def log_in(_):
        sessions.add(cookie := f"session={secrets.token_hex(8)}")
        return Reply(status=302, headers={"Location": "/home", "Set-Cookie": cookie})

    def for_members(body):
        reply = Reply(body, wait=LATENCY)
        return lambda hit: (
            reply if hit.headers["Cookie"] in sessions or not needs_session else Reply(status=403)
        )

    site.pages = {"/login": log_in, "/home": for_members(html("Home", *menu))}
    for number in range(size):
        children = range(5 * number + 10, min(5 * number + 15, size))
        body = html(f"Product {number}", *menu, *(f"/p{child}" for child in children))
        site.pages[f"/p{number}"] = for_members(body)


def schedule(node):
    reply = requests.post(f"{node.url}/schedule.json", {"project": "shop", "spider": "shop"}).json()
    assert reply["status"] == "ok", reply


def jobs(node):
    return requests.get(f"{node.url}/listjobs.json").json()


def is_idle(node):
    listed = jobs(node)
    return not (listed["running"] or listed["pending"])


def crawl(scheduler, size, *, kills, needs_session):
    """Returns the items lost, the items repeated, and the seconds until both nodes are idle."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        redis = stack.enter_context(RedisServer(folder / "redis"))
        site, items = stack.enter_context(Site(etags=False)), folder / "items"
        shop(site, size, needs_session)
        items.touch()
        settings = COMMON | SCHEDULERS[scheduler] | {"REDIS_URL": redis.url}
        (folder / "shop.py").write_text(SPIDER)
        (folder / "shop_settings.py").write_text(
            PREAMBLE + "".join(f"{name} = {value!r}\n" for name, value in settings.items())
        )
        variables = {"PYTHONPATH": str(folder), "SHOP": site.url, "ITEMS": str(items)}
        nodes = []
        for name in ("first", "second"):
            (folder / name).mkdir()
            (folder / name / "scrapy.cfg").write_text("[settings]\nshop = shop_settings\n")
            nodes.append(stack.enter_context(ScrapydServer(folder / name, variables)))
            # scrapyd lists a project's spiders once, in a process of its own.
            requests.get(f"{nodes[-1].url}/listspiders.json", {"project": "shop"})
        began = time.monotonic()
        for node in nodes:
            schedule(node)
        for number in range(kills):
            due, node = size * (number + 1) // (kills + 2), nodes[number % 2]
            wait_until(lambda due=due: len(site.hits) >= due or all(map(is_idle, nodes)), 300)
            wait_until(lambda node=node: not jobs(node)["pending"])
            for running in jobs(node)["running"]:
                with suppress(ProcessLookupError):
                    os.kill(running["pid"], signal.SIGKILL)
            schedule(node)
        while not all(map(is_idle, nodes)):
            time.sleep(0.2)
        seconds, urls = time.monotonic() - began, items.read_text().split()
    return size - len(set(urls)), len(urls) - len(set(urls)), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=3000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    seconds = {name: [] for name in SCHEDULERS}
    for _ in range(options.rounds):
        for name in SCHEDULERS:
            lost, _, took = crawl(name, options.pages, kills=0, needs_session=False)
            assert not lost, f"{name} lost {lost} items with no kill"
            seconds[name].append(took)
    for name, times in seconds.items():
        print(
            f"{name}: {median(times):.1f} s ({', '.join(f'{it:.1f}' for it in times)})", flush=True
        )
    for needs_session in (False, True):
        for name in SCHEDULERS:
            lost, repeated, _ = crawl(name, options.pages, kills=KILLS, needs_session=needs_session)
            pages = "need the session" if needs_session else "are public"
            print(
                f"{name}, {KILLS} kills, pages {pages}: {lost} lost, {repeated} repeated",
                flush=True,
            )


if __name__ == "__main__":
    main()
