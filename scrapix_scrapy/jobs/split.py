"""Noticing that the workers of one job keep its results in different places."""

from collections.abc import Mapping

from scrapix_scrapy.config.crawl import CrawlConfig

_HOME = "home:"


def local_parts(config: CrawlConfig) -> str:
    """What the config keeps in the state directory, and the setting that would share it."""
    parts = [] if config.meilisearch else ["the index (set MEILISEARCH_URL)"]
    if config.archive.enabled and not config.archive.url:
        parts.append("the archive (set archive.url to s3://bucket/prefix)")
    return " and ".join(parts)


def home_metadata(config: CrawlConfig, home: str) -> dict[str, str]:
    parts = local_parts(config)
    return {_HOME + home: parts} if parts else {}


def split_warning(metadata: Mapping[str, str]) -> str | None:
    homes = [parts for name, parts in metadata.items() if name.startswith(_HOME)]
    if len(homes) < 2:
        return None
    return (
        f"RESULTS ARE SPLIT: this job's workers use {len(homes)} state directories, "
        f"and each holds only a part of {homes[0]}"
    )
