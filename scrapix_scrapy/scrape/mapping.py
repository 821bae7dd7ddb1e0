"""Listing a site's URLs: a dry run of the `site` spider that notes what it is offered."""

import asyncio
import math
import time
import uuid
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any, Self

from scrapy import signals
from scrapy.crawler import AsyncCrawlerRunner, Crawler

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.scraping import MapRequest
from scrapix_scrapy.content.sitemaps import Location
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.frontier.messages import GONE, Task
from scrapix_scrapy.jobs.launch import base_settings, error_of
from scrapix_scrapy.scrape.scraper import FetchError
from scrapix_scrapy.spiders.site import SiteSpider
from scrapix_scrapy.urls.identity import request_key
from scrapix_scrapy.worker.attachment import worker_of

Link = dict[str, Any]

MAX_SEARCHED = 50_000
"""The most URLs that a map with `search` looks through."""
_LEAST_SPARE, _MOST_SPARE = 20, 100
"""Listed beyond the limit, to stand in for links that turn out to be broken."""


class _LinkCollector:
    def __init__(self, asked: MapRequest) -> None:
        self._asked = asked
        spare = min(max(asked.limit, _LEAST_SPARE), _MOST_SPARE)
        self._room = MAX_SEARCHED if asked.search else asked.limit + spare
        self._wants_pages = asked.get_title or asked.get_description
        self._from_sitemap: dict[str, Link] = {}
        self._links: dict[str, Link] = {}
        self._starts: set[str] = set()

    def on_sitemap_entry(self, url: str, location: Location) -> None:
        if len(self._from_sitemap) < MAX_SEARCHED:
            self._from_sitemap[request_key(url)] = {
                "lastmod": location.lastmod,
                "priority": _priority(location.priority),
                "changefreq": location.changefreq,
            }

    def screen(self, task: Task) -> bool:
        """Note a page that is in scope, and say whether to fetch it."""
        asked, is_in_sitemap = self._asked, task.key in self._from_sitemap
        is_too_deep = not asked.depth and task.depth and task.referrer not in self._starts
        # The sitemap comes first in the answer, so the start page's links must leave it room.
        is_full = len(self._links) >= self._room * (1 + is_in_sitemap)
        if task.start:
            self._starts.add(task.url)
        elif is_too_deep or (is_full and not task.hops):
            return False
        self._links.setdefault(task.key, {"url": task.url})
        return bool(task.start) or self._wants_pages or (asked.depth >= max(task.depth, 1))

    def on_item(self, item: Mapping[str, Any]) -> None:
        if link := self._links.get(request_key(item["url"])):
            link["title"] = item.get("title")
            link["description"] = item.get("metadata", {}).get("description")

    def links(self, dead: set[str]) -> list[Link]:
        asked, wanted = self._asked, (self._asked.search or "").casefold()
        keys = [*(key for key in self._from_sitemap if key in self._links), *self._links]
        links = [
            {
                name: value
                for name, value in (self._links[key] | self._from_sitemap.get(key, {})).items()
                if value not in (None, "") and getattr(asked, f"get_{name}", True)
            }
            for key in dict.fromkeys(keys)
            if key not in dead
        ]
        named = ("url", "title", "description")
        matching = (it for it in links if any(wanted in it.get(n, "").casefold() for n in named))
        return list(matching)[: asked.limit]


def _priority(text: str) -> float | None:
    with suppress(ValueError):
        return number if math.isfinite(number := float(text)) else None
    return None


class _MapSpider(SiteSpider):
    collector: _LinkCollector

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        if worker := worker_of(crawler):
            worker.admission.screen = spider.collector.screen
            worker.admission.on_sitemap_entry = spider.collector.on_sitemap_entry
        return spider


def map_config(asked: MapRequest, environment: Environment) -> CrawlConfig:
    return CrawlConfig.model_validate(
        {
            "start_urls": [asked.url],
            "index_uid": f"map-{uuid.uuid4()}",
            "crawler_type": "browser" if asked.render_js else "http",
            "max_depth": asked.depth + 1,
            "url_patterns": {"include": ["**"]},
            "sitemap": {"enabled": asked.sitemap},
            "rate_limit": {"respect_robots_txt": environment.respect_robots},
            "content": {"only_main_content": False},
            "features": {"metadata": {}, "dedup": {"enabled": False}},
        }
    )


async def map_site(asked: MapRequest, environment: Environment) -> dict[str, Any]:
    """To be run where Scrapy runs."""
    began, collector, settings = time.monotonic(), _LinkCollector(asked), base_settings()
    settings.set("SCRAPIX_PARSERS", 1)
    runner = AsyncCrawlerRunner(settings)
    crawler = runner.create_crawler(_MapSpider)
    crawler.signals.connect(collector.on_item, signals.item_scraped)
    config = map_config(asked, environment)
    crawling = runner.crawl(crawler, config=config, dry_run=True, collector=collector)
    is_whole = bool((await asyncio.wait([crawling], timeout=asked.timeout_ms / 1000))[0])
    while not crawling.done():
        await runner.stop()
        await asyncio.wait([crawling], timeout=0.1)
    await crawling
    worker, error = worker_of(crawler), error_of(crawler)
    if worker is None:
        raise error or ScrapixError("the crawler did not start")
    with closing(worker.context.state), closing(worker.context.index):
        if error and (is_whole or not worker.context.job.status()["pages_crawled"]):
            raise FetchError(str(error) if is_whole else f"{asked.url} did not answer in time")
        outcomes = worker.context.job.frontier.outcomes()
        dead = {it.key for it in outcomes if it.status == "redirected" or it.http_status in GONE}
    links = collector.links(dead)
    took = round(1000 * (time.monotonic() - began))
    result = {"success": True, "links": links, "total": len(links), "duration_ms": took}
    if not is_whole:
        result["warning"] = "timeout_ms ran out: links, titles or descriptions may be missing"
    return result
