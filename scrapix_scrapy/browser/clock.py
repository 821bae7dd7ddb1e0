"""The time that counts against a page's deadline."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

_LEAST_WAIT = 0.1


class PageClock:
    """Seconds since it was started. It stands still while politeness holds a request back."""

    def __init__(self) -> None:
        self._stops = 0
        self.start()

    def start(self) -> None:
        self._before, self._since = 0.0, time.monotonic()

    @property
    def seconds(self) -> float:
        return self._before + (0 if self._stops else time.monotonic() - self._since)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._before, self._stops = self.seconds, self._stops + 1
        try:
            yield
        finally:
            self._since, self._stops = time.monotonic(), self._stops - 1

    async def wait_for_any(self, ends: Iterable["asyncio.Future[Any]"], until: float) -> None:
        while (left := until - self.seconds) > 0:
            done, _ = await asyncio.wait(
                ends, timeout=max(left, _LEAST_WAIT), return_when=asyncio.FIRST_COMPLETED
            )
            if done:
                return
