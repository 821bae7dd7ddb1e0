"""The `start_urls` of a DocSearch config: each is a place to start, a scope and a section."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from pydantic import Field, ValidationError

from scrapix_scrapy.config.fields import NullMeansUnset
from scrapix_scrapy.config.sections import MAX_BOOST, MAX_SECTIONS, is_reserved
from scrapix_scrapy.errors import ConfigError

_VARIABLE = re.compile(r"\(\?P<(\w+)>[^)]*\)")


class _Given(NullMeansUnset, extra="allow", allow_inf_nan=False):
    url: str
    variables: dict[str, list[str | int | float] | dict[str, Any]] = Field(default={})
    tags: list[str] | str = Field(default=[])
    extra_attributes: dict[str, Any] = Field(default={})
    page_rank: float = 0
    selectors_key: str = "default"
    scrape: bool = True


@dataclass(frozen=True)
class StartUrl:
    url: str
    glob: str
    """Its own pages: those whose URL starts with it."""
    boost: float | None
    fields: dict[str, Any]
    selectors_key: str
    is_indexed: bool


def read_start_urls(given: Any, warnings: list[str]) -> list[StartUrl]:
    if not isinstance(given, list):
        raise ConfigError("start_urls: must be a list")
    found: list[StartUrl] = []
    for number, each in enumerate(given):
        path = f"start_urls[{number}]"
        try:
            entry = _Given.model_validate(each if isinstance(each, dict) else {"url": each})
        except ValidationError as error:
            first = error.errors()[0]
            raise ConfigError(f"{path}.{first['loc'][0]}: {first['msg']}") from None
        warnings += [f"{path}.{key} has no effect" for key in entry.model_extra or {}]
        tags = {"tags": entry.tags} if entry.tags else {}
        for url, values in _expanded(entry, path, MAX_SECTIONS - len(found)):
            fields = _renamed(tags | entry.extra_attributes | values, warnings)
            start = url.removesuffix("$").replace("\\.", ".").replace("\\/", "/")
            glob = start if url.endswith("$") else _prefix_glob(start)
            boost = _boost(entry.page_rank)
            found.append(StartUrl(start, glob, boost, fields, entry.selectors_key, entry.scrape))
    return found


def _expanded(entry: _Given, path: str, room: int) -> Iterator[tuple[str, dict[str, str]]]:
    """A URL for each combination of its variables' values."""
    choices: dict[str, list[str]] = {}
    for name in _VARIABLE.findall(entry.url):
        if not (isinstance(listed := entry.variables.get(name), list) and listed):
            raise ConfigError(f"{path}.variables.{name}: list its values, as scripts are not run")
        choices[name] = list(map(str, listed))
    if prod(map(len, choices.values())) > room:
        raise ConfigError(f"{path}: there are more than {MAX_SECTIONS:,} start URLs")
    pieces = _VARIABLE.split(entry.url)
    for combination in product(*choices.values()):
        values = dict(zip(choices, combination, strict=True))
        yield "".join(values[it] if at % 2 else it for at, it in enumerate(pieces)), values


def _renamed(fields: dict[str, Any], warnings: list[str]) -> dict[str, Any]:
    taken = list(filter(is_reserved, fields))
    warnings += [f"{it!r} is a field of Scrapix, so yours is named 'site_{it}'" for it in taken]
    return {f"site_{name}" if name in taken else name: value for name, value in fields.items()}


def _prefix_glob(url: str) -> str:
    address = url.partition("#")[0]
    return address + ("**" if address.count("/") > 2 else "/**")


def _boost(page_rank: float) -> float | None:
    """Keeps the order of the ranks, with 0 as no boost."""
    factor = min(1 + abs(page_rank) / 10, MAX_BOOST)
    return round(factor if page_rank > 0 else 1 / factor, 4) if page_rank else None
