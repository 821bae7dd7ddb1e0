"""From a file, JSON text or a dict to a checked config."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.docsearch import from_docsearch, is_docsearch
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.features import is_on
from scrapix_scrapy.config.fields import Glob
from scrapix_scrapy.config.glob_advice import glob_advice
from scrapix_scrapy.config.typescript import upgrade
from scrapix_scrapy.errors import ConfigError

MAX_CONFIG_BYTES = 16 * 2**20
MAX_NESTING = 64

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class LoadedConfig:
    config: CrawlConfig
    warnings: list[str]
    was_upgraded: bool
    """Whether it came in a shape of the TypeScript Scrapix."""
    was_docsearch: bool = False
    """Whether it was written for DocSearch's scraper or for docs-scraper."""


def load_config(
    source: ConfigSource,
    overrides: Mapping[str, Any] | None = None,
    environment: Environment | None = None,
) -> LoadedConfig:
    """Read a config. `overrides` win over it, and it wins over the environment.

    Variables are expanded in the config only, and not in `overrides`.
    """
    given = expand_variables(read_config(source), ())
    environment, notes = environment or Environment.read(), list[str]()
    if was_docsearch := is_docsearch(given):
        translated, own, notes = from_docsearch(
            given, has_meilisearch=bool(environment.meilisearch_url)
        )
        given = _extended(translated, own)
    current, warnings = upgrade(given)
    warnings += notes
    defaults = environment.config_defaults(merge(current, overrides or {}))
    try:
        config = CrawlConfig.model_validate(merge(merge(defaults, current), overrides or {}))
    except ValidationError as error:
        raise ConfigError(_describe(error)) from None
    _refuse_two_splits(config)
    warnings += _unknown_keys(config, ())
    warnings += _useless_globs(config, (), config)
    if config.meilisearch and config.meilisearch.primary_key != "uid":
        warnings.append("meilisearch.primary_key has no effect: ids are always `uid`")
    if config.crawler_type == "http" and config.browser.model_fields_set:
        warnings.append('`browser` has no effect unless crawler_type is "browser" or "auto"')
    features = config.features
    if all(map(is_on, (features.docsearch, features.chunks, features.embeddings))):
        warnings.append("on pages with DocSearch records, those get vectors and the chunks do not")
    if config.recrawl.model_fields_set == {"max_age_days"}:
        warnings.append('recrawl.max_age_days has no effect unless recrawl.strategy is "adaptive"')
    return LoadedConfig(config, warnings, current != given, was_docsearch)


