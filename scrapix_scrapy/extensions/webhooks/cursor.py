"""A webhook's position in a job's event log, and which worker delivers to it."""

import threading
import time

import orjson

from scrapix_scrapy.stores.state.base import Table


class Cursor:
    """One worker holds it at a time, on a lease. Its methods block."""

    def __init__(self, table: Table, key: str, worker: str, lease_seconds: float) -> None:
        self._table, self._key, self._worker = table, key, worker
        self.lease_seconds = lease_seconds
        self.position = 0
        """Every event up to this one is delivered or dropped."""
        self.stopped_at = 0.0
        """When the receiver was last told that a fault had stopped the job."""
        self.is_held = False
        self._lock = threading.Lock()

    def hold(self) -> bool:
        """Take or renew the lease, and save the position. False if another worker has it."""
        return self._save(self.lease_seconds)

    def release(self) -> None:
        self._save(0)

    def _save(self, seconds: float) -> bool:
        with self._lock:
            stored = self._table.get(self._key)
            holder, until, position, stopped_at = orjson.loads(stored or b'["", 0, 0, 0]')
            is_saved = False
            if holder == self._worker or until <= time.time():
                # The event loop advances these concurrently, so load only another worker's values.
                if holder != self._worker:
                    self.position, self.stopped_at = position, stopped_at
                mine = [self._worker, time.time() + seconds, self.position, self.stopped_at]
                is_saved = self._table.swap(self._key, stored, orjson.dumps(mine))
            self.is_held = is_saved and seconds > 0
            return is_saved
