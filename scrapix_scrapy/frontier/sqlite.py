"""The frontier in SQLite."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.frontier.base import Frontier
from scrapix_scrapy.frontier.messages import (
    UNFINISHED,
    Decree,
    JobState,
    JobStatus,
    Orders,
    Outcome,
    Report,
    Rules,
)
from scrapix_scrapy.frontier.sqlite_queue import JOB_COLUMNS, JobRow, Queue
from scrapix_scrapy.stores.ledger import LEDGER_TABLE
from scrapix_scrapy.stores.state.sqlite import SCAN_BATCH, SqliteStore, table_name


class SqliteFrontier(Frontier):
    def __init__(self, store: SqliteStore, site: str, job_id: str) -> None:
        self._store, self._site, self._id = store, site, job_id

    @contextmanager
    def _queue(self, *, writes: bool = True) -> Iterator[Queue]:
        with self._store.transaction(writes=writes) as db:
            row = db.execute(f"SELECT {JOB_COLUMNS} FROM jobs WHERE id = ?", (self._id,)).fetchone()
            if row is None:
                raise ScrapixError(f"job {self._id} is gone from {self._store.location}")
            queue = Queue(db, JobRow(*row))
            yield queue
            if writes:
                queue.save()

    def open(self, budget: int | None) -> None:
        with self._store.transaction() as db:
            db.execute("INSERT OR IGNORE INTO jobs (id) VALUES (?)", (self._id,))
        with self._queue() as queue:
            if queue.job.budget != budget:
                queue.job.budget = budget
                queue.run("UPDATE hosts SET ready = 1 WHERE job = ?1")

    def exchange(self, worker: str, report: Report, rules: Rules) -> Orders:
        with self._queue() as queue:
            job = queue.job
            if job.status not in UNFINISHED:
                return Orders(job.status)
            if holders := queue.run(
                "SELECT id, expires FROM workers JOIN jobs ON n = job "
                "WHERE job != ?1 AND site = ?2 AND expires > ?3 ORDER BY expires DESC",
                *(self._site, queue.now),
            ):
                return Orders(job.status, blocked_by=holders[0])
            members = dict(queue.run("SELECT worker, expires FROM workers WHERE job = ?1"))
            queue.run(
                "REPLACE INTO workers VALUES (?1, ?2, ?3, ?4)",
                *(worker, self._site, queue.now + rules.lease_seconds),
            )
            dead = {other for other, expires in members.items() if expires <= queue.now} - {worker}
            for other in sorted(dead):
                queue.dismiss(other, died=True)
            admitted = _apply(queue, report, rules)

            if job.status == "running" and not (job.leased or job.claimable or report.seeding):
                job.step_due = True
            can_steward = job.step == "seed" or not report.seeding
            if job.status == "running" and job.step_due and job.steward is None and can_steward:
                job.steward = worker
            workers = len(members.keys() - dead | {worker})
            leases, wait, drain = (
                queue.claim(worker, report, rules, workers, table_name(self._site, LEDGER_TABLE))
                if job.status == "running" and not job.step_due
                else ([], None, False)
            )
            return Orders(
                job.status,
                leases,
                step=job.step if job.steward == worker else None,
                facts=queue.facts() if job.facts_version != report.facts_version else None,
                facts_version=job.facts_version,
                queued=job.claimable,
                wait=wait,
                drain=drain,
                admitted=admitted,
                rejoined=worker not in members,
            )

    def decree(self, worker: str, decree: Decree, rules: Rules) -> bool:
        with self._queue() as queue:
            job = queue.job
            if job.steward != worker or job.status not in UNFINISHED:
                return False
            queue.set_facts(decree.facts)
            for task in decree.admit:
                queue.admit(task, rules)
            for task in decree.readmit:
                queue.admit(task, rules, again=True)
            for outcome in decree.amend:
                queue.amend(outcome)
            if decree.finish and (decree.finish == "failed" or not (job.leased or job.claimable)):
                job.status = decree.finish
                queue.set_facts(decree.closing_facts)
                queue.log(decree.closing_events)
            if decree.step_done or decree.finish:
                job.step, job.step_due, job.steward = "review", False, None
            return True

    def release(self, worker: str, keep: Collection[int]) -> None:
        with self._queue() as queue:
            queue.take_back(worker, keep)

    def leave(self, worker: str, *, died: bool = False) -> None:
        with self._queue() as queue:
            queue.dismiss(worker, died=died)

    def steer(
        self,
        status: JobStatus,
        allowed_from: Collection[JobStatus],
        facts: Mapping[str, str] | None = None,
        events: Sequence[str] = (),
        *,
        seed_again: bool = False,
    ) -> bool:
        with self._queue() as queue:
            job = queue.job
            if job.status not in allowed_from:
                return False
            if seed_again:
                job.step, job.step_due, job.steward = "seed", True, None
            job.status = status
            queue.set_facts(facts or {})
            queue.log(events)
            return True

    def _exists(self) -> bool:
        with self._store.transaction(writes=False) as db:
            return bool(db.execute("SELECT 1 FROM jobs WHERE id = ?", (self._id,)).fetchall())

    def state(self) -> JobState | None:
        if not self._exists():
            return None
        with self._queue(writes=False) as queue:
            job = queue.job
            live = queue.run(
                "SELECT worker FROM workers WHERE job = ?1 AND expires > ?2", queue.now
            )
            return JobState(
                job.status,
                job.charged,
                job.queued,
                job.leased,
                dict(queue.run("SELECT name, value FROM counters WHERE job = ?1 AND value")),
                queue.facts(),
                [worker for (worker,) in live],
                job.events,
            )

    def outcomes(self) -> Iterator[Outcome]:
        after = ""
        while True:
            with self._queue(writes=False) as queue:
                rows = queue.run(
                    "SELECT key, outcome FROM urls WHERE job = ?1 AND key > ?2 "
                    "AND outcome IS NOT NULL ORDER BY key LIMIT ?3",
                    *(after, SCAN_BATCH),
                )
            if not rows:
                return
            yield from (Outcome.from_json(*row) for row in rows)
            after = rows[-1][0]

    def visited(self, keys: Sequence[str]) -> dict[str, Outcome]:
        with self._queue(writes=False) as queue:
            return {
                key: Outcome.from_json(key, outcome)
                for key in keys
                for (outcome,) in queue.run(
                    "SELECT outcome FROM urls WHERE job = ?1 AND key = ?2 "
                    "AND depth IS NOT NULL AND outcome IS NOT NULL",
                    key,
                )
            }

    def events(self, after: int = 0, limit: int = 1000) -> list[tuple[int, str]]:
        with self._queue(writes=False) as queue:
            return queue.run(
                "SELECT id, event FROM events WHERE job = ?1 AND id > ?2 ORDER BY id LIMIT ?3",
                *(after, limit),
            )

    def drop_queue(self) -> None:
        self._drop("tasks", "hosts", "variants")

    def drop_details(self) -> None:
        self._drop("tasks", "hosts", "variants", "urls", "events")

    def destroy(self) -> None:
        if (state := self.state()) and state.status not in UNFINISHED:
            self._drop(
                "tasks", "hosts", "variants", "urls", "events", "workers", "facts", "counters"
            )
            with self._store.transaction() as db:
                db.execute("DELETE FROM jobs WHERE id = ?", (self._id,))

    def _drop(self, *tables: str) -> None:
        with self._queue() as queue:
            if queue.job.status not in UNFINISHED:
                for table in tables:
                    queue.run(f"DELETE FROM {table} WHERE job = ?1")
                queue.job.queued = queue.job.queued_free = queue.job.leased = 0


def _apply(queue: Queue, report: Report, rules: Rules) -> int:
    """Returns how many tasks it admitted."""
    queue.set_facts(report.facts)
    queued_before = queue.job.queued
    for task in report.admit:
        queue.admit(task, rules)
    admitted = queue.job.queued - queued_before
    for outcome in report.notes:
        queue.note(outcome)
    for host, delay in report.delays.items():
        queue.set_delay(host, delay)
    for host, seconds in report.pauses.items():
        queue.pause(host, seconds)
    for key, token in report.fetched:
        queue.free_slot(key, token)
    for key, token in report.settled:
        queue.absolve(key, token)
    for retry in report.retries:
        queue.retry(retry)
    for ack in report.acks:
        queue.acknowledge(ack, rules)
    queue.log(report.events)
    return admitted
