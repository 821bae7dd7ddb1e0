"""Sending a job's event log to one webhook.

Every worker has a sender, and the one that holds the cursor delivers. If its worker dies,
another goes on from the cursor, so an event may come twice, with one delivery id.
"""

import asyncio
import logging
import time
from contextlib import suppress
from itertools import groupby

from scrapix_scrapy.errors import ScrapixError, UnavailableError
from scrapix_scrapy.extensions.webhooks.cursor import Cursor
from scrapix_scrapy.extensions.webhooks.messages import Messages
from scrapix_scrapy.extensions.webhooks.receiver import JOB_STATUSES, Message, Receiver
from scrapix_scrapy.frontier.messages import UNFINISHED
from scrapix_scrapy.worker.worker import Worker

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.25
WINDOW = 200
"""The most events in memory."""
IN_FLIGHT = 16
BACKLOG_GRACES = 6
HANDOVER_SECONDS = 1.0


class WebhookSender:
    def __init__(self, worker: Worker, receiver: Receiver, grace: float) -> None:
        context = worker.context
        self._worker, self._job, self._receiver, self._grace = worker, context.job, receiver, grace
        self._messages = Messages(context.config, receiver, context.job.id)
        self._cursor = Cursor(
            context.state.webhooks_table(context.job),
            receiver.key,
            context.presence.name,
            context.rules.lease_seconds / 2,
        )
        self._began_at = time.time()
        self._progress_at = time.monotonic()
        self._done_ahead: set[int] = set()
        """Events past the cursor that need no other try."""
        self._slots = asyncio.Semaphore(IN_FLIGHT)
        self._is_finishing = asyncio.Event()
        self._holding = asyncio.ensure_future(self._keep_holding())
        self._following = asyncio.ensure_future(self._follow())

    async def _keep_holding(self) -> None:
        while True:
            with suppress(UnavailableError):
                await asyncio.to_thread(self._cursor.hold)
            await asyncio.sleep(min(self._cursor.lease_seconds / 4, 2 * POLL_SECONDS))

    async def _follow(self) -> None:
        """Return once the worker is leaving and there is nothing that it could send."""
        while True:
            is_last = self._is_finishing.is_set()
            # The worker itself retries during an outage of the state, and reports one that lasts.
            with suppress(UnavailableError):
                if self._cursor.is_held:
                    await self._tell_progress()
                    if await self._deliver_window():
                        continue
            if is_last:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_finishing.wait(), POLL_SECONDS)

    async def _tell_progress(self) -> None:
        hook = self._receiver.hook
        is_due = time.monotonic() - self._progress_at >= hook.progress_interval_ms / 1000
        if is_due and self._cursor.position and "progress_update" in hook.events:
            status = await asyncio.to_thread(self._job.status)
            if status["status"] == "running" and (message := self._messages.progress(status)):
                await self._receiver.deliver(message)
            self._progress_at = time.monotonic()

    async def _read_window(self, after: int) -> tuple[list[tuple[int, Message]], int]:
        """The messages after an event, and the last event that was read for them."""
        events = await asyncio.to_thread(self._job.frontier.events, after, WINDOW)
        if events and (lost := events[0][0] - after - 1):
            self._receiver.drop("events that left the job's log unread", lost)
        messages = [
            (number, message)
            for number, event in events
            if number not in self._done_ahead and (message := self._messages.logged(number, event))
        ]
        return messages, events[-1][0] if events else after

    async def _deliver_window(self) -> bool:
        """Pages go side by side, but never past an event of the whole job. False if none waits."""
        start = self._cursor.position
        messages, last = await self._read_window(start)
        for _, group in groupby(messages, lambda it: it[1].event in JOB_STATUSES and it[0]):
            await asyncio.gather(*(self._deliver(number, message) for number, message in group))
        if self._cursor.is_held:
            self._cursor.position = max(self._cursor.position, last)
        self._done_ahead.clear()
        return last > start

    async def _deliver(self, number: int, message: Message) -> None:
        async with self._slots:
            if self._cursor.is_held:
                await self._receiver.deliver(message)
                self._done_ahead.add(number)

    async def finish(self) -> None:
        """The worker has left the job. The last to leave sees the log delivered or dropped."""
        try:
            await self._finish()
        except ScrapixError as error:
            logger.warning("Webhook %s may have missed events: %s", self._receiver.name, error)
            if self._cursor.is_held and self._worker.error:
                await _cancel(self._following)
                await self._tell_stopped(str(self._worker.error))
        finally:
            await _cancel(self._following)
            await _cancel(self._holding)

    async def _finish(self) -> None:
        cursor, state = self._cursor, await asyncio.to_thread(self._job.state)
        is_unfinished = state.status in UNFINISHED
        fault = str(self._worker.error or "") if is_unfinished and not state.workers else ""
        is_over = bool(fault) or not is_unfinished
        while not await asyncio.to_thread(cursor.hold):
            if not is_over:
                return
            await asyncio.sleep(POLL_SECONDS / 2)
        self._is_finishing.set()
        if is_over:
            await self._wait_for_backlog()
            await _cancel(self._following)
            await self._cut_backlog()
        else:
            await asyncio.wait([self._following], timeout=HANDOVER_SECONDS)
            await _cancel(self._following)
        # Of workers that the same fault stops, only the first reports it.
        if fault and cursor.is_held and cursor.stopped_at < self._began_at:
            await self._tell_stopped(fault)
            cursor.stopped_at = time.time()
        await _cancel(self._holding)
        await asyncio.to_thread(cursor.release)

    async def _wait_for_backlog(self) -> None:
        """For as long as the receiver keeps accepting, within a limit."""
        began = time.monotonic()
        while not self._following.done():
            quiet_since = max(began, self._receiver.accepted_at)
            deadline = min(quiet_since + self._grace, began + BACKLOG_GRACES * self._grace)
            if time.monotonic() >= deadline:
                return
            await asyncio.wait([self._following], timeout=deadline - time.monotonic())

    async def _cut_backlog(self) -> None:
        """Drop the page events that are left, so that the job's own still go out."""
        position = self._cursor.position
        kept: list[Message] = []
        while self._cursor.is_held:
            messages, last = await self._read_window(position)
            if last == position:
                await self._receiver.deliver_last(kept, self._grace)
                self._cursor.position = position
                return
            position = last
            for _, message in messages:
                if message.event in JOB_STATUSES:
                    kept.append(message)
                else:
                    self._receiver.drop(message.event)

    async def _tell_stopped(self, error: str) -> None:
        if message := self._messages.stopped(error):
            await self._receiver.deliver_last([message], self._grace)


async def _cancel(task: "asyncio.Task[None]") -> None:
    """Raises the task's own error, if that is what ended it."""
    task.cancel()
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()
