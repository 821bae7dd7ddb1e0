"""Work on a batch of documents, shared among the parser processes."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from typing import TypeVar

from scrapix_scrapy.errors import PageRefusedError, ScrapixError
from scrapix_scrapy.parsing.pool import ParserPool

logger = logging.getLogger(__name__)

T = TypeVar("T")

MIN_BYTES = 100_000
"""Less is not worth starting a parser for."""


def run_in_parts(
    pool: ParserPool,
    loop: asyncio.AbstractEventLoop,
    function: Callable[[Sequence[bytes]], T],
    batch: Sequence[bytes],
) -> list[T]:
    """For a thread other than the loop's, which the work would slow by holding the GIL."""
    if sum(map(len, batch)) < MIN_BYTES:
        return [function(batch)]
    size = -(-len(batch) // pool.size)

    async def run_all() -> list[T]:
        parts = (batch[at : at + size] for at in range(0, len(batch), size))
        return await asyncio.gather(*(pool.run(_call, function, part) for part in parts))

    results = asyncio.run_coroutine_threadsafe(run_all(), loop)
    while wait([results], timeout=1).not_done:
        if not loop.is_running():
            raise ScrapixError("the crawler has stopped")
    try:
        return results.result()
    except PageRefusedError as refusal:
        # The parsers' time limit is for one page, and must not fail a whole batch.
        logger.debug("A batch %s, and is read again in the crawler", refusal)
        return [function(batch)]


def _call(_: object, function: Callable[[Sequence[bytes]], T], part: Sequence[bytes]) -> T:
    return function(part)
