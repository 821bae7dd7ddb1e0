"""Sites, and what an operator does about a job that has ended."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any, Literal

import orjson
from fastapi import Query

from scrapix_scrapy.api import models
from scrapix_scrapy.api.errors import ApiError
from scrapix_scrapy.api.routes.configs import ConfigRecord, config_record
from scrapix_scrapy.api.routes.jobs import Options, start
from scrapix_scrapy.api.routing import new_router
from scrapix_scrapy.api.schedules import with_run
from scrapix_scrapy.api.service import Served, Service
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.views import job_digest
from scrapix_scrapy.frontier.messages import UNFINISHED
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.ownership import GENERIC_SPIDER
from scrapix_scrapy.jobs.saved import SavedConfig
from scrapix_scrapy.jobs.submitted import ONLY_FOR_FETCHING, SubmittedJob

router = new_router("sites")


class Site(models.Answer):
    """An index and an owner: what jobs keep in step, one after another."""

    site_id: str
    index_uid: str
    owner: str
    config: dict[str, Any]
    """The saved one, or else the last job's, with secrets as `***` and none of the server's."""
    saved_configs: list[ConfigRecord]
    last_job: models.JobStatus | None
    """The one that is running, or else the newest. A refresh counts only if there is no other."""


class UnconfirmedPage(models.Answer):
    url: str
    change: Literal["remove", "accept"]
    """What confirming does: remove the page, or accept what it gives now, which may be nothing."""
    reason: str


class Unconfirmed(models.Answer):
    pages: list[UnconfirmedPage]
    """In the order of their URLs."""
    total: int
    next: str | None


@dataclass
class _Known:
    """Both are newest first."""

    jobs: list[Job] = field(default_factory=list)
    saved: list[SavedConfig] = field(default_factory=list)

    @property
    def active_at(self) -> float:
        return self.jobs[0].record.created_at if self.jobs else self.saved[0].created_at


@router.get("/sites", response_model=list[Site])
def list_sites(
    service: Served,
    limit: Annotated[int, Query(ge=0, le=1000)] = 50,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> list[dict[str, Any]]:
    """By their latest job. Batches, and owners that were dropped, are left out."""
    known = sorted(_known_sites(service).items(), key=lambda pair: -pair[1].active_at)
    listed: list[tuple[str, _Known]] = []
    for site_id, each in known:
        if len(listed) < offset + limit and (each.saved or _is_kept(service, each.jobs[0])):
            listed.append((site_id, each))
    return [_site(service, *pair) for pair in listed[offset:]]


@router.get("/sites/{site_id}", response_model=Site)
def read_site(service: Served, site_id: str) -> dict[str, Any]:
    """Its history is `/jobs?site_id=`."""
    if known := _known_sites(service).get(site_id):
        return _site(service, site_id, known)
    raise ApiError(404, f"there is no site {site_id[:100]!r}")


def _known_sites(service: Service) -> dict[str, _Known]:
    sites = defaultdict[str, _Known](_Known)
    for job in service.state.jobs():
        sites[job.record.site].jobs.append(job)
    for saved in service.saved_configs.all():
        if saved.site:
            sites[saved.site].saved.append(saved)
    return sites


def _is_kept(service: Service, job: Job) -> bool:
    is_dropped = service.state.was_dropped(job.record.site)
    return not is_dropped and service.kind(job) not in ("batch", "extract")


def _site(service: Service, site_id: str, known: _Known) -> dict[str, Any]:
    jobs = [job for job in known.jobs if not job.record.only] or known.jobs
    # A worker takes a moment to exit after its job has ended.
    with_worker = (job for job in jobs if service.supervisor.is_running(job.id))
    started = (job for job in with_worker if job.state().status in UNFINISHED)
    last = next(started, jobs[0]) if jobs else None
    shown = known.saved[0].shown if known.saved else jobs[0].record.config
    if last:
        index_uid, owner = last.record.index_uid, last.record.owner
    else:
        names = ("start_urls", "url_rewrite", "index_uid", "source")
        config = CrawlConfig.model_validate({key: shown[key] for key in names if key in shown})
        index_uid, owner = config.index, config.owner
    return {
        "site_id": site_id,
        "index_uid": index_uid,
        "owner": owner,
        "config": _without_servers_keys(service, shown),
        "saved_configs": [config_record(saved, []) for saved in known.saved],
        "last_job": last and service.status(last),
    }


def _without_servers_keys(service: Service, shown: dict[str, Any]) -> dict[str, Any]:
    """The server fills these in, and refuses some of them from a caller."""
    own = {"archive": {"url"}, "index_backend": {"name", "options"}}
    if (shown.get("meilisearch") or {}).get("url") == service.settings.meilisearch_url:
        own["meilisearch"] = {"url", "api_key"}
    config = {key: value for key, value in shown.items() if key not in own}
    for key, names in own.items():
        if rest := {name: it for name, it in (shown.get(key) or {}).items() if name not in names}:
            config[key] = rest
    return config


@router.get("/job/{job_id}/unconfirmed", response_model=Unconfirmed)
def unconfirmed_pages(
    service: Served,
    job_id: str,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
    cursor: str = "",
) -> dict[str, Any]:
    """The pages that the removal guard kept, and those held back as an outage."""
    table = service.state.unconfirmed_table(service.job(job_id))
    stored = table.read_all()
    pages = sorted(map(orjson.loads, stored.values()), key=lambda page: page["url"])
    rest = [page for page in pages if page["url"] > cursor]
    after = rest[limit - 1]["url"] if rest[limit:] else None
    return {"pages": rest[:limit], "total": len(pages), "next": after}


@router.post("/job/{job_id}/rerun", response_model=models.Created)
def rerun_job(service: Served, job_id: str, options: Options) -> dict[str, Any]:
    """Run the job's config again, with the options of `POST /crawl`.

    `retry_failed` and `resume` reopen the job itself, which must be its site's latest.
    `retry_failed` with `force` confirms its unconfirmed pages.
    """
    job = service.job(job_id)
    saved_configs = [it for it in service.saved_configs.all() if it.site == job.record.site]
    submitted = _submitted_again(service, job, saved_configs)
    if options.retry_failed or options.resume:
        _require_reopenable(service, job, retries=options.retry_failed)
        options = replace(options, job=job.id)
    created = start(service, submitted, [], options)
    for saved in saved_configs:
        if saved.last_job_id == job.id and options.only is None:
            started = service.job(created["job_id"])
            service.saved_configs.update(saved.id, partial(with_run, job=started))
    return created


def _submitted_again(service: Service, job: Job, saved: Sequence[SavedConfig]) -> SubmittedJob:
    """An ended job has lost its secrets, but a saved config may still have them."""
    if service.kind(job) not in ("crawl", "refresh"):
        raise ApiError(409, f"job {job.id} is not a crawl, so it cannot be run again")
    own = service.supervisor.submitted_jobs.get(job.id)
    lost = [
        key
        for key in ONLY_FOR_FETCHING
        if own and job.record.config.get(key) and key not in own.given
    ]
    if own and not lost:
        return service.admission.resubmitted(own)
    for each in saved:
        submitted, _ = service.admission.submitted(each.given)
        if job_digest(submitted.config(service.settings), GENERIC_SPIDER) == job.record.digest:
            return submitted
    cause = f"lost its {' and '.join(lost)} when it ended" if own else "was started by a command"
    raise ApiError(409, f"job {job.id} {cause}: save its config on the server, then try again")


def _require_reopenable(service: Service, job: Job, *, retries: bool) -> None:
    state = job.state()
    if state.status in UNFINISHED:
        raise ApiError(409, f"job {job.id} has not ended")
    if state.status == "cancelled" or job.record.only:
        raise ApiError(409, f"job {job.id} was cancelled, or is a refresh: start a new one")
    if not (retries or (state.status == "completed" and state.queued)):
        raise ApiError(409, f"job {job.id} has no pages left to resume with")
    history = service.state.history(job.record.site)
    for later_id in history[history.index(job.id) + 1 :]:
        later = service.state.find_job(later_id)
        if not (later and later.record.only):
            raise ApiError(409, f"job {job.id} is not its site's latest: {later_id} came after it")
