"""Counting what a worker does, for Prometheus."""

import asyncio
import logging
import time
from collections import defaultdict
from contextlib import suppress
from typing import Self
from wsgiref.simple_server import WSGIServer

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from scrapix_scrapy import signals as job_signals
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.errors import UnavailableError
from scrapix_scrapy.monitoring import metrics
from scrapix_scrapy.monitoring.counters import CounterStore, Series
from scrapix_scrapy.worker.attachment import worker_of
from scrapix_scrapy.worker.page.context import PageContext, page_of
from scrapix_scrapy.worker.page.entries import FinishedPage
from scrapix_scrapy.worker.worker import Worker

logger = logging.getLogger(__name__)

SAVE_SECONDS = 1.0
_OUTCOMES = {"new": "success", "changed": "success", "failed": "failure", "duplicate": "duplicate"}


class Metrics:
    """Whichever process of the machine has WAKE_PORT serves the numbers of all."""

    def __init__(self, crawler: Crawler, worker: Worker) -> None:
        self._worker, self._stats = worker, crawler.stats
        self._environment = Environment.read()
        self._counter_store = CounterStore(self._environment.state_dir)
        self._counts: dict[Series, float] = defaultdict(float)
        self._rows = {"written": 0, "dropped": 0}
        self._server: WSGIServer | None = None
        self._is_closing = asyncio.Event()
        self._has_warned = False
        crawler.signals.connect(self._synced, job_signals.frontier_synced)
        crawler.signals.connect(self._retried, job_signals.page_retried)
        crawler.signals.connect(self._committed, job_signals.batch_committed)
        crawler.signals.connect(self._finished, job_signals.page_finished)
        crawler.signals.connect(self._open, signals.spider_opened)
        crawler.signals.connect(self._fetched, signals.response_received)
        # After spider_closed, at which the analytics count their last rows.
        crawler.signals.connect(self._close, signals.engine_stopped)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if (worker := worker_of(crawler)) is None or worker.context.options.dry_run:
            raise NotConfigured
        return cls(crawler, worker)

    def _synced(self, offered: int, admitted: int, leased: int) -> None:
        self._counts["frontier_admissions", "admitted"] += admitted
        self._counts["frontier_admissions", "duplicate"] += offered - admitted
        self._counts["frontier_dispatched", ""] += leased

    def _retried(self, page: PageContext) -> None:
        if page.task.kind == "page":
            self._counts["crawler_fetches", "retry"] += 1

    def _committed(self, seconds: float) -> None:
        self._observe("content_flush_duration_seconds", seconds)

    def _finished(self, finished: FinishedPage, status: str, http_status: int) -> None:
        page = finished.page
        if page.task.kind != "page":
            return
        was_crawled = bool(page.counters.get("crawled"))
        if was_crawled:
            outcome = "not_modified" if http_status == 304 else "crawled"
            self._counts["crawler_fetches", outcome] += 1
            self._counts["crawler_bytes", ""] += page.counters.get("bytes", 0)
        if status == "failed" and not was_crawled:
            self._counts["crawler_fetches", "failed"] += 1
        # A held page is counted at its recheck.
        elif (was_crawled or page.task.recheck) and status != "waiting":
            self._counts["content_documents", _OUTCOMES.get(status, "skipped")] += 1

    def _fetched(self, request: Request) -> None:
        page = page_of(request)
        if page and page.began_at and not page.task.capture:
            self._observe("crawler_fetch_duration_seconds", time.monotonic() - page.began_at)

    def _observe(self, name: str, seconds: float) -> None:
        self._counts[name, str(next(bound for bound in metrics.BUCKETS if seconds <= bound))] += 1
        self._counts[name, "sum"] += seconds

    def _open(self) -> None:
        self._saving = asyncio.ensure_future(self._keep_saving())

    async def _keep_saving(self) -> None:
        client = self._worker.client
        while not self._is_closing.is_set():
            gauges: dict[Series, float] = {
                ("leased", ""): len(client.pages),
                ("unflushed", ""): sum(page.is_processed for page in client.pages.values()),
            }
            if client.reply.status == "running":
                gauges["queued", self._worker.context.job.id] = client.reply.queued
            await self._save(gauges)
            if self._environment.wake_port and not self._server:
                # Another process of this machine has the port, perhaps not for long.
                with suppress(OSError):
                    self._server = await asyncio.to_thread(metrics.serve, self._environment)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_closing.wait(), SAVE_SECONDS)

    async def _save(self, gauges: dict[Series, float]) -> None:
        for result, before in self._rows.items():
            self._rows[result] = self._stats.get_value(f"scrapix/analytics/{result}", 0)
            self._counts["analytics_rows", result] += self._rows[result] - before
        counts, self._counts = self._counts, defaultdict(float)
        name = self._worker.context.presence.name
        try:
            await asyncio.to_thread(self._counter_store.add, name, counts, gauges)
        except UnavailableError as error:
            if not self._has_warned:
                logger.warning("The metrics are behind: %s", error)
            self._has_warned = True
            for series, value in counts.items():
                self._counts[series] += value

    async def _close(self) -> None:
        self._is_closing.set()
        await self._saving
        self._counts["frontier_admissions", "error"] += len(self._worker.client.pending.admit)
        await self._save({})
        if self._server:
            await asyncio.to_thread(self._server.shutdown)
            self._server.server_close()
