"""Reading the documents of jobs, and what they changed."""

import logging
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from scrapix_scrapy.config.crawl import NAMESPACE_MARK, CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.views import site_id
from scrapix_scrapy.content.documents import CHUNKS, applies, owned_uid
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.jobs.ownership import configs_of_all_runs, generic_config
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.stores.archive import open_archive
from scrapix_scrapy.stores.archive.undo import EarlierVersion
from scrapix_scrapy.stores.index import Document, Index, open_index
from scrapix_scrapy.stores.ledger import Ledger
from scrapix_scrapy.urls.identity import document_uid, without_anchor

logger = logging.getLogger(__name__)


def documents(config: CrawlConfig, written_by: str | None = None) -> Iterator[Document]:
    """Those of the config's run, by default that of `site`: all, or those that one job wrote."""
    environment = Environment.read()
    if not config.identity:
        with closing(State.open(environment)) as state:
            config = generic_config(state, config, dry_run=True)
    with closing(open_index(config, environment.state_dir)) as index:
        for document in index.scan(config.owner):
            if written_by in (None, document.get("_crawl_job_id")):
                yield document


def documents_of_all_runs(config: CrawlConfig, index: Index) -> Iterator[Document]:
    """Those of every spider that has run the config. The index alone says which they are."""
    found = {str(document.get("_owner")) for document in index.scan(fields=["_owner"])}
    for owner in sorted(found):
        if owner == config.owner or owner.startswith(config.owner + NAMESPACE_MARK):
            yield from index.scan(owner)


class Changes(NamedTuple):
    """What the jobs after one did."""

    deletions: Iterator[Document]
    upserts: Iterator[Document]
    """Every document of each page that they touched."""
    earlier_jobs: set[str]
    """That job, and those before it."""
    replaced: Iterator[EarlierVersion]
    """As far as the undo log has them."""


def changes_since(config: CrawlConfig, job_id: str, index: Index, state: State) -> Changes:
    matches = [
        (run, history[: at + 1])
        for run in configs_of_all_runs(state, config)
        for history in [state.history(site_id(run))]
        for at, known in enumerate(history)
        if known.startswith(job_id)
    ]
    if len(matches) != 1:
        raise ScrapixError(f"{job_id!r} does not name one job of {config.owner} in {config.index}")
    config, earlier = matches[0][0], _finished_by_then(state, matches[0][1])
    ledger = Ledger(state.store, site_id(config))

    def deletions() -> Iterator[Document]:
        for deleted in ledger.deletions():
            if deleted["job"] not in earlier:
                url = without_anchor(deleted["url"])
                splits = config.features.docsearch, config.features.chunks
                had_chunks = all(applies(it, config.rewriter.crawled(url), config) for it in splits)
                page = {"parent_document_id": owned_uid(document_uid(url), config)}
                yield deleted | page | ({CHUNKS: []} if had_chunks else {})

    def upserts() -> Iterator[Document]:
        public, trimmed = config.rewriter.public, {without_anchor(it["url"]) for it in deletions()}
        for entries in ledger.scan():
            yield from index.get(
                [
                    uid
                    for entry in entries.values()
                    if without_anchor(public(entry.url)) in trimmed
                    or any(job not in earlier for _, job in entry.documents.values())
                    for uid in entry.documents
                ]
            )

    def replaced() -> Iterator[EarlierVersion]:
        try:
            versions = open_archive(config, state.directory).undo_log.versions()
            yield from (version for version in versions if version.job not in earlier)
        except ScrapixError as error:
            logger.warning("The feed may repeat rows, as the undo log cannot be read: %s", error)

    return Changes(deletions(), upserts(), earlier, replaced())


def _finished_by_then(state: State, history: list[str]) -> set[str]:
    """The jobs that had done all their writing when the last did. A refresh may overlap a crawl."""
    last = state.find_job(history[-1])
    if not (last and last.record.only):
        return set(history)
    return set(history) - {
        job.id
        for job in filter(None, map(state.find_job, history[:-1]))
        if float(job.state().metadata.get("completed_at") or "inf") > last.record.created_at
    }
