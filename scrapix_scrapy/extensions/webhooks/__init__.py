"""Webhooks. The job's event log is their queue, so a crawl never waits for a receiver."""

import asyncio
from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.extensions.webhooks.messages import Messages
from scrapix_scrapy.extensions.webhooks.receiver import Receiver
from scrapix_scrapy.extensions.webhooks.sender import WebhookSender
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.spiders.base import ScrapixSpider
from scrapix_scrapy.worker.observer import Observer

GRACE_SECONDS = 10.0


class Webhooks(Observer):
    def __init__(self, crawler: Crawler, spider: ScrapixSpider, config: CrawlConfig) -> None:
        self._spider, self._worker, self._config = spider, spider._worker, config
        self._grace = crawler.settings.getfloat("SCRAPIX_WEBHOOK_SECONDS", GRACE_SECONDS)
        self._receivers = [
            Receiver(hook, number, crawler)
            for number, hook in enumerate(config.webhooks)
            if hook.enabled
        ]
        self._senders: list[WebhookSender] = []
        if self._worker and any("batch_sent" in each.hook.events for each in self._receivers):
            self._worker.context.observers.append(self)
        crawler.signals.connect(self._open, signals.spider_opened)
        crawler.signals.connect(self._close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        spider = crawler.spider
        if not isinstance(spider, ScrapixSpider) or spider._asked is None:
            raise NotConfigured
        config, options = spider._asked
        # A node that cannot join a named job says nothing of it: others may be running it.
        if options.dry_run or (options.job and not spider._worker):
            raise NotConfigured
        return cls(crawler, spider, config)

    def flushed(self, documents: int, seconds: float) -> None:
        if self._worker and documents:
            fields = {"documents": documents, "duration_ms": round(1000 * seconds)}
            sent = event("batch_sent", self._worker.context.job.id, **fields)
            self._worker.client.pending.events.append(sent)

    def _open(self) -> None:
        if worker := self._worker:
            self._senders = [WebhookSender(worker, each, self._grace) for each in self._receivers]

    async def _close(self) -> None:
        try:
            if self._worker:
                await asyncio.gather(*(sender.finish() for sender in self._senders))
            else:
                await asyncio.gather(*map(self._tell_of_failed_start, self._receivers))
        finally:
            await asyncio.gather(*(receiver.close() for receiver in self._receivers))

    async def _tell_of_failed_start(self, receiver: Receiver) -> None:
        message = Messages(self._config, receiver, None).stopped(str(self._spider._error))
        await receiver.deliver_last([message] if message else [], self._grace)
