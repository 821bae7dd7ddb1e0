"""A job's use of models: its cache, its budget, and what waiting for one means for a visit."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from scrapy import signals
from scrapy.crawler import Crawler

from scrapix_scrapy.ai import Errand, UnwantedError
from scrapix_scrapy.config.views import site_id
from scrapix_scrapy.control.state import State
from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.worker.crawl import Crawl
from scrapix_scrapy.worker.pump import Pump
from scrapix_scrapy.worker.visit import Visit

if TYPE_CHECKING:
    from scrapix_scrapy.ai.models import Models


class Enrichment:
    def __init__(
        self, crawl: Crawl, pump: Pump, crawler: Crawler, has_failed: Callable[[], bool]
    ) -> None:
        self._crawl, self._pump, self._crawler, self._has_failed = crawl, pump, crawler, has_failed

    @cached_property
    def models(self) -> "Models":
        from scrapix_scrapy.ai.budget import Budget
        from scrapix_scrapy.ai.cache import CACHE_TABLE, Cache
        from scrapix_scrapy.ai.models import Models

        crawl, site, is_dry = self._crawl, site_id(self._crawl.config), self._crawl.options.dry_run
        # A dry run works on a copy of the state, which leaves the cache out.
        state = State.open(crawl.environment, crawl.settings) if is_dry else crawl.state
        cache = Cache(state.store.table(site, CACHE_TABLE), crawl.on_state, read_only=is_dry)
        budget = None
        if limit := crawl.config.ai.token_budget:
            budget = Budget(state.store.table(site, "tokens"), crawl.job.id, limit, crawl.on_state)
        models = Models(crawl.config.ai, crawl.environment, cache, budget)

        async def close() -> None:
            await models.close()
            if is_dry:
                state.close()

        self._crawler.signals.connect(close, signals.spider_closed, weak=False)
        return models

    @contextmanager
    def errand(self, visit: Visit) -> Iterator[Errand]:
        """Each call has its own time limit, so the wait for a turn is not held against the visit.

        A worker that is stopping makes no further call, and hands the page back.
        """
        visit.began_at = None
        try:
            yield Errand(visit.tally, lambda: not (visit.void or self._is_stopping))
        except UnwantedError:
            self._pump.retry(visit, visit.task)
            raise PageRefusedError("left for another worker") from None
        finally:
            visit.began_at = time.monotonic()

    @property
    def _is_stopping(self) -> bool:
        is_cancelled = self._pump.orders.status == "cancelled"
        return is_cancelled or self._has_failed() or not self._crawler.crawling
