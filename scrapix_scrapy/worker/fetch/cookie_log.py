"""A job's cookies in the state back end: a log of changes, which every worker reads in order."""

import json
from collections import deque
from typing import Any

from scrapix_scrapy.stores.state.base import Table

Changes = dict[str, dict[str, Any]]
"""By jar and then by cookie, the cookie's fields, or None if it was deleted."""

_FIRST_READ, _LATER_READS = 8, 500
_KEPT_BATCHES = 1000


class CookieLog:
    """Batches are numbered from 0 with no gap, and the later one wins.

    Its methods block, and are safe to repeat after an outage.
    """

    def __init__(self, table: Table) -> None:
        self._table = table
        self._next = 0
        self._unseen: Changes = {}
        self._last_written: tuple[int, set[tuple[str, str]]] | None = None
        self._latest: deque[tuple[int, bytes]] = deque(maxlen=_KEPT_BATCHES)

    def append(self, changes: Changes) -> None:
        # Not orjson, which refuses a Max-Age of more than 64 bits.
        batch = json.dumps(changes).encode()
        while not self._table.swap(str(self._next), None, batch):
            self.read()
        written = {(jar, cookie) for jar, cookies in changes.items() for cookie in cookies}
        for jar, cookie in written:
            self._unseen.get(jar, {}).pop(cookie, None)
        self._latest.append((self._next, batch))
        before, self._last_written = self._last_written, (self._next, written)
        self._next += 1
        if before and before[1] <= written:
            # Of a cookie that changes with every response, only the newest value is kept.
            self._table.put_many({str(before[0]): b"{}"})

    def read(self) -> None:
        count = _FIRST_READ
        while True:
            numbers = range(self._next, self._next + count)
            for batch in self._table.get_many([str(number) for number in numbers]):
                if batch is None:
                    return
                for jar, cookies in json.loads(batch).items():
                    self._unseen.setdefault(jar, {}).update(cookies)
                self._latest.append((self._next, batch))
                self._next += 1
            count = _LATER_READS

    def restore(self) -> None:
        """Put back the batches that a failover lost, since readers stop at the first gap."""
        if self._latest:
            self._table.swap_many({str(number): (None, batch) for number, batch in self._latest})

    def take_unseen(self) -> Changes:
        """What other workers have changed, of all that was read since the last call."""
        unseen, self._unseen = self._unseen, {}
        return unseen
