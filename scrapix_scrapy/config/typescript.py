"""The flat configs of the TypeScript Scrapix, rewritten in today's shape."""

from typing import Any

from pydantic.alias_generators import to_snake

from scrapix_scrapy.errors import ConfigError

_MOVED = {
    "meilisearch_url": "meilisearch.url",
    "meilisearch_api_key": "meilisearch.api_key",
    "meilisearch_index_uid": "index_uid",
    "primary_key": "meilisearch.primary_key",
    "batch_size": "meilisearch.batch_size",
    "keep_settings": "meilisearch.keep_settings",
    "additional_request_headers": "headers",
    "use_sitemap": "sitemap.enabled",
    "sitemap_urls": "sitemap.urls",
    "max_concurrency": "concurrency.max_concurrent_requests",
    "max_requests_per_minute": "rate_limit.requests_per_minute",
}
_PREFIX_LISTS = {
    "urls_to_exclude": "url_patterns.exclude",
    "urls_to_index": "url_patterns.index_only",
    "urls_to_not_index": "url_patterns.index_exclude",
}
_NO_EQUIVALENT = (
    "headless",
    "timeout",
    "not_found_selectors",
    "launch_options",
    "pdf_settings",
)
_CRAWLER_TYPES = {"cheerio": "http", "puppeteer": "browser", "playwright": "browser"}
_STRATEGIES = {
    "default": "block_split",
    "docssearch": "docsearch",
    "schema": "schema",
    "pdf": "pdf",
}
_WEBHOOK_EVENTS = ["crawl_started", "progress_update", "crawl_completed", "crawl_failed"]


def upgrade(config: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The equivalent config, and a warning for each key that has none."""
    config = dict(config)
    warnings = [
        f"{key!r} has no equivalent and no effect" for key in _NO_EQUIVALENT if key in config
    ]
    for key in _NO_EQUIVALENT:
        config.pop(key, None)
    for key, path in _MOVED.items():
        _put(config, path, config.pop(key, None), key)
    for key, path in _PREFIX_LISTS.items():
        _put(config, path, _prefix_globs(config.pop(key, None), key), key)
    if settings := _object(config, "meilisearch_settings"):
        snake_case = {to_snake(name): value for name, value in settings.items()}
        _put(config, "meilisearch.settings", snake_case, "meilisearch_settings")
    if proxies := _object(config, "proxy_configuration"):
        proxy = {"urls": proxies.get("proxyUrls", []), "tiered": proxies.get("tieredProxyUrls")}
        _put(config, "proxy", proxy, "proxy_configuration")
    payload = config.pop("webhook_payload", None)
    if url := config.pop("webhook_url", None):
        webhook = {"url": url, "events": _WEBHOOK_EVENTS, "payload": payload}
        _put(config, "webhooks", [webhook], "webhook_url")
    elif payload is not None:
        warnings.append("'webhook_payload' has no effect without 'webhook_url'")
    if isinstance(crawler_type := config.get("crawler_type"), str):
        config["crawler_type"] = _CRAWLER_TYPES.get(crawler_type, crawler_type)
    _upgrade_features(config)
    return config, warnings


def _upgrade_features(config: dict[str, Any]) -> None:
    if isinstance(features := config.get("features"), dict):
        config["features"] = {
            name: {"enabled" if key == "activated" else key: item for key, item in value.items()}
            if isinstance(value, dict)
            else value
            for name, value in features.items()
        }
    if (strategy := config.pop("strategy", None)) is not None:
        if not isinstance(strategy, str) or strategy not in _STRATEGIES:
            raise ConfigError(f"strategy: must be one of {', '.join(_STRATEGIES)}")
        _put(config, f"features.{_STRATEGIES[strategy]}.enabled", True, "strategy")
    if schema := _object(config, "schema_settings"):
        only_types = [schema["only_type"]] if schema.get("only_type") else None
        _put(config, "features.schema.only_types", only_types, "schema_settings")
        _put(
            config, "features.schema.convert_dates", schema.get("convert_dates"), "schema_settings"
        )


def _object(config: dict[str, Any], key: str) -> dict[str, Any]:
    value = config.pop(key, None) or {}
    if not isinstance(value, dict):
        raise ConfigError(f"{key}: must be an object")
    return value


def _prefix_globs(prefixes: object, key: str) -> list[str] | None:
    if not prefixes:
        return None
    if not isinstance(prefixes, list) or not all(isinstance(item, str) for item in prefixes):
        raise ConfigError(f"{key}: must be a list of URLs")
    return [url if url.endswith("**") else url.rstrip("/") + "/**" for url in prefixes]


def _put(config: dict[str, Any], path: str, value: object, old_key: str) -> None:
    if value is None:
        return
    *parents, name = path.split(".")
    for parent in parents:
        child = config.get(parent) or {}
        if not isinstance(child, dict):
            raise ConfigError(f"{parent}: must be an object")
        config[parent] = dict(child)
        config = config[parent]
    if config.get(name) not in (None, value):
        raise ConfigError(f"{old_key} and {path} disagree: keep one")
    config[name] = value
