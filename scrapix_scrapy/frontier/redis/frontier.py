"""The frontier in Redis. Every change is one call of one script, on the server's clock."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import orjson

from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.frontier.base import (
    HORIZON,
    ISOLATE_AFTER_DEATHS,
    KEPT_EVENTS,
    RESERVATION_HORIZON,
    Frontier,
)
from scrapix_scrapy.frontier.messages import (
    MAX_PRIORITY,
    UNPACED_HOSTS,
    JobState,
    JobStatus,
    LeaderUpdate,
    Lease,
    Outcome,
    Rules,
    SyncReply,
    SyncRequest,
    Task,
    too_many_variants,
)
from scrapix_scrapy.frontier.redis.recovery import Journal, without_leases
from scrapix_scrapy.stores.ledger import LEDGER_TABLE
from scrapix_scrapy.stores.state.redis import RedisStore, site_key
from scrapix_scrapy.stores.state.redis_scripts import LostWritesError, WriteCount

logger = logging.getLogger(__name__)

_JOB_KEYS = (
    "job",  # hash: status, budget, sizes of the queue
    "facts",  # hash: the job's metadata
    "counters",  # hash
    "members",  # set of workers that may hold leases
    "urls",  # hash: key -> "depth status outcome", with "-" for the depth of a note
    "events",  # list
    "tasks",  # hash of those leased or delayed: key -> "host priority free deaths payload"
    "queue",  # sorted by name: "host " lane priority depth sequence "key free deaths payload"
    "delayed",  # key by due time
    "leases",  # hash: key -> "token stage worker"
    "hosts",  # hash: host -> "next_at delay active floor"
    "ready",  # hosts that may have a task to give, by their next turn
    "parked",  # set of hosts that wait for more budget
    "variants",  # hash: path -> count
)
_WORKERS = "workers"  # the site's, for each lock: "job worker" by the end of its lease
_CONSTANTS = {
    "horizon": HORIZON,
    "unpaced_hosts": dict.fromkeys(UNPACED_HOSTS, True),
    "kept_events": KEPT_EVENTS,
    "max_priority": MAX_PRIORITY,
    "isolate_after_deaths": ISOLATE_AFTER_DEATHS,
}
_RAISE_SEQUENCE = """
local sequence = tonumber(redis.call('HGET', KEYS[1], 'sequence'))
redis.call('HSET', KEYS[1], 'sequence', math.max(sequence, tonumber(ARGV[1])))
"""


@cache
def _script_text() -> str:
    return "".join(
        files(__package__).joinpath(f"{name}.lua").read_text()
        for name in ("buffers", "queue", "commands")
    )


class RedisFrontier(Frontier):
    """The frontier for workers on many machines.

    A job's keys are `scrapix:{SITE}:JOB:NAME`, so they share a hash tag with its site's.
    """

    def __init__(self, store: RedisStore, site: str, job_id: str, lock: str = "") -> None:
        self._store, self._id = store, job_id
        self._urls = site_key(site, f"{job_id}:urls")
        self._keys = [site_key(site, f"{job_id}:{name}") for name in _JOB_KEYS]
        self._keys += [site_key(site, name) for name in (_WORKERS + lock, LEDGER_TABLE)]
        self._journal = Journal()
        self._worker: str | None = None
        self._last_token = self._last_lost_token = 0
        self._has_lost_leases = self._has_lost_step = False

    def _call_if_exists(self, command: str, **arguments: object) -> Any:
        with self._store.plain_errors():
            packed = orjson.dumps({"job": self._id, **_CONSTANTS, **arguments})
            # These two act on what the worker believes the server to hold.
            after_loss = command not in ("sync", "update_as_leader")
            return self._store.scripts.run(
                _script_text(), self._keys, [command, packed], after_loss=after_loss
            )

    def _call(self, command: str, **arguments: object) -> Any:
        reply = self._call_if_exists(command, **arguments)
        if reply is None:
            raise ScrapixError(f"job {self._id} is gone from {self._store.location}")
        return reply

    def open(self, budget: int | None) -> None:
        self._call("open", budget=-1 if budget is None else budget)

    def sync(self, worker: str, request: SyncRequest, rules: Rules) -> SyncReply:
        self._worker, writes = worker, self._store.scripts.count_writes(self._urls)
        with writes.lock:
            while True:
                try:
                    return self._sync(worker, request, rules, writes)
                except LostWritesError:
                    self._recover(worker, writes)

    def _recover(self, worker: str, writes: WriteCount) -> None:
        """See recovery.py. If this fails half way, the next sync does it again."""
        self._has_lost_leases = self._has_lost_step = True
        self._last_lost_token = self._last_token
        self._call("leave", worker=worker, died=False)
        with self._store.plain_errors():
            self._store.script(_RAISE_SEQUENCE)(self._keys[:1], [self._last_token])
        problem = f"{self._store.location} has lost writes that it had confirmed"
        if not self._journal.lose_after(writes.kept or 0):
            raise ScrapixError(f"{problem}, too many to repeat. The same command resumes the job")
        logger.warning("%s, as after a failover. This worker's last pages are repeated", problem)
        writes.kept = None

    def _sync(
        self, worker: str, request: SyncRequest, rules: Rules, writes: WriteCount
    ) -> SyncReply:
        if self._last_lost_token:
            request = without_leases(request, self._last_lost_token)
        if self._has_lost_leases:
            request = replace(request, metadata_version=-1)
        packed = {
            "admit": [_pack_task(task) for task in request.admit],
            "readmit": [_pack_task(task) for task in request.readmit],
            "notes": [_pack_outcome(outcome) for outcome in request.notes],
            "retries": [
                (token, task.key, task.host, task.to_json(), wait)
                for token, task, wait in request.retries
            ],
            "acks": [
                (token, _pack_outcome(outcome), outcome.depth, counters, events)
                for token, outcome, counters, events in request.acks
            ],
        }
        sent = self._journal.with_lost(vars(request) | packed)
        scalars, leases, *metadata = self._call("sync", worker=worker, rules=rules, **sent)
        reply = orjson.loads(scalars)
        if "blocked_by" in reply:
            reply["blocked_by"] = tuple(reply["blocked_by"])
        else:
            self._journal.add(writes.confirmed, sent)
        if self._has_lost_leases:
            reply["rejoined"], self._has_lost_leases = True, False
        given = [_unpack_lease(*lease) for lease in leases]
        self._last_token = max([self._last_token, *(lease.token for lease in given)])
        return SyncReply(
            leases=given,
            metadata=_pairs(metadata[0]) if metadata else None,
            **reply,
        )

    def update_as_leader(self, worker: str, update: LeaderUpdate, rules: Rules) -> bool:
        packed = {
            "admit": [_pack_task(task) for task in update.admit],
            "readmit": [_pack_task(task) for task in update.readmit],
            "amend": [_pack_outcome(outcome) for outcome in update.amend],
            "finish": update.finish or "",
        }
        with self._store.scripts.count_writes(self._urls).lock, suppress(LostWritesError):
            # A step that was under way has lost some of its work, so it must start again.
            if not self._has_lost_step:
                sent = vars(update) | packed
                return bool(self._call("update_as_leader", worker=worker, rules=rules, **sent))
            self._has_lost_step = False
        return False

    def reserve(self, host: str, delay: float, interval: float) -> float:
        limits = {"delay": delay, "interval": interval, "within": RESERVATION_HORIZON}
        return float(self._call("reserve", host=host, **limits))

    def release(self, worker: str, keep: Collection[int]) -> None:
        self._call("release", worker=worker, keep=list(keep))

    def leave(self, worker: str, *, died: bool = False) -> None:
        self._call("leave", worker=worker, died=died)
        if worker == self._worker:
            with self._store.plain_errors():
                self._store.scripts.stop_counting(self._urls)

    def set_status(
        self,
        status: JobStatus,
        allowed_from: Collection[JobStatus],
        metadata: Mapping[str, str] | None = None,
        events: Sequence[str] = (),
        *,
        seed_again: bool = False,
    ) -> bool:
        change = {
            "status": status,
            "metadata": metadata or {},
            "events": events,
            "again": seed_again,
        }
        return bool(
            self._call("set_status", allowed_from=dict.fromkeys(allowed_from, True), **change)
        )

    def state(self) -> JobState | None:
        if (reply := self._call_if_exists("state")) is None:
            return None
        status, charged, queued, leased, counters, metadata, members, last_event, budget = reply
        holders = (member.decode().split(" ", 1) for member in members)
        return JobState(
            status.decode(),
            charged,
            queued,
            leased,
            {name: int(value) for name, value in _pairs(counters).items() if value != "0"},
            _pairs(metadata),
            sorted(worker for job, worker in holders if job == self._id),
            last_event,
            None if budget < 0 else budget,
        )

    def outcomes(self) -> Iterator[Outcome]:
        for batch in self._store.scan_hash(self._urls):
            for key, value in batch.items():
                if b" " in value:
                    yield Outcome.from_json(key, value.split(b" ", 2)[2])

    def visited(self, keys: Sequence[str]) -> dict[str, Outcome]:
        with self._store.plain_errors():
            values = self._store.client.hmget(self._urls, keys) if keys else []
        return {
            key: Outcome.from_json(key, value.split(b" ", 2)[2])
            for key, value in zip(keys, values, strict=True)
            if value and b" " in value and not value.startswith(b"-")
        }

    def look_up(self, key: str) -> Outcome | Literal["queued"] | None:
        with self._store.plain_errors():
            [value] = self._store.client.hmget(self._urls, [key])
        if not value:
            return None
        return Outcome.from_json(key, value.split(b" ", 2)[2]) if b" " in value else "queued"

    def events(self, after: int = 0, limit: int = 1000) -> list[tuple[int, str]]:
        first, events = self._call("events", after=after, limit=limit)
        return [(number, event.decode()) for number, event in enumerate(events, first)]

    def drop_queue(self) -> None:
        self._call("drop")

    def drop_details(self) -> None:
        self._call("drop", details=True)

    def destroy(self) -> None:
        self._call_if_exists("drop", details=True, record=True)


def _pack_task(task: Task) -> list[object]:
    packed = [task.key, task.host, task.depth, task.priority, int(task.free), task.to_json()]
    if variant_of := task.variant_of:
        packed += [variant_of, _pack_outcome(too_many_variants(task))]
    return packed


def _pack_outcome(outcome: Outcome) -> tuple[str, str, str]:
    return outcome.key, outcome.status, outcome.to_json()


def _unpack_lease(
    key: bytes,
    depth: int,
    payload: bytes,
    token: int,
    deaths: int,
    start_in: bytes,
    gap: bytes,
    ledger_entry: bytes,
) -> Lease:
    task = Task.from_json(key.decode(), depth, payload.decode())
    return Lease(task, token, deaths, float(start_in), float(gap), ledger_entry or None)


def _pairs(flat: list[bytes]) -> dict[str, str]:
    texts = [item.decode() for item in flat]
    return dict(zip(texts[::2], texts[1::2], strict=True))
