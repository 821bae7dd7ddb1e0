"""Speaking as the steward."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from scrapix_scrapy.frontier.messages import Decree
from scrapix_scrapy.worker.crawl import Crawl

T = TypeVar("T")

BATCH = 1000


class DeposedError(Exception):
    """Another worker is the steward now, or the job has been cancelled."""


def decree(crawl: Crawl, decision: Decree) -> None:
    if not crawl.job.frontier.decree(crawl.presence.name, decision, crawl.rules):
        raise DeposedError


def confirm_office(crawl: Crawl) -> None:
    """Before anything is deleted: a steward that was frozen must not act on what it once saw."""
    decree(crawl, Decree())


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, BATCH)):
        yield batch
