"""Riding out a service that goes away in the middle of a job."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from scrapix_scrapy.errors import UnavailableError

logger = logging.getLogger(__name__)
T = TypeVar("T")


def patiently(call: Callable[[], T], seconds: float) -> T:
    """Repeat a call while it raises UnavailableError, until `seconds` after its first failure."""
    deadline, pause = None, 0.1
    while True:
        try:
            return call()
        except UnavailableError as error:
            if deadline is None:
                deadline = time.monotonic() + seconds
                logger.warning("%s; trying again for %g s", error, seconds)
            if time.monotonic() >= deadline:
                raise
            time.sleep(pause)
            pause = min(2 * pause, 1)
