"""Parts of a config: what names a job, what decides a page's result, and what may be shown."""

import json
from collections.abc import Iterator
from typing import Any

from scrapix_scrapy import __version__
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.features import Features, is_on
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
    "features",
    "archive",
}
# Left out of that hash while they have their defaults, so that stored hashes still match.
_KEYS_SINCE_RELEASE = {"docsearch": {"lvl0_selector", "lvl0_default"}, "chunks": {"min_chars"}}


def job_digest(config: CrawlConfig, spider: str) -> str:
    """Equal for configs that share a job."""
    return _digest(spider, config.model_dump(exclude=_NOT_IN_JOB_DIGEST, exclude_defaults=True))


def extraction_hash(config: CrawlConfig, spider: str) -> str:
    """While it stays the same, a page that has not changed need not be read again."""
    keys = config.model_dump(include=_IN_EXTRACTION_HASH)
    if config.content.learn_template:  # Ledgers from before this key have hashes without it.
        del keys["content"]["learn_template"]
    keys |= config.model_dump(include={"sections", "language"}, exclude_defaults=True)
    for name, added in _KEYS_SINCE_RELEASE.items():
        if feature := getattr(config.features, name):
            for key in added - feature.model_dump(exclude_defaults=True).keys():
                del keys["features"][name][key]
    return _digest(__version__, spider, keys, *_changed_since_release(config.features))


def _changed_since_release(features: Features) -> Iterator[str]:
    """The features whose documents release 0.1.0 made wrongly, so that they are made again."""
    if is_on(features.docsearch):
        yield "escaped records"
    if is_on(features.custom_selectors) and (is_on(features.block_split) or is_on(features.chunks)):
        yield "custom on every part"


def site_id(config: CrawlConfig) -> str:
    """Names what locks, duplicates and removals belong to: an index and an owner."""
    return site_id_of(config.index, config.owner)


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
