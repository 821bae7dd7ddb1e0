"""A worker's connection to the frontier."""

import asyncio
import logging
import time
from contextlib import suppress

from scrapy.signalmanager import SignalManager

from scrapix_scrapy import signals
from scrapix_scrapy.frontier.base import HORIZON, ISOLATE_AFTER_DEATHS
from scrapix_scrapy.frontier.messages import (
    UNFINISHED,
    Ack,
    Retry,
    SyncReply,
    SyncRequest,
    Task,
)
from scrapix_scrapy.jobs.roots import HAS_ROOTS
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.cookie_log import Changes, CookieLog
from scrapix_scrapy.worker.fetch.cookies import JobCookies
from scrapix_scrapy.worker.fetch.slots import Slots
from scrapix_scrapy.worker.page.context import PageContext

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.3
LINGER_SECONDS = 0.015
"""The least time between two syncs of a busy worker, so that each carries several pages."""
_HAS_COOKIES = "has_cookies"
"""In the job's metadata. Until it is there, no worker reads the log of cookies."""


class FrontierClient:
    """Holds the worker's leases. Whatever is put in `pending` is sent with the next sync."""

    def __init__(self, context: JobContext, signal_manager: SignalManager) -> None:
        self._context, self._signals = context, signal_manager
        self._frontier, self._name = context.job.frontier, context.presence.name
        self.slots = Slots(
            context.settings.getint("CONCURRENT_REQUESTS"), context.limits.spare_slots
        )
        self.pending = SyncRequest()
        self._moved_roots: dict[str, str] = {}
        self.cookies = JobCookies()
        self._cookie_log = CookieLog(context.job.cookies)
        self.pages: dict[int, PageContext] = {}
        self.reply = SyncReply("running")
        self.seeding = True
        """The spider's `start()` has not ended."""
        self.is_leading = False
        self.is_last = False
        """One more sync is to be made, and no other."""
        self._renewed_at = self._answered_at = 0.0
        self._must_release = False
        """The frontier may count leases as ours that we know nothing of, or have dropped."""
        self._wants_more = True
        self._wake = asyncio.Event()
        self._next_sync = asyncio.Event()

    @property
    def open_pages(self) -> list[PageContext]:
        return [page for page in self.pages.values() if not page.is_processed]

    @property
    def should_commit_now(self) -> bool:
        """Nothing more will join the batch until it is written, so its age need not run out."""
        if self.open_pages or self.pending.admit or self.pending.retries:
            return False
        return (
            self._holds_isolated
            or self.reply.drain
            or self.reply.status != "running"
            or not self.reply.queued
        )

    @property
    def _holds_isolated(self) -> bool:
        return any(page.lease.deaths >= ISOLATE_AFTER_DEATHS for page in self.pages.values())

    def wake(self) -> None:
        self._wake.set()

    def move_root(self, start_url: str, root: str) -> None:
        self._context.scope.move_roots({start_url: root})
        self._moved_roots[start_url] = root
        self.pending.metadata[HAS_ROOTS] = "1"

    def _sync_soon(self, page: PageContext) -> None:
        """Unless the host has a delay, and the next lease only waits for that to pass."""
        if not page.lease.gap or self._wants_more or not self.reply.queued:
            self.wake()

    def free_slot(self, page: PageContext) -> None:
        """The download is over, so the host may be sent another request."""
        if page.holds_slot:
            page.holds_slot = False
            self.slots.answered(page)
            self.pending.fetched.append((page.task.key, page.lease.token))
            if self.reply.queued:
                self._sync_soon(page)

    def mark_processed(self, page: PageContext) -> None:
        """The page only waits to be committed. If the worker dies now, it was not the cause."""
        page.is_processed, page.holds_slot = True, False
        self.pending.processed.append((page.task.key, page.lease.token))
        self._sync_soon(page)

    def acknowledge(self, page: PageContext, ack: Ack) -> None:
        page.is_processed = True
        if self.pages.pop(page.lease.token, None):
            self.pending.acks.append(ack)
            self._sync_soon(page)

    def requeue(self, page: PageContext, task: Task, wait: float = 0) -> None:
        page.is_processed = True
        if self.pages.pop(page.lease.token, None):
            self.pending.retries.append(Retry(page.lease.token, task, wait))
            self.wake()

    def abandon(self, page: PageContext) -> None:
        """Store nothing for the page. Its lease is given back when the worker leaves."""
        page.lease_lost = True

    async def sent(self) -> None:
        """Return once all that is pending now has reached the frontier."""
        self.wake()
        await self._next_sync.wait()

    async def confirm_leases(self) -> None:
        """After a freeze or an outage, check that the leases are still ours before using them."""
        if time.monotonic() - self._renewed_at > self._context.rules.lease_seconds / 2:
            await self.sent()

    def stop(self) -> None:
        """No sync will follow, so the leases are lost and nobody may wait for one."""
        self._drop_leases()
        self._next_sync.set()

    async def wait_for_next_sync(self) -> None:
        seconds = POLL_SECONDS
        if (wait := self.reply.wait) is not None:
            # A task that waits for its host is leased ahead of time, but a delayed one is not.
            ahead = HORIZON / 4 if wait > HORIZON else 0
            seconds = min(HORIZON, max(wait - ahead, LINGER_SECONDS))
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._wake.wait()
        if self.open_pages:
            await asyncio.sleep(self._answered_at + LINGER_SECONDS - time.monotonic())

    async def sync(self, has_room: bool) -> list[PageContext]:
        """Send what is pending, and return the newly leased pages."""
        self._wake.clear()
        request, self.pending = self.pending, SyncRequest()
        done, self._next_sync = self._next_sync, asyncio.Event()
        roots, self._moved_roots = self._moved_roots, {}
        self.slots.ask(request, self.open_pages, has_room and not self._holds_isolated)
        request.holds_no_lease = not self.pages
        # A worker that lost the leadership must not be elected again before it has noticed.
        request.seeding = self.seeding or self.is_leading
        request.metadata_version = self.reply.metadata_version
        held = [*self.pages, *(a.token for a in request.acks), *(r.token for r in request.retries)]
        cookies = self.cookies.take_changes()
        if cookies and _HAS_COOKIES not in self._context.metadata:
            request.metadata[_HAS_COOKIES] = "1"
        try:
            sent = await self._context.on_state(lambda: self._send(request, held, cookies, roots))
            asked_at, reply, self._answered_at = sent
            self.cookies.apply(self._cookie_log.take_unseen())
            self._check_leases(reply, asked_at)
        finally:
            done.set()
        self.reply = reply
        if reply.blocked_by:
            self._send_again(request)
        else:
            self._signals.send_catch_log(
                signals.frontier_synced,
                offered=len(request.admit),
                admitted=reply.admitted,
                leased=len(reply.leases),
                queued=reply.queued,
            )
        self._wants_more = len(reply.leases) >= request.want
        if reply.metadata is not None:
            self._context.update_metadata(reply.metadata | self.pending.metadata)
            if HAS_ROOTS in reply.metadata:
                self._take_roots()
        leased = {
            lease.token: PageContext.of(lease, self._answered_at, takes_over=self._context.forced)
            for lease in reply.leases
        }
        self.pages |= leased
        self.slots.leased(list(leased.values()))
        return list(leased.values())

    def _take_roots(self) -> None:
        log = self._context.root_log
        if lost := log.take_lost():
            self._moved_roots = lost | self._moved_roots
            self.pending.metadata[HAS_ROOTS] = "1"
            self.wake()
        self._context.scope.move_roots(log.take_unseen() | self._moved_roots)

    def _check_leases(self, reply: SyncReply, asked_at: float) -> None:
        """Expired leases are lost even if nobody took them: another job may have run since."""
        has_expired = time.monotonic() - self._renewed_at > self._context.rules.lease_seconds
        # What a cancelled job has fetched is still written, while its lock on the site lasts.
        is_over = reply.status in ("completed", "failed")
        if reply.status in UNFINISHED and not reply.blocked_by:
            self._renewed_at = asked_at
        self._must_release = bool(reply.blocked_by or (has_expired and self.pages))
        if self.pages and (has_expired or is_over or reply.rejoined or reply.blocked_by):
            logger.warning("This worker was taken for dead, and its pages are fetched again")
            self._drop_leases()

    def _send(
        self, request: SyncRequest, held: list[int], cookies: Changes, roots: dict[str, str]
    ) -> tuple[float, SyncReply, float]:
        """Cookies and roots are stored before the tasks that need them, and read after leases."""
        if roots:
            self._context.root_log.append(roots)
        if cookies:
            self._cookie_log.append(cookies)
        asked_at = time.monotonic()
        if self._must_release:
            self._frontier.release(self._name, keep=held)
        self._must_release = True
        reply = self._frontier.sync(self._name, request, self._context.rules)
        answered_at = time.monotonic()
        if HAS_ROOTS in (reply.metadata or ()):
            if reply.rejoined:
                self._context.root_log.rewind()
            self._context.root_log.read()
        if reply.status not in UNFINISHED:
            if cookies:
                self._context.job.clear_if_ended()
        elif _HAS_COOKIES in (reply.metadata or self._context.metadata):
            if reply.rejoined:
                self._cookie_log.restore()
            self._cookie_log.read()
        return asked_at, reply, answered_at

    def _send_again(self, refused: SyncRequest) -> None:
        self.pending.admit[:0] = refused.admit
        self.pending.notes[:0] = refused.notes
        self.pending.events[:0] = refused.events
        self.pending.metadata = refused.metadata | self.pending.metadata
        self.pending.delays = refused.delays | self.pending.delays

    def _drop_leases(self) -> None:
        for page in self.pages.values():
            page.lease_lost = True
        self.pages = {}
