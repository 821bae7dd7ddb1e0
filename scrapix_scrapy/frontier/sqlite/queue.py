"""A task's state changes in SQLite. redis/queue.lua does the same in Redis."""

import math
import sqlite3
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import astuple, dataclass, fields
from typing import Any

from scrapix_scrapy.frontier.base import (
    HORIZON,
    ISOLATE_AFTER_DEATHS,
    KEPT_EVENTS,
    RESERVATION_HORIZON,
)
from scrapix_scrapy.frontier.messages import (
    MAX_PRIORITY,
    UNPACED_HOSTS,
    Ack,
    JobStatus,
    Lease,
    Outcome,
    QueueOrder,
    Retry,
    Rules,
    Step,
    SyncRequest,
    Task,
    too_many_variants,
)
from scrapix_scrapy.stores.state.sqlite import read_entry

_ISOLATED, _FREE, _CHARGED = "012"
_MAX_SEQUENCE = 10**12 - 1


@dataclass
class JobRow:
    """A job's row in the table `jobs`."""

    n: int
    status: JobStatus
    step: Step
    step_due: bool
    leader: str | None
    budget: int | None
    charged: int
    queued: int
    queued_free: int
    leased: int
    next_at: float
    sequence: int
    metadata_version: int
    events: int

    @property
    def spent(self) -> bool:
        return self.budget is not None and self.charged >= self.budget

    @property
    def claimable(self) -> int:
        return self.queued_free if self.spent else self.queued


_STORED_NAMES = {"leader": "steward", "metadata_version": "facts_version"}
JOB_COLUMNS = ", ".join(_STORED_NAMES.get(each.name, each.name) for each in fields(JobRow))


