"""The frontier in SQLite."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal

from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.frontier.base import Frontier
from scrapix_scrapy.frontier.messages import (
    UNFINISHED,
    JobState,
    JobStatus,
    LeaderUpdate,
    Outcome,
    Rules,
    SyncReply,
    SyncRequest,
)
from scrapix_scrapy.frontier.sqlite.queue import JOB_COLUMNS, JobRow, Queue
from scrapix_scrapy.stores.ledger import LEDGER_TABLE
from scrapix_scrapy.stores.state.sqlite import SCAN_BATCH, SqliteStore, table_name


class SqliteFrontier(Frontier):
    """The frontier for the workers of one machine. Each method is one transaction."""

    def __init__(self, store: SqliteStore, site: str, job_id: str, lock: str = "") -> None:
        self._store, self._site, self._id, self._lock = store, site, job_id, site + lock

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

    def sync(self, worker: str, request: SyncRequest, rules: Rules) -> SyncReply:
        with self._queue() as queue:
            job, queue.order = queue.job, rules.order
            if job.status not in UNFINISHED:
                return SyncReply(job.status)
            if holders := queue.run(
                "SELECT id, expires FROM workers JOIN jobs ON n = job "
                "WHERE job != ?1 AND site = ?2 AND expires > ?3 ORDER BY expires DESC",
                *(self._lock, queue.now),
            ):
                return SyncReply(job.status, blocked_by=holders[0])
            members = dict(queue.run("SELECT worker, expires FROM workers WHERE job = ?1"))
            queue.run(
                "REPLACE INTO workers VALUES (?1, ?2, ?3, ?4)",
                *(worker, self._lock, queue.now + rules.lease_seconds),
            )
            dead = {other for other, expires in members.items() if expires <= queue.now} - {worker}
            for other in sorted(dead):
                queue.remove_worker(other, died=True)
            admitted = _apply(queue, request, rules)

            if job.status == "running" and not (job.leased or job.claimable or request.seeding):
                job.step_due = True
            can_lead = job.step == "seed" or not request.seeding
            if job.status == "running" and job.step_due and job.leader is None and can_lead:
                job.leader = worker
            workers = len(members.keys() - dead | {worker})
            leases, wait, drain = (
                queue.claim(worker, request, rules, workers, table_name(self._site, LEDGER_TABLE))
                if job.status == "running" and not job.step_due
                else ([], None, False)
            )
            return SyncReply(
                job.status,
                leases,
                step=job.step if job.leader == worker else None,
                metadata=queue.metadata()
                if job.metadata_version != request.metadata_version
                else None,
                metadata_version=job.metadata_version,
                queued=job.claimable,
                wait=wait,
                drain=drain,
                admitted=admitted,
                rejoined=worker not in members,
            )

    def update_as_leader(self, worker: str, update: LeaderUpdate, rules: Rules) -> bool:
        with self._queue() as queue:
            job, queue.order = queue.job, rules.order
            if job.leader != worker or job.status not in UNFINISHED:
                return False
            queue.set_metadata(update.metadata)
            for task in update.admit:
                queue.admit(task, rules)
            for task in update.readmit:
                queue.admit(task, rules, again=True)
            for outcome in update.amend:
                queue.amend(outcome)
            if update.finish and (update.finish == "failed" or not (job.leased or job.claimable)):
                job.status = update.finish
                queue.set_metadata(update.closing_metadata)
                queue.log(update.closing_events)
            if update.step_done or update.finish:
                job.step, job.step_due, job.leader = "review", False, None
            return True

    def reserve(self, host: str, delay: float, interval: float) -> float:
        with self._queue() as queue:
            return queue.reserve(host, delay, interval) if queue.job.status in UNFINISHED else 0

    def release(self, worker: str, keep: Collection[int]) -> None:
        with self._queue() as queue:
            queue.take_back(worker, keep)

    def leave(self, worker: str, *, died: bool = False) -> None:
        with self._queue() as queue:
            queue.remove_worker(worker, died=died)

    def set_status(
        self,
        status: JobStatus,
        allowed_from: Collection[JobStatus],
        metadata: Mapping[str, str] | None = None,
        events: Sequence[str] = (),
        *,
        seed_again: bool = False,
    ) -> bool:
        with self._queue() as queue:
            job = queue.job
            if job.status not in allowed_from:
                return False
            if seed_again:
                job.step, job.step_due, job.leader = "seed", True, None
            job.status = status
            queue.set_metadata(metadata or {})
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
                queue.metadata(),
                [worker for (worker,) in live],
                job.events,
                job.budget,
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

    def look_up(self, key: str) -> Outcome | Literal["queued"] | None:
        with self._queue(writes=False) as queue:
            rows = queue.run("SELECT outcome FROM urls WHERE job = ?1 AND key = ?2", key)
        if not rows:
            return None
        return Outcome.from_json(key, rows[0][0]) if rows[0][0] else "queued"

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


def _apply(queue: Queue, request: SyncRequest, rules: Rules) -> int:
    """Returns how many tasks it admitted."""
    queue.set_metadata(request.metadata)
    queued_before = queue.job.queued
    for task in request.admit:
        queue.admit(task, rules)
    admitted = queue.job.queued - queued_before
    for task in request.readmit:
        queue.admit(task, rules, again=True)
    for outcome in request.notes:
        queue.note(outcome)
    for host, delay in request.delays.items():
        queue.set_delay(host, delay)
    for host, seconds in request.pauses.items():
        queue.pause(host, seconds)
    for key, token in request.fetched:
        queue.free_slot(key, token)
    for key, token in request.processed:
        queue.mark_processed(key, token)
    for retry in request.retries:
        queue.retry(retry)
    for ack in request.acks:
        queue.acknowledge(ack, rules)
    queue.log(request.events)
    return admitted
