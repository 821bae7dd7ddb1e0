"""One job, as seen from outside its workers."""

import json
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.frontier.base import REFRESH_LOCK, Frontier
from scrapix_scrapy.frontier.messages import UNFINISHED, JobState, JobStatus
from scrapix_scrapy.jobs import presence
from scrapix_scrapy.jobs.estimate import seconds_left, working_from_now
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.jobs.split import split_warning
from scrapix_scrapy.stores.state.base import Table

ACTIVE_STATUSES = ("pending", "running", "paused")
STATUSES = (*ACTIVE_STATUSES, "interrupted", "completed", "failed", "cancelled")
"""Of a job, as `Job.status` shows it."""
PAGE_STATUSES = (
    "new",
    "changed",
    "unchanged",
    "removed",
    "duplicate",
    "redirected",
    "skipped",
    "failed",
)
PARTIAL = "indexed without "
"""The prefix of the reason for a page that is indexed but lacks a field or some scanned pages."""
CUT = "kept only "
"""The prefix of the reason for a page that is indexed with much of its text left out."""
NOTICES = "notices"
"""The job metadata in which the leader says, a line each, what it left as it was and why."""
UNCONFIRMED = "unconfirmed"
"""The job metadata that counts the pages whose removal or new text waits for `force`."""
FROM_ARCHIVE = " from the archive"
"""Ends the `spider` of a re-extraction's record."""
ROLLBACK = "rollback"
"""The `digest` of a rollback's record."""
_CONFIG_KEYS = ("start_urls", "url_rewrite", "crawler_type", "browser", "archive", "features")


@dataclass(frozen=True)
class JobRecord:
    """What never changes about a job."""

    id: str
    site: str
    digest: str
    spider: str
    index_uid: str
    owner: str
    created_at: float
    fresh: bool
    config: dict[str, Any]
    """Without its secrets."""
    only: list[str] = field(default_factory=list)
    """For a refresh, the URLs of its pages."""

    def stored_config(self) -> CrawlConfig:
        """As much of it as says where and how the job stored its pages."""
        given = {key: self.config[key] for key in _CONFIG_KEYS if key in self.config}
        return CrawlConfig.model_validate(
            given | {"index_uid": self.index_uid, "source": self.owner}
        )

    @property
    def lock(self) -> str:
        return REFRESH_LOCK if self.only else ""

    @property
    def is_rollback(self) -> bool:
        return self.digest == ROLLBACK

    @property
    def crawls_site(self) -> bool:
        """False for a job that does not bring the whole index in step with the site."""
        is_from_archive = self.is_rollback or self.spider.endswith(FROM_ARCHIVE)
        return not (is_from_archive or self.only)


