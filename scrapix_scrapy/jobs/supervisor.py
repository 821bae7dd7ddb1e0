"""Starts submitted jobs from a queue, and restarts a job's worker when it has died.

Every server process runs a supervisor. All of them read the same shared state, and a
compare-and-swap of a job's queue entry decides which one acts.
"""

import logging
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import orjson

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.views import site_id
from scrapix_scrapy.errors import ScrapixError, UnavailableError, printable
from scrapix_scrapy.extensions.webhooks.leftovers import send_leftovers
from scrapix_scrapy.frontier.messages import UNFINISHED
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.joining import JobOptions, join_job, unfinished_job
from scrapix_scrapy.jobs.ownership import GENERIC_SPIDER, generic_config
from scrapix_scrapy.jobs.retention import remove_expired
from scrapix_scrapy.jobs.runners import Runner, Runs
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.jobs.submitted import SubmittedJob, SubmittedJobs

logger = logging.getLogger(__name__)

MAX_STARTS_WITHOUT_PROGRESS = 10
"""More than the frontier needs to mark a page that kills its workers as failed."""
_POLL_SECONDS = 0.5
_RETRY_SECONDS = 5.0
_CLEANUP_SECONDS = 600.0
_CLAIM_SECONDS = 30.0
"""How long a server may take between claiming a job and recording its runs."""


@dataclass(frozen=True)
class QueueEntry:
    """An unfinished job's place in the queue. The field names are stored."""

    queued_at: float
    started_at: float = 0
    runs: Runs = field(default_factory=dict)
    progress: int = 0
    fruitless_starts: int = 0
    """Worker starts in a row after which `progress` had not changed."""
    is_refresh: bool = False


