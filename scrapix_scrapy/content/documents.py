"""The fields that every document has."""

from copy import deepcopy
from itertools import accumulate
from typing import Any

from scrapix_scrapy.config.crawl import NAMESPACE_MARK, CrawlConfig
from scrapix_scrapy.config.features import Feature
from scrapix_scrapy.urls.globs import matches_any
from scrapix_scrapy.urls.identity import document_uid, page_url, without_port

Document = dict[str, Any]

MAX_PATH_TAGS = 32
CHUNKS = "_chunks"
"""On DocSearch records of a page that has chunks too: those that start in the record's section."""
FIELD_NAMES = "_fields"
"""Lists the fields that a document has from `sections`, for readers that have no config."""


def public_url(url: str, config: CrawlConfig) -> str:
    """The address under which a fetched URL is indexed."""
    return page_url(config.rewriter.public(url))


def path_segments(url: str) -> list[str]:
    return [segment for segment in url.partition("?")[0].split("/")[3:] if segment]


def owned_uid(uid: str, config: CrawlConfig) -> str:
    return document_uid(f"{config.owner} {uid}") if config.is_namespaced else uid


def shares_uids(owner: str, config: CrawlConfig) -> bool:
    """Whether that owner's documents for a URL have the uids that this config's would have."""
    return owner == config.owner or not (config.is_namespaced or NAMESPACE_MARK in owner)


def base_document(url: str, config: CrawlConfig, key: str | None = None) -> Document:
    """What a page's document has from its URL alone, or with `key` a record made from it."""
    url = public_url(url, config)
    domain = without_port(url.split("/", 3)[2])
    return {
        # No URL holds a space, so a record's uid is never that of a page or a section.
        "uid": owned_uid(document_uid(url if key is None else f"{url} {key}"), config),
        "url": url,
        "domain": domain,
        "source": config.source or domain,
        "urls_tags": list(accumulate(f"/{part}" for part in path_segments(url)[:MAX_PATH_TAGS])),
    } | _section_values(url, config)


def _section_values(url: str, config: CrawlConfig) -> Document:
    options = config.options_for(url)
    values: Document = deepcopy(options.fields)
    if values:
        values[FIELD_NAMES] = sorted(options.fields)
    return values | ({} if options.boost == 1 else {"_boost": options.boost})


def applies(feature: Feature | None, url: str, config: CrawlConfig) -> bool:
    """Whether a page gets the feature. Globs may name its fetched or its public address."""
    if feature is None or not feature.enabled:
        return False
    if not feature.include_pages and not feature.exclude_pages:
        return True
    forms = {url, public_url(url, config)}
    return not any(matches_any(feature.exclude_pages, form) for form in forms) and (
        not feature.include_pages or any(matches_any(feature.include_pages, form) for form in forms)
    )


def without_unset(fields: Document) -> Document:
    return {name: value for name, value in fields.items() if value not in (None, "", {})}
