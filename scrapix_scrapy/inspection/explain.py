"""The answer to "why is this URL not indexed?", from what is stored. It makes no request."""

from dataclasses import replace
from typing import Any

from scrapix_scrapy.content.documents import public_url
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.exports.pages import block_number
from scrapix_scrapy.frontier.messages import INDEXED, UNFINISHED
from scrapix_scrapy.inspection.causes import Cause, other_page
from scrapix_scrapy.inspection.findings import Finding, recorded, removal, unseen
from scrapix_scrapy.inspection.links import entries, linked_keys
from scrapix_scrapy.inspection.sites import Site
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.ownership import GENERIC_SPIDER
from scrapix_scrapy.jobs.pages import as_result
from scrapix_scrapy.stores.index import Document, Index
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.urls.identity import document_uid, page_url
from scrapix_scrapy.urls.pasted import loose_form, pasted_urls
from scrapix_scrapy.urls.patterns import without_session_id

_MAX_HOPS, _MAX_SIMILAR = 20, 5


def locate(sites: list[Site], text: str) -> tuple[Site, str]:
    """The site that knows most of a pasted URL, and that URL as the site fetches it."""
    choices = [
        (site, without_session_id(site.config.rewriter.crawled(url)))
        for site in sites
        for url in pasted_urls(text, site.config.start_urls[0], routes=site.config.keeps_routes)
    ]
    if not choices:
        raise ConfigError(f"{text.strip()[:200]!r} is not an http(s) URL or a path on the site")

    def knowledge(choice: tuple[Site, str]) -> tuple[bool, ...]:
        site, url = choice
        entry, is_in_scope = site.entry(url), not site.refusal(url)
        is_met = bool(recorded(site, url))
        has_documents = bool(entry and entry.documents)
        return (
            has_documents,
            is_in_scope and is_met,
            is_in_scope,
            is_met,
            site.scope.is_on_site(url),
        )

    site, url = max(choices, key=knowledge)
    entry = site.entry(url)
    return site, entry.url if entry else page_url(url)


def explain(site: Site, url: str, index: Index, most_pages: int | None = None) -> dict[str, Any]:
    documents, public = _documents(site, url, index), site.config.rewriter.public
    pages, similar = _read_ledger(site, url)
    finding = _finding(site, url, pages, is_indexed=bool(documents))
    pages |= finding.linked_from
    advice = finding.cause.advice
    if similar and finding.outcome == "unseen" and not (documents or finding.cause.rule or pages):
        advice = "You may mean a similar URL, which is indexed."
    answer = {
        "url": public_url(url, site.config),
        "indexed": bool(documents),
        "outcome": finding.outcome,
        "reason": finding.reason,
        "rule": finding.cause.rule or None,
        "advice": advice or None,
        "http_status": finding.http_status or None,
        "job_id": finding.job and finding.job.id,
        "owner": site.owner,
        "target": _target(site, finding, index),
        "similar": None if documents else sorted(map(public, similar))[:_MAX_SIMILAR] or None,
        "linked_from": sorted(map(public, pages))[:most_pages],
        "linked_from_total": len(pages),
        "sitemap": finding.sitemap and public(finding.sitemap),
        "page": as_result(documents) if documents else None,
        "documents": [{k: v for k, v in it.items() if k != "_vectors"} for it in documents],
    }
    return {name: value for name, value in answer.items() if value is not None}


def _documents(site: Site, url: str, index: Index) -> list[Document]:
    entry = site.entry(url)
    if entry and entry.documents:
        uids = list(entry.documents)
    elif site.spider == GENERIC_SPIDER and site.job:
        # Another owner may have the page.
        uids = entry.foreign_uids if entry else []
        uids = uids or [document_uid(public_url(url, site.config))]
    else:
        # A spider's item may have another URL than its request, and lost state says nothing.
        key, found = site.key_of(url), index.scan(site.owner, ["uid", "url"])
        uids = [it["uid"] for it in found if site.key_of(str(it.get("url"))) == key]
    return sorted(index.get(uids), key=block_number) if index.exists() else []


def _read_ledger(site: Site, url: str) -> tuple[set[str], set[str]]:
    """The pages that link to the URL, and the indexed ones whose URLs are much like it."""
    key, form, pages, similar = site.key_of(url), loose_form(url), set(), set()
    for its_key, entry in entries(site.ledger):
        if its_key == key:
            continue
        if linked_keys(entry, site.key_of, (key,)):
            pages.add(entry.url)
        if entry.documents and "://" in entry.url and loose_form(entry.url) == form:
            similar.add(entry.url)
    return pages, similar


def _finding(site: Site, url: str, pages: set[str], *, is_indexed: bool) -> Finding:
    found = recorded(site, url)
    if is_indexed:
        if found is None and site.spider != GENERIC_SPIDER:
            return Finding("unseen", "an item has this URL, and the last crawl did not request it")
        return _with_documents(site, url, found or unseen(site, url, pages))
    if found is None:
        entry = site.entry(url)
        if entry and entry.documents:
            return _lost(None)
        gone = None if pages or site.refusal(url) else removal(site, url)
        return gone or unseen(site, url, pages)
    if found.outcome in INDEXED:
        entry = site.entry(url)
        return (None if entry and entry.documents else removal(site, url)) or _lost(found)
    return found


def _lost(found: Finding | None) -> Finding:
    reason = "it was indexed, but the index no longer has it: something else deleted it"
    cause = Cause("", "The next crawl writes it again.")
    return replace(found or Finding("unseen", ""), reason=reason, cause=cause)


def _with_documents(site: Site, url: str, found: Finding) -> Finding:
    """Say why a page that gave no documents last time is in the index all the same."""
    entry, job = site.entry(url), found.job
    writer = entry and next((it for it in site.jobs if it.id in _writers(entry)), None)
    if writer and writer.record.is_rollback and _is_after(writer, job):
        reason = "a rollback has put back an earlier version"
        outcome = "changed" if found.outcome in INDEXED else "new"
        return Finding(outcome, reason, Cause("scrapix rollback"), writer)
    if found.outcome in INDEXED or not (entry and entry.documents):
        return found
    note = "The index keeps its earlier documents."
    if entry.gone and job and not entry.held_back:
        state = job.state()
        if state.status in UNFINISHED:
            note = "It is removed when the job ends."
        elif error := state.metadata.get("error"):
            note = f"It is still indexed, as the job failed: {error}."
        elif state.queued:
            note = "It is still indexed, as a job that stops at max_pages removes nothing."
    return replace(found, cause=Cause(found.cause.rule, f"{note} {found.cause.advice}".strip()))


def _writers(entry: Entry) -> set[str]:
    return {job_id for _, job_id in entry.documents.values()}


def _is_after(job: Job, other: Job | None) -> bool:
    return other is None or job.record.created_at > other.record.created_at


def _target(site: Site, finding: Finding, index: Index) -> dict[str, Any] | None:
    """The end of the page's redirects, canonical URLs and originals."""
    url, found = None, finding
    for _ in range(_MAX_HOPS):
        if (following := other_page(found.reason)) is None:
            break
        url = site.config.rewriter.crawled(following)
        found = recorded(site, url) or Finding("unseen", site.refusal(url) or "it was not fetched")
    if url is None:
        return None
    return {
        "url": public_url(url, site.config),
        "indexed": bool(_documents(site, url, index)),
        "outcome": found.outcome,
        "reason": found.reason,
    }
