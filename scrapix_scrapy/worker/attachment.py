"""Attaching a job to a Scrapy crawler, whatever its spider."""

import logging
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.settings import BaseSettings

from scrapix_scrapy import wiring
from scrapix_scrapy.config.browser import find_chromium
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.needs import require_needs
from scrapix_scrapy.errors import EXIT_CODE_STAT, ConfigError, ScrapixError
from scrapix_scrapy.jobs.checkpoint import checkpoint_at_stop
from scrapix_scrapy.jobs.summary import failure_of, summary_lines
from scrapix_scrapy.logs import note_job
from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.page.item_fields import ItemFields
from scrapix_scrapy.worker.shutdown import enforce_stop
from scrapix_scrapy.worker.spec import JobSpec
from scrapix_scrapy.worker.spider.checks import require_asyncio, unused_settings
from scrapix_scrapy.worker.worker import Worker

logger = logging.getLogger(__name__)

_ATTRIBUTE = "_scrapix_attachment"


class Attachment:
    """A crawler's job: its worker, or the error that kept it from joining."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self.spec: JobSpec | None = None
        self.worker: Worker | None = None
        self.error: ScrapixError | None = None
        """Once the spider has closed, None means that the job completed."""

    def join(self, describe: Callable[[Environment], JobSpec]) -> None:
        crawler = self._crawler
        try:
            require_asyncio(crawler.settings)
            environment = Environment.read()
            enforce_stop(crawler, environment.scrapix_stop_seconds)
            self.worker = self._make_worker(describe(environment), environment)
        except ScrapixError as error:
            self.error = error
            wiring.wire_nothing(crawler.settings)
            crawler.signals.connect(self._refuse_to_start, signals.spider_opened)
        crawler.signals.connect(self._report, signals.spider_closed)

    def configure_only(self, describe: Callable[[Environment], JobSpec]) -> None:
        """With no job, requests still get the config's user agent, credentials and proxies."""
        settings = self._crawler.settings
        try:
            environment = Environment.read()
            self.spec = describe(environment)
        except ConfigError as error:
            logger.warning("Running without a crawl config: %s", error)
        else:
            if self.spec.config.auth and self.spec.config.auth.form:
                logger.warning(
                    "auth.form is used only by a crawl, so this command is not logged in"
                )
            if not settings.frozen:
                wiring.wire_command(settings, self.spec.config, environment, self.spec.kind)

    def _make_worker(self, spec: JobSpec, environment: Environment) -> Worker:
        crawler, settings, config = self._crawler, self._crawler.settings, spec.config
        assert crawler.spider
        if config.crawler_type != "http" and not (spec.from_archive or spec.is_plain):
            find_chromium(environment.chrome_path)
        require_needs(config, environment)
        if settings.getdict("FEEDS"):
            spec = replace(spec, consumer=replace(spec.consumer, wants_unchanged=True))
        self.spec = spec
        for warning in unused_settings(spec, settings):
            logger.warning("%s", warning)
        wiring.wire_limits(settings, config, environment, spec.kind)
        wiring.wire_extensions(settings, config, environment)
        wiring.wire_pipelines(settings, indexes=spec.has_config)
        # A mistake in these must not leave a job behind.
        ItemFields.from_settings(settings)
        _converter_paths(crawler.spider)
        context = JobContext(spec, environment, settings)
        pool = make_pool(crawler.spider, context.config, settings)
        wiring.wire_job(settings, config, spec.kind)
        checkpoint_at_stop(crawler, context.state, context.index)
        note_job(context.job.id)
        if context.is_resumed:
            logger.info("Resuming job %s, which another run began", context.job.id)
        if context.is_indexed:
            logger.info("Job %s writes to %s", context.job.id, context.index.location)
        elif spec.has_config:
            logger.warning(
                "IndexPipeline is not in ITEM_PIPELINES, so job %s neither writes to nor removes "
                "from the index %s. To write to another kind of index, see SCRAPIX_INDEXES",
                *(context.job.id, config.index),
            )
        else:
            logger.info("Job %s has no crawl config, and so no index", context.job.id)
        return Worker(crawler, context, pool)

    def _refuse_to_start(self) -> None:
        raise CloseSpider("failed")

    def _report(self) -> None:
        if worker := self.worker:
            try:
                self.error = worker.error or self._log_summary(worker.context)
            except ScrapixError as error:
                self.error = error
        if self.error:
            logger.error("%s", self.error, extra={"is_final_error": True})
        self._crawler.stats.set_value(EXIT_CODE_STAT, self.error.exit_code if self.error else 0)

    def _log_summary(self, context: JobContext) -> ScrapixError | None:
        """Returns why the job has not completed."""
        status, stats = context.job.status(), self._crawler.stats
        stats.set_value("scrapix/job_id", context.job.id)
        for name, count in status["pages"].items():
            stats.set_value(f"scrapix/pages/{name}", count)
        if reason := context.job.state().metadata.get("close_reason"):
            logger.info("The spider closed the job early (%s), so no page was removed", reason)
        for line in summary_lines(context.job, dry_run=context.options.dry_run):
            logger.info("%s", line)
        return failure_of(status)


def attach_job(crawler: Crawler, describe: Callable[[Environment], JobSpec]) -> Attachment:
    """Join a job, and enable the components that run it. `crawler.spider` must be set, and the
    settings not yet frozen. After a ScrapixError, the spider closes as soon as it opens.
    """
    attachment = Attachment(crawler)
    setattr(crawler, _ATTRIBUTE, attachment)
    if _is_for_a_debugging_command(crawler):
        attachment.configure_only(describe)
    else:
        attachment.join(describe)
    return attachment


def attach_nothing(crawler: Crawler) -> None:
    """FrontierScheduler then gives way to Scrapy's own."""
    setattr(crawler, _ATTRIBUTE, Attachment(crawler))


def _is_for_a_debugging_command(crawler: Crawler) -> bool:
    """`scrapy check`, `parse` and `fetch` replace `start`, and `shell` makes its spider late."""
    return crawler.settings.frozen or crawler.spidercls.start.__module__.startswith(
        "scrapy.commands."
    )


def attachment_of(crawler: Crawler) -> Attachment | None:
    return getattr(crawler, _ATTRIBUTE, None)


def worker_of(crawler: Crawler) -> Worker | None:
    attachment = attachment_of(crawler)
    return attachment.worker if attachment else None


def make_pool(spider: Spider, config: CrawlConfig, settings: BaseSettings) -> ParserPool:
    parser = Parser(config, getattr(spider, "markdown_converter", None))
    size = settings.getint("SCRAPIX_PARSERS")
    seconds = settings.getfloat("SCRAPIX_PAGE_SECONDS", 60)
    return ParserPool(parser, size, seconds, _converter_paths(spider), depth=4)


def _converter_paths(spider: Spider) -> list[str]:
    """Where the parser processes find the spider's `markdown_converter`."""
    converter: type | None = getattr(spider, "markdown_converter", None)
    if converter is None:
        return []
    if converter.__module__ == "__main__" or "<locals>" in converter.__qualname__:
        raise ConfigError("markdown_converter must be a top-level class of an importable module")
    # `scrapy runspider` imports its file from a folder that does not stay on the path.
    return [str(Path(sys.modules[converter.__module__].__file__ or "").absolute().parent)]