def rfc3339(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def is_capped(state: JobState) -> bool:
    """Whether a job with no more work left pages out because of a limit."""
    return bool(state.queued or state.counters.get("variants_refused"))


class Job:
    def __init__(
        self,
        record: JobRecord,
        frontier: Frontier,
        robots: Table,
        cookies: Table,
        dates: Table,
        state_dir: Path,
    ) -> None:
        self.id, self.record, self.frontier, self.robots = record.id, record, frontier, robots
        self.cookies, self.dates, self._state_dir = cookies, dates, state_dir

    def state(self) -> JobState:
        return self.frontier.state() or JobState("running", 0, 0, 0, {}, {}, [], 0)

    def status(self) -> dict[str, Any]:
        """The original's status object, with our own counts added."""
        state, record = self.state(), self.record
        counters, metadata = state.counters, state.metadata
        workers = len(state.workers) - len(presence.dead_here(self._state_dir, state.workers))
        ended = float(metadata.get("completed_at") or 0)
        # The wait for a first worker is no part of the job's time.
        began = float(metadata.get("joined") or 0)
        duration = max((ended or time.time()) - began if began else 0, 0.001)
        crawled = counters.get("crawled", 0)
        pages = {name: counters.get(name, 0) for name in PAGE_STATUSES}
        rate = crawled / duration
        is_progressing = state.status == "running" and workers
        closing = {} if state.status in UNFINISHED else metadata
        status = {
            "job_id": self.id,
            "status": _shown_status(state, workers),
            "index_uid": record.index_uid,
            "site_id": record.site,
            "pages_crawled": crawled,
            "pages_indexed": pages["new"] + pages["changed"],
            "documents_sent": counters.get("documents", 0),
            "errors": pages["failed"],
            "crawl_rate": round(rate, 2),
            "started_at": rfc3339(began or record.created_at),
            "completed_at": rfc3339(ended) if ended else None,
            "duration_seconds": round(duration, 2),
            "error_message": metadata.get("error") or None,
            "warning": split_warning(metadata),
            "notices": closing.get(NOTICES, "").splitlines() or None,
            "eta_seconds": seconds_left(state) if is_progressing else None,
            "start_urls": record.config["start_urls"],
            "max_pages": record.config.get("max_pages"),
            "config": record.config,
            "only": record.only or None,
            "rolled_back": json.loads(metadata.get("rolled_back", "null")),
            "pages": pages,
            "pages_unconfirmed": int(closing.get(UNCONFIRMED, 0)),
            "broken_links": counters.get("broken_links", 0),
            "pages_rendered": counters.get("rendered", 0),
            "empty_shells": counters.get("shells", 0),
            "pages_partial": counters.get("partial"),
            "pages_cut": counters.get("cut"),
            "ai": _ai_usage(counters),
            "bytes_downloaded": counters.get("bytes", 0),
            "queued": state.queued,
            "in_flight": state.leased,
            "workers": workers,
            "capped": state.status == "completed" and is_capped(state),
        }
        return {name: value for name, value in status.items() if value is not None}

    def has_details(self) -> bool:
        """False once its outcomes and events are dropped, as those of a site's older jobs are."""
        return not self.state().last_event or bool(self.frontier.events(limit=1))

    def remove_dead_workers(self) -> None:
        """Release the leases of workers that died on this machine."""
        for worker in presence.dead_here(self._state_dir, self.state().workers):
            self.frontier.leave(worker, died=True)
            presence.forget(self._state_dir, worker)

    def clear_temporary_data(self) -> None:
        """Drop what only an unfinished job needs."""
        self.robots.clear()
        self.cookies.clear()
        self.dates.clear()

    def clear_if_ended(self) -> None:
        """For a worker that may have written late. A job that max_pages stopped can go on."""
        state = self.frontier.state()
        if state is None or not (
            state.status in UNFINISHED or (state.status == "completed" and state.queued)
        ):
            self.clear_temporary_data()

    def pause(self) -> None:
        self._change_status("paused", ("running",), "job_paused")

    def resume(self) -> None:
        self._change_status("running", ("paused",), "job_resumed", **working_from_now(self.state()))

    def cancel(self) -> None:
        self._change_status("cancelled", UNFINISHED, "job_cancelled", completed_at=str(time.time()))
        self.frontier.drop_queue()
        self.clear_temporary_data()

    def _change_status(
        self, status: JobStatus, allowed_from: tuple[JobStatus, ...], kind: str, **metadata: str
    ) -> None:
        if not self.frontier.set_status(status, allowed_from, metadata, [event(kind, self.id)]):
            wanted = " or ".join(allowed_from)
            raise ScrapixError(f"job {self.id} is {self.state().status}, not {wanted}")


def _ai_usage(counters: dict[str, int]) -> dict[str, int] | None:
    names = ("calls", "cached", "prompt_tokens", "completion_tokens")
    usage = {name: counters.get(f"ai_{name}", 0) for name in names}
    total = usage["prompt_tokens"] + usage["completion_tokens"]
    return usage | {"total_tokens": total} if any(usage.values()) else None


def _shown_status(state: JobState, workers: int) -> str:
    if state.status != "running" or workers:
        return state.status
    if state.metadata.get("error"):
        return "failed"
    return "interrupted" if state.metadata.get("joined") else "pending"
