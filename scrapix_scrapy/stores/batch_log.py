"""A log in the state back end, to which every worker of a job appends and which all read."""

from collections import deque
from collections.abc import Callable

from scrapix_scrapy.stores.state.base import Table

_FIRST_READ, _LATER_READS = 8, 500
_KEPT_BATCHES = 1000


class BatchLog:
    """Batches are numbered from 0 with no gap. `on_read` gets those of other workers, in order.

    Its methods block, and are safe to repeat after an outage.
    """

    def __init__(self, table: Table, on_read: Callable[[bytes], None]) -> None:
        self._table, self._on_read, self._next = table, on_read, 0
        self._latest: deque[tuple[int, bytes]] = deque(maxlen=_KEPT_BATCHES)

    def append(self, batch: bytes) -> int:
        """Returns its number."""
        while not self._table.swap(str(self._next), None, batch):
            self.read()
        self._keep(batch)
        return self._next - 1

    def read(self) -> None:
        count = _FIRST_READ
        while True:
            numbers = range(self._next, self._next + count)
            for batch in self._table.get_many([str(number) for number in numbers]):
                if batch is None:
                    return
                self._on_read(batch)
                self._keep(batch)
            count = _LATER_READS

    def replace(self, number: int, batch: bytes) -> None:
        self._table.put_many({str(number): batch})

    def restore(self) -> None:
        """Put back the batches that a failover lost, since readers stop at the first gap."""
        if self._latest:
            self._table.swap_many({str(number): (None, batch) for number, batch in self._latest})

    def rewind(self) -> list[bytes]:
        """Go back to the first batch that a failover lost, and return it with those after it.

        Unlike `restore`, it notices that other workers have used their numbers since.
        """
        stored = self._table.get_many([str(number) for number, _ in self._latest])
        pairs = zip(self._latest, stored, strict=True)
        self._next = next((number for (number, ours), it in pairs if it != ours), self._next)
        lost = [batch for number, batch in self._latest if number >= self._next]
        for _ in lost:
            self._latest.pop()
        return lost

    def _keep(self, batch: bytes) -> None:
        self._latest.append((self._next, batch))
        self._next += 1
