"""Rows in ClickHouse for fetches, indexed pages, AI calls and jobs. No crawl waits for them."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

import orjson
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from scrapix_scrapy import signals as job_signals
from scrapix_scrapy.ai import Call
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.errors import ScrapixError, printable
from scrapix_scrapy.monitoring.clickhouse import TABLES, ClickHouse
from scrapix_scrapy.monitoring.job_events import first_event, last_event
from scrapix_scrapy.worker.attachment import worker_of
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch import media
from scrapix_scrapy.worker.page.context import PageContext, page_of
from scrapix_scrapy.worker.page.enrichment import model_called
from scrapix_scrapy.worker.page.entries import FinishedPage

logger = logging.getLogger(__name__)

FLUSH_SECONDS = 2.0
MAX_WAITING_BYTES = 16 * 2**20


class _Fetch(NamedTuple):
    ended_at: float
    seconds: float
    size: int = 0
    media_type: str = ""
    was_rendered: bool = False


def _timing(page: PageContext) -> tuple[float, float]:
    """Taken when the fetch ends, since a wait for a model later moves `began_at`."""
    now = time.monotonic()
    return now, now - (page.began_at or now)


class Analytics:
    def __init__(self, crawler: Crawler, context: JobContext) -> None:
        self._context, self._stats = context, crawler.stats
        self._server = ClickHouse(Environment.read())
        self._fetches: WeakKeyDictionary[PageContext, _Fetch] = WeakKeyDictionary()
        self._waiting: dict[str, list[bytes]] = {table: [] for table in TABLES}
        self._waiting_bytes = 0
        self._prepared: set[str] = set()
        self._fault = ""
        self._is_closing = asyncio.Event()
        crawler.signals.connect(self._retried, job_signals.page_retried)
        crawler.signals.connect(self._finished, job_signals.page_finished)
        crawler.signals.connect(self._called, model_called)
        crawler.signals.connect(self._open, signals.spider_opened)
        crawler.signals.connect(self._fetched, signals.response_received)
        crawler.signals.connect(self._close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if (worker := worker_of(crawler)) is None or worker.context.options.dry_run:
            raise NotConfigured
        return cls(crawler, worker.context)

    def _fetched(self, response: Response, request: Request) -> None:
        if page := page_of(request):
            kind, was_rendered = media.media_type(response), "rendered" in response.flags
            self._fetches[page] = _Fetch(*_timing(page), len(response.body), kind, was_rendered)

    def _retried(self, page: PageContext, reason: str) -> None:
        self._add_fetch(page, reason, None)

    def _called(self, page: PageContext, call: Call) -> None:
        if call.is_answered:
            self._add(
                "ai_usage_events",
                page,
                provider=call.provider.name,
                model=call.model,
                operation=call.feature,
                prompt_tokens=call.prompt_tokens,
                completion_tokens=call.completion_tokens,
                total_tokens=call.total_tokens,
                duration_ms=round(1000 * call.seconds),
                timestamp=int(time.time()),
            )

    def _finished(self, finished: FinishedPage) -> None:
        page, has_failed = finished.page, finished.status == "failed"
        if page.download.http_status or has_failed:
            self._add_fetch(page, finished.reason if has_failed else "", finished)
        if finished.writes and finished.entry and not has_failed:
            writes = finished.writes
            used = [
                name for name in ("ai_extraction", "ai_summary") if any(name in d for d in writes)
            ]
            ended_at = self._fetches.get(page, _Fetch(*_timing(page))).ended_at
            self._add(
                "content_events",
                page,
                content_hash=finished.entry.text_hash,
                title=finished.entry.title,
                word_count=sum(len(str(each.get("content") or "").split()) for each in writes),
                language=str(writes[0].get("language") or ""),
                ai_extracted=int(bool(used)),
                ai_model=self._model_of(used[0]) if used else "",
                ai_tokens=sum(n for name, n in page.counters.items() if name.endswith("_tokens")),
                processing_time_ms=round(1000 * (time.monotonic() - ended_at)),
                extracted_at=int(time.time()),
            )

    def _model_of(self, feature: str) -> str:
        """Nothing if a spider gave the field itself."""
        options = getattr(self._context.config.features, feature)
        if options is None:
            return ""
        return self._context.environment.model_for(options.model, is_named=options.names_model)

    def _add_fetch(self, page: PageContext, error: str, finished: FinishedPage | None) -> None:
        if page.task.kind != "page" or page.task.capture:
            return
        fetch = self._fetches.get(page, _Fetch(*_timing(page)))
        self._add(
            "crawl_events",
            page,
            status_code=page.download.http_status,
            response_time_ms=round(1000 * fetch.seconds),
            content_length=fetch.size,
            content_type=fetch.media_type[:100],
            js_rendered=int(fetch.was_rendered),
            depth=page.task.depth,
            worker_id=self._context.presence.name,
            crawled_at=int(page.download.fetched_at.timestamp()),
            error=error,
            links_extracted=len(finished.entry.links or ()) if finished and finished.entry else 0,
            content_changed=int(finished is not None and finished.status in ("new", "changed")),
        )

    def _add(self, table: str, page: PageContext, **columns: object) -> None:
        if self._waiting_bytes >= MAX_WAITING_BYTES:
            self._stats.inc_value("scrapix/analytics/dropped")
            return
        url = page.task.url
        common = {
            "url": url,
            "domain": urlsplit(url).hostname or "",
            "job_id": self._context.job.id,
        }
        self._queue(table, common | columns)

    def _queue(self, table: str, columns: dict[str, Any]) -> None:
        self._waiting[table].append(row := orjson.dumps(columns))
        self._waiting_bytes += len(row)

    def _open(self) -> None:
        self._queue("job_events", first_event(self._context.job))
        self._flushing = asyncio.ensure_future(self._keep_flushing())

    async def _keep_flushing(self) -> None:
        is_last = False
        while not is_last:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_closing.wait(), FLUSH_SECONDS)
            is_last = self._is_closing.is_set()
            try:
                await self._flush()
            except ScrapixError as error:
                if not self._fault:
                    logger.warning("Analytics wait, and the crawl goes on: %s", printable(error))
                self._fault, self._prepared = printable(error), set()

    async def _flush(self) -> None:
        for table, waiting in self._waiting.items():
            if rows := waiting[:]:
                if table not in self._prepared:
                    await asyncio.to_thread(self._server.prepare, table)
                    self._prepared.add(table)
                await asyncio.to_thread(self._server.insert, table, rows)
                del waiting[: len(rows)]
                self._waiting_bytes -= sum(map(len, rows))
                self._stats.inc_value("scrapix/analytics/written", len(rows))

    async def _close(self) -> None:
        try:
            if ending := await asyncio.to_thread(last_event, self._context.job):
                self._queue("job_events", ending)
        except ScrapixError as error:
            logger.warning("Analytics may lack the job's end: %s", printable(error))
        self._is_closing.set()
        await self._flushing
        self._stats.inc_value("scrapix/analytics/dropped", sum(map(len, self._waiting.values())))
        if dropped := self._stats.get_value("scrapix/analytics/dropped"):
            cause = self._fault or "ClickHouse was too slow"
            logger.warning("Dropped %d rows of analytics: %s", dropped, cause)
