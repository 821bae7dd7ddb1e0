"""A worker's background tasks, from joining a job to leaving it."""

import asyncio
import gc
import logging
import time
from collections.abc import Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any

from scrapy import signals

from scrapix_scrapy.errors import ScrapixError, printable
from scrapix_scrapy.frontier.base import ISOLATE_AFTER_DEATHS
from scrapix_scrapy.frontier.messages import UNFINISHED, LeaderUpdate, Step
from scrapix_scrapy.jobs import presence
from scrapix_scrapy.jobs.estimate import working_from_now
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.jobs.split import home_metadata, split_warning
from scrapix_scrapy.parsing.batches import run_in_parts
from scrapix_scrapy.parsing.process import OBJECTS_BETWEEN_COLLECTIONS
from scrapix_scrapy.stores.state.sqlite import SqliteStore
from scrapix_scrapy.worker.leader.finalize import finalize
from scrapix_scrapy.worker.leader.leadership import LostLeadershipError, update_as_leader
from scrapix_scrapy.worker.leader.seed import seed
from scrapix_scrapy.worker.leader.template import settle_template
from scrapix_scrapy.worker.lock import LockWait
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.results import Failed
from scrapix_scrapy.worker.spider.closing import end_job_if_meant
from scrapix_scrapy.worker.spider.idle import IdleRounds
from scrapix_scrapy.worker.worker import Worker

if TYPE_CHECKING:
    from scrapix_scrapy.worker.pushed_urls import PushedUrls

logger = logging.getLogger(__name__)

MAX_DEATHS = ISOLATE_AFTER_DEATHS + 4
"""A task fails for good once this many workers have died while they held it."""
HOUSEKEEPING_SECONDS = 2.0


