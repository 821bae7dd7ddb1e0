"""Holding the lock on an index and owner for work that is not a crawl."""

import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.frontier.base import REFRESH_LOCK
from scrapix_scrapy.frontier.messages import UNFINISHED, Rules, SyncRequest
from scrapix_scrapy.jobs.state import State

_WORKER = "keeper"


@contextmanager
def exclusive(state: State, site: str) -> Iterator[None]:
    for job in state.jobs():
        if job.record.site == site:
            job.remove_dead_workers()
    with _locked(state, site, ""), _locked(state, site, REFRESH_LOCK):
        yield


@contextmanager
def _locked(state: State, site: str, lock: str) -> Iterator[None]:
    """Only a job can hold the lock, so this opens a temporary one, with no record or tasks."""
    frontier, rules, done = (
        state.frontier(site, f"upkeep-{uuid.uuid4()}", lock),
        Rules(),
        threading.Event(),
    )

    def renew() -> None:
        if blocked_by := frontier.sync(_WORKER, SyncRequest(), rules).blocked_by:
            raise ScrapixError(f"job {blocked_by[0]} is running on this site: try again after it")

    def keep_renewing() -> None:
        while not done.wait(rules.lease_seconds / 4):
            renew()

    frontier.open(None)
    try:
        renew()
        with ThreadPoolExecutor(1) as thread:
            renewing = thread.submit(keep_renewing)
            try:
                yield
            finally:
                done.set()
            renewing.result()
    finally:
        frontier.leave(_WORKER)
        frontier.set_status("cancelled", UNFINISHED)
        frontier.destroy()
