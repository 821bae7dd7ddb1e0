"""Jobs that API callers have submitted. They hold secrets, and are never shown."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import orjson

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.indexes import with_index_secrets
from scrapix_scrapy.guard import Guard
from scrapix_scrapy.jobs.state import State

Kind = Literal["crawl", "batch", "extract"]

BATCH_FIELD = "scrapix_scraped"
"""Where the document of a batch's page keeps its result, as JSON text."""

ONLY_FOR_FETCHING = ("auth", "headers", "proxy", "webhooks")


@dataclass(frozen=True)
class SubmittedJob:
    kind: Kind
    given: dict[str, Any]
    """The checked config, without the secrets of the operator's index."""
    networks: list[str]
    own_services: list[str]
    uses_own_index: bool = False
    """Whether it writes to the operator's index, and not to a server that the caller named."""
    force: bool = False
    view: dict[str, Any] = field(default_factory=dict)
    """What a batch wants of each page."""
    timeout_ms: int | None = None

    @property
    def guard(self) -> Guard:
        return Guard(tuple(self.networks), tuple(self.own_services))

    def config(self, environment: Environment) -> CrawlConfig:
        given = with_index_secrets(self.given, environment) if self.uses_own_index else self.given
        return CrawlConfig.model_validate(given)

    def without_fetch_secrets(self) -> "SubmittedJob":
        """Keeps only what is needed to read a finished job's results."""
        kept = {key: value for key, value in self.given.items() if key not in ONLY_FOR_FETCHING}
        return replace(self, given=kept)


class SubmittedJobs:
    """By the id of their job."""

    def __init__(self, state: State) -> None:
        self._table = state.store.table("jobs", "orders")

    def get(self, job_id: str) -> SubmittedJob | None:
        data = self._table.get(job_id)
        return SubmittedJob(**orjson.loads(data)) if data else None

    def put(self, job_id: str, submitted: SubmittedJob) -> None:
        self._table.put_many({job_id: orjson.dumps(submitted)})

    def remove(self, job_id: str) -> None:
        self._table.delete_many([job_id])

    def ids(self) -> set[str]:
        return {job_id for batch in self._table.scan() for job_id in batch}
