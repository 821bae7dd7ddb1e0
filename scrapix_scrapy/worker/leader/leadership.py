"""Updates that only the job's leader may make."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from scrapix_scrapy.frontier.messages import LeaderUpdate
from scrapix_scrapy.worker.context import JobContext

T = TypeVar("T")

BATCH = 1000


class LostLeadershipError(Exception):
    """Another worker is the leader now, or the job has been cancelled."""


def update_as_leader(context: JobContext, update: LeaderUpdate) -> None:
    if not context.job.frontier.update_as_leader(context.presence.name, update, context.rules):
        raise LostLeadershipError


def confirm_leadership(context: JobContext) -> None:
    """Before anything is deleted: a leader that was frozen may have lost the leadership."""
    update_as_leader(context, LeaderUpdate())


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, BATCH)):
        yield batch
