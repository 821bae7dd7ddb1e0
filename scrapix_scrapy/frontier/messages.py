"""The messages between workers and the frontier."""

from dataclasses import dataclass, field
from itertools import takewhile
from operator import eq
from typing import Any, Literal, NamedTuple, Self

import orjson

from scrapix_scrapy.urls.identity import short_hash, site_host

ARCHIVE_HOST, LEDGER_HOST = "(archive)", "(ledger)"
UNPACED_HOSTS = (ARCHIVE_HOST, LEDGER_HOST)
"""Their tasks make no request, so no rate limit holds them back."""
MAX_PRIORITY = 499_999
MAX_DEPTH = 999_999
TOO_MANY_VARIANTS = "past max_query_variants"
INDEXED = ("new", "changed", "unchanged")
"""The outcomes of a page that has documents in the index."""
ANSWERED = (*INDEXED, "duplicate")
"""The outcomes of a page that was read, and has a text."""
GONE = (404, 410)
"""The HTTP statuses of a page that does not exist."""

JobStatus = Literal["running", "paused", "completed", "failed", "cancelled"]
UNFINISHED: tuple[JobStatus, ...] = ("running", "paused")
QueueOrder = Literal["shallowest", "fifo", "lifo"]
Step = Literal["seed", "review"]
"""The leader's steps. "review" is the stored name of the finalize step."""

_STORED_NAMES = {"suspect": "doubted", "recheck": "second_look"}
_FIELD_NAMES = {stored: name for name, stored in _STORED_NAMES.items()}


@dataclass(frozen=True)
class Task:
    """One request to make."""

    key: str
    url: str
    depth: int = 0
    priority: int = 0
    """Within a host, higher goes first. `Rules.order` breaks ties."""
    free: bool = False
    """It goes first, and max_pages does not hold it back. A sitemap is never charged to that."""
    kind: Literal["page", "sitemap", "guessed sitemap", "item"] = "page"
    """An item is not fetched: its `request` holds a document that `start()` gave."""
    referrer: str = ""
    start: str = ""
    """The start URL that this is, or that redirected here."""
    hops: list[str] = field(default_factory=list)
    """The keys of the redirects that led here."""
    tries: int = 0
    request: str | None = None
    """The rest of the request, as JSON, for one that a per-site spider made."""
    probe: bool = False
    """A known page that no link led to, fetched only to see whether it is still there."""
    suspect: bool = False
    """Reached from a page that may be a login wall."""
    recheck: bool = False
    """Read again at the end of the job, and not held back this time."""
    new_template: bool = False
    """A recheck of a page that was deferred, or was read with an earlier template."""
    capture: list[str | int] | None = None
    """Read from this position in the archive, not from the site."""
    asks: str = ""
    """The name of what a request for no page is to find out: see worker/fetch/probes.py."""
    if_due: bool = False
    """If the ledger knows the page, its entry stands in for a request: see worker/leader/due.py."""

    @property
    def host(self) -> str:
        if self.if_due:
            return LEDGER_HOST
        return ARCHIVE_HOST if self.capture else site_host(self.url)

    @property
    def variant_of(self) -> str:
        """What the URLs of one path with different queries have in common; empty for others."""
        path, _, query = self.url.partition("?")
        return short_hash(path) if query and not self.free and self.kind != "sitemap" else ""

    def to_json(self) -> str:
        usual_kind = {"kind": ""} if self.kind == "page" else {}
        return _pack(vars(self) | usual_kind, leave_out=("key", "depth", "free"))

    @classmethod
    def from_json(cls, key: str, depth: int, payload: str) -> Self:
        return cls(key, depth=depth, **_unpack(payload))


@dataclass(frozen=True)
class Lease:
    """A task that one worker holds until it acknowledges it, gives it back or dies."""

    task: Task
    token: int
    """Tells this lease from an earlier or later one of the same task."""
    deaths: int
    """How many workers died while they were fetching or reading it."""
    start_in: float
    """Seconds until politeness allows the request."""
    gap: float
    """The seconds that politeness puts between it and the next request."""
    ledger_entry: bytes | None
    """Its ledger entry, which comes along to spare a round trip."""


@dataclass(frozen=True)
class Outcome:
    """What became of a URL."""

    key: str
    url: str
    status: str
    reason: str = ""
    http_status: int = 0
    referrer: str = ""
    depth: int = 0
    probed: bool = False
    """The crawl did not reach it in the usual way, so `replace` does not keep it."""
    retry: str = ""
    """The task of a failed URL, as JSON."""
    unchecked: bool = False
    """It rests on what an earlier job fetched: the page's ledger entry, or its capture."""

    def to_json(self) -> str:
        return _pack(vars(self), ("status", "http_status", "depth"), leave_out=("key",))

    @classmethod
    def from_json(cls, key: str, payload: str | bytes) -> Self:
        return cls(key, **_unpack(payload, ("status", "http_status", "depth")))


def _pack(
    fields: dict[str, Any], usual: tuple[str, ...] = (), *, leave_out: tuple[str, ...]
) -> str:
    """`[url, shared, referrer's end, *usual, {the rest}]`, as there is one for every URL of a job.

    The referrer begins with the first `shared` characters of the URL.
    """
    url, referrer = fields["url"], fields["referrer"]
    shared = sum(takewhile(bool, map(eq, url, referrer)))
    placed = ("url", "referrer", *usual, *leave_out)
    rest = {
        _STORED_NAMES.get(name, name): value
        for name, value in fields.items()
        if value and name not in placed
    }
    packed = [url, shared, referrer[shared:], *(fields[name] for name in usual), rest]
    return orjson.dumps(packed).decode()


