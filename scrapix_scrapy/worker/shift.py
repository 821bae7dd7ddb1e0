"""A worker's time in a job, from joining to leaving."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from scrapix_scrapy.control import presence
from scrapix_scrapy.control.events import event
from scrapix_scrapy.control.split import home_facts, split_warning
from scrapix_scrapy.errors import ScrapixError, printable
from scrapix_scrapy.frontier.base import SUSPECT_DEATHS
from scrapix_scrapy.frontier.messages import UNFINISHED, Decree, Step
from scrapix_scrapy.stores.state.sqlite import SqliteStore
from scrapix_scrapy.worker.lock import LockWait
from scrapix_scrapy.worker.steward.office import DeposedError, decree
from scrapix_scrapy.worker.steward.review import review
from scrapix_scrapy.worker.steward.seed import seed
from scrapix_scrapy.worker.visit import Visit
from scrapix_scrapy.worker.worker import Worker

if TYPE_CHECKING:
    from scrapix_scrapy.worker.pushed import PushedUrls

logger = logging.getLogger(__name__)

MAX_DEATHS = SUSPECT_DEATHS + 4
"""A task that has been alone with this many workers more as they died is given up."""
CHORE_SECONDS = 2.0


class Shift:
    def __init__(self, worker: Worker) -> None:
        self._worker, self._crawl, self._pump = worker, worker.crawl, worker.pump
        self._crawler = worker.spider.crawler
        self._is_leaving = self._has_warned_of_split = False
        self._stewarding: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._pushed = self._pushed_urls()
        self._last_claim = time.monotonic()
        settings = self._crawl.settings
        self._idle_seconds = settings.getfloat("MAX_IDLE_TIME_BEFORE_CLOSE") if self._pushed else 0
        self._visit_seconds = 2 * settings.getfloat("DOWNLOAD_TIMEOUT") + 5 * settings.getfloat(
            "SCRAPIX_PAGE_SECONDS"
        )

    def _pushed_urls(self) -> "PushedUrls | None":
        store = self._crawl.state.store
        if isinstance(store, SqliteStore) or self._crawl.from_archive:
            return None
        from scrapix_scrapy.stores.state.redis import RedisStore
        from scrapix_scrapy.worker.pushed import PushedUrls

        assert isinstance(store, RedisStore)
        return PushedUrls(self._crawl, store, self._worker.spider.name)

    def begin(self) -> None:
        self._pumping = self._spawn(self._run())
        self._chores = self._spawn(self._do_chores())

    def _spawn(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: "asyncio.Task[None]") -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._worker.abort(error)
            self._close_spider()

    def _close_spider(self) -> None:
        if not self._is_leaving:
            self._is_leaving = True
            status = self._pump.orders.status
            reason = (
                "failed" if self._worker.error else "finished" if status == "completed" else status
            )
            self._spawn(self._crawler.engine.close_spider_async(reason=reason))

    async def _run(self) -> None:
        crawl, pump, lock = self._crawl, self._pump, LockWait(self._crawl)
        batcher = self._worker.committer.batcher
        try:
            await crawl.on_state(self._announce)
            while not pump.is_last:
                was_stewarding = self._stewarding is not None
                for visit in await pump.exchange(self._worker.has_room and not self._is_leaving):
                    self._start(visit)
                orders = pump.orders
                if orders.facts and not self._has_warned_of_split:
                    self._warn_of_split(orders.facts)
                if orders.blocked_by and not self._is_leaving:
                    await crawl.on_state(lambda: lock.check(pump.orders.blocked_by or ("", 0)))
                # Orders that were given while a step was under way may be out of date.
                if orders.step and not was_stewarding and not self._is_leaving:
                    self._stewarding = self._spawn(self._take_step(orders.step))
                    pump.stewarding = True
                if orders.status not in UNFINISHED or self._worker.error:
                    self._close_spider()
                if pump.should_commit_now:
                    batcher.flush()
                await pump.rest()
            await pump.exchange(has_room=False)
        finally:
            pump.stop()

    def _announce(self) -> None:
        crawl, job = self._crawl, self._crawl.job
        job.dismiss_dead_workers()
        state, report = job.state(), self._pump.report
        report.facts |= {"joined": state.facts.get("joined") or str(time.time()), "error": ""}
        report.facts |= home_facts(crawl.config, crawl.presence.home)
        if crawl.options.force:
            report.facts["force"] = "1"
        if state.status == "paused":
            logger.warning("The job is paused: `scrapix resume %s` carries it on", job.id)

    def _warn_of_split(self, facts: dict[str, str]) -> None:
        if warning := split_warning(facts):
            self._has_warned_of_split = True
            # As an error, so that it shows even with --silent.
            logger.error("%s", warning)

    def _start(self, visit: Visit) -> None:
        self._last_claim = time.monotonic()
        if visit.lease.deaths >= MAX_DEATHS:
            self._worker.verdicts.fail(
                visit, f"{visit.lease.deaths} workers died while they held it"
            )
            return
        try:
            request = self._worker.request_for(visit)
        except (ValueError, TypeError) as error:
            self._worker.verdicts.fail(visit, f"cannot be requested: {error}")
        else:
            self._crawler.engine.crawl(request)

    async def _take_step(self, step: Step) -> None:
        crawl, report = self._crawl, self._pump.report
        if "started" not in crawl.facts:
            fields = {"index_uid": crawl.config.index, "start_urls": crawl.config.start_urls}
            report.events.append(event("job_started", crawl.job.id, **fields))
            report.facts["started"] = "1"
            self._pump.wake()
        try:
            while step == "review" and self._pushed and not self._is_leaving:
                if await self._take_pushed_urls():
                    await crawl.on_stores(lambda: decree(crawl, Decree(step_done=True)))
                    return
                if time.monotonic() - self._last_claim >= self._idle_seconds:
                    break
                await asyncio.sleep(0.3)
            if not self._is_leaving:
                await crawl.on_stores(lambda: seed(crawl) if step == "seed" else review(crawl))
        except DeposedError:
            logger.info("Left the step %r to another worker", step)
        finally:
            self._stewarding, self._pump.stewarding = None, False
            self._pump.wake()

    async def _take_pushed_urls(self) -> bool:
        pushed = self._pushed
        entries = await self._crawl.on_state(pushed.peek) if pushed else {}
        if not pushed or not entries:
            return False
        for request in filter(None, entries.values()):
            self._worker.enqueue(request)
        await self._pump.sent()
        if (
            self._pump.orders.status in UNFINISHED
            and not self._pump.orders.blocked_by
            and not self._worker.error
        ):
            await self._crawl.on_state(lambda: pushed.remove(list(entries)))
        return True

    async def _do_chores(self) -> None:
        # Counted in rounds and not by the clock, which runs on while the worker is frozen.
        ages: dict[Visit, float] = {}
        while True:
            await asyncio.sleep(CHORE_SECONDS)
            await self._crawl.on_state(self._crawl.job.dismiss_dead_workers)
            if not self._stewarding:
                await self._take_pushed_urls()
            begun = (visit for visit in self._pump.open_visits if visit.began_at)
            ages = {visit: ages.get(visit, -CHORE_SECONDS) + CHORE_SECONDS for visit in begun}
            for visit, age in ages.items():
                if age > self._visit_seconds:
                    self._worker.verdicts.fail(visit, f"not done after {self._visit_seconds:g} s")

    async def end(self) -> None:
        """Flush what is done, and hand back the rest."""
        self._is_leaving = True
        crawl, worker = self._crawl, self._worker
        self._chores.cancel()
        await worker.committer.batcher.drain()
        if self._stewarding:
            await asyncio.wait([self._stewarding])
        self._pump.is_last = True
        self._pump.wake()
        await asyncio.wait([self._pumping])
        try:
            await asyncio.to_thread(self._leave)
        except ScrapixError as error:
            worker.abort(error)
        worker.pool.close()
        crawl.close()

    def _leave(self) -> None:
        crawl, frontier = self._crawl, self._crawl.job.frontier
        if error := self._worker.error:
            frontier.steer("running", ["running"], {"error": printable(error)})
        if self._pump.orders.status == "cancelled":
            # A request that was under way may have stored one since.
            crawl.job.robots.clear()
        frontier.leave(crawl.presence.name)
        presence.forget(crawl.state.directory, crawl.presence.name)
