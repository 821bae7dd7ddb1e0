"""The spider that every way of running Scrapix runs."""

import logging
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.settings import BaseSettings

from scrapix_scrapy.config.browser import find_chromium
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.loading import ConfigSource, load_config
from scrapix_scrapy.config.needs import require_needs
from scrapix_scrapy.errors import EXIT_CODE_STAT, ConfigError, ScrapixError
from scrapix_scrapy.jobs.joining import JobOptions
from scrapix_scrapy.jobs.summary import failure_of, summary_lines
from scrapix_scrapy.logs import note_job
from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.spiders.arguments import config_overrides, is_true
from scrapix_scrapy.wiring import wire_extensions, wire_job, wire_limits, wire_nothing
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.page.callbacks import Method
from scrapix_scrapy.worker.worker import Hooks, Worker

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
    _asked: tuple[CrawlConfig, JobOptions] | None = None
    _worker: Worker | None = None
    _error: ScrapixError | None = None
    _extract: Callable[[str, str], dict[str, Any] | None] | None = None
    _wants_unchanged = False
    _is_behind: Callable[[], bool] | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        # As an attribute, `user_agent` would be Scrapy's deprecated one.
        attributes = {name: value for name, value in kwargs.items() if name != "user_agent"}
        spider = super().from_crawler(crawler, *args, **attributes)
        try:
            spider._worker = spider._join(kwargs)
        except ScrapixError as error:
            spider._error = error
            wire_nothing(crawler.settings)
            crawler.signals.connect(spider._refuse_to_start, signals.spider_opened)
        crawler.signals.connect(spider._sum_up, signals.spider_closed)
        return spider

    def _join(self, arguments: Mapping[str, Any]) -> Worker:
        settings, environment = self.crawler.settings, Environment.read()
        config, options = self._load(arguments, environment), JobOptions.from_arguments(arguments)
        if config.crawler_type != "http" and not is_true("reextract", self.reextract):
            find_chromium(environment.chrome_path)
        require_needs(config, environment)
        self._asked = config, options
        wire_limits(settings, config, environment)
        wire_extensions(settings, config, environment)
        pool = make_pool(self, config, settings)
        name, from_archive = (
            self._reads_archive_of or self.name,
            is_true("reextract", self.reextract),
        )
        context = JobContext(
            config, options, environment, settings, name, from_archive=from_archive
        )
        wire_job(settings, config)
        note_job(context.job.id)
        logger.info("Job %s writes to %s", context.job.id, context.index.location)
        members = {name: it for kind in type(self).__mro__[::-1] for name, it in vars(kind).items()}
        self._methods = [
            (mark[0], Method(getattr(self, name), follows=mark[1]))
            for name, member in members.items()
            if (mark := getattr(member, "scrapix_page", None))
        ]
        has_feed = self._wants_unchanged or bool(settings.getdict("FEEDS"))
        return Worker(
            context, self, pool, Hooks(self._method_for, self._extract, has_feed, self._is_behind)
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

    def _method_for(self, url: str) -> Method | None:
        assert self._worker
        matches = self._worker.context.scope.matches
        return next((method for globs, method in self._methods if matches(globs, url)), None)

    async def start(self) -> AsyncIterator[Any]:
        """Override it for start requests of your own, such as a POST."""
        for url in self._worker.context.start_urls if self._worker else ():
            yield Request(url, meta={"verbatim_url": True})

    def _refuse_to_start(self) -> None:
        raise CloseSpider("failed")

    def _sum_up(self) -> None:
        stats, worker = self.crawler.stats, self._worker
        self._error = worker.error if worker else self._error
        if worker and not self._error:
            try:
                self._error = self._tell_outcome(worker.context)
            except ScrapixError as error:
                self._error = error
        if self._error:
            logger.error("%s", self._error, extra={"is_last_word": True})
        stats.set_value(EXIT_CODE_STAT, self._error.exit_code if self._error else 0)

    def _tell_outcome(self, context: JobContext) -> ScrapixError | None:
        status = context.job.status()
        self.crawler.stats.set_value("scrapix/job_id", context.job.id)
        for name, count in status["pages"].items():
            self.crawler.stats.set_value(f"scrapix/pages/{name}", count)
        for line in summary_lines(context.job, dry_run=context.options.dry_run):
            logger.info("%s", line)
        return failure_of(status)


def worker_of(crawler: Crawler) -> Worker | None:
    return crawler.spider._worker if isinstance(crawler.spider, ScrapixSpider) else None


def make_pool(spider: Spider, config: CrawlConfig, settings: BaseSettings) -> ParserPool:
    converter: type | None = getattr(spider, "markdown_converter", None)
    paths = []
    if converter:
        if converter.__module__ == "__main__" or "<locals>" in converter.__qualname__:
            raise ConfigError(
                "markdown_converter must be a top-level class of an importable module"
            )
        # `scrapy runspider` imports its file from a folder that does not stay on the path.
        paths = [str(Path(sys.modules[converter.__module__].__file__ or "").absolute().parent)]
    size, seconds = (
        settings.getint("SCRAPIX_PARSERS"),
        settings.getfloat("SCRAPIX_PAGE_SECONDS", 60),
    )
    return ParserPool(Parser(config, converter), size, seconds, paths)
