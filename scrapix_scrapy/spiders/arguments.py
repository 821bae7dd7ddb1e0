"""Spider arguments, which always arrive as text."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from scrapix_scrapy.config.loading import overrides_from_options
from scrapix_scrapy.errors import ConfigError

_NUMBERS = ("max_pages", "max_depth", "concurrency", "delay_ms")
CONFIG_ARGUMENTS = {*_NUMBERS, "url", "start_url", "start_urls", "index_uid", "user_agent"}


def config_overrides(arguments: Mapping[str, Any]) -> dict[str, Any]:
    options = dict(arguments)
    for name in _NUMBERS:
        if name in options:
            options[name] = _parsed(name, int, options[name])
    if url := options.get("url") or options.get("start_url"):
        options["start_urls"] = [url]
    return overrides_from_options(options)


def is_true(name: str, value: object) -> bool:
    return value if isinstance(value, bool) else bool(_parsed(name, bool, value))


def _parsed(name: str, kind: type, value: object) -> Any:
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise ConfigError(f"{name}: {error.errors()[0]['msg']}") from None