class Queue:
    """One job's tasks, hosts and counters, for the length of one transaction."""

    def __init__(self, db: sqlite3.Connection, job: JobRow) -> None:
        self._db, self.job, self.now = db, job, time.time()
        self.order: QueueOrder = "shallowest"

    def run(self, statement: str, *values: object) -> list[Any]:
        """In every statement, ?1 is the job."""
        return self._db.execute(statement, (self.job.n, *values)).fetchall()

    def save(self) -> None:
        marks = ", ".join(f"?{at + 1}" for at in range(len(fields(JobRow))))
        self.run(
            f"UPDATE jobs SET ({JOB_COLUMNS}) = ({marks}) WHERE n = ?1", *astuple(self.job)[1:]
        )

    def set_metadata(self, metadata: Mapping[str, str]) -> None:
        for name, value in metadata.items():
            self.run("REPLACE INTO facts VALUES (?1, ?2, ?3)", name, value)
        self.job.metadata_version += bool(metadata)

    def metadata(self) -> dict[str, str]:
        return dict(self.run("SELECT name, value FROM facts WHERE job = ?1"))

    def count(self, name: str, amount: int) -> None:
        self.run(
            "INSERT INTO counters VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = value + ?3",
            name,
            amount,
        )

    def log(self, events: Iterable[str]) -> None:
        for event in events:
            self.job.events += 1
            self.run("INSERT INTO events VALUES (?1, ?2, ?3)", self.job.events, event)
        if self.job.events > KEPT_EVENTS:
            self.run(
                "DELETE FROM events WHERE job = ?1 AND id <= ?2", self.job.events - KEPT_EVENTS
            )

    def _url(self, key: str) -> tuple[int | None, str | None]:
        rows = self.run("SELECT depth, status FROM urls WHERE job = ?1 AND key = ?2", key)
        return rows[0] if rows else (None, None)

    def _set_url(self, key: str, depth: int | None, outcome: Outcome | None) -> None:
        if old_status := self._url(key)[1]:
            self.count(old_status, -1)
        if outcome:
            self.count(outcome.status, 1)
        status, text = (outcome.status, outcome.to_json()) if outcome else (None, None)
        self.run("REPLACE INTO urls VALUES (?1, ?2, ?3, ?4, ?5)", key, depth, status, text)

    def note(self, outcome: Outcome) -> None:
        if self._url(outcome.key) == (None, None):
            self._set_url(outcome.key, None, outcome)

    def amend(self, outcome: Outcome) -> None:
        depth, status = self._url(outcome.key)
        if status or depth is None:
            self._set_url(outcome.key, depth, outcome)

    def admit(self, task: Task, rules: Rules, *, again: bool = False) -> None:
        depth, status = self._url(task.key)
        free = task.free
        if depth is not None:
            shorter = task.depth < depth
            if status is None:
                if shorter:
                    self._set_url(task.key, task.depth, None)
                return
            if not again and not (shorter and rules.exact_depth):
                return
            free = True
        elif task.variant_of and not self._count_variant(task, rules):
            return
        self._set_url(task.key, task.depth, None)
        self.run(
            "INSERT INTO tasks (job, key, host, priority, free, payload) "
            "VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
            *(task.key, task.host, task.priority, free, task.to_json()),
        )
        self.job.queued += 1
        self.job.queued_free += free
        self._rank(task.key)

    def _count_variant(self, task: Task, rules: Rules) -> bool:
        if self.run(
            "INSERT INTO variants VALUES (?1, ?2, 1) "
            "ON CONFLICT DO UPDATE SET count = count + 1 WHERE count < ?3 RETURNING count",
            *(task.variant_of, rules.max_variants),
        ):
            return True
        self.note(too_many_variants(task))
        self.count("variants_refused", 1)
        return False

    def _rank(self, key: str) -> None:
        [(host, priority, free, deaths, depth)] = self.run(
            "SELECT host, priority, free, deaths, depth FROM tasks JOIN urls USING (job, key) "
            "WHERE job = ?1 AND key = ?2",
            key,
        )
        self.job.sequence += 1
        lane = _ISOLATED if deaths >= ISOLATE_AFTER_DEATHS else _FREE if free else _CHARGED
        number = self.job.sequence
        if self.order == "fifo":
            depth = 0
        elif self.order == "lifo":
            depth, number = (0, _MAX_SEQUENCE - number) if depth else (1, number)
        rank = f"{lane}{MAX_PRIORITY - priority:06d}{depth:06d}{number:012d}"
        self.run("UPDATE tasks SET rank = ?3, due = NULL WHERE job = ?1 AND key = ?2", key, rank)
        self.run(
            "INSERT INTO hosts (job, host, ready) VALUES (?1, ?2, 1) "
            "ON CONFLICT DO UPDATE SET ready = 1 WHERE NOT ready",
            host,
        )

    def set_delay(self, host: str, delay: float) -> None:
        self.run(
            "INSERT INTO hosts (job, host, delay, next_at) VALUES (?1, ?2, ?3, ?4) ON CONFLICT "
            "DO UPDATE SET delay = ?3, next_at = max(next_at, ?4), ready = 1 WHERE delay IS NOT ?3",
            *(host, delay, self.now + delay),
        )

    def pause(self, host: str, seconds: float) -> None:
        self.run(
            "INSERT INTO hosts (job, host, next_at) VALUES (?1, ?2, ?3) "
            "ON CONFLICT DO UPDATE SET next_at = max(next_at, ?3)",
            *(host, self.now + seconds),
        )

    def reserve(self, host: str, delay: float, interval: float) -> float:
        rows = self.run("SELECT next_at, delay FROM hosts WHERE job = ?1 AND host = ?2", host)
        next_at, own_delay = rows[0] if rows else (0, None)
        wait: float = max(next_at, self.job.next_at, self.now) - self.now
        if wait <= RESERVATION_HORIZON:
            self.pause(host, wait + max(delay, own_delay or 0))
            if interval:
                self.job.next_at = self.now + wait + interval
        return wait

    def free_slot(self, key: str, token: int) -> bool:
        """Returns whether the lease is still valid."""
        rows = self.run(
            "SELECT host, holds_slot FROM tasks WHERE job = ?1 AND key = ?2 AND token = ?3",
            key,
            token,
        )
        if rows and rows[0][1]:
            self.run("UPDATE tasks SET holds_slot = 0 WHERE job = ?1 AND key = ?2", key)
            self.run(
                "UPDATE hosts SET active = active - 1, ready = 1 WHERE job = ?1 AND host = ?2",
                rows[0][0],
            )
        return bool(rows)

    def mark_processed(self, key: str, token: int) -> None:
        if self.free_slot(key, token):
            self.run("UPDATE tasks SET settled = 1 WHERE job = ?1 AND key = ?2", key)

    def _requeue(self, key: str, wait: float = 0, *, died: bool = False) -> None:
        self.run(
            "UPDATE tasks SET worker = NULL, token = NULL, free = 1, settled = 0, due = ?4, "
            "deaths = iif(settled, 0, deaths + ?3) WHERE job = ?1 AND key = ?2",
            *(key, died, self.now + wait),
        )
        self.job.leased -= 1
        self.job.queued += 1
        self.job.queued_free += 1
        if wait <= 0:
            self._rank(key)

    def retry(self, retry: Retry) -> None:
        task = retry.task
        if self.free_slot(task.key, retry.token):
            self.run(
                "UPDATE tasks SET host = ?3, payload = ?4 WHERE job = ?1 AND key = ?2",
                *(task.key, task.host, task.to_json()),
            )
            self._requeue(task.key, retry.wait)

    def acknowledge(self, ack: Ack, rules: Rules) -> None:
        key = ack.outcome.key
        if not self.free_slot(key, ack.token):
            return
        for name, amount in ack.counters.items():
            self.count(name, amount)
        self.log(ack.events)
        depth = self._url(key)[0] or 0
        if rules.exact_depth and depth < ack.outcome.depth:
            self._requeue(key)
            return
        self.run("DELETE FROM tasks WHERE job = ?1 AND key = ?2", key)
        self.job.leased -= 1
        self._set_url(key, depth, ack.outcome)

    def take_back(self, worker: str, keep: Collection[int] = (), *, died: bool = False) -> None:
        leases = self.run("SELECT key, token FROM tasks WHERE job = ?1 AND worker = ?2", worker)
        for key, token in sorted(leases, key=lambda lease: lease[1]):
            if token not in keep:
                self.free_slot(key, token)
                self._requeue(key, died=died)

    def remove_worker(self, worker: str, *, died: bool) -> None:
        self.take_back(worker, died=died)
        self.run("DELETE FROM workers WHERE job = ?1 AND worker = ?2", worker)
        if self.job.leader == worker:
            self.job.leader = None

    def claim(
        self, worker: str, request: SyncRequest, rules: Rules, workers: int, ledger: str
    ) -> tuple[list[Lease], float | None, bool]:
        """The leases, the seconds until the next is due, and whether an isolated task waits."""
        for (key,) in self.run(
            "SELECT key FROM tasks WHERE job = ?1 AND due <= ?2 ORDER BY due", self.now
        ):
            self._rank(key)
        [(turn,)] = self.run("SELECT min(due) FROM tasks WHERE job = ?1 AND due IS NOT NULL")
        leases: list[Lease] = []
        held, passed_over = dict(request.fetching), 0
        share = min(math.ceil(rules.per_host / workers), request.host_limit or rules.per_host)
        while len(leases) < request.want and (
            hosts := self.run(
                "SELECT host, next_at, delay, active FROM hosts WHERE job = ?1 AND ready "
                "ORDER BY next_at, host LIMIT 1 OFFSET ?2",
                passed_over,
            )
        ):
            [(host, next_at, delay, active)] = hosts
            head = self.run(
                "SELECT key, rank FROM tasks WHERE job = ?1 AND host = ?2 AND rank IS NOT NULL "
                "ORDER BY rank LIMIT 1",
                host,
            )
            key, lane = (head[0][0], head[0][1][0]) if head else (None, None)
            is_full = active >= (1 if delay is None else rules.per_host)
            start = self.now if host in UNPACED_HOSTS else max(self.now, next_at, self.job.next_at)
            if key is None or is_full or (lane == _CHARGED and self.job.spent):
                self.run("UPDATE hosts SET ready = 0 WHERE job = ?1 AND host = ?2", host)
            elif start > self.now + HORIZON:
                turn = min(start, turn or start)
                break
            elif held.get(host, 0) >= share:
                passed_over += 1
            elif lane == _ISOLATED and (leases or not request.holds_no_lease):
                return leases, None, True
            else:
                held[host] = held.get(host, 0) + 1
                leases.append(self._lease(worker, key, host, start, delay or 0, rules, ledger))
                if lane == _ISOLATED:
                    break
        return leases, turn and turn - self.now, False

    def _lease(
        self,
        worker: str,
        key: str,
        host: str,
        start: float,
        delay: float,
        rules: Rules,
        ledger: str,
    ) -> Lease:
        job, is_paced = self.job, host not in UNPACED_HOSTS
        interval = rules.interval * is_paced
        job.sequence += 1
        [(free, deaths, payload)] = self.run(
            "UPDATE tasks SET rank = NULL, worker = ?3, token = ?4, holds_slot = 1 "
            "WHERE job = ?1 AND key = ?2 RETURNING free, deaths, payload",
            *(key, worker, job.sequence),
        )
        self.run(
            "UPDATE hosts SET active = active + 1, next_at = ?3 WHERE job = ?1 AND host = ?2",
            *(host, (start + delay) * is_paced),
        )
        job.queued -= 1
        job.queued_free -= free
        job.leased += 1
        if interval:
            job.next_at = start + interval
        task = Task.from_json(key, self._url(key)[0] or 0, payload)
        job.charged += not free and task.kind != "sitemap"
        ledger_entry = read_entry(self._db, ledger, key)
        gap = max(delay, interval)
        return Lease(task, job.sequence, deaths, start - self.now, gap, ledger_entry)
