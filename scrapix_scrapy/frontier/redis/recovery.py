"""What a worker does when the server has lost its last writes, as after a failover.

The server then holds what it would if the worker had been killed a moment earlier, and no kill
loses a page. So the worker gives up its leases, as a dead one does. Unlike a new worker it
remembers what it has sent, and would not send it twice, so it sends that again from a journal.
"""

from collections import deque
from dataclasses import replace
from typing import Any

import orjson

from scrapix_scrapy.frontier.messages import SyncRequest

JOURNAL_BYTES = 16 * 2**20
"""About 100,000 links."""
_LISTS, _DICTS = ("admit", "readmit", "notes", "events"), ("metadata", "delays", "pauses")


class Journal:
    """The parts of the latest syncs that do not depend on a lease."""

    def __init__(self) -> None:
        self._entries: deque[tuple[int, bytes]] = deque()
        self._size = self._last_dropped = 0
        self._lost: list[bytes] = []

    def add(self, number: int, sync: dict[str, Any]) -> None:
        """The server has confirmed this sync, which came from `with_lost`."""
        self._lost = []
        if parts := {name: sync[name] for name in _LISTS + _DICTS if sync[name]}:
            # A copy, since orjson's own result keeps spare room.
            entry = bytes(memoryview(orjson.dumps(parts)))
            self._entries.append((number, entry))
            self._size += len(entry)
        while self._size > JOURNAL_BYTES:
            self._last_dropped, entry = self._entries.popleft()
            self._size -= len(entry)

    def lose_after(self, number: int) -> bool:
        """Returns whether the journal goes back that far."""
        while self._entries and self._entries[-1][0] > number:
            self._lost.insert(0, self._entries.pop()[1])
            self._size -= len(self._lost[0])
        return self._last_dropped <= number

    def with_lost(self, sync: dict[str, Any]) -> dict[str, Any]:
        if not self._lost:
            return sync
        syncs = [*map(orjson.loads, self._lost), sync]
        lists = {name: [it for each in syncs for it in each.get(name, ())] for name in _LISTS}
        dicts = {
            name: {key: value for each in syncs for key, value in each.get(name, {}).items()}
            for name in _DICTS
        }
        return sync | lists | dicts


def without_leases(request: SyncRequest, last_lost_token: int) -> SyncRequest:
    """The server may have given the same tokens to others, for the same pages."""
    return replace(
        request,
        fetched=[it for it in request.fetched if it[1] > last_lost_token],
        processed=[it for it in request.processed if it[1] > last_lost_token],
        retries=[it for it in request.retries if it.token > last_lost_token],
        acks=[it for it in request.acks if it.token > last_lost_token],
    )
