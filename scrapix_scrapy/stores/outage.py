"""Retrying calls to a service that becomes unavailable during a job."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from scrapix_scrapy.errors import UnavailableError

logger = logging.getLogger(__name__)
T = TypeVar("T")


class OutageRetry:
    """Retries calls. Once one times out, later ones fail at once, so that waits do not add up."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._final_error: str | None = None

    def __call__(self, call: Callable[[], T]) -> T:
        """Repeat it while it raises UnavailableError, until `seconds` after its first failure."""
        deadline, pause = None, 0.1
        while self._final_error is None:
            try:
                return call()
            except UnavailableError as error:
                if deadline is None:
                    deadline = time.monotonic() + self._seconds
                    logger.warning("%s; trying again for %g s", error, self._seconds)
                if time.monotonic() >= deadline:
                    self._final_error = (
                        f"gave up after {self._seconds:g} s, ready to resume: {error}"
                    )
                else:
                    time.sleep(pause)
                    pause = min(2 * pause, 1)
        raise UnavailableError(self._final_error)


def retry_during_outage(call: Callable[[], T], seconds: float) -> T:
    return OutageRetry(seconds)(call)
