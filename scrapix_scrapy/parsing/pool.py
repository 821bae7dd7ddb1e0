"""Parsing in other processes, where a hang or a crash fails only one page.

One fork server imports the parsing libraries, and forks a parser for each socket that it is sent.
They all exit when its socket closes, so a crawler that is killed leaves no process behind.
"""

import asyncio
import os
import pickle
import socket
import sys
import time
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from scrapix_scrapy.errors import PageRefusedError, ScrapixError
from scrapix_scrapy.parsing.fork_server import HEADER, READY
from scrapix_scrapy.parsing.process import ForkServer, take_fork_server

P = ParamSpec("P")
T = TypeVar("T")
_Parser = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class ParserPool:
    def __init__(self, context: object, size: int, seconds: float, paths: list[str]) -> None:
        """`context` is the first argument of every call. `paths` are added to `sys.path`."""
        self._setup = pickle.dumps((pickle.dumps(context), seconds, paths))
        self._seconds = seconds
        self._slots = asyncio.Semaphore(size or _cores())
        self._idle: list[_Parser] = []
        # asyncio holds a reader only weakly, and with it the task that waits on it.
        self._all: set[_Parser] = set()
        self._fork_server: ForkServer | None = None

    def warm_up(self) -> socket.socket:
        if self._fork_server is None or not self._fork_server.is_alive:
            self._fork_server = take_fork_server()
            self._fork_server.connection.sendall(HEADER.pack(len(self._setup)) + self._setup)
        return self._fork_server.connection

    async def run(
        self, function: Callable[Concatenate[Any, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Raises PageRefusedError if the function fails, hangs or crashes its process."""
        async with self._slots:
            call = pickle.dumps((function, args, kwargs))
            # Retry once: the system may have killed the parser for memory, whatever the page.
            reply = await self._call_parser(call) or await self._call_parser(call)
        if reply is None:
            raise PageRefusedError("crashed the parser")
        result: T
        result, failure = pickle.loads(reply)
        if failure:
            raise PageRefusedError(failure)
        return result

    async def _call_parser(self, call: bytes) -> bytes | None:
        """Send a call to a parser and return its reply, or None if the parser crashed."""
        reader, writer = parser = await self._take_parser()
        began = time.monotonic()
        try:
            writer.write(HEADER.pack(len(call)) + call)
            (size,) = HEADER.unpack(await reader.readexactly(HEADER.size))
            reply = await reader.readexactly(size)
        except (asyncio.IncompleteReadError, ConnectionError):
            self._drop(parser)
            if time.monotonic() - began >= self._seconds:
                raise PageRefusedError(f"took over {self._seconds:g} s to parse") from None
            # The idle parsers may have been killed too, with their EOF not yet read.
            while self._idle:
                self._drop(self._idle.pop())
            return None
        except asyncio.CancelledError:
            self._drop(parser)
            raise
        self._idle.append(parser)
        return reply

    async def _take_parser(self) -> _Parser:
        while self._idle:
            parser = self._idle.pop()
            if not parser[0].at_eof():
                return parser
            self._drop(parser)
        parent_socket, child_socket = socket.socketpair()
        try:
            with child_socket:
                socket.send_fds(self.warm_up(), [READY], [child_socket.fileno()])
            parser = await asyncio.open_unix_connection(sock=parent_socket, limit=2**22)
            self._all.add(parser)
            await parser[0].readexactly(len(READY))
        except (asyncio.IncompleteReadError, OSError) as error:
            raise ScrapixError(f"cannot start a parser process: {error}") from error
        return parser

    def _drop(self, parser: _Parser) -> None:
        self._all.discard(parser)
        parser[1].close()

    def close(self) -> None:
        for parser in list(self._all):
            self._drop(parser)
        if self._fork_server:
            self._fork_server.close()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
