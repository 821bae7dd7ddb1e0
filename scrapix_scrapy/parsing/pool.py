"""Parsing in other processes, where a hang or a crash fails only one page.

One fork server imports the parsing libraries, and forks a parser for each socket that it is sent.
They all exit when its socket closes, so a crawler that is killed leaves no process behind. When a
pool closes, its fork server waits a short time for the next pool of this process.
"""

import asyncio
import os
import pickle
import socket
import sys
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from scrapix_scrapy.errors import PageRefusedError, ScrapixError
from scrapix_scrapy.parsing.connection import ParserConnection, ParserExitedError
from scrapix_scrapy.parsing.fork_server import HEADER, READY, SET_UP
from scrapix_scrapy.parsing.process import ForkServer, parser_environment, spare_fork_server

P = ParamSpec("P")
T = TypeVar("T")


class ParserPool:
    def __init__(
        self, context: object, size: int, seconds: float, paths: list[str], *, depth: int = 1
    ) -> None:
        """`context` is the first argument of every call. `paths` are added to `sys.path`.

        A parser is sent `depth` calls at once, so that it has work while the crawler is busy.
        """
        setup = pickle.dumps(context), seconds, [*sys.path, *paths], parser_environment()
        self._setup = pickle.dumps(setup)
        self.size, self._seconds, self._depth = size or _cores(), seconds, depth
        self._slots = asyncio.Semaphore(self.size * depth)
        self._choosing = asyncio.Lock()
        self._parsers: list[ParserConnection] = []
        self._fork_server: ForkServer | None = None
        self._is_closed = False
        # Not once it has loaded a user's module, or may have a parser that is still at work.
        self._is_reusable = not paths

    def warm_up(self) -> socket.socket:
        if self._fork_server is None or not self._fork_server.is_alive:
            self._fork_server = spare_fork_server.take()
            message = SET_UP + HEADER.pack(len(self._setup)) + self._setup
            self._fork_server.connection.sendall(message)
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
        """Send a call to a parser and return its reply, or None if the parser crashed on it."""
        while True:
            async with self._choosing:
                parser = await self._choose_parser()
            try:
                return await parser.call(call)
            except ParserExitedError as exited:
                self._is_reusable = False
                if exited.seconds is None:
                    continue
                if exited.seconds >= self._seconds:
                    raise PageRefusedError(f"took over {self._seconds:g} s to parse") from None
                # The idle parsers may have been killed too, with their EOF not yet read.
                for other in self._parsers:
                    if other.ready.done() and not other.calls:
                        other.close()
                return None
            except asyncio.CancelledError:
                self._is_reusable = False
                if parser.calls == 1:
                    parser.close()
                raise

    async def _choose_parser(self) -> ParserConnection:
        if self._is_closed:
            raise ScrapixError("the parser processes have been stopped")
        self._parsers = [parser for parser in self._parsers if parser.is_open]
        with_room = [parser for parser in self._parsers if parser.calls < self._depth]
        chosen = min(with_room, key=lambda parser: parser.pending_bytes, default=None)
        if chosen and not (chosen.calls and len(self._parsers) < self.size):
            return chosen
        return await self._start_parser()

    async def _start_parser(self) -> ParserConnection:
        parent_socket, child_socket = socket.socketpair()
        try:
            with child_socket:
                socket.send_fds(self.warm_up(), [READY], [child_socket.fileno()])
            loop = asyncio.get_running_loop()
            _, parser = await loop.create_unix_connection(ParserConnection, sock=parent_socket)
        except OSError as error:
            raise ScrapixError(f"cannot start a parser process: {error}") from error
        self._parsers.append(parser)
        if not await asyncio.shield(parser.ready):
            raise ScrapixError("cannot start a parser process: it exited")
        return parser

    def close(self) -> None:
        self._is_closed = True
        is_idle = all(parser.ready.done() and not parser.calls for parser in self._parsers)
        for parser in self._parsers:
            parser.close()
        server, self._fork_server = self._fork_server, None
        if server and self._is_reusable and is_idle:
            spare_fork_server.keep(server)
        elif server:
            server.close()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