class WorkerLoop:
    """Syncs with the frontier, starts leased requests, takes the leader's steps and leaves."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self._context, self._client = worker, worker.context, worker.client
        self._crawler = worker.crawler
        self._is_leaving = self._has_warned_of_split = self._uses_spare_slots = False
        self._leading: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._pushed = self._pushed_urls()
        self._idle = IdleRounds(worker, lambda: self._is_leaving)
        self._last_lease = time.monotonic()
        settings = self._context.settings
        # A RedisSpider keeps that time itself.
        waits = self._pushed and not _is_redis_spider(worker.spider)
        self._idle_seconds = settings.getfloat("MAX_IDLE_TIME_BEFORE_CLOSE") if waits else 0
        fetch_seconds = settings.getfloat("DOWNLOAD_TIMEOUT")
        self._page_seconds = 2 * fetch_seconds + 5 * settings.getfloat("SCRAPIX_PAGE_SECONDS")

    def _pushed_urls(self) -> "PushedUrls | None":
        context, store = self._context, self._context.state.store
        is_redis_spider = _is_redis_spider(self._worker.spider)
        has_key = is_redis_spider or not (isinstance(store, SqliteStore) or context.spec.is_plain)
        if not has_key:
            return None
        from scrapix_scrapy.stores.state.redis import RedisStore
        from scrapix_scrapy.worker.pushed_urls import PushedUrls, RedisSpiderKey

        if is_redis_spider:
            pushed: PushedUrls = RedisSpiderKey(self._worker)
        else:
            assert isinstance(store, RedisStore)
            pushed = PushedUrls(self._worker, store.connection)
        return None if context.from_archive or context.only else pushed

    def begin(self) -> None:
        self._gc_threshold = gc.get_threshold()[0]
        if 0 < self._gc_threshold < OBJECTS_BETWEEN_COLLECTIONS:
            gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        if hasattr(index := self._context.index, "in_parts"):
            index.in_parts = partial(run_in_parts, self._worker.pool, asyncio.get_running_loop())
        self._syncing = self._spawn(self._run())
        self._periodic = [self._spawn(self._do_housekeeping())]
        if self._pushed:
            self._periodic.append(self._spawn(self._poll(self._pushed)))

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
            self._spawn(self._crawler.engine.close_spider_async(reason=self._close_reason()))

    def _close_reason(self) -> str:
        status = self._client.reply.status
        if self._worker.error:
            return "failed"
        if status == "failed" and self._context.metadata.get("start_raised"):
            return "start_error"
        return self._idle.close_reason or "finished" if status == "completed" else status

    async def _run(self) -> None:
        context, client, lock = self._context, self._client, LockWait(self._context)
        batcher = self._worker.committer.batcher
        try:
            await context.on_state(self._announce)
            while not client.is_last:
                was_leading = self._leading is not None
                for page in await client.sync(self._worker.has_room and not self._is_leaving):
                    self._start(page)
                if client.slots.uses_spare and not self._uses_spare_slots:
                    self._open_spare_slots()
                reply = client.reply
                self._idle.answer()
                if reply.metadata and not self._has_warned_of_split:
                    self._warn_of_split(reply.metadata)
                if reply.blocked_by and not self._is_leaving:
                    await context.on_state(lambda: lock.check(client.reply.blocked_by or ("", 0)))
                # A reply to a sync that was sent during a step may be out of date.
                if reply.step and not was_leading and not self._is_leaving:
                    self._leading = self._spawn(self._take_step(reply.step))
                    client.is_leading = True
                if reply.status not in UNFINISHED or self._worker.error:
                    self._close_spider()
                if client.should_commit_now:
                    batcher.flush()
                await client.wait_for_next_sync()
            await client.sync(has_room=False)
        finally:
            client.stop()

    def _open_spare_slots(self) -> None:
        self._uses_spare_slots = True
        self._crawler.engine.downloader.total_concurrency += self._context.limits.spare_slots
        self._crawler.signals.connect(self._client.slots.on_bytes, signals.bytes_received)

    def _announce(self) -> None:
        context, job = self._context, self._context.job
        job.remove_dead_workers()
        state, pending = job.state(), self._client.pending
        pending.metadata |= {
            "joined": state.metadata.get("joined") or str(time.time()),
            "error": "",
        }
        pending.metadata |= home_metadata(context.config, context.presence.home, context.index)
        if not state.workers:
            pending.metadata |= working_from_now(state)
        if context.options.force:
            pending.metadata["force"] = "1"
        if state.status == "paused":
            logger.warning("The job is paused: `scrapix resume %s` carries it on", job.id)

    def _warn_of_split(self, metadata: dict[str, str]) -> None:
        if warning := split_warning(metadata):
            self._has_warned_of_split = True
            # As an error, so that it shows even with --silent.
            logger.error("%s", warning)

    def _start(self, page: PageContext) -> None:
        self._last_lease = time.monotonic()
        if page.lease.deaths >= MAX_DEATHS:
            self._fail(page, f"{page.lease.deaths} workers died while they held it")
        else:
            self._worker.runner.start(page)

    def _fail(self, page: PageContext, reason: str) -> None:
        self._worker.outcomes.record(page, Failed(reason))

    async def _take_step(self, step: Step) -> None:
        context, pending = self._context, self._client.pending
        if "started" not in context.metadata:
            fields = {"index_uid": context.config.index, "start_urls": context.config.start_urls}
            pending.events.append(event("job_started", context.job.id, **fields))
            pending.metadata["started"] = "1"
            self._client.wake()
        try:
            if step == "review" and (
                await settle_template(context, self._worker.handler.learner)
                or await self._has_more_to_do()
            ):
                done = LeaderUpdate(step_done=True)
                await context.on_stores(lambda: update_as_leader(context, done))
                return
            if not self._is_leaving:
                await context.on_stores(
                    lambda: seed(context) if step == "seed" else finalize(context)
                )
        except LostLeadershipError:
            logger.info("Left the step %r to another worker", step)
        finally:
            self._leading, self._client.is_leading = None, False
            self._client.wake()

    async def _has_more_to_do(self) -> bool:
        """Asked when the queue is empty."""
        while self._pushed and not self._is_leaving:
            if await self._pushed.take():
                return True
            if time.monotonic() - self._last_lease >= self._idle_seconds:
                break
            await asyncio.sleep(0.3)
        return not await self._idle.are_all_done()

    async def _poll(self, pushed: "PushedUrls") -> None:
        while True:
            await asyncio.sleep(pushed.poll_seconds)
            await pushed.take()

    async def _do_housekeeping(self) -> None:
        # Counted in rounds and not by the clock, which runs on while the worker is frozen.
        ages: dict[PageContext, float] = {}
        while True:
            await asyncio.sleep(HOUSEKEEPING_SECONDS)
            await self._context.on_state(self._context.job.remove_dead_workers)
            if self._context.spec.is_plain:
                # Scrapy sets no limit on a callback, or on the wait for DOWNLOAD_DELAY.
                continue
            begun = (page for page in self._client.open_pages if page.began_at)
            ages = {
                page: ages.get(page, -HOUSEKEEPING_SECONDS) + HOUSEKEEPING_SECONDS for page in begun
            }
            for page, age in ages.items():
                if age > self._page_seconds:
                    self._fail(page, f"not done after {self._page_seconds:g} s")

    async def end(self, reason: str) -> None:
        """Commit the pages that are processed, and give back the other leases."""
        early_reason, self._is_leaving = None if self._is_leaving else reason, True
        context, worker = self._context, self._worker
        for task in self._periodic:
            task.cancel()
        await worker.committer.batcher.drain()
        if self._leading:
            await asyncio.wait([self._leading])
        self._client.is_last = True
        self._client.wake()
        await asyncio.wait([self._syncing])
        try:
            await asyncio.to_thread(self._leave, early_reason)
        except ScrapixError as error:
            worker.abort(error)
        worker.pool.close()
        context.close()
        if self._gc_threshold < gc.get_threshold()[0] == OBJECTS_BETWEEN_COLLECTIONS:
            gc.set_threshold(self._gc_threshold)

    def _leave(self, early_reason: str | None) -> None:
        context, frontier = self._context, self._context.job.frontier
        if error := self._worker.error:
            frontier.set_status("running", ["running"], {"error": printable(error)})
        if self._client.reply.status == "cancelled":
            # A request that was under way may have stored one since.
            context.job.clear_temporary_data()
        frontier.leave(context.presence.name)
        if early_reason and not error:
            end_job_if_meant(context, early_reason)
        presence.forget(context.state.directory, context.presence.name)


def _is_redis_spider(spider: object) -> bool:
    """With no import, which would cost every other crawl the Redis client's."""
    return any(kind.__module__ == "scrapy_redis.spiders" for kind in type(spider).__mro__)
