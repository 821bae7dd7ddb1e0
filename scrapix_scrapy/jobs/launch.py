"""What it takes to start a worker, and how one ended."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from scrapy.crawler import Crawler
from scrapy.settings import Settings

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.joining import JobOptions
from scrapix_scrapy.spiders.base import ScrapixSpider
from scrapix_scrapy.spiders.site import ReextractSpider, SiteSpider
from scrapix_scrapy.worker.attachment import attachment_of, worker_of


@dataclass(frozen=True)
class Launch:
    config: CrawlConfig
    options: JobOptions
    reextract: bool = False
    ordered: bool = False
    """An API caller's job."""

    @property
    def spider(self) -> type[ScrapixSpider]:
        if self.ordered:
            from scrapix_scrapy.spiders.ordered import OrderedSpider

            return OrderedSpider
        return ReextractSpider if self.reextract else SiteSpider

    @property
    def arguments(self) -> dict[str, Any]:
        return {"config": self.config, **asdict(self.options)}

    def to_json(self) -> dict[str, Any]:
        """It holds the config's secrets, so it goes through a pipe and never a command line."""
        config = self.config.model_dump(mode="json", exclude_unset=True)
        return vars(self) | {"config": config, "options": asdict(self.options)}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        config = CrawlConfig.model_validate(fields["config"])
        return cls(config, JobOptions(**fields["options"]), fields["reextract"], fields["ordered"])


def base_settings() -> Settings:
    """The same wherever the command is run: no Scrapy project around it has a say."""
    settings = Settings(
        {"ADDONS": {"scrapix_scrapy.Addon": 100}, "LOG_INSTALL_ROOT_HANDLER": False}
    )
    # Scrapy imports an extension that is turned off, and this one brings all of aiohttp.
    settings["EXTENSIONS_BASE"].pop("scrapy.extensions.remote_control.RemoteControl", None)
    return settings


def job_of(crawler: Crawler) -> Job | None:
    worker = worker_of(crawler)
    return worker.context.job if worker else None


def error_of(crawler: Crawler) -> ScrapixError | None:
    """Once the crawler has stopped: None if its job completed."""
    attachment = attachment_of(crawler)
    assert attachment
    return attachment.error
