"""The spider that every way of running Scrapix runs."""

import logging
from collections.abc import AsyncIterator, Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Self, TypeVar

from scrapy import Request, Spider
from scrapy.crawler import Crawler

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.loading import ConfigSource, load_config
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.jobs.joining import JobOptions
from scrapix_scrapy.spiders.arguments import config_overrides, is_true
from scrapix_scrapy.worker.attachment import JobSpec, attach_job, worker_of
from scrapix_scrapy.worker.page.reader import ItemConsumer

logger = logging.getLogger(__name__)
F = TypeVar("F", bound=Callable[..., Any])


def page(*globs: str, follow: bool = True) -> Callable[[F], F]:
    """Mark a spider's method as the one for pages whose URL matches a glob. The first match wins.

    With `follow=False`, only the requests that the method gives are made, and not the page's links.
    """
    if not globs or not all(isinstance(glob, str) for glob in globs):
        raise TypeError('@page needs URL globs, as in @page("/products/*")')

    def mark(method: F) -> F:
        method.scrapix_page = list(globs), follow  # type: ignore[attr-defined]
        return method

    return mark


class ScrapixSpider(Spider):
    """Subclass it, set `config`, and add a method with `@page` for each kind of page.

    A method gives documents and further requests. Other pages are indexed as `site` does.
    """

    config: ConfigSource | CrawlConfig | None = None
    """A dict, a path or JSON text. `-a config=` replaces it."""
    markdown_converter: ClassVar[type | None] = None
    """A subclass of MarkdownConverter, to use in place of the config's converter."""
    reextract: bool | str = False
    """Read the archive, and not the site."""

    _reads_archive_of: str | None = None
    _consumer = ItemConsumer()

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        # As an attribute, `user_agent` would be Scrapy's deprecated one.
        attributes = {name: value for name, value in kwargs.items() if name != "user_agent"}
        crawler.spider = spider = super().from_crawler(crawler, *args, **attributes)
        attach_job(crawler, partial(spider._describe_job, kwargs))
        return spider

    def _describe_job(self, arguments: Mapping[str, Any], environment: Environment) -> JobSpec:
        return JobSpec(
            self._load(arguments, environment),
            JobOptions.from_arguments(arguments),
            self._reads_archive_of or self.name,
            is_true("reextract", self.reextract),
            self._consumer,
        )

    def _load(self, arguments: Mapping[str, Any], environment: Environment) -> CrawlConfig:
        if isinstance(self.config, CrawlConfig):
            return self.config
        source, overrides = (
            self.config or self.settings["SCRAPIX_CONFIG"],
            config_overrides(arguments),
        )
        if not source and "start_urls" not in overrides:
            raise ConfigError("give a crawl config with -a config=FILE, or a site with -a url=URL")
        loaded = load_config(source or {}, overrides, environment)
        for warning in loaded.warnings:
            logger.warning("%s", warning)
        return loaded.config

    async def start(self) -> AsyncIterator[Any]:
        """Override it for start requests of your own, such as a POST."""
        worker = worker_of(self.crawler)
        for url in worker.context.start_urls if worker else ():
            yield Request(url, meta={"verbatim_url": True})
