"""Recent errors and figures by domain, summed from the events of the latest jobs."""

import threading
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from typing import Any

import orjson

from scrapix_scrapy.jobs.job import Job, rfc3339
from scrapix_scrapy.urls.identity import request_key, without_port

RECENT_JOBS = 20
ERRORS_A_JOB = 1000


@dataclass
class Digest:
    last_event: int = 0
    errors: deque[dict[str, Any]] = field(default_factory=lambda: deque(maxlen=ERRORS_A_JOB))
    domains: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def catch_up(self, job: Job) -> None:
        while batch := job.frontier.events(self.last_event):
            events = [orjson.loads(text) for _, text in batch]
            failed = [request_key(each["url"]) for each in events if each["type"] == "page_failed"]
            outcomes = job.frontier.visited(failed)
            for each in events:
                if each["type"] == "page_crawled":
                    self.domains[_domain(each)].update(successes=1, ms=each["duration_ms"])
                elif each["type"] == "page_failed":
                    outcome = outcomes.get(request_key(each["url"]))
                    self._add_error(each, outcome.http_status if outcome else 0)
            self.last_event = batch[-1][0]

    def _add_error(self, event: dict[str, Any], status: int) -> None:
        self.domains[_domain(event)]["failures"] += 1
        self.errors.append(
            {name: event[name] for name in ("url", "error", "job_id", "retry_count")}
            | {"domain": _domain(event), "status_code": status or None}
            | {"timestamp": rfc3339(event["timestamp"] / 1000)}
        )


def _domain(event: dict[str, Any]) -> str:
    return without_port(event["url"].split("/", 3)[2])


class Diagnostics:
    """Each event is read once, however often this is asked."""

    def __init__(self) -> None:
        self._digests: dict[str, Digest] = {}
        self._lock = threading.Lock()

    def of(self, jobs: list[Job]) -> tuple[list[dict[str, Any]], dict[str, Counter[str]]]:
        """The errors, newest first, and the counters by domain of the first RECENT_JOBS jobs."""
        errors: list[dict[str, Any]] = []
        domains: dict[str, Counter[str]] = defaultdict(Counter)
        with self._lock:
            for job in jobs[:RECENT_JOBS]:
                digest = self._digests[job.id] = self._digests.pop(job.id, Digest())
                digest.catch_up(job)
                errors += digest.errors
                for domain, counts in digest.domains.items():
                    domains[domain].update(counts)
            for job_id in list(self._digests)[: -2 * RECENT_JOBS]:
                del self._digests[job_id]
        return sorted(errors, key=lambda error: error["timestamp"], reverse=True), domains
