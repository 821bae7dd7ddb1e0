"""A worker's background tasks, from joining a job to leaving it."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from scrapix_scrapy.errors import ScrapixError, printable
from scrapix_scrapy.frontier.base import ISOLATE_AFTER_DEATHS
from scrapix_scrapy.frontier.messages import UNFINISHED, LeaderUpdate, Step
from scrapix_scrapy.jobs import presence
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.jobs.split import home_metadata, split_warning
from scrapix_scrapy.stores.state.sqlite import SqliteStore
from scrapix_scrapy.worker.leader.finalize import finalize
from scrapix_scrapy.worker.leader.leadership import LostLeadershipError, update_as_leader
from scrapix_scrapy.worker.leader.seed import seed
from scrapix_scrapy.worker.lock import LockWait
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.results import Failed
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
        self._is_leaving = self._has_warned_of_split = False
        self._leading: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._pushed = self._pushed_urls()
        self._last_lease = time.monotonic()
        settings = self._context.settings
        self._idle_seconds = settings.getfloat("MAX_IDLE_TIME_BEFORE_CLOSE") if self._pushed else 0
        self._page_seconds = 2 * settings.getfloat("DOWNLOAD_TIMEOUT") + 5 * settings.getfloat(
            "SCRAPIX_PAGE_SECONDS"
        )

    def _pushed_urls(self) -> "PushedUrls | None":
        store = self._context.state.store
        if isinstance(store, SqliteStore) or self._context.from_archive:
            return None
        from scrapix_scrapy.stores.state.redis import RedisStore
        from scrapix_scrapy.worker.pushed_urls import PushedUrls

        assert isinstance(store, RedisStore)
        return PushedUrls(self._context, store, self._worker.spider.name)

    def begin(self) -> None:
        self._syncing = self._spawn(self._run())
        self._housekeeping = self._spawn(self._do_housekeeping())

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
            status = self._client.reply.status
            reason = (
                "failed" if self._worker.error else "finished" if status == "completed" else status
            )
            self._spawn(self._crawler.engine.close_spider_async(reason=reason))

    async def _run(self) -> None:
        context, client, lock = self._context, self._client, LockWait(self._context)
        batcher = self._worker.committer.batcher
        try:
            await context.on_state(self._announce)
            while not client.is_last:
                was_leading = self._leading is not None
                for page in await client.sync(self._worker.has_room and not self._is_leaving):
                    self._start(page)
                reply = client.reply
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

    def _announce(self) -> None:
        context, job = self._context, self._context.job
        job.remove_dead_workers()
        state, pending = job.state(), self._client.pending
        pending.metadata |= {
            "joined": state.metadata.get("joined") or str(time.time()),
            "error": "",
        }
        pending.metadata |= home_metadata(context.config, context.presence.home)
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
            return
        try:
            request = self._worker.request_for(page)
        except (ValueError, TypeError) as error:
            self._fail(page, f"cannot be requested: {error}")
        else:
            self._crawler.engine.crawl(request)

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
            while step == "review" and self._pushed and not self._is_leaving:
                if await self._take_pushed_urls():
                    await context.on_stores(
                        lambda: update_as_leader(context, LeaderUpdate(step_done=True))
                    )
                    return
                if time.monotonic() - self._last_lease >= self._idle_seconds:
                    break
                await asyncio.sleep(0.3)
            if not self._is_leaving:
                await context.on_stores(
                    lambda: seed(context) if step == "seed" else finalize(context)
                )
        except LostLeadershipError:
            logger.info("Left the step %r to another worker", step)
        finally:
            self._leading, self._client.is_leading = None, False
            self._client.wake()

    async def _take_pushed_urls(self) -> bool:
        pushed = self._pushed
        entries = await self._context.on_state(pushed.peek) if pushed else {}
        if not pushed or not entries:
            return False
        for request in filter(None, entries.values()):
            self._worker.enqueue(request)
        await self._client.sent()
        if (
            self._client.reply.status in UNFINISHED
            and not self._client.reply.blocked_by
            and not self._worker.error
        ):
            await self._context.on_state(lambda: pushed.remove(list(entries)))
        return True

    async def _do_housekeeping(self) -> None:
        # Counted in rounds and not by the clock, which runs on while the worker is frozen.
        ages: dict[PageContext, float] = {}
        while True:
            await asyncio.sleep(HOUSEKEEPING_SECONDS)
            await self._context.on_state(self._context.job.remove_dead_workers)
            if not self._leading:
                await self._take_pushed_urls()
            begun = (page for page in self._client.open_pages if page.began_at)
            ages = {
                page: ages.get(page, -HOUSEKEEPING_SECONDS) + HOUSEKEEPING_SECONDS for page in begun
            }
            for page, age in ages.items():
                if age > self._page_seconds:
                    self._fail(page, f"not done after {self._page_seconds:g} s")

    async def end(self) -> None:
        """Commit the pages that are processed, and give back the other leases."""
        self._is_leaving = True
        context, worker = self._context, self._worker
        self._housekeeping.cancel()
        await worker.committer.batcher.drain()
        if self._leading:
            await asyncio.wait([self._leading])
        self._client.is_last = True
        self._client.wake()
        await asyncio.wait([self._syncing])
        try:
            await asyncio.to_thread(self._leave)
        except ScrapixError as error:
            worker.abort(error)
        worker.pool.close()
        context.close()

    def _leave(self) -> None:
        context, frontier = self._context, self._context.job.frontier
        if error := self._worker.error:
            frontier.steer("running", ["running"], {"error": printable(error)})
        if self._client.reply.status == "cancelled":
            # A request that was under way may have stored one since.
            context.job.clear_temporary_data()
        frontier.leave(context.presence.name)
        presence.forget(context.state.directory, context.presence.name)
