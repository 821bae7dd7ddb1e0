"""Scrapy in a thread of its own, for callers that do not run a reactor.

A Twisted reactor cannot be started twice, so one is started on first use and kept.
"""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeVar

from scrapy.utils.reactor import install_reactor, is_reactor_installed

from scrapix_scrapy.errors import ScrapixError

T = TypeVar("T")

_starting = threading.Lock()


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Run a coroutine where Scrapy runs."""
    with _starting:
        loop, process = _loop()
    if process != os.getpid():
        work.close()
        raise ScrapixError(
            "this process was forked after Scrapy had started, and lacks its thread: "
            'use multiprocessing\'s "spawn" or "forkserver" method'
        )
    return asyncio.run_coroutine_threadsafe(work, loop)


@cache
def _loop() -> tuple[asyncio.AbstractEventLoop, int]:
    """With the id of the process that runs it."""
    if is_reactor_installed():
        raise ScrapixError(
            "this process has a Twisted reactor of its own: run the `site` spider on it instead"
        )
    started: Future[asyncio.AbstractEventLoop] = Future()

    def run() -> None:
        asyncio.set_event_loop(loop := asyncio.SelectorEventLoop())
        install_reactor("twisted.internet.asyncioreactor.AsyncioSelectorReactor")
        from twisted.internet import reactor

        loop.call_soon(started.set_result, loop)
        reactor.run(installSignalHandlers=False)  # type: ignore[call-arg, misc]

    threading.Thread(target=run, name="scrapix", daemon=True).start()
    return started.result(timeout=60), os.getpid()