def _extended(translated: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Our keys in a DocSearch config win, but their lists add to those that it gave."""
    merged = merge(translated, own)
    for key, value in own.items():
        if isinstance(value, list) and isinstance(translated.get(key), list):
            merged[key] = value + translated[key]
        elif isinstance(value, dict) and isinstance(translated.get(key), dict):
            merged[key] = _extended(translated[key], value)
    return merged


def read_config(source: ConfigSource) -> dict[str, Any]:
    """The JSON object in a file or in text, as it was written."""
    if isinstance(source, Mapping):
        return dict(source)
    if isinstance(source, str) and source.lstrip("\ufeff \t\r\n").startswith(("{", "[")):
        return _parse(source.encode(errors="replace"), "the config")
    try:
        with Path(source).expanduser().open("rb") as file:
            return _parse(file.read(MAX_CONFIG_BYTES + 1), os.fspath(source))
    except OSError as error:
        raise ConfigError(f"cannot read {os.fspath(source)}: {error.strerror}") from None


def _parse(data: bytes, name: str) -> dict[str, Any]:
    if len(data) > MAX_CONFIG_BYTES:
        raise ConfigError(f"{name} is larger than {MAX_CONFIG_BYTES // 2**20} MB")
    try:
        parsed = json.loads(data, object_pairs_hook=_object_without_repeats)
    except json.JSONDecodeError as error:
        found = repr(error.doc[error.pos]) if error.pos < len(error.doc) else "the end"
        raise ConfigError(
            f"{name} is not valid JSON: line {error.lineno}, column {error.colno}: "
            f"{error.msg} (found {found})"
        ) from None
    except UnicodeDecodeError as error:
        raise ConfigError(f"{name} is not UTF-8 or UTF-16 text (byte {error.start})") from None
    except (RecursionError, ValueError):
        raise ConfigError(f"{name} is nested too deeply, or holds a huge number") from None
    if not isinstance(parsed, dict):
        raise ConfigError(f"{name} must be one JSON object")
    return parsed


def _object_without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ConfigError(f"the key {key!r} is given twice in one object: keep one")
    return dict(pairs)


def expand_variables(value: Any, path: tuple[str | int, ...]) -> Any:
    if len(path) > MAX_NESTING:
        raise ConfigError(f"{path[0]}: nested more than {MAX_NESTING} deep")
    if isinstance(value, Mapping):
        return {key: expand_variables(item, (*path, key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [expand_variables(item, (*path, at)) for at, item in enumerate(value)]
    if not isinstance(value, str):
        return value
    try:
        return re.sub(r"\$\{([A-Za-z_]\w*)\}", lambda match: os.environ[match[1]], value)
    except KeyError as missing:
        raise ConfigError(
            f"{_json_path(path)}: the environment variable {missing.args[0]} is not set"
        ) from None


def merge(base: Mapping[str, Any], winner: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in winner.items():
        if isinstance(value, Mapping) and isinstance(merged.get(key), Mapping):
            merged[key] = merge(merged[key], value)
        elif value is not None:
            merged[key] = value
    return merged


def _json_path(path: tuple[str | int, ...]) -> str:
    # Pydantic names the branches of a union in its paths, always with brackets.
    steps = [step for step in path if isinstance(step, int) or "[" not in step]
    joined = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    return joined.removeprefix(".") or "config"


def _describe(error: ValidationError) -> str:
    problems: dict[str, str] = {}
    for problem in error.errors():
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "model_type":
            message = "must be an object"
        elif problem["type"] == "missing":
            name = str(problem["loc"][-1])
            typos = get_close_matches(name, map(str, problem["input"]), n=1, cutoff=0.75)
            message = "is required" + (f" (found {typos[0]!r})" if typos else "")
        problems.setdefault(_json_path(problem["loc"]), message)
    return "; ".join(f"{path}: {message}" for path, message in list(problems.items())[:5])


def _refuse_two_splits(config: CrawlConfig) -> None:
    """Splits may share a config only where their globs say which pages get which.

    DocSearch records can carry a page's chunks, so those two go together.
    """
    features = config.features
    everywhere = [
        f"features.{name}"
        for name in ("block_split", "docsearch", "chunks")
        if is_on(feature := getattr(features, name))
        and not (feature.include_pages or feature.exclude_pages)
    ]
    if len(everywhere) > 1 and "features.block_split" in everywhere:
        raise ConfigError(f"{' and '.join(everywhere)} each split every page: enable one")


def _unknown_keys(value: object, path: tuple[str | int, ...]) -> Iterator[str]:
    if isinstance(value, list):
        for at, item in enumerate(value):
            yield from _unknown_keys(item, (*path, at))
    if not isinstance(value, BaseModel):
        return
    known = {field.alias or name: name for name, field in type(value).model_fields.items()}
    for key in value.model_extra or {}:
        if key != "$schema":
            nearest = get_close_matches(key, known, n=1, cutoff=0)[0]
            yield f"unknown key {_json_path((*path, key))!r} has no effect; nearest is {nearest!r}"
    for key, name in known.items():
        yield from _unknown_keys(getattr(value, name), (*path, key))


def _useless_globs(
    value: object, path: tuple[str | int, ...], config: CrawlConfig
) -> Iterator[str]:
    if isinstance(value, list):
        for at, item in enumerate(value):
            yield from _useless_globs(item, (*path, at), config)
    if not isinstance(value, BaseModel):
        return
    for name, field in type(value).model_fields.items():
        inner, item = (*path, field.alias or name), getattr(value, name)
        if field.annotation != list[Glob]:
            yield from _useless_globs(item, inner, config)
            continue
        for glob in item:
            if advice := glob_advice(glob, config):
                yield f"{_json_path(inner)}: {glob!r} {advice}"


def placeholder_keys(spider: str) -> dict[str, Any]:
    """For a config with no start URLs. The spider's may differ from run to run, so name no job."""
    index_uid = re.sub(r"[^A-Za-z0-9_-]", "-", spider)
    return {"start_urls": ["http://localhost/"], "index_uid": index_uid, "source": spider}


def overrides_from_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a config that command-line options and spider arguments can set."""
    overrides = {
        name: options[name]
        for name in ("start_urls", "index_uid", "max_pages", "max_depth")
        if options.get(name) not in (None, [])
    }
    if (concurrency := options.get("concurrency")) is not None:
        overrides["concurrency"] = {"max_concurrent_requests": concurrency}
    if (delay_ms := options.get("delay_ms")) is not None:
        overrides["rate_limit"] = {"per_domain_delay_ms": delay_ms}
    if user_agent := options.get("user_agent"):
        overrides["user_agents"] = [user_agent]
    return overrides
