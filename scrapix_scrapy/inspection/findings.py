"""What became of a URL, from the jobs that met it, or else from why none did."""

from dataclasses import dataclass, replace

from scrapix_scrapy.frontier.messages import GONE, INDEXED, UNFINISHED, Outcome
from scrapix_scrapy.inspection.causes import Cause, cause_of
from scrapix_scrapy.inspection.links import sitemap_of
from scrapix_scrapy.inspection.nofollow import nofollow_links
from scrapix_scrapy.inspection.sites import Site, recorded_config
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.limits import LEFT_OUT
from scrapix_scrapy.jobs.ownership import GENERIC_SPIDER
from scrapix_scrapy.jobs.state import DROP_PREFIX
from scrapix_scrapy.jobs.summary import shell_advice

_INDEXED_REASONS = {
    "new": "added to the index",
    "changed": "changed, and written again",
    "unchanged": "the same as when it was indexed",
}
_UNLINKED = "no longer linked"
_LINK_TO_IT = "Link to it, list it in a sitemap, or add it to start_urls."


@dataclass(frozen=True)
class Finding:
    outcome: str
    """A job's, or `queued`, or `unseen`."""
    reason: str
    cause: Cause = Cause()  # noqa: RUF009 - it is a tuple
    job: Job | None = None
    http_status: int = 0
    sitemap: str | None = None
    linked_from: frozenset[str] = frozenset()
    """Pages whose link the ledger does not have."""


def recorded(site: Site, url: str) -> Finding | None:
    """The latest outcome since the last crawl began, and that crawl's own."""
    queued = None
    for job in site.jobs:
        found = site.look_up(job, url)
        if isinstance(found, Outcome):
            return _of_outcome(site, url, job, found)
        if found:
            queued = queued or _queued(url, job)
        if job is site.last_crawl:
            break
    return queued


def _of_outcome(site: Site, url: str, job: Job, outcome: Outcome) -> Finding:
    reason = outcome.reason or _INDEXED_REASONS.get(outcome.status, outcome.status)
    cause = cause_of(reason, url, recorded_config(job))
    if outcome.status == "failed" and not any(cause):
        cause = Cause("", "Once the site answers, crawl with --retry-failed.")
    elif outcome.status == "sitemap":
        reason, cause = f"read as a list of pages, and not as one: {reason}", Cause("sitemap")
    elif outcome.status in INDEXED and outcome.probed:
        reason += ", though no link led to it"
        cause = Cause('index_strategy: "update"', 'With "replace", it would be removed.')
    elif reason == _UNLINKED and (refusal := site.refusal(url)):
        reason, cause = refusal, cause_of(refusal, url, site.config)
    sitemap = sitemap_of(job, outcome)
    # The ledger has no links for a page that a spider's own callback read.
    is_by_spider = site.spider != GENERIC_SPIDER and outcome.referrer and not sitemap
    referrers = frozenset([outcome.referrer] if is_by_spider else ())
    return Finding(outcome.status, reason, cause, job, outcome.http_status, sitemap, referrers)


def _queued(url: str, job: Job) -> Finding:
    status, config = job.state().status, recorded_config(job)
    if status in UNFINISHED:
        return Finding(
            "queued", f"waits its turn in a job that is {job.status()['status']}", job=job
        )
    if config.max_pages and job.state().charged >= config.max_pages:
        reason = "past max_pages: the crawl found it, and stopped before its turn"
        return Finding("queued", reason, cause_of(reason, url, config), job)
    ending = "was cancelled" if status == "cancelled" else "ended"
    return Finding("queued", f"the job {ending} before its turn", Cause("", "Crawl again."), job)


def removal(site: Site, url: str) -> Finding | None:
    """For a page with no documents: the last job that deleted any."""
    key, order = site.key_of(url), {it: at for at, it in enumerate(site.state.history(site.id))}
    job_ids = {
        deleted["job"]
        for deleted in site.ledger.deletions()
        if "://" in deleted["url"] and site.key_of(deleted["url"]) == key
    }
    if (job_id := max(job_ids, key=lambda it: order.get(it, -1), default=None)) is None:
        return None
    if job_id.startswith(DROP_PREFIX):
        return Finding("removed", "its owner was dropped", Cause("scrapix owners drop"))
    job = site.state.find_job(job_id)
    if job and job.record.is_rollback:
        advice = "The next crawl indexes it again."
        return Finding("removed", "removed by a rollback", Cause("scrapix rollback", advice), job)
    if job and isinstance(outcome := site.look_up(job, url), Outcome):
        return _of_outcome(site, url, job, outcome) if outcome.status == "removed" else None
    return Finding("removed", "removed by a job that is too old to have its reasons kept", job=job)