def _unpack(payload: str | bytes, usual: tuple[str, ...] = ()) -> dict[str, Any]:
    url, shared, end, *values, rest = orjson.loads(payload)
    rest = {_FIELD_NAMES.get(name, name): value for name, value in rest.items()}
    return dict(zip(usual, values, strict=True), url=url, referrer=url[:shared] + end, **rest)


def too_many_variants(task: Task) -> Outcome:
    return Outcome(task.key, task.url, "skipped", TOO_MANY_VARIANTS, referrer=task.referrer)


class Ack(NamedTuple):
    """Ends a lease. Its counters and events count only if the lease was still ours."""

    token: int
    outcome: Outcome
    counters: dict[str, int]
    events: list[str]


class Retry(NamedTuple):
    """Ends a lease and queues the task again, free of charge, after `wait` seconds."""

    token: int
    task: Task
    wait: float


@dataclass(frozen=True)
class Rules:
    """A worker's limits. They are not stored, so that a resumed job can have others."""

    per_host: int = 16
    interval: float = 0
    """Seconds between any two requests of the job."""
    lease_seconds: float = 20
    max_variants: int = 10_000
    exact_depth: bool = False
    """Fetch a page again when a shorter path to it turns up, as a depth limit requires."""
    order: QueueOrder = "shallowest"
    """Among a host's tasks of one priority. With "lifo", start requests go last, oldest first."""


@dataclass
class SyncRequest:
    """A worker's changes since its last sync, applied in this order, and the leases it wants."""

    metadata: dict[str, str] = field(default_factory=dict)
    """Shared with all the job's workers."""
    admit: list[Task] = field(default_factory=list)
    """Queued unless the job has had them."""
    readmit: list[Task] = field(default_factory=list)
    """Queued again if they are done."""
    notes: list[Outcome] = field(default_factory=list)
    """URLs that were refused. They stay open to admission."""
    delays: dict[str, float] = field(default_factory=dict)
    """Seconds between requests, by host. Until it is told, a host gets one request at a time."""
    pauses: dict[str, float] = field(default_factory=dict)
    fetched: list[tuple[str, int]] = field(default_factory=list)
    """The key and token of leases that no longer take up a slot at their host."""
    processed: list[tuple[str, int]] = field(default_factory=list)
    """Those that only wait to be written. Should the worker die, it does not count against them."""
    retries: list[Retry] = field(default_factory=list)
    acks: list[Ack] = field(default_factory=list)
    events: list[str] = field(default_factory=list)

    want: int = 0
    fetching: dict[str, int] = field(default_factory=dict)
    """The slots that the worker holds, by host. It gets no more than its share of a host."""
    host_limit: int = 0
    """A further limit on that share, unless it is 0."""
    holds_no_lease: bool = False
    """It holds no lease, so it can try a task that is suspected of killing workers."""
    seeding: bool = False
    """It still has requests to give, so an empty queue does not end the job."""
    metadata_version: int = -1


@dataclass(frozen=True)
class SyncReply:
    """The frontier's answer to a sync: new leases, and the state of the job."""

    status: JobStatus
    leases: list[Lease] = field(default_factory=list)
    step: Step | None = None
    """The worker is the leader, and must take this step."""
    metadata: dict[str, str] | None = None
    """None if it has not changed."""
    metadata_version: int = -1
    queued: int = 0
    """Tasks that wait and that the budget allows."""
    wait: float | None = None
    """Seconds until the next of them may be leased, if time is all it waits for."""
    drain: bool = False
    """An isolated task is next, and waits for a worker that holds no other lease."""
    rejoined: bool = False
    """The worker was new, or taken for dead: any lease it had is lost."""
    admitted: int = field(default=0, compare=False)
    """How many of the request's tasks were queued. It is only for metrics."""
    blocked_by: tuple[str, float] | None = None
    """The job that holds the site's lock, and until when. Nothing else was done."""


@dataclass
class LeaderUpdate:
    """Changes that only the job's leader may make."""

    metadata: dict[str, str] = field(default_factory=dict)
    admit: list[Task] = field(default_factory=list)
    readmit: list[Task] = field(default_factory=list)
    """Queued even if the job has had them."""
    amend: list[Outcome] = field(default_factory=list)
    """Replace earlier outcomes."""
    step_done: bool = False
    finish: JobStatus | None = None
    """End the job, unless work has turned up."""
    closing_metadata: dict[str, str] = field(default_factory=dict)
    closing_events: list[str] = field(default_factory=list)
    """These and the closing metadata are stored only if the job does end."""


@dataclass(frozen=True)
class JobState:
    """A snapshot of a job, for any process that can reach the frontier."""

    status: JobStatus
    charged: int
    queued: int
    leased: int
    counters: dict[str, int]
    """The number of URLs with each status, and the sums of the pages' counters."""
    metadata: dict[str, str]
    workers: list[str]
    """Those whose lease still runs."""
    last_event: int
    budget: int | None = None
    """How many tasks it may charge in all."""
