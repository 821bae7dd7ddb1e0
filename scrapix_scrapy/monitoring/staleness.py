"""When each site was last crawled with success, and by when its schedule should do so again."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from scrapix_scrapy.frontier.messages import UNFINISHED
from scrapix_scrapy.jobs.cron import next_run
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.saved import SavedConfig, SavedConfigs
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.jobs.submitted import SubmittedJobs


class Freshness(NamedTuple):
    site: str
    job_id: str
    """Its last successful crawl, or else its oldest on record."""
    succeeded_at: float
    """0 if no crawl on record did."""
    deadline: float | None
    """None for a site with no schedule."""


def freshness(state: State) -> Iterator[Freshness]:
    """Of each site that has had a crawl end."""
    crawls, schedules = defaultdict(list), defaultdict(list)
    for job in state.jobs():
        if job.record.crawls_site:
            crawls[job.record.site].append(job)
    for saved in SavedConfigs(state).all():
        if saved.cron_enabled:
            schedules[saved.site].append(saved)
    submitted_jobs = SubmittedJobs(state)
    for site, jobs in crawls.items():
        submitted = submitted_jobs.get(jobs[0].id)
        if state.was_dropped(site) or (submitted and submitted.kind != "crawl"):
            continue
        if last := _last_success(jobs):
            job, ended, seconds = last
            deadlines = (deadline(saved, ended, seconds) for saved in schedules[site])
            yield Freshness(site, job.id, ended, min(deadlines, default=None))


def deadline(saved: SavedConfig, succeeded_at: float, seconds: float) -> float:
    """One run may fail: this is when the second would end, if it takes as long as the last."""
    expression = saved.cron_expression or ""
    return next_run(expression, next_run(expression, max(succeeded_at, saved.updated_at))) + seconds


def _last_success(newest_first: list[Job]) -> tuple[Job, float, float] | None:
    """The job, its end and its duration."""
    has_ended = False
    for job in newest_first:
        state = job.state()
        if state.status == "completed":
            ended = float(state.metadata.get("completed_at") or job.record.created_at)
            return job, ended, ended - float(state.metadata.get("joined") or ended)
        has_ended |= state.status not in UNFINISHED
    return (newest_first[-1], 0, 0) if has_ended else None
