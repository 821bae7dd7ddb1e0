"""Waiting for the lock on an index and owner."""

from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.worker.context import JobContext


class LockWait:
    """Waits for a dead job's lock on the site to expire. Raises if the lock is being renewed."""

    def __init__(self, context: JobContext) -> None:
        self._context = context
        self._first_seen: tuple[str, float] | None = None

    def check(self, blocked_by: tuple[str, float]) -> None:
        config, other = self._context.config, self._context.state.find_job(blocked_by[0])
        if other:
            other.remove_dead_workers()
        if self._context.only:
            # Refreshes are short, and take turns.
            return
        if self._first_seen is None or self._first_seen[0] != blocked_by[0]:
            self._first_seen = blocked_by
        elif blocked_by[1] > self._first_seen[1]:
            raise ScrapixError(
                f"job {blocked_by[0]} is writing {config.owner} in the index {config.index} under "
                f"another config: wait for it, or run `scrapix cancel {blocked_by[0]}`"
            )
