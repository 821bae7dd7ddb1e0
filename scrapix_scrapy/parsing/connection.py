"""The crawler's end of the socket to one parser process."""

import asyncio
import time
from collections import deque

from scrapix_scrapy.parsing.fork_server import HEADER, READY, REPLY_HEADER


class ParserExitedError(Exception):
    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds
        """How long it had worked on the call. None if it had not begun."""


class ParserConnection(asyncio.Protocol):
    """The parser answers calls in the order in which they were sent."""

    def __init__(self) -> None:
        self.ready: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        """False if the parser exited instead."""
        self.is_open = True
        self._calls: deque[tuple[asyncio.Future[bytes], int, float]] = deque()
        """Each with its size, and when it was sent."""
        self._received = bytearray()
        self._last_finished = 0.0

    @property
    def calls(self) -> int:
        return len(self._calls)

    @property
    def pending_bytes(self) -> int:
        return sum(size for _, size, _ in self._calls)

    def call(self, message: bytes) -> "asyncio.Future[bytes]":
        if not self.is_open:
            raise ParserExitedError(None)
        reply: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        self._calls.append((reply, len(message), time.monotonic()))
        self._transport.write(HEADER.pack(len(message)) + message)
        return reply

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport: asyncio.Transport = transport  # type: ignore[assignment]

    def data_received(self, data: bytes) -> None:
        if not self.ready.done():
            self.ready.set_result(True)
            data = data.removeprefix(READY)
        received = self._received
        received += data
        while len(received) >= REPLY_HEADER.size:
            size, self._last_finished = REPLY_HEADER.unpack_from(received)
            end = REPLY_HEADER.size + size
            if len(received) < end:
                return
            reply, _, _ = self._calls.popleft()
            if not reply.cancelled():
                reply.set_result(bytes(received[REPLY_HEADER.size : end]))
            del received[:end]

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_open = False
        if not self.ready.done():
            self.ready.set_result(False)
        for place, (reply, _, sent) in enumerate(self._calls):
            if not reply.cancelled():
                seconds = None if place else time.monotonic() - max(sent, self._last_finished)
                reply.set_exception(ParserExitedError(seconds))
        self._calls.clear()
