"""Starts the runs of saved configs when they are due.

Every server process does this, with no leader. A run's job id follows from its config and its
time, so servers that start one run at once, or after one of them died midway, start the same job.
"""

import logging
import threading
import time
import uuid
from dataclasses import replace
from typing import TYPE_CHECKING

from scrapix_scrapy.api.errors import ApiError
from scrapix_scrapy.errors import ConfigError, ScrapixError, printable
from scrapix_scrapy.frontier.messages import UNFINISHED
from scrapix_scrapy.jobs.cron import next_run
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.joining import JobOptions
from scrapix_scrapy.jobs.saved import SavedConfig

if TYPE_CHECKING:
    from scrapix_scrapy.api.service import Service

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1.0


def with_run(saved: SavedConfig, job: Job) -> SavedConfig:
    return replace(
        saved, last_run_at=time.time(), last_job_id=job.id, last_error=None, site=job.record.site
    )


class Schedules:
    def __init__(self, service: "Service") -> None:
        self._service, self._saved = service, service.saved_configs
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="schedules", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _watch(self) -> None:
        while not self._stopping.wait(_POLL_SECONDS):
            try:
                configs = self._saved.all()
            except ScrapixError as error:
                logger.warning("Cannot read the schedules: %s", error)
                continue
            for saved in configs:
                if saved.next_run_at and saved.next_run_at <= time.time():
                    self._try_run(saved)

    def _try_run(self, saved: SavedConfig) -> None:
        """A run that cannot start for now stays due, and does not hold up the others."""
        try:
            self._run(saved)
        except (ScrapixError, ApiError) as error:
            logger.warning("The run of %s waits: %s", printable(saved.name), printable(error))
        except Exception:
            logger.exception("Cannot start the run of %s", printable(saved.name))

    def _run(self, saved: SavedConfig) -> None:
        try:
            job, error = self._start(saved), None
        except ConfigError as refusal:
            job, error = None, printable(refusal)
            logger.error("The run of %s cannot start: %s", printable(saved.name), error)

        def advance(current: SavedConfig) -> SavedConfig:
            if current.next_run_at != saved.next_run_at or not current.cron_expression:
                return current
            # From now and not from the due time, so that the runs that were missed count as one.
            current = replace(current, next_run_at=next_run(current.cron_expression, time.time()))
            return with_run(current, job) if job else replace(current, last_error=error)

        if job or error:
            self._saved.update(saved.id, advance)

    def _start(self, saved: SavedConfig) -> Job | None:
        """None while the run has to wait for the last one."""
        service, supervisor = self._service, self._service.supervisor
        job_id = str(uuid.uuid5(uuid.UUID(saved.id), str(saved.next_run_at)))
        own = service.state.find_job(job_id)
        if own and (supervisor.is_queued(job_id) or own.state().status not in UNFINISHED):
            return own
        if saved.last_job_id and supervisor.is_queued(saved.last_job_id):
            return None
        submitted, _ = service.admission.submitted(saved.given, probes=False)
        if (other := supervisor.unfinished_job(submitted)) and other.id != job_id:
            if supervisor.is_queued(other.id) or other.status()["workers"]:
                return None
            # A command left it interrupted, and this run carries it on.
            job_id = other.id
        return service.submit(submitted, JobOptions(job=job_id))[0]
