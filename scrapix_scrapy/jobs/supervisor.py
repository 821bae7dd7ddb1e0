"""Giving ordered jobs their turn, and a new worker when theirs has died.

Every server process runs one. They decide alike from the shared state, and a swap of a job's ticket
settles which of them acts.
"""

import logging
import threading
import time
from dataclasses import dataclass, field, replace

import orjson

from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.errors import ScrapixError, UnavailableError
from scrapix_scrapy.frontier.messages import UNFINISHED
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.joining import JobOptions, join_job, unfinished_job
from scrapix_scrapy.jobs.retention import sweep
from scrapix_scrapy.jobs.runners import Runner, Runs
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.jobs.submitted import SPIDER, SubmittedJob, SubmittedJobs

logger = logging.getLogger(__name__)

MAX_FRUITLESS_STARTS = 10
"""More than it takes the frontier to give up a page that kills its workers."""
_ROUND_SECONDS = 0.5
_RETRY_SECONDS = 5.0
_SWEEP_SECONDS = 600.0
_HANDOVER_SECONDS = 30.0
"""How long a server may take between claiming a job and noting its runs."""


@dataclass(frozen=True)
class Ticket:
    """An unfinished job's place in the line."""

    queued_at: float
    started_at: float = 0
    runs: Runs = field(default_factory=dict)
    progress: int = 0
    fruitless_starts: int = 0


class Supervisor:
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
        self._tickets = state.store.table("jobs", "tickets")
        self._one_round = threading.Lock()
        self._stopping = threading.Event()
        self._start_after = 0.0
        self._thread = threading.Thread(target=self._watch, name="supervisor", daemon=True)
        self._thread.start()

    def submit(self, submitted: SubmittedJob, options: JobOptions) -> tuple[Job, list[str]]:
        """The job, and the keys of the config that take no effect.

        The same config, while its job is unfinished, gives that job, under its first order.
        """
        under_way = unfinished_job(self._state, submitted.config(self._environment), SPIDER)
        first = self.submitted_jobs.get(under_way.id) if under_way and not options.fresh else None
        passed_over = []
        if first:
            keys = sorted(submitted.given.keys() | first.given.keys())
            passed_over = [key for key in keys if submitted.given.get(key) != first.given.get(key)]
            submitted = replace(first, force=first.force or submitted.force)
        job = join_job(self._state, submitted.config(self._environment), SPIDER, options)
        self.submitted_jobs.put(job.id, submitted)
        # What stopped an earlier worker must not fail the job now.
        if (status := job.state().status) in UNFINISHED:
            job.frontier.steer(status, [status], {"error": ""})
        self._tickets.swap(job.id, None, orjson.dumps(Ticket(time.time())))
        return job, passed_over

    def has_turn(self, job_id: str) -> bool:
        data = self._tickets.get(job_id)
        return bool(data and orjson.loads(data)["started_at"])

    def count_unfinished(self) -> int:
        return sum(map(len, self._tickets.scan()))

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()
        self._runner.close()

    def _watch(self) -> None:
        pause = sweep_at = 0.0
        while not self._stopping.wait(pause):
            pause = _RETRY_SECONDS
            try:
                self.look()
                if time.monotonic() >= sweep_at:
                    sweep_at = time.monotonic() + min(_SWEEP_SECONDS, self._kept_seconds)
                    sweep(self._state, self._environment, self._kept_seconds)
                pause = _ROUND_SECONDS
            except ScrapixError as error:
                logger.warning("Cannot look after jobs: %s", error)
            except Exception:
                logger.exception("Cannot look after jobs")

    def look(self) -> None:
        with self._one_round:
            self._runner.tidy()
            stored = {key: data for batch in self._tickets.scan() for key, data in batch.items()}
            tickets = {job_id: Ticket(**orjson.loads(data)) for job_id, data in stored.items()}
            # Those that have had a turn come first, so that none loses it to a newcomer.
            line = sorted(
                tickets, key=lambda it: (not tickets[it].started_at, tickets[it].queued_at)
            )
            busy_sites: set[str] = set()
            for job_id in line:
                ticket = tickets[job_id]
                if not ticket.started_at and len(busy_sites) >= self._max_running:
                    break
                job = self._state.find_job(job_id)
                if job is None or job.state().status not in UNFINISHED:
                    self._retire(job_id)
                elif ticket.started_at or job.record.site not in busy_sites:
                    busy_sites.add(job.record.site)
                    self._attend(job, ticket, stored[job_id])

    def _attend(self, job: Job, ticket: Ticket, stored: bytes) -> None:
        age = time.time() - ticket.started_at
        if job.status()["workers"] or (not ticket.runs and age < _HANDOVER_SECONDS):
            return
        if ticket.runs and self._runner.is_active(ticket.runs, age):
            return
        state, submitted = job.state(), self.submitted_jobs.get(job.id)
        if state.status != "running" or submitted is None or time.monotonic() < self._start_after:
            return
        fruitless = ticket.fruitless_starts + 1 if state.charged == ticket.progress else 1
        if error := state.metadata.get("error"):
            _fail(job, error)
        elif fruitless > MAX_FRUITLESS_STARTS:
            _fail(job, f"{MAX_FRUITLESS_STARTS} workers in a row died: see their logs")
        else:
            claim = Ticket(ticket.queued_at, time.time(), {}, state.charged, fruitless)
            if self._tickets.swap(job.id, stored, orjson.dumps(claim)):
                self._start(job, submitted, claim, before=ticket)

    def _start(self, job: Job, submitted: SubmittedJob, claim: Ticket, before: Ticket) -> None:
        try:
            after = replace(
                claim, runs=self._runner.start(job.id, submitted.config(self._environment))
            )
        except UnavailableError as error:
            logger.warning("Job %s waits: %s", job.id, error)
            after, self._start_after = before, time.monotonic() + _RETRY_SECONDS
        self._tickets.swap(job.id, orjson.dumps(claim), orjson.dumps(after))

    def _retire(self, job_id: str) -> None:
        if submitted := self.submitted_jobs.get(job_id):
            self.submitted_jobs.put(job_id, submitted.spent())
        self._tickets.delete_many([job_id])


def _fail(job: Job, error: str) -> None:
    metadata = {"error": error, "completed_at": str(time.time())}
    job.frontier.steer("failed", UNFINISHED, metadata, [event("job_failed", job.id, error=error)])
