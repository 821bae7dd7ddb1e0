"""Which job a command works on."""

import re
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

from pydantic import TypeAdapter, ValidationError

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.views import job_digest, site_id, without_secrets
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.frontier.messages import UNFINISHED
from scrapix_scrapy.jobs.estimate import working_from_now
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.jobs.job import Job, JobRecord
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.urls.identity import resolve

MAX_ONLY = 1000


@dataclass(frozen=True)
class JobOptions:
    job: str | None = None
    """Work on this job and no other. It is created if it does not exist."""
    join_only: bool = False
    """Refuse to create it: a node that cannot see the job must not crawl the site separately."""
    resume: bool = False
    retry_failed: bool = False
    fresh: bool = False
    force: bool = False
    dry_run: bool = False
    changes_only: bool = False
    only: str | Sequence[str] | None = None
    """Refresh these pages and no others: URLs or paths. In one text, spaces part them."""

    def __post_init__(self) -> None:
        if self.only is not None and (self.fresh or self.resume or self.retry_failed):
            raise ConfigError("only starts a job of its own: drop fresh, resume and retry_failed")
        if self.job is not None and not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.job):
            raise ConfigError("job: an id holds only letters, digits, - and _, at most 64")
        if self.join_only and not self.job:
            raise ConfigError("join_only needs the id of a job")
        if self.fresh and (self.resume or self.retry_failed):
            raise ConfigError(
                "fresh starts a new job, so it cannot be combined with resume or retry_failed"
            )
        if self.dry_run and (self.resume or self.retry_failed):
            raise ConfigError("a dry run is a job of its own: it cannot resume or retry another")

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, object]) -> Self:
        """From spider arguments, which are text: `0` and `false` are off."""
        given = {
            field.name: arguments[field.name] for field in fields(cls) if field.name in arguments
        }
        try:
            return TypeAdapter(cls).validate_python(given) if given else cls()
        except ValidationError as error:
            first = error.errors()[0]
            raise ConfigError(f"{first['loc'][0]}: {first['msg']}") from None


def _only_urls(config: CrawlConfig, only: str | Sequence[str] | None) -> list[str]:
    if only is None:
        return []
    texts = only.split() if isinstance(only, str) else [text.strip() for text in only]
    # A hook with nothing to say must not start a crawl of the whole site.
    if not 0 < len(texts) <= MAX_ONLY:
        raise ConfigError(f"only: takes from 1 to {MAX_ONLY:,} URLs")
    urls = []
    for text in texts:
        is_address = text.lower().startswith(("http://", "https://", "/"))
        url = resolve(config.start_urls[0], text, routes=config.keeps_routes)
        if not (is_address and url):
            raise ConfigError(f"only: {text[:200]!r} is no http(s) URL, nor a path from /")
        urls.append(url)
    return list(dict.fromkeys(urls))


def unfinished_job(state: State, config: CrawlConfig, spider: str) -> Job | None:
    pointer = state.store.table(site_id(config), "latest").get(job_digest(config, spider))
    job = state.find_job(pointer.decode()) if pointer else None
    return job if job and job.state().status in UNFINISHED else None


def join_job(state: State, config: CrawlConfig, spider: str, options: JobOptions) -> Job:
    """The job that is named, or this config's unfinished job, or else a new one.

    A refresh joins no job unless it names one, as that may have fetched the pages before an edit.
    """
    only = _only_urls(config, options.only)
    site, digest = site_id(config), job_digest(config, spider)
    latest = state.store.table(site, "latest")
    while True:
        pointer = None if only else latest.get(digest)
        last = state.find_job(pointer.decode()) if pointer else None
        job = state.find_job(options.job) if options.job else last
        is_other = job and (job.record.digest, job.record.site) != (digest, site)
        if job and (is_other or only not in ([], job.record.only)):
            raise ConfigError(
                f"job {job.id} was started with another config or spider, or other arguments"
            )
        if job and _should_join(job, options):
            break
        if options.join_only:
            raise ConfigError(
                f"there is no job {options.job} in {state.store.location}: "
                "every node needs the same REDIS_URL"
            )
        job = state.add_job(
            JobRecord(
                id=options.job or str(uuid.uuid4()),
                site=site,
                digest=digest,
                spider=spider,
                index_uid=config.index,
                owner=config.owner,
                created_at=time.time(),
                fresh=options.fresh,
                config=without_secrets(config),
                only=only,
            )
        )
        if only or latest.swap(digest, pointer, job.id.encode()):
            if last and last.id != job.id:
                abandon(last)
            state.prune_old_jobs(site)
            break
        if not options.job:
            state.remove_job(job)
    current = job.state()
    if current.status in UNFINISHED:
        charged_before = int(current.metadata.get("charged_before", 0))
        job.frontier.open(config.max_pages and charged_before + config.max_pages)
    return job


def job_id_for_command(state: State, command: str, options: JobOptions) -> str:
    """Like `join_job`, for a caller that lacks the config: a worker creates the job later."""
    latest = state.store.table("jobs", "commands")
    while True:
        pointer = latest.get(command)
        if job_id := options.job or (pointer and pointer.decode()):
            job = state.find_job(job_id)
            # A job that is not there yet may have workers that wait in scrapyd's queue.
            if _should_join(job, options) if job else options.job or not options.fresh:
                latest.put_many({command: job_id.encode()})
                return job_id
        job_id = str(uuid.uuid4())
        if latest.swap(command, pointer, job_id.encode()):
            return job_id


def _should_join(job: Job, options: JobOptions) -> bool:
    """Whether the job is the one to work on. It is reopened if the options ask for that."""
    current = job.frontier.state()
    if current is None or current.status in UNFINISHED:
        if current and options.resume:
            resumed = [event("job_resumed", job.id)]
            job.frontier.set_status("running", ["paused"], working_from_now(current), resumed)
        # If it has workers, this is the same command again, from another machine.
        if current and options.retry_failed and not job.status()["workers"]:
            retrying = {"retry_failed": "1"}
            job.frontier.set_status(current.status, [current.status], retrying, seed_again=True)
        return bool(options.job) or not options.fresh
    resumes = options.resume and current.status == "completed" and current.queued > 0
    retries = options.retry_failed and current.status != "cancelled"
    if resumes or retries:
        metadata = {"completed_at": "", "error": "", "reviews": "0", "start_raised": ""}
        # A worker that is given `force` sets it again.
        metadata |= {"retry_failed": "1" if retries else "", "force": ""}
        if resumes:
            metadata["charged_before"] = str(current.charged)
        job.frontier.set_status("running", ("completed", "failed"), metadata, seed_again=True)
    return bool(options.job) or resumes or retries


def abandon(job: Job) -> None:
    """Cancel it if it is unfinished, and drop what `--resume` would carry on with."""
    if job.frontier.state():
        metadata = {"completed_at": str(time.time())}
        job.frontier.set_status("cancelled", UNFINISHED, metadata, [event("job_cancelled", job.id)])
        job.frontier.drop_queue()
    job.clear_temporary_data()