def unseen(site: Site, url: str, linked_from: set[str]) -> Finding:
    """Why the last crawl did not meet the URL."""
    job = site.last_crawl
    if refusal := site.refusal(url):
        return Finding("unseen", refusal, cause_of(refusal, url, site.config))
    if job is None:
        return _not_crawled(site)
    if next(job.frontier.outcomes(), None) is None:
        entry = site.entry(url)
        if entry and entry.status:
            outcome = Outcome(site.key_of(url), url, entry.status, entry.reason)
            return replace(_of_outcome(site, url, job, outcome), job=site.state.find_job(entry.job))
        reason = "the last whole crawl is too old to have its URLs kept"
        return Finding("unseen", reason, Cause("", "Crawl again."), job)
    if linked_from:
        reason = "the last crawl did not follow the links of the pages that link to it"
        return Finding("unseen", reason, _gap(site, job)[1] or Cause("", "Inspect those."), job)
    nofollow = nofollow_links(site, url)
    if nofollow.pages and site.spider == GENERIC_SPIDER:
        reason = "no followed link leads to it: every link is nofollow, or on a nofollow page"
        cause = cause_of(reason, url, site.config)
        return Finding("unseen", reason, cause, job, linked_from=frozenset(nofollow.pages))
    gap, its_cause = _gap(site, job)
    reason = "no page that was crawled links to it" + gap
    if site.spider != GENERIC_SPIDER:
        reason = f"the spider {site.spider} made no request for it" + gap
    elif nofollow.gap:
        reason += f" (a nofollow link may: {nofollow.gap})"
    cause = its_cause or Cause("", _LINK_TO_IT)
    return Finding("unseen", reason, cause, job, linked_from=frozenset(nofollow.pages))


def _not_crawled(site: Site) -> Finding:
    if (job := site.job) is None:
        reason = f"{site.state.store.location} has no record of a crawl of this site"
        return Finding("unseen", reason, Cause("", "Crawl it, or check where state is kept."))
    status = job.status()
    if not job.record.crawls_site:
        return Finding("unseen", "the whole site was never crawled", Cause("", "Crawl it."), job)
    error = f": {status['error_message']}" if "error_message" in status else ""
    reason = f"no crawl has reached it, and the last job is {status['status']}{error}"
    return Finding("unseen", reason, job=job)


def _gap(site: Site, job: Job) -> tuple[str, Cause | None]:
    """What may have kept the crawl from a link, as the end of a reason."""
    state, config = job.state(), site.config
    if state.queued and config.max_pages:
        return ", but the crawl stopped at max_pages", cause_of("past max_pages", "", config)
    if config.max_depth is not None and LEFT_OUT in state.metadata:
        return ", but the crawl stopped at max_depth", cause_of("deeper than max_depth", "", config)
    if url := state.metadata.get("incomplete"):
        return f", but the crawl is incomplete at {url}", Cause("", "Inspect that URL.")
    if shell_advice(job.status()):
        advice = 'If scripts add the links, set "crawler_type": "auto".'
        return ", but most pages need JavaScript", Cause("crawler_type", advice)
    if site.spider != GENERIC_SPIDER:
        return "", Cause("", "Check which links its callbacks follow.")
    if not config.reads_sitemaps:
        return ", and sitemaps are not read", Cause("sitemap.enabled", _LINK_TO_IT)
    # Not from the counters: `broken_links` has removed pages too, and counts a retried one again.
    outcomes = job.frontier.outcomes() if state.counters.get("failed") else ()
    if failed := sum(it.status == "failed" and it.http_status not in GONE for it in outcomes):
        return f", and no sitemap lists it, but {failed:,} of the pages failed", None
    return ", and no sitemap lists it", None
