"""The main loops of the fork server and of the parser processes that it forks."""

import gc
import os
import pickle
import signal
import socket
import struct
import sys
import time
from contextlib import suppress
from importlib import import_module
from typing import Any

from scrapix_scrapy._compat import skip_datasketch_init
from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.parsing.process import OBJECTS_BETWEEN_COLLECTIONS

HEADER = struct.Struct("<Q")
REPLY_HEADER = struct.Struct("<Qd")
"""Its size, and when the parser finished it, by the monotonic clock that all processes share."""
READY = b"."
SET_UP = b"="
"""Begins the first message of each pool that the fork server works for."""
_PRELOADED_MODULES = (
    "datasketch.minhash",
    "scrapix_scrapy.content.page",
    "scrapix_scrapy.parsing.parser",
)


def main(descriptor: int) -> None:
    # A service manager signals every process, and the crawler needs its parsers to finish cleanly.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    crawler = socket.socket(fileno=descriptor)
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    skip_datasketch_init()
    # `warm_up` would load these too, but has to wait for the crawler to send its config.
    for name in _PRELOADED_MODULES:
        import_module(name)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with suppress(ConnectionError):
        while True:
            order, descriptors, *_ = socket.recv_fds(crawler, len(SET_UP), 1)
            if order == SET_UP and (setup := _receive(crawler)):
                context, seconds = _set_up(*pickle.loads(setup))
                continue
            if not descriptors:
                break
            if os.fork() == 0:
                crawler.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                with suppress(ConnectionError):
                    _serve(socket.socket(fileno=descriptors[0]), context, seconds)
                os._exit(0)
            os.close(descriptors[0])
    # A parser that is stuck in a page would not notice that the crawler has exited.
    os.killpg(os.getpid(), signal.SIGKILL)


def _set_up(
    pickled: bytes, seconds: float, paths: list[str], environment: dict[str, str]
) -> tuple[Any, float]:
    sys.path[:] = paths
    os.environ.clear()
    os.environ.update(environment)
    context = pickle.loads(pickled)
    context.warm_up()
    gc.freeze()
    return context, seconds


def _serve(crawler: socket.socket, context: Any, seconds: float) -> None:
    crawler.sendall(READY)
    while call := _receive(crawler):
        # The alarm's default action ends the process, even deep in a native parser.
        signal.setitimer(signal.ITIMER_REAL, seconds)
        function, args, kwargs = pickle.loads(call)
        try:
            reply = pickle.dumps((function(context, *args, **kwargs), None))
        except PageRefusedError as refusal:
            reply = pickle.dumps((None, str(refusal)))
        except Exception as error:  # noqa: BLE001 - it becomes the page's recorded failure
            reply = pickle.dumps((None, f"could not be parsed: {error!r}"))
        signal.setitimer(signal.ITIMER_REAL, 0)
        crawler.sendall(REPLY_HEADER.pack(len(reply), time.monotonic()) + reply)


def _receive(connection: socket.socket) -> bytes:
    """One message, or empty bytes if the crawler has closed the connection."""
    header = connection.recv(HEADER.size, socket.MSG_WAITALL)
    if len(header) < HEADER.size:
        return b""
    (size,) = HEADER.unpack(header)
    message = bytearray()
    while len(message) < size:
        if not (piece := connection.recv(size - len(message), socket.MSG_WAITALL)):
            return b""
        message += piece
    return bytes(message)
