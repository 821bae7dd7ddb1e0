"""The one add-on: `ADDONS = {"scrapix_scrapy.Addon": 100}`."""

import sys
from functools import partial
from importlib.util import find_spec
from typing import Self

from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from scrapix_scrapy import logs


class Addon:
    """Adds the `site` and `reextract` spiders, and a faster event loop.

    A ScrapixSpider runs as a job, and so does any spider whose SCHEDULER is FrontierScheduler.
    Other spiders are unchanged, unless SCRAPIX_CONFIG is set: then they get the pipelines.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @classmethod
    def update_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        settings.add_to_list("SPIDER_MODULES", "scrapix_scrapy.spiders")
        if logs.wants_json():
            settings.set("LOG_FORMAT", logs.line_format(settings["LOG_FORMAT"]), "addon")
        if find_spec("uvloop") and "twisted.internet.reactor" not in sys.modules:
            settings.set("ASYNCIO_EVENT_LOOP", "uvloop.Loop", "addon")

    def update_settings(self, settings: BaseSettings) -> None:
        from scrapix_scrapy._compat import spider_arguments
        from scrapix_scrapy.scheduler import FrontierScheduler
        from scrapix_scrapy.spiders.describing import describe_plain
        from scrapix_scrapy.wiring import wire_pipelines
        from scrapix_scrapy.worker.attachment import attach_job, attach_nothing, attachment_of

        crawler, spider = self._crawler, self._crawler.spider
        # A ScrapixSpider has attached its job by now, since its config decides some settings.
        if attachment_of(crawler):
            return
        if not issubclass(load_object(settings["SCHEDULER"]), FrontierScheduler):
            if settings["SCRAPIX_CONFIG"] is not None and spider:
                wire_pipelines(settings, indexes=True)
        elif spider is None:
            attach_nothing(crawler)
        else:
            attach_job(crawler, partial(describe_plain, crawler, spider_arguments(crawler)))
