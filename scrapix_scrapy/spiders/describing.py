"""From a spider and its arguments to the job that it runs."""

import json
import logging
import re
from collections.abc import Mapping
from dataclasses import fields
from inspect import signature
from pathlib import Path
from typing import Any

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.spiders import SitemapSpider

from scrapix_scrapy._compat import has_default_callback
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.loading import load_config, placeholder_keys, read_config
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.jobs.joining import JobOptions
from scrapix_scrapy.spiders.arguments import CONFIG_ARGUMENTS, config_overrides, is_true
from scrapix_scrapy.worker.spec import JobSpec

logger = logging.getLogger(__name__)

PREFIX = "scrapix_"
"""Any of our arguments may have it, to keep clear of a spider's own."""
_JOB_ARGUMENTS = {"reextract", *(each.name for each in fields(JobOptions))} - {"only"}
_SURELY_OURS = {"index_uid", "meilisearch", "index_backend", "index_strategy"}


def describe_subclass(
    spider: Any, arguments: Mapping[str, Any], environment: Environment
) -> JobSpec:
    """For a ScrapixSpider, ours or a user's."""
    is_generic = type(spider).__module__.startswith("scrapix_scrapy.")
    # Only our own spiders can be given single pages. To any other, `only` is its own argument.
    names = _JOB_ARGUMENTS | CONFIG_ARGUMENTS | ({"config", "only"} if is_generic else {"config"})
    ours, own = _split(arguments, names)
    has_parse = has_default_callback(spider) or isinstance(spider, SitemapSpider)
    source, has_start_urls = ours.get("config") or spider.config, True
    if isinstance(source, CrawlConfig):
        config = source
    else:
        given = read_config(source or spider.settings["SCRAPIX_CONFIG"] or {})
        overrides = config_overrides(ours)
        if not (has_parse or is_generic or "start_urls" in given | overrides) and spider.start_urls:
            overrides["start_urls"] = list(spider.start_urls)
        has_own_start = not is_generic and (has_parse or _has_own_start(spider))
        if has_own_start and "start_urls" not in given | overrides:
            given, has_start_urls = placeholder_keys(spider.name) | given, False
        elif not given and "start_urls" not in overrides:
            raise ConfigError("give a crawl config with -a config=FILE, or a site with -a url=URL")
        config = _load(given, overrides, environment)
    return _checked(
        JobSpec(
            config,
            JobOptions.from_arguments(ours),
            spider._reads_archive_of or spider.name,
            is_true("reextract", ours.get("reextract", spider.reextract)),
            spider._consumer,
            kind="generic" if is_generic else "subclass",
            arguments={} if is_generic else own,
            has_parse=has_parse,
            has_start_urls=has_start_urls,
            allowed_domains=tuple(filter(None, getattr(spider, "allowed_domains", None) or ())),
        )
    )


def describe_plain(
    crawler: Crawler, arguments: Mapping[str, Any], environment: Environment
) -> JobSpec:
    """For a spider that knows nothing of us. A name that its class uses is its own argument."""
    spider = crawler.spider
    assert spider
    kind = type(spider)
    declared = {name for name in _JOB_ARGUMENTS if hasattr(kind, name)}
    declared |= signature(kind.__init__).parameters.keys()
    attribute = _as_our_config(getattr(spider, "config", None))
    ours, own = _split(arguments, _JOB_ARGUMENTS - declared | ({"config"} if attribute else set()))
    source = arguments.get(f"{PREFIX}config") or attribute or crawler.settings["SCRAPIX_CONFIG"]
    if isinstance(source, CrawlConfig):
        config, has_start_urls = source, True
    else:
        given = read_config(source or {})
        if not (has_start_urls := "start_urls" in given):
            given = placeholder_keys(spider.name) | given
        config = _load(given, {}, environment)
    return _checked(
        JobSpec(
            config,
            JobOptions.from_arguments(ours),
            spider.name,
            is_true("reextract", ours.get("reextract", False)),
            kind="plain",
            arguments=own,
            has_parse=True,
            has_config=source is not None,
            has_start_urls=has_start_urls,
        )
    )


def _split(arguments: Mapping[str, Any], names: set[str]) -> tuple[dict[str, Any], dict[str, str]]:
    """Our arguments, and the spider's own as text. scrapyd's begin with an underscore."""
    ours, own = {}, {}
    for name, value in arguments.items():
        if name.startswith(PREFIX):
            if (short := name.removeprefix(PREFIX)) not in _JOB_ARGUMENTS | names | {"config"}:
                raise ConfigError(f"there is no argument {name} for this spider")
            ours[short] = value
        elif name in names:
            ours.setdefault(name, value)
        elif not name.startswith("_"):
            own[name] = value if isinstance(value, str) else json.dumps(value, default=_describe)
    return ours, own


def _describe(value: object) -> object:
    """An object's default repr holds its address, which would make each run another job."""
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def _has_own_start(spider: Spider) -> bool:
    owners = (kind for kind in type(spider).__mro__ if "start" in vars(kind))
    return any(
        kind is not Spider and not kind.__module__.startswith("scrapix_scrapy.") for kind in owners
    )


def _as_our_config(value: object) -> CrawlConfig | dict[str, Any] | None:
    """Many spiders have a `config` of their own, so only one that has our keys counts."""
    if isinstance(value, CrawlConfig):
        return value
    if not isinstance(value, Mapping | str | Path):
        return None
    try:
        given = read_config(value)
    except ConfigError as error:
        logger.warning(
            "The spider's `config` is taken as its own, and not a crawl config: %s", error
        )
        return None
    is_ours = given.keys() & _SURELY_OURS or given.keys() <= CrawlConfig.model_fields.keys()
    return given if given and is_ours else None


def _load(
    given: Mapping[str, Any], overrides: Mapping[str, Any], environment: Environment
) -> CrawlConfig:
    loaded = load_config(given, overrides, environment)
    for warning in loaded.warnings:
        logger.warning("%s", warning)
    return loaded.config


def _checked(spec: JobSpec) -> JobSpec:
    config = spec.config
    if spec.from_archive and spec.options.only is not None:
        raise ConfigError("only fetches pages from the site, so it cannot go with reextract")
    if (config.auth or config.headers) and not (spec.has_start_urls or config.allowed_domains):
        raise ConfigError(
            "`auth` and `headers` are sent only to the config's own hosts: "
            "give it `start_urls` or `allowed_domains`"
        )
    return spec
