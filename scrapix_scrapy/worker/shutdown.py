"""Ending a worker that does not stop when it is told to, at a second signal or a deadline.

Scrapy leaves both signals to the reactor, which a pipeline may block or keep waiting. A forced stop
is a kill: pages that are not acknowledged are fetched again, and the parsers end by themselves.
"""

import asyncio
import os
import selectors
import signal
import subprocess
import threading
import time
from contextlib import suppress
from functools import cache
from types import FrameType
from weakref import WeakSet

from scrapy import signals
from scrapy.crawler import AsyncCrawlerProcess, Crawler, CrawlerProcess
from scrapy.utils.ossignal import install_shutdown_handlers

from scrapix_scrapy import logs

_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_REPEAT_SECONDS = 0.1
"""Wrappers such as `timeout` signal a process and then its group, which is one request."""
_STDERR = 2
_SHOW_CURSOR = "\x1b[?25h"

child_workers: "WeakSet[subprocess.Popen[bytes]]" = WeakSet()
"""Told to stop when this process is, and killed if it is forced."""
is_child_worker = threading.Event()
"""Its parent repeats the signals to their group, and kills it at a second one."""
_running: set[Crawler] = set()


def enforce_stop(crawler: Crawler, seconds: float) -> None:
    """Does nothing in a program that handles signals itself, rather than leave them to Scrapy."""
    if threading.current_thread() is not threading.main_thread():
        return

    def install() -> None:
        watchdog = _watchdog(seconds)
        owner = getattr(signal.getsignal(signal.SIGTERM), "__self__", None)
        if isinstance(owner, CrawlerProcess | AsyncCrawlerProcess):
            watchdog.install()
        elif owner is not watchdog:
            return
        _running.add(crawler)
        crawler.signals.connect(stopped, signals.engine_stopped, weak=False)

    def stopped() -> None:
        _running.discard(crawler)
        if not _running:
            # A script may have more to do after its crawl.
            _watchdog(seconds).cancel_deadline()

    # Scrapy's handlers and the loop's wakeup descriptor are in place once the loop runs.
    if (loop := asyncio.get_event_loop()).is_running():
        install()
    else:
        loop.call_soon(install)


class _Watchdog:
    """Learns of each signal in two ways, since a hang may block either.

    A Python handler cannot run while the main thread waits in native code, as in a database driver.
    A thread cannot run while the main thread keeps the GIL, as in a regular expression.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline: float | None = None
        self._first_seen: dict[str, float] = {}
        self._exiting = threading.Lock()

    def install(self) -> None:
        stop_cleanly = signal.getsignal(signal.SIGTERM)
        assert callable(stop_cleanly)
        self._stop_cleanly = stop_cleanly
        install_shutdown_handlers(self._handle)
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
        previous = signal.set_wakeup_fd(writer)
        loop_wakeup = os.dup(previous) if previous >= 0 else None
        threading.Thread(
            target=self._watch, args=(reader, loop_wakeup), name="scrapix-stop", daemon=True
        ).start()

    def cancel_deadline(self) -> None:
        if self._deadline is not None:
            self._deadline = None
            signal.alarm(0)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self._note_signal("handler"):
            self._stop_cleanly(number, frame)
            install_shutdown_handlers(self._handle)

    def _watch(self, reader: int, loop_wakeup: int | None) -> None:
        selector = selectors.DefaultSelector()
        selector.register(reader, selectors.EVENT_READ)
        while True:
            deadline = self._deadline
            left = None if deadline is None else max(deadline - time.monotonic(), 0)
            if selector.select(left):
                number = os.read(reader, 1)
                if loop_wakeup is not None:
                    with suppress(BlockingIOError, ConnectionError):
                        os.write(loop_wakeup, number)
                if number[0] in _STOP_SIGNALS:
                    self._note_signal("thread")
            elif self._deadline is not None and time.monotonic() >= self._deadline:
                self._exit(f"after {self._seconds:g} s (SCRAPIX_STOP_SECONDS)")
                return

    def _note_signal(self, observer: str) -> bool:
        """Whether it is the first that this observer has seen."""
        now = time.monotonic()
        if observer in self._first_seen:
            is_second = now - self._first_seen[observer] > _REPEAT_SECONDS
            if is_second and not is_child_worker.is_set():
                self._exit("at a second signal")
            return False
        is_new, self._first_seen[observer] = not self._first_seen, now
        if _running and self._deadline is None:
            self._deadline = now + self._seconds
            # The alarm's default action needs no GIL.
            signal.setitimer(signal.ITIMER_REAL, self._seconds + 1)
        if is_new:
            for child in list(child_workers):
                child.terminate()
        return True

    def _exit(self, when: str) -> None:
        if not self._exiting.acquire(blocking=False):
            return
        # The write blocks if nobody reads.
        signal.alarm(1)
        try:
            for child in list(child_workers):
                child.kill()
            line = f"stopped by force {when}: the same command carries the job on"
            if logs.wants_json():
                line = logs.json_line(time.time(), "error", __name__, line)
            elif os.isatty(_STDERR):
                line = f"{_SHOW_CURSOR}\n{line}"
            # Not logged, since the thread that hangs may hold a log's lock.
            os.write(_STDERR, f"{line}\n".encode())
        finally:
            os._exit(1)


_watchdog = cache(_Watchdog)
