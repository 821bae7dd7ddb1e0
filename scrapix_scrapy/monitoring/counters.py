"""The counters and gauges that the crawl processes of one machine share, in the state directory."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from scrapix_scrapy.errors import UnavailableError
from scrapix_scrapy.jobs.presence import alive_here

Series = tuple[str, str]
"""A metric's name, and the value of its one label."""

_SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS counters (name, label, value, PRIMARY KEY (name, label));
CREATE TABLE IF NOT EXISTS gauges (worker, name, label, value);
"""


class CounterStore:
    """Counters outlive the processes that add to them. A gauge is removed with its worker."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir, self._path = state_dir, state_dir / "metrics.sqlite3"

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self._state_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
            with closing(sqlite3.connect(self._path)) as db, db:
                db.executescript(_SCHEMA)
                yield db
        except (OSError, sqlite3.Error) as error:
            raise UnavailableError(f"cannot use {self._path}: {error}") from error

    def add(
        self, worker: str, counts: Mapping[Series, float], gauges: Mapping[Series, float]
    ) -> None:
        with self._transaction() as db:
            db.executemany(
                "INSERT INTO counters VALUES (?, ?, ?) "
                "ON CONFLICT DO UPDATE SET value = value + excluded.value",
                [(*series, value) for series, value in counts.items()],
            )
            db.execute("DELETE FROM gauges WHERE worker = ?", (worker,))
            db.executemany(
                "INSERT INTO gauges VALUES (?, ?, ?, ?)",
                [(worker, *series, value) for series, value in gauges.items()],
            )

    def read(self) -> tuple[dict[Series, float], dict[Series, list[float]]]:
        """The counters, and each live worker's value of each gauge."""
        gauges: dict[Series, list[float]] = {}
        with self._transaction() as db:
            counters = db.execute("SELECT name, label, value FROM counters").fetchall()
            rows = db.execute("SELECT worker, name, label, value FROM gauges").fetchall()
            workers = {row[0] for row in rows}
            dead = workers - alive_here(self._state_dir, workers)
            db.executemany("DELETE FROM gauges WHERE worker = ?", [(each,) for each in dead])
        for worker, name, label, value in rows:
            if worker not in dead:
                gauges.setdefault((name, label), []).append(value)
        return {(name, label): value for name, label, value in counters}, gauges
