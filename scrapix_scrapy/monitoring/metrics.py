"""Prometheus metrics, under the original's names."""

import logging
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from wsgiref.simple_server import WSGIServer

from prometheus_client import CollectorRegistry, generate_latest, start_http_server
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.errors import UnavailableError
from scrapix_scrapy.jobs.job import STATUSES
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.monitoring.counters import CounterStore
from scrapix_scrapy.monitoring.staleness import Freshness, freshness

logger = logging.getLogger(__name__)

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, float("inf"))
MAX_JOB_LABELS = 100

_LABELLED = {
    "crawler_fetches": ("Page fetches", "outcome", "crawled not_modified retry failed"),
    "frontier_admissions": ("URLs offered to the queue", "result", "admitted duplicate error"),
    "content_documents": ("Pages read", "outcome", "success failure skipped duplicate"),
    "analytics_rows": ("Rows for ClickHouse", "result", "written dropped"),
}
_PLAIN = {"crawler_bytes": "Bytes of pages", "frontier_dispatched": "Requests leased to workers"}
_HISTOGRAMS = {
    "crawler_fetch_duration_seconds": "Time from a request to the end of its response",
    "content_flush_duration_seconds": "Time to write a batch to the archive, index and ledger",
}


class _ScrapixCollector(Collector):
    """This machine's workers, and with `state` all jobs."""

    def __init__(self, state_dir: Path, state: State | None) -> None:
        self._counter_store, self._state = CounterStore(state_dir), state

    def collect(self) -> Iterator[Metric]:
        counts, gauges = self._counter_store.read()
        for name, (text, label, values) in _LABELLED.items():
            counter = CounterMetricFamily(f"scrapix_{name}", text, labels=[label])
            for value in values.split():
                counter.add_metric([value], counts.get((name, value), 0))
            yield counter
        for name, text in _PLAIN.items():
            yield CounterMetricFamily(f"scrapix_{name}", text, counts.get((name, ""), 0))
        for name, text in _HISTOGRAMS.items():
            totals = accumulate(counts.get((name, str(bound)), 0) for bound in BUCKETS)
            bounds = [*map(str, BUCKETS[:-1]), "+Inf"]
            buckets = list(zip(bounds, totals, strict=True))
            seconds = counts.get((name, "sum"), 0)
            yield HistogramMetricFamily(f"scrapix_{name}", text, buckets, seconds)
        leased = {"requests": sum(gauges.get(("leased", ""), []))}
        yield _gauge("consumer_uncommitted", "Leased requests", "topic", leased)
        unflushed = sum(gauges.get(("unflushed", ""), []))
        yield GaugeMetricFamily("scrapix_content_unflushed", "Pages that await a write", unflushed)

        queued = {job: max(values) for (name, job), values in gauges.items() if name == "queued"}
        if self._state:
            try:
                jobs = [job.status() for job in self._state.jobs()]
                sites = list(freshness(self._state))
            except UnavailableError as error:
                logger.warning("The metrics leave jobs out: %s", error)
            else:
                jobs_in = Counter(job["status"] for job in jobs)
                by_status: dict[str, float] = {status: jobs_in[status] for status in STATUSES}
                yield _gauge("api_jobs", "Jobs on record", "status", by_status)
                yield from _site_gauges(sites)
                waiting = (job for job in jobs if job["status"] in ("running", "interrupted"))
                queued = {job["job_id"]: job["queued"] for job in waiting}
        longest = dict(sorted(queued.items(), key=lambda item: -item[1])[:MAX_JOB_LABELS])
        yield _gauge("frontier_queued", "URLs that wait in a running job", "job", longest)


def _site_gauges(sites: list[Freshness]) -> Iterator[Metric]:
    """/metrics needs no key, so a site is named by a hash and a job, and not by its address."""
    for name, field, text in (
        ("last_success", "succeeded_at", "The end of a site's last successful crawl"),
        ("deadline", "deadline", "By when a scheduled site should have had another"),
    ):
        name = f"scrapix_site_{name}_timestamp_seconds"
        gauge = GaugeMetricFamily(name, text, labels=["site", "job_id"])
        for each in sites:
            if (value := getattr(each, field)) is not None:
                gauge.add_metric([each.site, each.job_id], value)
        yield gauge


def _gauge(name: str, text: str, label: str, values: dict[str, float]) -> Metric:
    gauge = GaugeMetricFamily(f"scrapix_{name}", text, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge


def _registry(state_dir: Path, state: State | None) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_ScrapixCollector(state_dir, state))
    return registry


def exposition(state: State) -> bytes:
    """The body of the API's /metrics."""
    return generate_latest(_registry(state.directory, state))


def serve(environment: Environment) -> WSGIServer:
    """Serve this machine's metrics at WAKE_PORT, from a thread. Raises OSError if it is taken."""
    assert environment.wake_port
    registry = _registry(environment.state_dir, None)
    return start_http_server(environment.wake_port, environment.host, registry)[0]
