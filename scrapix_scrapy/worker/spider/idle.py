"""Scrapy's `spider_idle` signal, for a job with any number of workers.

When the queue is empty the leader starts a round. Every worker sends the signal and answers in the
job's metadata, and the job goes on to its end only if none has more to do.
"""

import asyncio
import time
import uuid
from collections.abc import Callable

from pydispatch.dispatcher import getAllReceivers
from scrapy import signals
from scrapy.exceptions import CloseSpider, DontCloseSpider
from twisted.python.failure import Failure

from scrapix_scrapy.worker.worker import Worker

RETRY_SECONDS = 1.0
"""Between rounds, while a handler keeps the job open and gives it no request."""
_POLL_SECONDS = 0.05
_ROUND = "idle_round"


class IdleRounds:
    """A worker's answers, and the leader's asking."""

    def __init__(self, worker: Worker, is_leaving: Callable[[], bool]) -> None:
        self._worker, self._context, self._client = worker, worker.context, worker.client
        self._is_leaving = is_leaving
        self._answered = ""
        self._agreed_at: tuple[int, int] | None = None
        self.close_reason: str | None = None
        """What a handler gave to CloseSpider."""

    def answer(self) -> None:
        """After each sync."""
        asked = self._context.metadata.get(_ROUND, "")
        if asked and asked != self._answered:
            self._answered = asked
            answer = f"{asked} {'done' if self._is_done() else 'busy'}"
            self._client.pending.metadata[f"idle:{self._context.presence.name}"] = answer
            self._client.wake()

    def _is_done(self) -> bool:
        worker = self._worker
        if self._is_busy():
            return False
        # The leader may ask several times, and Scrapy sends the signal once for each idle spell.
        progress = worker.requests.accepted, worker.runner.spider_requests
        if progress == self._agreed_at:
            return True
        results = worker.crawler.signals.send_catch_log(
            signals.spider_idle, spider=worker.spider, dont_log=(DontCloseSpider, CloseSpider)
        )
        raised = [result.value for _, result in results if isinstance(result, Failure)]
        if self._is_busy() or any(isinstance(each, DontCloseSpider) for each in raised):
            return False
        reasons = (each.reason for each in raised if isinstance(each, CloseSpider))
        self.close_reason, self._agreed_at = next(reasons, None), progress
        return True

    def _is_busy(self) -> bool:
        client, engine = self._client, self._worker.crawler.engine
        is_scraping = engine.scraper.slot and not engine.scraper.slot.is_idle()
        has_requests = client.pending.admit or client.reply.queued or len(self._worker.tracker)
        return bool(client.seeding or has_requests or is_scraping or engine.downloader.active)

    async def are_all_done(self) -> bool:
        """For the leader."""
        if self._context.from_archive:
            # Handlers look for more work, as `start()` does, and a RedisSpider's waits for ever.
            return True
        crawler, client = self._worker.crawler, self._client
        has_handler = any(True for _ in getAllReceivers(crawler, signals.spider_idle))
        if self._context.spec.kind == "generic" and not has_handler:
            return True
        client.pending.metadata[_ROUND] = asked = uuid.uuid4().hex
        try:
            is_done = await self._answers_to(asked)
        finally:
            client.pending.metadata[_ROUND] = ""
        until = time.monotonic() + RETRY_SECONDS
        while not (is_done or client.reply.queued or self._is_leaving()):
            if time.monotonic() >= until:
                break
            await asyncio.sleep(_POLL_SECONDS)
        return is_done

    async def _answers_to(self, asked: str) -> bool:
        await self._client.sent()
        while not self._is_leaving():
            await self._client.sent()
            state = await self._context.on_state(self._context.job.state)
            answers = {state.metadata.get(f"idle:{name}") for name in state.workers}
            if f"{asked} busy" in answers or state.metadata.get(_ROUND) != asked:
                return False
            if answers == {f"{asked} done"}:
                return True
            await asyncio.sleep(_POLL_SECONDS)
        return False
