"""The one add-on: `ADDONS = {"scrapix_scrapy.Addon": 100}`."""

import sys
from importlib.util import find_spec
from typing import Self

from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings

from scrapix_scrapy import logs


class Addon:
    """Adds the `site` and `reextract` spiders, and a faster event loop.

    Scrapix spiders get the scheduler, middlewares and pipelines. Other spiders are unchanged,
    unless SCRAPIX_CONFIG is set: then their items go through the pipelines.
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
        from scrapix_scrapy.wiring import PIPELINES, add_components
        from scrapix_scrapy.worker.attachment import attachment_of

        # A Scrapix spider has attached its job by now, since its config decides some settings.
        if settings["SCRAPIX_CONFIG"] is not None and not attachment_of(self._crawler):
            add_components(settings, "ITEM_PIPELINES", PIPELINES)
