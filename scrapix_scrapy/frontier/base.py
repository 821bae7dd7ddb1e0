"""The contract that both frontiers keep."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal

from scrapix_scrapy.frontier.messages import (
    JobState,
    JobStatus,
    LeaderUpdate,
    Outcome,
    Rules,
    SyncReply,
    SyncRequest,
)

HORIZON = 0.5
"""A task is leased up to this many seconds before its host allows it, so leases come in batches."""
RESERVATION_HORIZON = 2 * HORIZON
"""Longer, so that a page that is being rendered gets its turns before further pages do."""
ISOLATE_AFTER_DEATHS = 3
"""After this many deaths of its holders a task is leased on its own, to see if it is the cause."""
KEPT_EVENTS = 50_000
REFRESH_LOCK = ":refresh"
"""The `lock` of the jobs that `--only` starts, which may run beside a crawl."""


class Frontier(ABC):
    """The queue, counters and events of one job. Each method is one atomic change, and blocks.

    A task is queued, delayed, leased or done. A lease lasts while its worker keeps syncing.

    When nothing is queued, delayed or leased, and first of all, one worker becomes the leader.
    No lease is given out until it has taken its step; if it dies, another takes the step again.

    The live workers of a site all belong to one job: that is the lock on an index and owner.
    A frontier that is made with another `lock` excludes only those that have the same.
    """

    @abstractmethod
    def open(self, budget: int | None) -> None:
        """Create the job if need be, and set how many tasks it may charge in all."""

    @abstractmethod
    def sync(self, worker: str, request: SyncRequest, rules: Rules) -> SyncReply:
        """Renew the worker's leases, requeue dead workers', apply the request, and lease.

        A finished job ignores requests.
        """

    @abstractmethod
    def update_as_leader(self, worker: str, update: LeaderUpdate, rules: Rules) -> bool:
        """Apply it, and return True, only if the worker is the leader of an unfinished job."""

    @abstractmethod
    def reserve(self, host: str, delay: float, interval: float) -> float:
        """Seconds until a request that is no task may start, in turn with the leases.

        The turn is taken only if it is within RESERVATION_HORIZON. The host's next then comes after
        `delay` or its own delay, whichever is longer, and the job's next after `interval`.
        """

    @abstractmethod
    def release(self, worker: str, keep: Collection[int]) -> None:
        """Queue again the worker's leases, but for these tokens: those of a reply that was lost."""

    @abstractmethod
    def leave(self, worker: str, *, died: bool = False) -> None:
        """Take back all that the worker holds, without waiting for its lease to run out."""

    @abstractmethod
    def set_status(
        self,
        status: JobStatus,
        allowed_from: Collection[JobStatus],
        metadata: Mapping[str, str] | None = None,
        events: Sequence[str] = (),
        *,
        seed_again: bool = False,
    ) -> bool:
        """Change the status, and do the rest, only if it is one of those allowed."""

    @abstractmethod
    def state(self) -> JobState | None:
        """None if the job was never opened."""

    @abstractmethod
    def outcomes(self) -> Iterator[Outcome]: ...

    @abstractmethod
    def visited(self, keys: Sequence[str]) -> dict[str, Outcome]:
        """The outcomes of those keys that were admitted and are done."""

    @abstractmethod
    def look_up(self, key: str) -> Outcome | Literal["queued"] | None:
        """A URL's outcome, a note included, or "queued" if it was admitted and is not done."""

    @abstractmethod
    def events(self, after: int = 0, limit: int = 1000) -> list[tuple[int, str]]:
        """Events with their ids, which count from 1. The last KEPT_EVENTS are kept."""

    @abstractmethod
    def drop_queue(self) -> None:
        """Forget the tasks and hosts of a finished job."""

    @abstractmethod
    def drop_details(self) -> None:
        """Forget the outcomes and events of a finished job too. Its state remains."""

    @abstractmethod
    def destroy(self) -> None:
        """Forget a finished job altogether."""
