"""Pruning the archives of a config, and keeping their ledgers in step."""

from dataclasses import astuple, replace

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.views import site_id
from scrapix_scrapy.jobs.exclusive import exclusive
from scrapix_scrapy.jobs.ownership import configs_of_all_runs
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.stores.archive import Position, PruneResult, open_archive
from scrapix_scrapy.stores.ledger import Ledger


def prune_archive(config: CrawlConfig, state: State) -> PruneResult:
    """The archives of every spider that has run the config."""
    results = [astuple(_prune(run, state)) for run in configs_of_all_runs(state, config)]
    return PruneResult(*map(sum, zip(*results, strict=True)))


def _prune(config: CrawlConfig, state: State) -> PruneResult:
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
