"""What is stored about one owner's site, for reading."""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.views import site_id
from scrapix_scrapy.frontier.messages import INDEXED, Outcome
from scrapix_scrapy.inspection.links import entries, key_function
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.joining import JobOptions
from scrapix_scrapy.jobs.ownership import GENERIC_SPIDER, configs_of_all_runs
from scrapix_scrapy.jobs.roots import moved_roots
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.stores.ledger import Entry, Ledger
from scrapix_scrapy.urls.identity import request_key
from scrapix_scrapy.urls.scope import Scope
from scrapix_scrapy.worker.spec import JobSpec

# A job's record has `***` for the secrets in these.
_MASKED_KEYS = ("auth", "headers", "proxy", "webhooks", "ai", "meilisearch", "index_backend")


def recorded_config(job: Job) -> CrawlConfig:
    """The job's config, less the keys that hold secrets."""
    given = {key: value for key, value in job.record.config.items() if key not in _MASKED_KEYS}
    return CrawlConfig.model_validate(given | {"index_uid": job.record.index_uid})


class Site:
    """Its jobs are newest first. `config` is needed only if it has none."""

    def __init__(self, state: State, jobs: list[Job], config: CrawlConfig | None = None) -> None:
        self.state = state
        self.jobs = [job for job in jobs if job.frontier.state()]
        self.last_crawl = next(filter(_has_crawled, self.jobs), None)
        """The last job that followed the site's links to its end, or to `max_pages`."""
        self.job = self.last_crawl or next(iter(jobs), None)
        """The job whose config counts."""
        config = recorded_config(self.job) if self.job else config
        assert config
        self.config, self.key_of = config, key_function(config.rewriter)
        self.id = self.job.record.site if self.job else site_id(config)
        self.owner = self.job.record.owner if self.job else None
        self.spider = self.job.record.spider if self.job else GENERIC_SPIDER
        self.ledger, self._entries = Ledger(state.store, self.id), dict[str, Entry | None]()

    @cached_property
    def scope(self) -> Scope:
        return self.scope_under(self.config)

    def scope_under(self, config: CrawlConfig) -> Scope:
        """With the start URLs where they led in the last crawl."""
        roots = moved_roots(self.state, self.job) if self.job else {}
        return Scope(JobSpec(config, JobOptions(), self.spider).scope_rules(), roots)

    def refusal(self, url: str, config: CrawlConfig | None = None) -> str | None:
        """Why a link to the URL is not followed. A spider's own code may follow any."""
        scope = self.scope_under(config) if config else self.scope
        if scope.is_start(self.key_of(url)):
            return None
        if self.spider != GENERIC_SPIDER:
            return scope.pattern_refusal(url, needs_include=False)
        return scope.link_refusal(url)

    def entry(self, url: str) -> Entry | None:
        key = self.key_of(url)
        if key not in self._entries:
            found = list(self.ledger.get_many([key]).values())
            if not found and self.spider != GENERIC_SPIDER:
                # The key of a spider's request does not follow from its URL.
                found = [it for _, it in entries(self.ledger) if self.key_of(it.url) == key]
            self._entries[key] = max(found, key=lambda it: len(it.documents), default=None)
        return self._entries[key]

    def look_up(self, job: Job, url: str) -> Outcome | Literal["queued"] | None:
        key, frontier = self.key_of(url), job.frontier
        found = frontier.look_up(key) or frontier.look_up(request_key(url, "SITEMAP"))
        if found or self.spider == GENERIC_SPIDER:
            return found
        outcomes = (it for it in frontier.outcomes() if self.key_of(it.url) == key)
        return max(outcomes, key=lambda it: it.status in INDEXED, default=None)


def sites_of_index(state: State, index_uid: str) -> list[Site]:
    return _sites(state, (job for job in state.jobs() if job.record.index_uid == index_uid))


def sites_of_config(state: State, config: CrawlConfig) -> list[Site]:
    """One for each spider that has run it."""
    ids = set(map(site_id, configs_of_all_runs(state, config)))
    found = _sites(state, (job for job in state.jobs() if job.record.site in ids))
    return found or [Site(state, [], config)]


def site_of_job(state: State, job: Job) -> Site:
    return Site(state, [each for each in state.jobs() if each.record.site == job.record.site])


def _sites(state: State, jobs: Iterable[Job]) -> list[Site]:
    by_site: dict[str, list[Job]] = {}
    for job in jobs:
        by_site.setdefault(job.record.site, []).append(job)
    return [Site(state, its_jobs) for its_jobs in by_site.values()]


def _has_crawled(job: Job) -> bool:
    if not job.record.crawls_site:
        return False
    state = job.state()
    return state.status in ("completed", "failed") and bool(state.counters.get("starts"))
