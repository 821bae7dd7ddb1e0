"""Detects that the workers of one job keep its results in different places."""

from collections.abc import Mapping

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.indexes import backend_of
from scrapix_scrapy.config.services import EMBEDDED
from scrapix_scrapy.stores.index import Index

_STATE_DIR_PREFIX = "home:"


def local_parts(config: CrawlConfig, index: Index | None = None) -> str:
    """What the config keeps in the state directory, and the setting that would share it.

    Without `index`, whose back end may not be installed here, only the embedded one counts.
    """
    is_local = index.is_local if index else backend_of(config).name == EMBEDDED
    parts = ["the index (set MEILISEARCH_URL)"] if is_local else []
    if config.archive.enabled and not config.archive.url:
        parts.append("the archive (set archive.url to s3://bucket/prefix)")
    return " and ".join(parts)


def home_metadata(config: CrawlConfig, home: str, index: Index | None = None) -> dict[str, str]:
    parts = local_parts(config, index)
    return {_STATE_DIR_PREFIX + home: parts} if parts else {}


def split_warning(metadata: Mapping[str, str]) -> str | None:
    directories = [parts for name, parts in metadata.items() if name.startswith(_STATE_DIR_PREFIX)]
    if len(directories) < 2:
        return None
    return (
        f"RESULTS ARE SPLIT: this job's workers use {len(directories)} state directories, "
        f"and each holds only a part of {directories[0]}"
    )
