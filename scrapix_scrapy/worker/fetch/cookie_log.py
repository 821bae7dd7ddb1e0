"""A job's cookies in the state back end: a log of changes, which every worker reads in order."""

import json
from typing import Any

from scrapix_scrapy.stores.batch_log import BatchLog
from scrapix_scrapy.stores.state.base import Table

Changes = dict[str, dict[str, Any]]
"""By jar and then by cookie, the cookie's fields, or None if it was deleted."""


class CookieLog:
    """The later change of a cookie wins."""

    def __init__(self, table: Table) -> None:
        self._log = BatchLog(table, self._note)
        self.read, self.restore = self._log.read, self._log.restore
        self._unseen: Changes = {}
        self._last_written: tuple[int, set[tuple[str, str]]] | None = None

    def append(self, changes: Changes) -> None:
        # Not orjson, which refuses a Max-Age of more than 64 bits.
        number = self._log.append(json.dumps(changes).encode())
        written = {(jar, cookie) for jar, cookies in changes.items() for cookie in cookies}
        for jar, cookie in written:
            self._unseen.get(jar, {}).pop(cookie, None)
        before, self._last_written = self._last_written, (number, written)
        if before and before[1] <= written:
            # Of a cookie that changes with every response, only the newest value is kept.
            self._log.replace(before[0], b"{}")

    def _note(self, batch: bytes) -> None:
        for jar, cookies in json.loads(batch).items():
            self._unseen.setdefault(jar, {}).update(cookies)

    def take_unseen(self) -> Changes:
        """What other workers have changed, of all that was read since the last call."""
        unseen, self._unseen = self._unseen, {}
        return unseen
