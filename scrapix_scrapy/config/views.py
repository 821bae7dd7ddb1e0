"""Parts of a config: what names a job, what decides a page's result, and what may be shown."""

import json
from typing import Any

from scrapix_scrapy import __version__
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.urls.identity import short_hash

# Secrets, rates and limits: changing one continues the same job.
_NOT_IN_JOB_DIGEST: dict[str, Any] = {
    "max_pages": True,
    "max_query_variants": True,
    "max_removed_fraction": True,
    "max_failed_fraction": True,
    "concurrency": True,
    "rate_limit": True,
    "proxy": True,
    "headers": True,
    "user_agents": True,
    "auth": True,
    "webhooks": True,
    "ai": True,
    "meilisearch": {"api_key", "batch_size"},
    "index_backend": {"options"},
}
_IN_EXTRACTION_HASH = {
    "source",
    "crawler_type",
    "browser",
    "allowed_domains",
    "start_urls",
    "url_patterns",
    "url_rewrite",
    "response_filter",
    "content",
    "language",
    "sections",
    "features",
    "archive",
}


def job_digest(config: CrawlConfig, spider: str) -> str:
    """Equal for configs that share a job."""
    return _digest(spider, config.model_dump(exclude=_NOT_IN_JOB_DIGEST, exclude_defaults=True))


def extraction_hash(config: CrawlConfig, spider: str) -> str:
    """While it stays the same, a page that has not changed need not be read again."""
    return _digest(__version__, spider, config.model_dump(include=_IN_EXTRACTION_HASH))


def site_id(config: CrawlConfig) -> str:
    """Names what locks, duplicates and removals belong to: an index and an owner."""
    return site_id_of(config.index, config.owner)


def unindexed(config: CrawlConfig) -> CrawlConfig:
    """A job with no index gets a ledger of its own, so that the index's ledger stays true."""
    return config.model_copy(update={"index_uid": f"{config.index}-unindexed"})


def site_id_of(index_uid: str, owner: str) -> str:
    return _digest(index_uid, owner)


def without_secrets(config: CrawlConfig) -> dict[str, Any]:
    """The config as it was given, with every credential as `***` and no unknown key."""
    shown: dict[str, Any] = _shown(config)
    return shown


def _shown(value: Any) -> Any:
    if isinstance(value, list):
        return [_shown(item) for item in value]
    if not hasattr(value, "model_fields_set"):
        return value
    return {
        field.alias or name: (_shown if field.repr else _masked)(getattr(value, name))
        for name, field in type(value).model_fields.items()
        if name in value.model_fields_set
    }


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item) for key, item in value.items()}
    return [_masked(item) for item in value] if isinstance(value, list) else "***"


def _digest(*parts: object) -> str:
    return short_hash(json.dumps(parts, sort_keys=True))
