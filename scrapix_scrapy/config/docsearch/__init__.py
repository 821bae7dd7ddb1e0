"""The configs of Algolia's DocSearch scraper and of Meilisearch's docs-scraper, in our shape."""

import re
from typing import Any

from pydantic.alias_generators import to_snake

from scrapix_scrapy.config.docsearch.regexes import NoGlobError, globs_for
from scrapix_scrapy.config.docsearch.selectors import SelectorSet, selector_sets
from scrapix_scrapy.config.docsearch.start_urls import StartUrl, read_start_urls
from scrapix_scrapy.config.fields import is_css_selector
from scrapix_scrapy.config.services import MeilisearchSettings
from scrapix_scrapy.errors import ConfigError

__all__ = ["from_docsearch", "is_docsearch"]

Json = dict[str, Any]

_FACET_SETTINGS = ("attributesForFaceting", "filterableAttributes")
_META_PREFIXES = ("docsearch", "docs-scraper")
# With a false or empty value, each asks for what happens anyway.
_NO_EQUIVALENT = {
    "min_indexed_level": "every section is a record",
    "only_content_level": "a heading is a record only if it has no text",
    "strip_chars": "permalink marks are removed anyway",
    "keep_tags": "records hold plain text",
    "stop_content": "error pages are detected, and `url_patterns.index_exclude` leaves out others",
    "remove_get_params": 'add "**?**" to `url_patterns.exclude` to skip URLs with a query',
    "sitemap_urls_regexs": "`url_patterns.include` applies to sitemaps too",
    "force_sitemap_urls_crawling": "`url_patterns.include` applies to sitemaps too",
    "sitemap_alternate_links": "list the other languages in `start_urls`",
    "nb_hits_max": "`max_pages` limits a crawl",
    **dict.fromkeys(("nb_hits", "conversation_id"), "it is a note that the old scraper kept"),
    **dict.fromkeys(("index_name_tmp", "index_uid_tmp"), "the index is updated in place"),
    **dict.fromkeys(("extra_records", "query_rules"), "there is nothing like it"),
}


def is_docsearch(config: Json) -> bool:
    starts, selectors = config.get("start_urls"), config.get("selectors")
    if isinstance(starts, list) and any(isinstance(it, dict) and "url" in it for it in starts):
        return True
    if not isinstance(selectors, dict):
        return False
    sets = [selectors, *(each for each in selectors.values() if isinstance(each, dict))]
    return any("lvl0" in each or {"lvl1", "text"} <= each.keys() for each in sets)


def from_docsearch(config: Json, *, has_meilisearch: bool) -> tuple[Json, Json, list[str]]:
    """What its keys mean, its other keys, and a warning for all that is not honoured."""
    rest = {key: value for key, value in config.items() if value is not None}
    warnings: list[str] = []
    starts = read_start_urls(rest.pop("start_urls", []), warnings)
    sets = selector_sets(rest.pop("selectors", {}), warnings)
    default = sets.get("default", SelectorSet())
    custom_settings = rest.pop("custom_settings", {})
    if not isinstance(custom_settings, dict):
        raise ConfigError("custom_settings: must be an object")
    meta_facets = _meta_facets(custom_settings, starts, warnings)
    sections = [_section(start, sets, default) for start in starts]
    sitemaps = rest.pop("sitemap_urls", None)
    ours = {
        "start_urls": list(dict.fromkeys(start.url for start in starts)),
        "index_strategy": "replace",
        "url_patterns": _url_patterns(rest, starts, warnings),
        "sitemap": {"urls": sitemaps} if sitemaps else {"enabled": False},
        "content": _content(default, _exclusions(rest, warnings)),
        "sections": [section for section in sections if len(section) > 1],
        "features": _features(sets, default, meta_facets, warnings),
        "user_agents": [rest.pop("user_agent")] if "user_agent" in rest else None,
        **_rendering(rest),
    }
    settings = _settings(custom_settings, warnings, is_algolia="index_name" in rest)
    if not (has_meilisearch or "meilisearch" in rest):
        warnings.append(
            "MEILISEARCH_URL is not set, so the records go to the embedded index, which a "
            "DocSearch front end cannot read" + ", without custom_settings" * bool(settings)
        )
    elif settings:
        ours["meilisearch"] = {"settings": settings}
    if isinstance(name := rest.pop("index_name", None), str):
        ours["index_uid"] = re.sub(r"[^A-Za-z0-9_-]", "-", name)
    if rest.pop("strict_redirect", True) is not True:
        warnings.append("strict_redirect has no effect: a redirect must stay within start_urls")
    if rest.pop("strategy", "default") != "default":
        raise ConfigError("strategy: only DocSearch's default strategy can be read")
    warnings += [
        f"{key} has no effect: {why}" for key, why in _NO_EQUIVALENT.items() if rest.pop(key, None)
    ]
    return _without_empty(ours), rest, list(dict.fromkeys(warnings))


def _section(start: StartUrl, sets: dict[str, SelectorSet], default: SelectorSet) -> Json:
    if start.selectors_key not in (*sets, "default"):
        raise ConfigError(f"selectors: there is no set {start.selectors_key!r} for {start.url}")
    own, fields = sets.get(start.selectors_key, default), start.fields
    if own is not default and own.default_top_level and not own.top_level:
        fields = {"category": own.default_top_level} | fields
    content = _content(own, []) if own.content != default.content else None
    if content == {}:
        content = {"selector": ":not(*)"}  # With no match, the content is found automatically.
    section = {"match": [start.glob], "boost": start.boost, "fields": fields, "content": content}
    return _without_empty(section)


