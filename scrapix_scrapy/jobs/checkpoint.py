"""Emptying the write-ahead logs of the SQLite files that a crawl has written."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path

from scrapy import signals
from scrapy.crawler import Crawler

from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.stores.index import Index
from scrapix_scrapy.stores.index.sqlite.index import SqliteIndex
from scrapix_scrapy.stores.state.sqlite import SqliteStore

logger = logging.getLogger(__name__)

_BUSY_SECONDS = 2


def checkpoint_at_stop(crawler: Crawler, state: State, index: Index) -> None:
    crawler.signals.connect(lambda: _checkpoint(state, index), signals.engine_stopped, weak=False)


def _checkpoint(state: State, index: Index) -> None:
    """Afterwards each database file is whole by itself, unless another process is using it.

    SQLite does this when the last connection closes, but ours stay open for the job's summary, and
    a server's for good.
    """
    for store in (state.store, index):
        if isinstance(store, SqliteStore | SqliteIndex) and (path := Path(store.location)).exists():
            try:
                with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS)) as db:
                    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            except sqlite3.Error as error:
                logger.warning("Cannot empty the write-ahead log of %s: %s", path, error)