class Supervisor:
    """Runs at most `max_running` jobs at once, one for each site, from a background thread.

    Refreshes have as many places of their own, so that none waits for a crawl.
    """

    def __init__(
        self,
        state: State,
        environment: Environment,
        runner: Runner,
        max_running: int,
        kept_seconds: float,
    ) -> None:
        self._state, self._environment, self._runner = state, environment, runner
        self._max_running, self._kept_seconds = max_running, kept_seconds
        self.submitted_jobs = SubmittedJobs(state)
        self._queue = state.store.table("jobs", "tickets")
        self._poll_lock = threading.Lock()
        self._stopping = threading.Event()
        self._start_after, self._start_error = 0.0, ""
        self._waits: dict[str, str] = {}
        self._running: set[str] = set()
        self._webhook_threads = ThreadPoolExecutor(16, "webhooks")
        self._sending: dict[str, Future[bool]] = {}
        self._thread = threading.Thread(target=self._watch, name="supervisor", daemon=True)
        self._thread.start()

    def submit(self, submitted: SubmittedJob, options: JobOptions) -> tuple[Job, list[str]]:
        """The job, and the keys of the config that take no effect.

        The same config, while its job is unfinished, gives that job, with the config of its
        first submission.
        """
        unfinished = self.unfinished_job(submitted)
        is_new = options.fresh or options.only is not None
        first = self.submitted_jobs.get(unfinished.id) if unfinished and not is_new else None
        ignored_keys = []
        if first:
            keys = sorted(submitted.given.keys() | first.given.keys())
            ignored_keys = [key for key in keys if submitted.given.get(key) != first.given.get(key)]
            submitted = replace(first, force=first.force or submitted.force)
        job = join_job(self._state, self._owned_config(submitted), GENERIC_SPIDER, options)
        self.submitted_jobs.put(job.id, submitted)
        # What stopped an earlier worker must not fail the job now.
        if (status := job.state().status) in UNFINISHED:
            job.frontier.set_status(status, [status], {"error": ""})
        self._queue.swap(
            job.id, None, orjson.dumps(QueueEntry(time.time(), is_refresh=bool(job.record.only)))
        )
        return job, ignored_keys

    def unfinished_job(self, submitted: SubmittedJob) -> Job | None:
        return unfinished_job(self._state, self._owned_config(submitted), GENERIC_SPIDER)

    def _owned_config(self, submitted: SubmittedJob) -> CrawlConfig:
        return generic_config(self._state, submitted.config(self._environment))

    def is_queued(self, job_id: str) -> bool:
        """Whether the job waits or runs here, or has yet to send its last webhook."""
        return self._queue.get(job_id) is not None

    def has_started(self, job_id: str) -> bool:
        data = self._queue.get(job_id)
        return bool(data and orjson.loads(data)["started_at"])

    def is_running(self, job_id: str) -> bool:
        """Whether it held one of the places at the last poll."""
        return job_id in self._running

    def waiting_for(self, job_id: str) -> str:
        """For an unfinished job that has no worker."""
        if wait := self._waits.get(job_id):
            return wait
        if not self.is_queued(job_id):
            return "a worker: this server did not start it, and the same command carries it on"
        return f"a worker: {self._start_error}" if self._start_error else "a worker to start"

    def site_of(self, submitted: SubmittedJob) -> str:
        config = submitted.config(self._environment)
        return site_id(generic_config(self._state, config, dry_run=True))

    def count_unfinished(self) -> int:
        return sum(map(len, self._queue.scan()))

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()
        self._runner.close()
        self._webhook_threads.shutdown(cancel_futures=True)

    def _watch(self) -> None:
        pause = cleanup_at = 0.0
        while not self._stopping.wait(pause):
            pause = _RETRY_SECONDS
            try:
                self.poll()
                if time.monotonic() >= cleanup_at:
                    cleanup_at = time.monotonic() + min(_CLEANUP_SECONDS, self._kept_seconds)
                    remove_expired(self._state, self._environment, self._kept_seconds)
                pause = _POLL_SECONDS
            except ScrapixError as error:
                logger.warning("Cannot supervise jobs: %s", error)
            except Exception:
                logger.exception("Cannot supervise jobs")

    def poll(self) -> None:
        with self._poll_lock:
            self._runner.reap()
            stored = self._queue.read_all()
            entries = {job_id: QueueEntry(**orjson.loads(data)) for job_id, data in stored.items()}
            # Started jobs come first, so that a newer job cannot take the slot of one.
            queue = sorted(
                entries, key=lambda it: (not entries[it].started_at, entries[it].queued_at)
            )
            self._sending = {key: it for key, it in self._sending.items() if key in stored}
            # The job of each site that has a place, for crawls and for refreshes.
            busy: dict[bool, dict[str, str]] = {False: {}, True: {}}
            waits, ahead = {}, Counter[bool]()
            for job_id in queue:
                entry = entries[job_id]
                busy_sites = busy[entry.is_refresh]
                if not entry.started_at and len(busy_sites) >= self._max_running:
                    waits[job_id] = _free_place(self._max_running, ahead[entry.is_refresh])
                    ahead[entry.is_refresh] += 1
                    continue
                job = self._state.find_job(job_id)
                if job is None or job.state().status not in UNFINISHED:
                    if job is None or self._has_sent_webhooks(job):
                        self._dequeue(job_id)
                elif entry.started_at or job.record.site not in busy_sites:
                    busy_sites[job.record.site] = job_id
                    self._ensure_worker(job, entry, stored[job_id])
                else:
                    waits[job_id] = f"job {busy_sites[job.record.site]} of the same site to end"
            self._waits = waits
            self._running = {job_id for jobs in busy.values() for job_id in jobs.values()}

    def _ensure_worker(self, job: Job, entry: QueueEntry, stored: bytes) -> None:
        age = time.time() - entry.started_at
        if job.status()["workers"] or (not entry.runs and age < _CLAIM_SECONDS):
            return
        if entry.runs and self._runner.is_active(entry.runs, age):
            return
        state, submitted = job.state(), self.submitted_jobs.get(job.id)
        if state.status != "running" or submitted is None or time.monotonic() < self._start_after:
            return
        starts = entry.fruitless_starts + 1 if state.charged == entry.progress else 1
        if error := state.metadata.get("error"):
            _fail(job, error)
        elif starts > MAX_STARTS_WITHOUT_PROGRESS:
            _fail(job, f"{MAX_STARTS_WITHOUT_PROGRESS} workers in a row died: see their logs")
        else:
            claim = QueueEntry(
                entry.queued_at, time.time(), {}, state.charged, starts, entry.is_refresh
            )
            if self._queue.swap(job.id, stored, orjson.dumps(claim)):
                self._start(job, submitted, claim, before=entry)

    def _start(
        self, job: Job, submitted: SubmittedJob, claim: QueueEntry, before: QueueEntry
    ) -> None:
        try:
            after = replace(
                claim, runs=self._runner.start(job.id, submitted.config(self._environment))
            )
            self._start_error = ""
        except UnavailableError as error:
            self._start_error = printable(error)
            logger.warning("Job %s waits: %s", job.id, error)
            after, self._start_after = before, time.monotonic() + _RETRY_SECONDS
        self._queue.swap(job.id, orjson.dumps(claim), orjson.dumps(after))

    def _has_sent_webhooks(self, job: Job) -> bool:
        """Its workers send them, but the job may have ended with none. Starts what is left."""
        submitted = self.submitted_jobs.get(job.id)
        if submitted is None or not submitted.given.get("webhooks"):
            return True
        if job.id not in self._sending:
            config, cursors = submitted.config(self._environment), self._state.webhooks_table(job)
            self._sending[job.id] = self._webhook_threads.submit(
                send_leftovers, job, config, cursors, uuid.uuid4().hex
            )
        return self._sending[job.id].done() and self._sending.pop(job.id).result()

    def _dequeue(self, job_id: str) -> None:
        if submitted := self.submitted_jobs.get(job_id):
            self.submitted_jobs.put(job_id, submitted.without_fetch_secrets())
        self._queue.delete_many([job_id])


def _free_place(places: int, ahead: int) -> str:
    behind = (
        f", and {ahead:,} more {'waits' if ahead == 1 else 'wait'} ahead of it" if ahead else ""
    )
    return f"a running job to end: SCRAPIX_RUNNING_JOBS allows {places} at once{behind}"


def _fail(job: Job, error: str) -> None:
    metadata = {"error": error, "completed_at": str(time.time())}
    failed = event("job_failed", job.id, error=error)
    if job.frontier.set_status("failed", UNFINISHED, metadata, [failed]):
        job.clear_temporary_data()
