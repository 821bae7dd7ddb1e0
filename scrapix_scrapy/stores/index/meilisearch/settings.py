"""The Meilisearch settings that a config calls for."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from pydantic.alias_generators import to_camel

from scrapix_scrapy.config.features import Features, is_on
from scrapix_scrapy.config.services import MeilisearchSettings
from scrapix_scrapy.stores.index.meilisearch.search_fields import HEADINGS, RANK, STEMS, TITLE

Settings = dict[str, Any]

FACTORY_SETTINGS: Settings = {
    "searchableAttributes": ["*"],
    "rankingRules": ["words", "typo", "proximity", "attribute", "sort", "exactness"],
    "pagination": {"maxTotalHits": 1000},
    "stopWords": [],
}
_FACTORY_RULES_SINCE_1_36 = [
    *("words", "typo", "proximity", "attributeRank", "sort", "wordPosition", "exactness")
]

_DOCSEARCH_ATTRIBUTES = [
    *(f"hierarchy_radio_lvl{level}" for level in range(1, 6)),
    *(f"hierarchy_lvl{level}" for level in range(1, 7)),
    "hierarchy_radio_lvl0",
    "hierarchy_lvl0",
]
_DOCSEARCH_RULES = [
    *("words", "typo", "attribute", "proximity", "exactness"),
    *("page_rank:desc", "level:desc", "position:asc"),
]
_RULES = ["words", "typo", "attribute", "proximity", "sort", f"{RANK}:desc", "exactness"]
OUR_RULES = {*_DOCSEARCH_RULES, *_RULES}
# The server requires a query's first word, and drops others only from the end, so a question fails
# unless it ignores these. It compares them with their case, which leaves SQL's DO searchable.
_QUESTION_WORDS = (
    "a an are can do does how i is my of should the to what why "
    "das den der ein eine einem einen ich ist kann was wie "
    "为什么 什么 如何 怎么 怎样"
)
_STOP_WORDS = sorted({*_QUESTION_WORDS.split(), *_QUESTION_WORDS.title().split()})


def needed_settings(features: Features, fields: Sequence[str] = ()) -> Settings:
    searchable = [TITLE, "title", HEADINGS, "h1", "h2", "h3", "content"]
    filterable = ["domain", "source", "urls_tags", "language", "crawled_at", "_crawl_job_id"]
    filterable += ["_owner", "uid", *fields]
    sortable = ["crawled_at"]
    settings: Settings = {"pagination": {"maxTotalHits": 10_000}, "rankingRules": _RULES}
    records = features.docsearch
    only_records = (
        records and is_on(records) and not (records.include_pages or records.exclude_pages)
    )
    if is_on(features.block_split) or (is_on(features.chunks) and not only_records):
        searchable += ["h4", "h5", "h6"]
        filterable += ["parent_document_id", "page_block", "anchor"]
        sortable += ["page_block"]
        settings["distinctAttribute"] = "parent_document_id"
    elif is_on(records):
        filterable += ["parent_document_id", "page_block", "anchor"]
        if only_records:
            searchable = ["content"]
    if is_on(features.docsearch):
        searchable = _DOCSEARCH_ATTRIBUTES + searchable
        settings |= {"distinctAttribute": "url", "rankingRules": _DOCSEARCH_RULES}
    searchable += [
        name for name in ("ai_summary", "ai_extraction") if is_on(getattr(features, name))
    ]
    if is_on(features.schema_):
        filterable += ["schema"]
    if features.custom_selectors and features.custom_selectors.enabled:
        custom = [f"custom.{name}" for name in features.custom_selectors.selectors]
        searchable += custom
        filterable += custom
    return settings | {
        "searchableAttributes": [*searchable, "content_overflow", STEMS],
        "filterableAttributes": filterable,
        "sortableAttributes": sortable,
        "stopWords": _STOP_WORDS,
    }


def settings_changes(
    current: Settings,
    is_unused: bool,
    features: Features,
    given: MeilisearchSettings | None,
    fields: Sequence[str] = (),
) -> Settings:
    """What to send: the config's own settings, and what its features need added to the others."""
    wanted = {
        name: _extended(name, current.get(name), needed, is_unused)
        for name, needed in needed_settings(features, fields).items()
    }
    for name in MeilisearchSettings.model_fields:
        if (value := getattr(given, name, None)) is not None:
            wanted[to_camel(name)] = value
    return {
        name: value
        for name, value in wanted.items()
        if _comparable(name, value) != _comparable(name, current.get(name))
    }


def _extended(name: str, current: Any, needed: Any, is_unused: bool) -> Any:
    # An index with documents may be serving searches that count on a factory setting.
    is_factory = current in (FACTORY_SETTINGS.get(name), _FACTORY_RULES_SINCE_1_36)
    if current is None or (is_unused and is_factory):
        return needed
    if name == "stopWords" or not isinstance(current, list) or "*" in current:
        return current
    if name == "rankingRules":
        needed = [rule for rule in needed if ":" in rule]
    return current + [each for each in needed if each not in current]


def _comparable(name: str, value: Any) -> Any:
    """A setting as the server stores it, so that sending it again is seen to change nothing."""
    if not isinstance(value, list):
        return value
    if name == "stopWords":
        return {unicodedata.normalize("NFKD", word) for word in value}
    if name in ("filterableAttributes", "sortableAttributes"):
        return set(map(str, value))
    return ["*"] if "*" in value or (name == "searchableAttributes" and not value) else value
