"""Webhooks. The job's event log is their queue, so a crawl never waits for a receiver."""

import asyncio
from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from scrapix_scrapy import signals as job_signals
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.extensions.webhooks.messages import Messages
from scrapix_scrapy.extensions.webhooks.receiver import GRACE_SECONDS, Receiver
from scrapix_scrapy.extensions.webhooks.sender import WebhookSender
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.worker.attachment import Attachment, attachment_of


class Webhooks:
    def __init__(self, crawler: Crawler, attachment: Attachment, config: CrawlConfig) -> None:
        self._attachment, self._worker, self._config = attachment, attachment.worker, config
        self._grace = crawler.settings.getfloat("SCRAPIX_WEBHOOK_SECONDS", GRACE_SECONDS)
        self._receivers = [
            Receiver(hook, number, crawler.stats)
            for number, hook in enumerate(config.webhooks)
            if hook.enabled
        ]
        self._senders: list[WebhookSender] = []
        if self._worker and any("batch_sent" in each.hook.events for each in self._receivers):
            crawler.signals.connect(self._committed, job_signals.batch_committed)
        crawler.signals.connect(self._open, signals.spider_opened)
        crawler.signals.connect(self._close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        attachment = attachment_of(crawler)
        if attachment is None or attachment.spec is None:
            raise NotConfigured
        config, options = attachment.spec.config, attachment.spec.options
        # A node that cannot join a named job says nothing of it: others may be running it.
        if options.dry_run or (options.job and not attachment.worker):
            raise NotConfigured
        return cls(crawler, attachment, config)

    def _committed(self, documents: int, seconds: float) -> None:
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
        message = Messages(self._config, receiver, None).stopped(str(self._attachment.error))
        await receiver.deliver_last([message] if message else [], self._grace)
