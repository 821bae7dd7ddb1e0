"""Reading the documents and changes of jobs, and pruning their archive."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.views import site_id
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.jobs.exclusive import exclusive
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.stores.archive import Position, PruneResult, open_archive
from scrapix_scrapy.stores.index import Document, Index, open_index
from scrapix_scrapy.stores.ledger import Ledger


def documents(config: CrawlConfig, written_by: str | None = None) -> Iterator[Document]:
    """Those that the config's owner has in the index: all, or those that one job wrote."""
    with closing(open_index(config, Environment.read().state_dir)) as index:
        for document in index.scan(config.owner):
            if written_by in (None, document.get("_crawl_job_id")):
                yield document


def changes_since(
    config: CrawlConfig, job_id: str, index: Index, state: State
) -> tuple[Iterator[Document], Iterator[Document]]:
    """What the jobs after that one deleted, and every document of each page that they touched."""
    history = state.history(site_id(config))
    matches = [at for at, known in enumerate(history) if known.startswith(job_id)]
    if len(matches) != 1:
        raise ScrapixError(f"{job_id!r} does not name one job of {config.owner} in {config.index}")
    earlier, ledger = set(history[: matches[0] + 1]), Ledger(state.store, site_id(config))

    def deletions() -> Iterator[Document]:
        return (deleted for deleted in ledger.deletions() if deleted["job"] not in earlier)

    def upserts() -> Iterator[Document]:
        public, trimmed = config.rewriter.public, {deleted["url"] for deleted in deletions()}
        for entries in ledger.scan():
            yield from index.get(
                [
                    uid
                    for entry in entries.values()
                    if public(entry.url) in trimmed
                    or any(job not in earlier for _, job in entry.documents.values())
                    for uid in entry.documents
                ]
            )

    return deletions(), upserts()


def prune_archive(config: CrawlConfig, state: State) -> PruneResult:
    archive, ledger = open_archive(config, state.directory), Ledger(state.store, site_id(config))
    archive.check()

    def moved(positions: list[tuple[str, Position]]) -> None:
        entries = ledger.get_many([key for key, _ in positions])
        ledger.put_many(
            {
                key: replace(entries[key], capture=list(at))
                for key, at in positions
                if key in entries
            }
        )

    with exclusive(state, site_id(config)):
        return archive.prune(moved)
