"""Where a job's start URLs led, which sets its scope.

They are a log, so that a worker reads each once. The job's metadata, which every worker reads whole
whenever it changes, only says that the log has grown.
"""

from collections.abc import Mapping

import orjson

from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.stores.batch_log import BatchLog
from scrapix_scrapy.stores.state.base import Table

HAS_ROOTS = "has_roots"
"""Set again in the job's metadata after each batch."""
_IN_METADATA = "root:"


class RootLog:
    """Roots by start URL. The later one wins."""

    def __init__(self, table: Table) -> None:
        self._unseen: dict[str, str] = {}
        self._log = BatchLog(table, lambda batch: self._unseen.update(orjson.loads(batch)))
        self._lost: dict[str, str] = {}
        self.read = self._log.read

    def append(self, roots: Mapping[str, str]) -> None:
        self._log.append(orjson.dumps(roots))
        self._unseen |= roots

    def rewind(self) -> None:
        for batch in self._log.rewind():
            self._lost |= orjson.loads(batch)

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
