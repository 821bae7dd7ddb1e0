"""Where a job's start URLs led, which sets its scope.

They are a log, so that a worker reads each once. The job's metadata, which every worker reads whole
whenever it changes, only says that the log has grown.
"""

from collections.abc import Mapping

import orjson

from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.stores.state.base import Table

HAS_ROOTS = "has_roots"
"""Set again in the job's metadata after each batch."""
_IN_METADATA = "root:"
_BATCHES_PER_READ = 16


class RootLog:
    """Batches of roots by start URL, numbered from 0 with no gap. The later one wins.

    Its methods block, and are safe to repeat after an outage.
    """

    def __init__(self, table: Table) -> None:
        self._table = table
        self._batches: list[bytes] = []
        self._unseen: dict[str, str] = {}
        self._lost: dict[str, str] = {}

    def append(self, roots: Mapping[str, str]) -> None:
        # A copy, since orjson's own result keeps spare room.
        batch = bytes(memoryview(orjson.dumps(roots)))
        while not self._table.swap(str(len(self._batches)), None, batch):
            self.read()
        self._batches.append(batch)
        self._unseen |= roots

    def read(self) -> None:
        while True:
            numbers = range(len(self._batches), len(self._batches) + _BATCHES_PER_READ)
            for batch in self._table.get_many(list(map(str, numbers))):
                if batch is None:
                    return
                self._unseen |= orjson.loads(batch)
                self._batches.append(batch)

    def rewind(self) -> None:
        """Go back to the first batch that a failover lost. Others may have taken its number."""
        stored = self._table.get_many(list(map(str, range(len(self._batches)))))
        kept = next((n for n, it in enumerate(stored) if it != self._batches[n]), len(stored))
        for batch in self._batches[kept:]:
            self._lost |= orjson.loads(batch)
        del self._batches[kept:]

    def take_lost(self) -> dict[str, str]:
        """The roots that `rewind` found missing, which the caller must append again."""
        lost, self._lost = self._lost, {}
        return lost

    def take_unseen(self) -> dict[str, str]:
        unseen, self._unseen = self._unseen, {}
        return unseen


def roots_in(metadata: Mapping[str, str]) -> dict[str, str]:
    """Release 0.1.0 kept them in the job's metadata, and a refresh is given them there."""
    return {
        name.removeprefix(_IN_METADATA): root
        for name, root in metadata.items()
        if name.startswith(_IN_METADATA)
    }


def as_metadata(roots: Mapping[str, str]) -> dict[str, str]:
    return {_IN_METADATA + start: root for start, root in roots.items()}


def moved_roots(state: State, job: Job) -> dict[str, str]:
    log = RootLog(state.roots_table(job))
    log.read()
    return roots_in(job.state().metadata) | log.take_unseen()
