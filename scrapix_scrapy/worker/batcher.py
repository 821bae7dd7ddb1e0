"""Batching by count, bytes and age, with a few writes in flight."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

T = TypeVar("T")

MAX_BYTES = 16 * 2**20
MAX_IN_FLIGHT = 2
"""One that the server is working on, and one that waits behind it."""


class Batcher(Generic[T]):
    """Collects items, and calls `write` with each batch when it is full or old enough."""

    def __init__(
        self,
        write: Callable[[list[T]], Awaitable[None]],
        on_error: Callable[[Exception], None],
        max_count: int,
        max_age: float,
    ) -> None:
        self._write, self._on_error = write, on_error
        self._max_count, self._max_age = max_count, max_age
        self._batch: list[T] = []
        self._count = self._bytes = 0
        self._is_due = False
        self._timer: asyncio.TimerHandle | None = None
        self._in_flight: set[asyncio.Task[None]] = set()

    @property
    def is_full(self) -> bool:
        """The producer should wait: a whole batch waits behind those in flight."""
        return self._count >= self._max_count or self._bytes >= MAX_BYTES

    def add(self, item: T, size: int, count: int = 1) -> None:
        if not self._batch:
            self._timer = asyncio.get_running_loop().call_later(self._max_age, self.flush)
        self._batch.append(item)
        self._count += count
        self._bytes += size
        if self.is_full:
            self.flush()

    def flush(self) -> None:
        """Start writing what there is, now or as soon as an earlier write ends."""
        self._is_due = bool(self._batch)
        if not self._is_due or len(self._in_flight) >= MAX_IN_FLIGHT:
            return
        if self._timer:
            self._timer.cancel()
        batch, self._batch = self._batch, []
        self._count = self._bytes = 0
        self._is_due = False
        task = asyncio.ensure_future(self._write(batch))
        self._in_flight.add(task)
        task.add_done_callback(self._written)

    def _written(self, task: "asyncio.Task[None]") -> None:
        self._in_flight.discard(task)
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            self._on_error(error)
        if self._is_due:
            self.flush()

    async def wait_for_room(self) -> None:
        while self.is_full:
            await asyncio.wait(self._in_flight, return_when=asyncio.FIRST_COMPLETED)

    async def drain(self) -> None:
        self.flush()
        while self._in_flight:
            await asyncio.wait(self._in_flight)
