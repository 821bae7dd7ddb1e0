"""The state and services that the routes share."""

import asyncio
import logging
from contextlib import closing
from dataclasses import replace
from typing import Annotated, Any

from fastapi import Depends
from starlette.requests import HTTPConnection

from scrapix_scrapy import guard
from scrapix_scrapy.api.admission import Admission
from scrapix_scrapy.api.errors import ApiError
from scrapix_scrapy.api.models import JobKind
from scrapix_scrapy.api.schedules import Schedules
from scrapix_scrapy.api.settings import Settings, listed
from scrapix_scrapy.config.indexes import backend_of, default_backend, recorded_backend
from scrapix_scrapy.config.services import IndexBackend
from scrapix_scrapy.errors import ConfigError, NotAuthorisedError
from scrapix_scrapy.jobs.diagnostics import Diagnostics
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.joining import JobOptions
from scrapix_scrapy.jobs.runners import LocalRunner, Runner, ScrapydRunner
from scrapix_scrapy.jobs.saved import SavedConfigs
from scrapix_scrapy.jobs.scrapyd import Node
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.jobs.submitted import SubmittedJob
from scrapix_scrapy.jobs.supervisor import Supervisor
from scrapix_scrapy.scrape.scraper import Scraper
from scrapix_scrapy.stores.index import Index, open_index_by_uid
from scrapix_scrapy.stores.index.meilisearch.index import MeilisearchIndex

logger = logging.getLogger(__name__)

MAPS_AT_ONCE = 4
_PROBE_UID = "scrapix"


class Service:
    """Its methods block."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.guard = guard.Guard.allowing(
            settings.scrapix_allow_networks, [settings.meilisearch_url]
        )
        guard.enforce(self.guard)
        self.admission = Admission(settings, self.guard)
        self.nodes = [Node(url, settings.scrapyd_project) for url in listed(settings.scrapyd_urls)]
        self.index_backend = default_backend(settings)
        with closing(self.index(_PROBE_UID)) as index:
            self.has_index_service = not index.is_local
        if self.has_index_service:
            self.check_index()
        self.state = State.open(settings)
        runner = self._runner()
        self.scraper, self.diagnostics = Scraper(settings), Diagnostics()
        limits = settings.scrapix_running_jobs, 3600 * settings.scrapix_batch_hours
        self.supervisor = Supervisor(self.state, settings, runner, *limits)
        self.map_turns = asyncio.Semaphore(MAPS_AT_ONCE)
        self.is_stopping = False
        self.saved_configs = SavedConfigs(self.state)
        self._schedules = Schedules(self)

    def _runner(self) -> Runner:
        if not self.nodes:
            return LocalRunner(self.settings.state_dir)
        if not self.settings.redis_url:
            raise ConfigError("SCRAPYD_URLS needs REDIS_URL, here and on every node, to share jobs")
        if not self.has_index_service:
            logger.warning(
                "With no MEILISEARCH_URL, results can be read only where the nodes "
                "share this server's state directory"
            )
        return ScrapydRunner(self.nodes)

    def close(self) -> None:
        self._schedules.close()
        self.supervisor.close()
        self.scraper.close()
        self.state.close()

    def submit(
        self, submitted: SubmittedJob, options: JobOptions | None = None
    ) -> tuple[Job, list[str]]:
        """The job, and warnings for the caller."""
        if self.supervisor.count_unfinished() >= self.settings.max_jobs:
            raise ApiError(429, f"the server has {self.settings.max_jobs} unfinished jobs already")
        options = options or JobOptions()
        job, ignored_keys = self.supervisor.submit(replace(submitted, force=options.force), options)
        self.supervisor.poll()
        return job, [f"{key}: the job is under way, and keeps its own" for key in ignored_keys]

    def job(self, job_id: str) -> Job:
        if job := self.state.find_job(job_id):
            return job
        raise ApiError(404, f"there is no job {job_id[:100]!r}")

    def status(self, job: Job) -> dict[str, Any]:
        """With only the statuses that the original has."""
        status = job.status()
        if status["status"] in ("pending", "interrupted"):
            status["status"] = "running" if self.supervisor.has_started(job.id) else "pending"
            status["waiting_for"] = self.supervisor.waiting_for(job.id)
        return status | {
            "duration_seconds": int(status["duration_seconds"]),
            "kind": self.kind(job),
            "has_details": job.has_details(),
        }

    def kind(self, job: Job) -> JobKind:
        record = job.record
        if record.only:
            return "refresh"
        if not record.crawls_site:
            return "rollback" if record.is_rollback else "reextract"
        submitted = self.supervisor.submitted_jobs.get(job.id)
        return submitted.kind if submitted else "crawl"

    def check_index(self) -> None:
        with closing(self.index(_PROBE_UID)) as index:
            try:
                index.check()
            except NotAuthorisedError:
                # A server that only searches needs no more than a search-only key.
                if not (isinstance(index, MeilisearchIndex) and index.has_search_key()):
                    raise

    def index(self, uid: str, job: Job | None = None) -> Index:
        """On the server's own back end, or on the one that the job writes to."""
        backend = self.backend_of(job) if job else self.index_backend
        return open_index_by_uid(uid, backend, self.settings.state_dir)

    def backend_of(self, job: Job) -> IndexBackend:
        if submitted := self.supervisor.submitted_jobs.get(job.id):
            return backend_of(submitted.config(self.settings))
        if backend := recorded_backend(job.record.config, self.settings):
            return backend
        raise ApiError(409, "the job was not started here, and writes to another index service")


async def _service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]
