"""Running Lua scripts atomically, and noticing when a server has lost some that it confirmed."""

import threading
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from hashlib import sha1
from typing import Any

from redis import exceptions

Script = Callable[[Sequence[str], Sequence[Any]], Any]

# The last key and the last argument are the count's. It lasts a day, in case its worker dies.
_COUNTED = """local count_key, confirmed = table.remove(KEYS), tonumber(table.remove(ARGV))
local count = tonumber(redis.call('GET', count_key) or 0)
if count < confirmed then return {count} end
local reply = (function()
%s
end)()
redis.call('SET', count_key, count + 1, 'EX', 86400)
return {count + 1, reply}"""


class LostWritesError(Exception):
    """The script was not run, since the server has lost earlier ones."""


@dataclass
class WriteCount:
    """How many scripts one worker has run on one site. The server keeps the same count.

    A promoted replica, or a server after a power cut, holds the writes up to some moment and none
    after it. If its count is below ours, we wrote after that moment.
    """

    key: str
    confirmed: int = 0
    kept: int | None = None
    """After a loss, how many the server still had. Whoever deals with the loss resets it."""
    lock: threading.RLock = field(default_factory=threading.RLock)


class Scripts:
    def __init__(self, client: Any, *, is_kvrocks: bool) -> None:
        self._client, self._is_kvrocks = client, is_kvrocks
        self._counts: dict[str, WriteCount] = {}

    def count_writes(self, key: str) -> WriteCount:
        """From now on, count the scripts whose keys have the hash tag of this one."""
        prefix = _prefix(key)
        if prefix not in self._counts:
            self._counts[prefix] = WriteCount(f"{prefix}:writes:{uuid.uuid4().hex}")
        return self._counts[prefix]

    def stop_counting(self, key: str) -> None:
        if count := self._counts.pop(_prefix(key), None):
            with count.lock:
                self._client.delete(count.key)

    def run(
        self, text: str, keys: Sequence[str], arguments: Sequence[Any], *, after_loss: bool = True
    ) -> Any:
        """Without `after_loss`, a loss that has not been dealt with raises LostWritesError."""
        if not (count := self._counts.get(_prefix(keys[0]))):
            return self._evaluate(text, keys, arguments)
        with count.lock:
            while after_loss or count.kept is None:
                before = count.confirmed
                count.confirmed, *reply = self._evaluate(
                    _counted(text), [*keys, count.key], [*arguments, before]
                )
                if count.confirmed > before:
                    return reply[0] if reply else None
                count.kept = min(count.confirmed, before if count.kept is None else count.kept)
        raise LostWritesError

    def _evaluate(self, text: str, keys: Sequence[str], arguments: Sequence[Any]) -> Any:
        try:
            return self._atomically("EVALSHA", _digest(text), len(keys), *keys, *arguments)
        except exceptions.NoScriptError:
            return self._atomically("EVAL", text, len(keys), *keys, *arguments)

    def _atomically(self, *command: Any) -> Any:
        """Kvrocks stores a script's writes one by one, unless it runs in a transaction."""
        if not self._is_kvrocks:
            return self._client.execute_command(*command)
        with self._client.pipeline(transaction=True) as transaction:
            transaction.execute_command(*command)
            [reply] = transaction.execute(raise_on_error=False)
        if isinstance(reply, Exception):
            raise reply
        return reply


def _prefix(key: str) -> str:
    return key[: key.index("}") + 1]


@cache
def _counted(text: str) -> str:
    return _COUNTED % text


@cache
def _digest(text: str) -> str:
    return sha1(text.encode(), usedforsecurity=False).hexdigest()
