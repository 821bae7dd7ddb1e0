"""Which owner a run writes as, where several spiders share a config's index and owner.

A run's *identity* is its spider's name and its own arguments. One identity holds the config's
plain owner. Every other has an owner and uids of its own, so no run touches another's documents.
"""

import hashlib
import json
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import partial

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.views import site_id, unindexed
from scrapix_scrapy.errors import UnavailableError
from scrapix_scrapy.jobs.job import FROM_ARCHIVE
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.stores.archive import open_archive
from scrapix_scrapy.stores.index import Index, open_index
from scrapix_scrapy.stores.state.base import Table

GENERIC_SPIDER = "site"
"""The API's jobs are recorded under it too, so that they share a ledger with the command line's."""
OWNERSHIP_TABLE = "claims"
_HOLDER = "holder"
_NAMESPACED = "namespaced:"


def owned_config(
    state: State,
    config: CrawlConfig,
    spider: str,
    arguments: Mapping[str, str],
    index: Index | None,
    *,
    dry_run: bool = False,
    reads_archive: bool = True,
) -> CrawlConfig:
    """The config with this run's owner. A dry run stores nothing; any other run's answer is final.

    `arguments` are only the spider's own. `index` is None for a job that has none.
    """
    identity = _identity(config, spider, arguments)
    plain, own = config.run_by(identity), config.run_by(identity, namespaced=True)
    claims = _ownership_table(state, config)
    holder, is_namespaced = claims.get_many([_HOLDER, _NAMESPACED + identity])
    if is_namespaced:
        return own
    if holder is None and _may_claim(
        state, plain, own, spider, index, bool(arguments), reads_archive
    ):
        if dry_run:
            return plain
        claims.swap(_HOLDER, None, identity.encode())
        holder = claims.get(_HOLDER)
    if holder == identity.encode():
        return plain
    if not dry_run:
        claims.put_many({_NAMESPACED + identity: b"1"})
    return own


def generic_config(state: State, config: CrawlConfig, *, dry_run: bool = False) -> CrawlConfig:
    """The config with the owner that `site` has, for code that acts on its behalf.

    A machine that only starts jobs need not reach the archive or the index that its nodes use.
    """
    owned = partial(
        owned_config, state, config, GENERIC_SPIDER, {}, dry_run=dry_run, reads_archive=False
    )
    with closing(open_index(config, state.directory)) as index, suppress(UnavailableError):
        return owned(index)
    return owned(None)


def configs_of_all_runs(state: State, config: CrawlConfig) -> list[CrawlConfig]:
    """The config with its plain owner, and with each other owner that the state knows for it."""
    keys = sorted(_ownership_table(state, config).read_all().keys() - {_HOLDER})
    others = [config.run_by(key.removeprefix(_NAMESPACED), namespaced=True) for key in keys]
    return [config.run_by(""), *others]


def arguments_hash(arguments: Mapping[str, str], salt: str) -> str:
    """Slow on purpose: whoever can search the index sees it, and an argument may be a password."""
    text = json.dumps(dict(arguments), sort_keys=True, default=str).encode()
    return hashlib.scrypt(text, salt=salt.encode(), n=2**14, r=8, p=1, dklen=6).hex()


def _ownership_table(state: State, config: CrawlConfig) -> Table:
    return state.store.table(site_id(config.run_by("")), OWNERSHIP_TABLE)


def _identity(config: CrawlConfig, spider: str, arguments: Mapping[str, str]) -> str:
    if not arguments:
        return spider
    return f"{spider}:{arguments_hash(arguments, json.dumps([config.run_by('').owner, spider]))}"


def _may_claim(
    state: State,
    plain: CrawlConfig,
    own: CrawlConfig,
    spider: str,
    index: Index | None,
    has_arguments: bool,
    reads_archive: bool,
) -> bool:
    """The state has no claim: it is new, was lost, or dates from before there were claims."""
    if last_writer := _last_writer(state, plain):
        return last_writer == spider
    if index:
        if any(index.scan(own.owner, ["uid"])):
            return False
        has_documents = False
        for document in index.scan(plain.owner, ["_spider"]):
            if "_spider" in document:
                return bool(document["_spider"] == plain.identity)
            has_documents = True
        if has_documents:
            return True
    if reads_archive and _has_archive(state, own):
        return False
    return not has_arguments or (reads_archive and _has_archive(state, plain))


def _last_writer(state: State, config: CrawlConfig) -> str | None:
    for site in (site_id(config), site_id(unindexed(config))):
        for job_id in reversed(state.history(site)):
            if job := state.find_job(job_id):
                return job.record.spider.removesuffix(FROM_ARCHIVE)
    return None


def _has_archive(state: State, config: CrawlConfig) -> bool:
    return config.archive.enabled and not open_archive(config, state.directory).is_empty()
