"""The loop that exchanges reports for orders with the frontier."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import suppress

from scrapix_scrapy.frontier.base import HORIZON, SUSPECT_DEATHS
from scrapix_scrapy.frontier.messages import (
    ARCHIVE_HOST,
    UNFINISHED,
    Ack,
    Orders,
    Report,
    Retry,
    Task,
)
from scrapix_scrapy.worker.crawl import Crawl
from scrapix_scrapy.worker.visit import Visit

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.3
LINGER_SECONDS = 0.015
"""The least time between two exchanges of a busy worker, so that each carries several pages."""


class Pump:
    """Holds the worker's leases. Whatever is put in `report` goes out with the next exchange."""

    def __init__(self, crawl: Crawl) -> None:
        self._crawl, self._frontier, self._name = crawl, crawl.job.frontier, crawl.presence.name
        self._concurrency = crawl.settings.getint("CONCURRENT_REQUESTS")
        self.report = Report()
        self.visits: dict[int, Visit] = {}
        self.orders = Orders("running")
        self.seeding = True
        self.stewarding = False
        self.is_last = False
        """One more exchange is to be made, and no other."""
        self._renewed_at = self._answered_at = 0.0
        self._must_release = False
        """The frontier may count leases as ours that we know nothing of, or have dropped."""
        self._hosts: set[str] = set()
        self._wants_more = True
        self._wake = asyncio.Event()
        self._next_exchange = asyncio.Event()

    @property
    def open_visits(self) -> list[Visit]:
        return [visit for visit in self.visits.values() if not visit.settled]

    @property
    def should_commit_now(self) -> bool:
        """Nothing more will join the batch until it is written, so its age need not run out."""
        if self.open_visits or self.report.admit or self.report.retries:
            return False
        is_alone = any(visit.lease.deaths >= SUSPECT_DEATHS for visit in self.visits.values())
        return (
            is_alone
            or self.orders.drain
            or self.orders.status != "running"
            or not self.orders.queued
        )

    def wake(self) -> None:
        self._wake.set()

    def nudge(self, visit: Visit) -> None:
        """Exchange soon, unless the visit's host is paced and its turns are all that is awaited."""
        if not visit.lease.gap or self._wants_more or not self.orders.queued:
            self.wake()

    def free_slot(self, visit: Visit) -> None:
        if not visit.fetched:
            visit.fetched = True
            self.report.fetched.append((visit.task.key, visit.lease.token))
            if self.orders.queued:
                self.nudge(visit)

    def absolve(self, visit: Visit) -> None:
        """The visit has come through, and only waits to be written."""
        self.report.settled.append((visit.task.key, visit.lease.token))
        self.nudge(visit)

    def acknowledge(self, visit: Visit, ack: Ack) -> None:
        if self.visits.pop(visit.lease.token, None):
            self.report.acks.append(ack)
            self.nudge(visit)

    def retry(self, visit: Visit, task: Task, wait: float = 0) -> None:
        visit.settled = True
        if self.visits.pop(visit.lease.token, None):
            self.report.retries.append(Retry(visit.lease.token, task, wait))
            self.wake()

    async def sent(self) -> None:
        """Return once all that is in the report now has reached the frontier."""
        self.wake()
        await self._next_exchange.wait()

    async def confirm_leases(self) -> None:
        """After a freeze or an outage, learn whether the leases stand before acting on them."""
        if time.monotonic() - self._renewed_at > self._crawl.rules.lease_seconds / 2:
            await self.sent()

    def stop(self) -> None:
        """No exchange will follow, so the leases are void and nobody may wait for one."""
        self._void_visits()
        self._next_exchange.set()

    async def rest(self) -> None:
        seconds = POLL_SECONDS
        if (wait := self.orders.wait) is not None:
            # A host's turn is given out ahead of time, but a delayed task is not.
            ahead = HORIZON / 4 if wait > HORIZON else 0
            seconds = min(HORIZON, max(wait - ahead, LINGER_SECONDS))
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._wake.wait()
        if self.open_visits:
            await asyncio.sleep(self._answered_at + LINGER_SECONDS - time.monotonic())

    async def exchange(self, has_room: bool) -> list[Visit]:
        """Send the report, and return the visits to make."""
        self._wake.clear()
        report, self.report = self.report, Report()
        done, self._next_exchange = self._next_exchange, asyncio.Event()
        under_way = self.open_visits
        report.fetching = Counter(visit.task.host for visit in under_way if not visit.fetched)
        report.want = self._room(len(under_way), sum(report.fetching.values())) if has_room else 0
        # A slow host would come to fill every slot, so some are kept for the others.
        report.host_limit = max(self._concurrency * 3 // 4, 1) if len(self._hosts) > 1 else 0
        # A steward that was deposed must not be elected again before it has noticed.
        report.empty_handed, report.seeding = not self.visits, self.seeding or self.stewarding
        report.facts_version = self.orders.facts_version
        held = [*self.visits, *(a.token for a in report.acks), *(r.token for r in report.retries)]
        try:
            sent = await self._crawl.on_state(lambda: self._send(report, held))
            asked_at, orders, self._answered_at = sent
            self._check_leases(orders, asked_at)
        finally:
            done.set()
        self.orders = orders
        if orders.blocked_by:
            self._keep(report)
        else:
            for observer in self._crawl.observers:
                observer.exchanged(report, orders)
        self._wants_more = len(orders.leases) >= report.want
        if orders.facts is not None:
            self._crawl.learn(orders.facts | self.report.facts)
        claimed = {
            lease.token: Visit.of(lease, self._answered_at, takes_over=self._crawl.forced)
            for lease in orders.leases
        }
        self.visits |= claimed
        if len(self._hosts) < 2:
            self._hosts |= {lease.task.host for lease in orders.leases} - {ARCHIVE_HOST}
        return list(claimed.values())

    def _check_leases(self, orders: Orders, asked_at: float) -> None:
        """A lapse voids them even if nobody took them: another job may have had the site since."""
        has_lapsed = time.monotonic() - self._renewed_at > self._crawl.rules.lease_seconds
        # What a cancelled job has fetched is still written, while its lock on the site lasts.
        is_over = orders.status in ("completed", "failed")
        if orders.status in UNFINISHED and not orders.blocked_by:
            self._renewed_at = asked_at
        self._must_release = bool(orders.blocked_by or (has_lapsed and self.visits))
        if self.visits and (has_lapsed or is_over or orders.rejoined or orders.blocked_by):
            logger.warning("This worker was taken for dead, and its pages are fetched again")
            self._void_visits()

    def _room(self, under_way: int, fetching: int) -> int:
        if any(visit.lease.deaths >= SUSPECT_DEATHS for visit in self.visits.values()):
            return 0
        return max(0, min(self._concurrency - fetching, 2 * self._concurrency + 8 - under_way))

    def _send(self, report: Report, held: list[int]) -> tuple[float, Orders, float]:
        asked_at = time.monotonic()
        if self._must_release:
            self._frontier.release(self._name, keep=held)
        self._must_release = True
        orders = self._frontier.exchange(self._name, report, self._crawl.rules)
        return asked_at, orders, time.monotonic()

    def _keep(self, refused: Report) -> None:
        self.report.admit[:0] = refused.admit
        self.report.notes[:0] = refused.notes
        self.report.events[:0] = refused.events
        self.report.facts = refused.facts | self.report.facts
        self.report.delays = refused.delays | self.report.delays

    def _void_visits(self) -> None:
        for visit in self.visits.values():
            visit.void = True
        self.visits = {}
