"""Configs that API callers have saved under a name, and their schedules."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import orjson

from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.jobs.state import State

_CLAIM_SECONDS = 30.0
"""How long a server may take between claiming a name and storing its record."""


@dataclass(frozen=True)
class SavedConfig:
    """The field names are stored."""

    id: str
    name: str
    given: dict[str, Any]
    """The config as it was sent. It holds secrets, and is never shown."""
    shown: dict[str, Any]
    created_at: float
    updated_at: float
    description: str | None = None
    cron_expression: str | None = None
    cron_enabled: bool = False
    next_run_at: float | None = None
    last_run_at: float | None = None
    last_job_id: str | None = None
    last_error: str | None = None
    """Why the last scheduled run could not start."""
    site: str | None = None
    """The id of the site that it crawls."""


class SavedConfigs:
    """By id, with one record for each name. Any number of servers may use them at once."""

    def __init__(self, state: State) -> None:
        self._records = state.store.table("jobs", "configs")
        self._names = state.store.table("jobs", "config-names")

    def get(self, config_id: str) -> SavedConfig | None:
        data = self._records.get(config_id)
        return _loaded(data) if data else None

    def all(self) -> list[SavedConfig]:
        """Newest first."""
        stored = self._records.read_all()
        return sorted(map(_loaded, stored.values()), key=lambda each: -each.created_at)

    def add(self, saved: SavedConfig) -> None:
        self._claim_name(saved)
        self._records.put_many({saved.id: orjson.dumps(saved)})

    def update(
        self, config_id: str, change: Callable[[SavedConfig], SavedConfig]
    ) -> SavedConfig | None:
        """Atomically: after a race, `change` is called again. None if there is no such record."""
        while data := self._records.get(config_id):
            old = _loaded(data)
            if (new := change(old)).name != old.name:
                self._claim_name(new)
            if self._records.swap(config_id, data, orjson.dumps(new)):
                if new.name != old.name:
                    self._names.delete_many([old.name])
                return new
        return None

    def remove(self, saved: SavedConfig) -> None:
        self._records.delete_many([saved.id])
        self._names.delete_many([saved.name])

    def _claim_name(self, saved: SavedConfig) -> None:
        while True:
            claim = self._names.get(saved.name)
            holder_id, claimed_at = orjson.loads(claim) if claim else (saved.id, 0)
            if holder_id != saved.id:
                holder = self.get(holder_id)
                is_recent = time.time() - claimed_at < _CLAIM_SECONDS
                if is_recent or (holder and holder.name == saved.name):
                    raise ScrapixError(f"a config named {saved.name!r} is saved already")
            if self._names.swap(saved.name, claim, orjson.dumps([saved.id, time.time()])):
                return


def _loaded(data: bytes) -> SavedConfig:
    return SavedConfig(**orjson.loads(data))