def _content(selectors: SelectorSet, exclusions: list[str]) -> Json:
    content = {"selector": ", ".join(selectors.content), "exclude_selectors": exclusions}
    return _without_empty(content)


def _exclusions(rest: Json, warnings: list[str]) -> list[str]:
    given = _texts(rest.pop("selectors_exclude", []), "selectors_exclude")
    usable = list(filter(is_css_selector, given))
    warnings += [
        f"selectors_exclude: {it!r} is not standard CSS, and has no effect"
        for it in given
        if it not in usable
    ]
    return usable


def _features(
    sets: dict[str, SelectorSet], default: SelectorSet, meta_facets: list[str], warnings: list[str]
) -> Json:
    """Features are for the whole site, so the sets' selectors are joined."""
    top_levels = dict.fromkeys(each.top_level for each in sets.values() if each.top_level)
    if len(top_levels) > 1:
        warnings.append("selectors: every set's lvl0 is tried on every page")
    warnings += [
        f"selectors.{name}.lvl0.default_value has no effect: that of the default set is used"
        for name, each in sets.items()
        if each.top_level and each.default_top_level not in (None, default.default_top_level)
    ]
    custom = {name: [f'meta[name="{it}:{name}"]' for it in _META_PREFIXES] for name in meta_facets}
    for each in sets.values():
        for name, css in each.custom.items():
            custom.setdefault(name, []).append(css)
    levels = {"lvl0_selector": ", ".join(top_levels), "lvl0_default": default.default_top_level}
    features = {"docsearch": _without_empty(levels)}
    if meta_facets:
        # Two versions of a page may differ in nothing but such a tag.
        features["dedup"] = {"enabled": False}
    return features | ({"custom_selectors": {"selectors": custom}} if custom else {})


def _url_patterns(rest: Json, starts: list[StartUrl], warnings: list[str]) -> Json:
    exclude = []
    for regex in filter(None, _texts(rest.pop("stop_urls", []), "stop_urls")):
        try:
            globs, is_exact = globs_for(regex)
        except NoGlobError:
            warnings.append(
                f"stop_urls: {regex!r} cannot be written as a glob, so its pages are crawled: "
                "add globs for them to `url_patterns.exclude`"
            )
            continue
        exclude += globs
        if not is_exact:
            warnings.append(f"stop_urls: {regex!r} is read as {globs[0]!r}, which may match more")
    spellings = rest.pop("scrape_start_urls", True), rest.pop("scrap_start_urls", True)
    patterns = {
        "include": list(dict.fromkeys(start.glob for start in starts)),
        "exclude": exclude,
        "index_exclude": [it.url for it in starts if not (all(spellings) and it.is_indexed)],
    }
    return _without_empty(patterns)


def _rendering(rest: Json) -> Json:
    """The old scraper too ignores the other two keys without `js_render`."""
    seconds, routes = rest.pop("js_wait", 0), rest.pop("use_anchors", False)
    if not rest.pop("js_render", False):
        return {}
    if not isinstance(seconds, int | float) or not 0 <= seconds <= 10:
        raise ConfigError("js_wait: must be at most 10 seconds; `browser.wait_for` waits longer")
    browser = {"settle_ms": int(1000 * seconds) or None, "hash_routes": routes or None}
    return {"crawler_type": "browser", "browser": _without_empty(browser)}


def _meta_facets(settings: Json, starts: list[StartUrl], warnings: list[str]) -> list[str]:
    """The attributes to filter by that no start URL gives. Pages give those in meta tags."""
    known = {"language", *(name for start in starts for name in start.fields)}
    facets = []
    for key in _FACET_SETTINGS:
        for each in _texts(settings.get(key) or [], f"custom_settings.{key}"):
            name = re.sub(r"^\w+\((.*)\)$", r"\1", each)  # Such as filterOnly(version).
            if name in known or f"site_{name}" in known:
                continue
            if name != "type" and re.fullmatch(r"[\w-]+", name):
                facets.append(name)
                warnings.append(f"{name} is read from its meta tag: filter by `custom.{name}`")
            else:
                warnings.append(f"custom_settings.{key}: {each!r} is not made filterable")
    return facets


def _settings(given: Json, warnings: list[str], *, is_algolia: bool) -> Json:
    settings = {}
    for key, value in given.items():
        name = to_snake(key)
        if key in _FACET_SETTINGS:
            continue
        if name == "synonyms":
            settings[name] = _synonyms(value) if isinstance(value, list) else value
        # Algolia's settings of these names have another syntax.
        elif name in MeilisearchSettings.model_fields and not is_algolia:
            settings[name] = value
        else:
            warnings.append(f"custom_settings.{key} has no effect: set it on the index itself")
    return settings


def _synonyms(groups: list[Any]) -> dict[str, list[str]]:
    synonyms: dict[str, list[str]] = {}
    for group in groups:
        words = _texts(group, "custom_settings.synonyms[]")
        if len(words) > 100:
            raise ConfigError("custom_settings.synonyms: a group may have at most 100 words")
        for word in words:
            synonyms.setdefault(word, []).extend(other for other in words if other != word)
    return synonyms


def _texts(given: Any, path: str) -> list[str]:
    value = [given] if isinstance(given, str) else given
    if not (isinstance(value, list) and all(isinstance(each, str) for each in value)):
        raise ConfigError(f"{path}: must be a list of texts")
    return value


def _without_empty(values: Json) -> Json:
    return {key: value for key, value in values.items() if value not in (None, "", [], {})}
