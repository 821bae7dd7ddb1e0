"""Fetching one URL, with no job and no state."""

from collections.abc import AsyncIterator
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import AsyncCrawlerRunner
from scrapy.http import Response
from twisted.python.failure import Failure

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.jobs import background
from scrapix_scrapy.jobs.launch import base_settings
from scrapix_scrapy.wiring import wire_fetching
from scrapix_scrapy.worker.failures import describe


def fetch(url: str, config: CrawlConfig, environment: Environment) -> Response:
    """The response after any redirects, whatever its status."""
    results: list[Response | Failure] = []

    class OneUrl(Spider):
        name = "one-url"

        async def start(self) -> AsyncIterator[Any]:
            statuses = range(400, 600)
            yield Request(
                url,
                results.append,
                errback=results.append,
                meta={"handle_httpstatus_list": statuses},
            )

    async def run() -> None:
        settings = base_settings()
        wire_fetching(settings, config, environment)
        await AsyncCrawlerRunner(settings).crawl(OneUrl)

    background.submit(run()).result()
    if isinstance(result := results[0], Failure):
        assert result.value
        raise ScrapixError(f"cannot fetch {url}: {describe(result.value)}")
    return result
