"""A job's use of models: its cache, its budget, and what waiting for one means for a page."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING

from scrapy import signals
from scrapy.crawler import Crawler

from scrapix_scrapy.ai import Call, CallCancelledError, CallContext
from scrapix_scrapy.ai.failures import cause_key, counter_of
from scrapix_scrapy.config.views import site_id
from scrapix_scrapy.errors import printable
from scrapix_scrapy.jobs.job import PARTIAL
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.results import PageDecided, Requeue

if TYPE_CHECKING:
    from scrapix_scrapy.ai.models import Models

model_called = object()
"""A signal for our own extensions, with `page` and `call`."""


class Enrichment:
    """Gives AiPipeline and OCR the job's model clients."""

    def __init__(
        self,
        context: JobContext,
        client: FrontierClient,
        crawler: Crawler,
        has_failed: Callable[[], bool],
    ) -> None:
        self._context, self._client, self._crawler, self._has_failed = (
            context,
            client,
            crawler,
            has_failed,
        )
        self._features_with_cause: set[str] = set()

    @cached_property
    def models(self) -> "Models":
        from scrapix_scrapy.ai.budget import Budget
        from scrapix_scrapy.ai.cache import CACHE_TABLE, Cache
        from scrapix_scrapy.ai.models import Models

        context, site, is_dry = (
            self._context,
            site_id(self._context.config),
            self._context.options.dry_run,
        )
        # A dry run works on a copy of the state, which leaves the cache out.
        state = State.open(context.environment, context.settings) if is_dry else context.state
        table = state.store.table(site, CACHE_TABLE)
        cache = Cache(table, context.on_state, context.config.ai.cache_mb, read_only=is_dry)
        budget = None
        if limit := context.config.ai.token_budget:
            budget = Budget(
                state.store.table(site, "tokens"), context.job.id, limit, context.on_state
            )
        models = Models(context.config.ai, context.environment, cache, budget)

        async def close() -> None:
            await models.close()
            if is_dry:
                state.close()

        self._crawler.signals.connect(close, signals.spider_closed, weak=False)
        return models

    @contextmanager
    def call_context(self, page: PageContext) -> Iterator[CallContext]:
        """Each call has its own time limit, so the page's is paused.

        A worker that is stopping makes no further call, and gives the page back.
        """
        try:
            with page.timer_paused():
                yield CallContext(
                    page.counters,
                    lambda: not (page.lease_lost or self._is_stopping),
                    partial(self._record, page),
                )
        except CallCancelledError:
            raise PageDecided(Requeue(page.task)) from None

    def _record(self, page: PageContext, call: Call) -> None:
        counter = counter_of(call, page_failed_before=page.previous.reason.startswith(PARTIAL))
        page.counters[counter] = page.counters.get(counter, 0) + 1
        # Once for each feature, since every worker is sent the metadata when it changes.
        if call.failure and call.feature not in self._features_with_cause:
            self._features_with_cause.add(call.feature)
            self._client.pending.metadata[cause_key(call.feature)] = printable(call.failure)
        self._crawler.signals.send_catch_log(model_called, page=page, call=call)

    @property
    def _is_stopping(self) -> bool:
        is_cancelled = self._client.reply.status == "cancelled"
        return is_cancelled or self._has_failed() or not self._crawler.crawling
