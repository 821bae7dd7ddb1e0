"""Checks a caller's config, so that it cannot reach the server's files, secrets or network."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

import orjson

from scrapix_scrapy.api.errors import ApiError
from scrapix_scrapy.api.settings import MAX_BROWSER_PAGES, Settings
from scrapix_scrapy.config.browser import find_chromium
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.docsearch import from_docsearch, is_docsearch
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.features import Ocr
from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.config.needs import require_endpoint, require_needs, require_ocr
from scrapix_scrapy.config.scraping import ViewOptions
from scrapix_scrapy.config.typescript import upgrade
from scrapix_scrapy.errors import ConfigError, ScrapixError
from scrapix_scrapy.guard import AddressRefusedError, Guard
from scrapix_scrapy.jobs.submitted import Kind, SubmittedJob
from scrapix_scrapy.stores.index import open_index

_VARIABLE = re.compile(rb"\$\{[A-Za-z_]")
_PATTERN = re.compile(rb'"pattern":"|"patternProperties":')


class Admission:
    def __init__(self, settings: Settings, guard: Guard) -> None:
        self._settings, self._guard = settings, guard

    def submitted(
        self, given: object, kind: Kind = "crawl", *, probes: bool = True
    ) -> tuple[SubmittedJob, list[str]]:
        """The job to submit, and warnings for the caller. It blocks on DNS lookups.

        Without `probes`, a refused address or an index that is down fails the job instead.
        """
        config, warnings, uses_own_index = self._load(given, kind)
        self._refuse_operator_options(config)
        if probes:
            self._check_addresses(config)
        require_needs(config, self._settings)
        if config.crawler_type != "http" and not self._settings.scrapyd_urls:
            find_chromium(self._settings.chrome_path)
        checked = config.model_dump(mode="json", exclude_unset=True)
        if archive_url := self._settings.scrapix_archive_url:
            checked["archive"] = checked.get("archive", {}) | {"url": archive_url}
        networks, own_services = list(self._guard.networks), list(self._guard.own_services)
        if probes and config.meilisearch and not uses_own_index:
            self._check_index(config)
        return SubmittedJob(kind, checked, networks, own_services, uses_own_index), warnings

    def resubmitted(self, earlier: SubmittedJob) -> SubmittedJob:
        """Under today's address guard."""
        self._check_addresses(earlier.config(self._settings))
        networks, own_services = list(self._guard.networks), list(self._guard.own_services)
        return replace(earlier, networks=networks, own_services=own_services)

    def _load(self, given: object, kind: Kind) -> tuple[CrawlConfig, list[str], bool]:
        # The loader would take text for a path, and fill in variables.
        if not isinstance(given, dict):
            raise ConfigError("the config must be one JSON object")
        if _VARIABLE.search(_as_json(given)) and kind == "crawl":
            raise ConfigError("a config sent to the server cannot name a variable with ${NAME}")
        own = from_docsearch(given, has_meilisearch=True)[1] if is_docsearch(given) else given
        server = upgrade(own)[0].get("meilisearch")
        names_server = isinstance(server, dict) and not all(
            server.get(key) is None for key in ("url", "api_key")
        )
        public = Environment(
            respect_robots=self._settings.respect_robots,
            meilisearch_url=self._settings.meilisearch_url,
            scrapix_index_backend=self._settings.scrapix_index_backend,
        )
        # The server builds the other kinds from a caller's text, in which `${NAME}` is only text.
        source, overrides = (given, None) if kind == "crawl" else ({}, given)
        loaded = load_config(source, overrides, public)
        return loaded.config, loaded.warnings, not names_server

    def _refuse_operator_options(self, config: CrawlConfig) -> None:
        # Another package's driver connects without the address guard, and may open local files.
        backend = config.index_backend
        if backend and (backend.options or backend.name != self._settings.scrapix_index_backend):
            raise ConfigError("index_backend: the server decides the back end and its options")
        if config.archive.url:
            raise ConfigError("archive.url: the server decides where its archive is")
        embeddings, extraction = config.features.embeddings, config.features.ai_extraction
        if embeddings and embeddings.is_local and embeddings.model:
            raise ConfigError("features.embeddings.model: a caller cannot name a local model")
        # They would be matched by Python's own engine, whose running time has no bound.
        if extraction and _PATTERN.search(orjson.dumps(extraction.schema_)):
            raise ConfigError("features.ai_extraction.schema: a caller's cannot hold a pattern")
        if config.concurrency.browser_pool_size > MAX_BROWSER_PAGES:
            raise ConfigError(f"concurrency.browser_pool_size: at most {MAX_BROWSER_PAGES} here")

    def _check_addresses(self, config: CrawlConfig) -> None:
        crawled = config.rewriter.crawled
        self.check_urls("start_urls", map(crawled, config.start_urls))
        self.check_urls("sitemap.urls", map(crawled, config.sitemap.urls if config.sitemap else ()))
        if config.auth and config.auth.form:
            self.check_urls("auth.form.url", [crawled(config.auth.form.url)])
        self.check_urls("webhooks", (webhook.url for webhook in config.webhooks))
        self.check_urls("proxy", chain.from_iterable(config.proxy.tiers if config.proxy else ()))
        server = config.meilisearch
        if server and server.url.rstrip("/") not in self._guard.own_services:
            self.check_urls("meilisearch.url", [server.url])

    def check_view(self, options: ViewOptions) -> None:
        """It may run a program, so it blocks."""
        if options.wants_ai:
            require_endpoint("ai", self._settings)
        require_ocr(Ocr() if options.ocr else None, self._settings)

    def check_browser(self) -> None:
        try:
            find_chromium(self._settings.chrome_path)
        except ConfigError as error:
            raise ApiError(500, str(error), "render_js_unavailable") from None

    def check_urls(self, name: str, urls: Iterable[str]) -> None:
        """For a quick, clear refusal. Each connection is checked again as it is made."""
        hosts = [urlsplit(url).hostname or "" for url in urls]
        if len(hosts) > (limit := self._settings.scrapix_max_urls):
            raise ConfigError(f"{name}: at most {limit} URLs in one request")
        try:
            with ThreadPoolExecutor(16) as threads:
                list(threads.map(self._guard.check, set(hosts)))
        except AddressRefusedError as refusal:
            raise ConfigError(f"{name}: {refusal}") from None

    def _check_index(self, config: CrawlConfig) -> None:
        try:
            with closing(open_index(config, self._settings.state_dir)) as index:
                index.check()
        except ScrapixError as error:
            raise ConfigError(f"meilisearch: {error}") from None


def _as_json(given: dict[str, Any]) -> bytes:
    try:
        return orjson.dumps(given)
    except TypeError:
        raise ConfigError("the config is nested too deeply") from None
