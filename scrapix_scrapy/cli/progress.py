"""A job's progress: a live display on a terminal, and plain lines elsewhere."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from scrapix_scrapy.cli.terminal import tell
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.summary import page_counts

Status = dict[str, Any]

REFRESH_SECONDS = 0.25
PLAIN_LINE_SECONDS = 5


def headline(status: Status) -> str:
    parts = [
        f"{status['pages_crawled']:,} fetched",
        f"{status['queued']:,} queued",
        f"{status['crawl_rate']:.0f} pages/s",
    ]
    if status["workers"] > 1:
        parts.append(f"{status['workers']} workers")
    return f"{status['status']}: {', '.join(parts)}"


@contextmanager
def display() -> Iterator[Callable[[Status], None]]:
    if sys.stderr.isatty():
        with _live() as show:
            yield show
        return
    shown_at = time.monotonic()

    def show_plainly(status: Status) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at >= PLAIN_LINE_SECONDS:
            shown_at = time.monotonic()
            tell(f"{headline(status)} ({page_counts(status)})")

    yield show_plainly


@contextmanager
def _live() -> Iterator[Callable[[Status], None]]:
    from rich.console import Console, Group
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.text import Text

    with Live(
        console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
    ) as live:

        def show(status: Status) -> None:
            done = sum(status["pages"].values())
            left = status["queued"]
            if limit := status.get("max_pages"):
                left = min(left, max(limit - status["pages_crawled"], 0))
            bar = ProgressBar(
                total=max(done + left + status["in_flight"], 1), completed=done, width=60
            )
            lines = Text(headline(status), "bold"), bar, Text(), Text(page_counts(status), "dim")
            live.update(Group(*lines), refresh=True)

        yield show


@contextmanager
def show_in_background(job: Job) -> Iterator[None]:
    """Show the job's progress from another thread, while this one works on it."""
    done = threading.Event()

    def follow() -> None:
        with display() as show:
            while not done.wait(REFRESH_SECONDS if sys.stderr.isatty() else PLAIN_LINE_SECONDS):
                # The worker sees the same outage, and reports it.
                with suppress(ScrapixError):
                    show(job.status())

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
