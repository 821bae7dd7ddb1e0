"""Fetching a page now, as its site's config would, to show what is kept and what is dropped."""

import asyncio
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple, Self

from scrapy.crawler import Crawler
from scrapy.http import Response

from scrapix_scrapy.config.browser import find_chromium
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.content.documents import applies
from scrapix_scrapy.content.dropped import dropped_text
from scrapix_scrapy.content.files import FileText, name_pages
from scrapix_scrapy.content.files.types import feature_for
from scrapix_scrapy.content.line_diff import line_diff
from scrapix_scrapy.content.page import ParsedPage, read_page
from scrapix_scrapy.content.parse import read
from scrapix_scrapy.content.source import decode
from scrapix_scrapy.content.template import Template
from scrapix_scrapy.errors import ConfigError, PageRefusedError
from scrapix_scrapy.inspection.causes import Cause, cause_of
from scrapix_scrapy.inspection.robots import forbidding_line
from scrapix_scrapy.inspection.sites import Site
from scrapix_scrapy.jobs import background
from scrapix_scrapy.jobs.joining import JobOptions
from scrapix_scrapy.jobs.ownership import GENERIC_SPIDER
from scrapix_scrapy.middlewares.headers import HeadersMiddleware
from scrapix_scrapy.parsing.files import convert_file
from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.scrape.body import check_size
from scrapix_scrapy.scrape.fetch import Fetched, Fetcher
from scrapix_scrapy.scrape.scraper import PARSE_SECONDS
from scrapix_scrapy.stores.templates import TemplateStore
from scrapix_scrapy.urls.identity import origin, route_of
from scrapix_scrapy.worker.fetch import media
from scrapix_scrapy.worker.fetch.admission import FORBIDDEN
from scrapix_scrapy.worker.fetch.failures import describe
from scrapix_scrapy.worker.fetch.header_links import with_header_links
from scrapix_scrapy.worker.fetch.responses import is_transient
from scrapix_scrapy.worker.fetch.robots import MAX_ROBOTS_BYTES
from scrapix_scrapy.worker.page.refusals import index_refusal, robots_directives
from scrapix_scrapy.worker.page.results import NO_TEXT
from scrapix_scrapy.worker.spec import JobSpec

Json = dict[str, Any]

_SETTINGS = {"LOGSTATS_INTERVAL": 0, "METAREFRESH_MAXDELAY": 1, "RETRY_ENABLED": False}
_META = {"verbatim_url": True}
_ALLOWED = "it would be indexed, if a crawl reaches it and it is no duplicate or soft 404"


class _Kind(NamedTuple):
    content_type: str
    media_type: str
    name: str


class _Read(NamedTuple):
    page: ParsedPage
    markdown: str
    dropped: list[str]


def fetch_now(
    site: Site, url: str, config: CrawlConfig | None, environment: Environment, stored: Json | None
) -> Json:
    """`config` is the site's whole config, if it is at hand, and `stored` the indexed page.

    It blocks. A site that does not answer is a result, and not an error.
    """
    warnings = [] if config else _missing_secrets(site)
    config = config or site.config
    if config.auth and config.auth.form:
        warnings.append("only a crawl logs in with auth.form, so this page is fetched without")
    if site.spider != GENERIC_SPIDER:
        warnings.append(f"read without the callbacks and pipelines of the spider {site.spider}")
    if config.crawler_type != "http":
        find_chromium(environment.chrome_path)
    live = background.submit(_LiveFetch(site, url, config, environment, warnings).run()).result()
    if stored and stored["markdown"] and "markdown" in live and _stores_markdown(config, url):
        live["diff"] = line_diff(live["url"], stored["markdown"], live["markdown"])
    return live | ({"warning": "; ".join(warnings)} if warnings else {})


def _stores_markdown(config: CrawlConfig, url: str) -> bool:
    return applies(config.features.markdown, url, config)


def _missing_secrets(site: Site) -> list[str]:
    shown = site.job.record.config if site.job else {}
    advice = "a job's record holds no secret: give the config with -f, or save it on the server"
    if shown.get("proxy"):
        raise ConfigError(f"this site is fetched only through its proxy, and {advice}")
    names = " and ".join(name for name in ("auth", "headers") if shown.get(name))
    return [f"fetched without the config's {names}, as {advice}"] if names else []


class _LiveFetch:
    def __init__(
        self,
        site: Site,
        url: str,
        config: CrawlConfig,
        environment: Environment,
        warnings: list[str],
    ) -> None:
        self._site, self._url, self._config = site, url, config
        self._environment, self._warnings = environment, warnings
        self._scope, self._out_of_scope = site.scope_under(config), site.refusal(url, config)
        rules = TemplateStore(site.state.store, site.id).learnt().rules
        self._template = Template.from_json(rules) if rules else Template()
        self._agent = (config.user_agents or [environment.user_agent])[0]
        self._fetcher = Fetcher(config, environment)
        self._live: Json = {"url": config.rewriter.public(url)}

    async def run(self) -> Json:
        await self._fetcher.open(_SETTINGS, {_site_headers(self._config): 710})
        try:
            forbidden, line = await self._robots_refusal()
            found = await self._fetch_and_read()
        finally:
            await self._fetcher.close()
        # In the order in which a crawl meets them.
        reason = self._out_of_scope or forbidden or found
        cause = cause_of(reason, self._url, self._config) if reason else Cause()
        if line and reason == forbidden:
            cause = cause._replace(rule=line)
        outcome = {"would_index": not reason, "reason": reason or _ALLOWED}
        return self._live | outcome | {name: it for name, it in cause._asdict().items() if it}

    async def _fetch(self, url: str, *, render: bool) -> Fetched:
        try:
            return await self._fetcher.fetch(url, render=render, page_meta=_META)
        except Exception as error:
            is_large = "DOWNLOAD_MAXSIZE" in str(error) or "Cancelled" in type(error).__name__
            reason = "too large: over MAX_BODY_SIZE_MB" if is_large else describe(error)
            raise PageRefusedError(reason) from error

    async def _robots_refusal(self) -> tuple[str, str | None]:
        """The reason, if there is one, and the line behind it."""
        if not self._config.rate_limit.respect_robots_txt:
            return "", None
        try:
            response = (await self._fetch(origin(self._url) + "/robots.txt", render=False)).response
        except PageRefusedError as error:
            return f"robots.txt is unavailable: {error}", None
        if is_transient(response.status):
            return f"robots.txt is unavailable: HTTP {response.status}", None
        body = response.body[:MAX_ROBOTS_BYTES] if response.status < 300 else b""
        text = body.decode("utf-8-sig", errors="replace")
        line = await asyncio.to_thread(forbidding_line, text, self._url, self._agent)
        return FORBIDDEN if line else "", line

    async def _fetch_and_read(self) -> str:
        """Fills in what the page holds. Returns why it would not be indexed, or nothing."""
        site, config = self._site, self._config
        try:
            fetched = await self._fetch(self._url, render=config.crawler_type != "http")
            response = fetched.response
            self._warnings += filter(None, [fetched.warning])
            self._live["url"] = config.rewriter.public(response.url)
            self._live["http_status"] = response.status
            found = await self._read(response) if fetched.is_success else None
        except PageRefusedError as refusal:
            return str(refusal)
        if found:
            self._live |= {
                "title": found.page.title,
                "markdown": found.markdown,
                "dropped": found.dropped,
                "document_count": len(found.page.documents),
            }
        if site.key_of(response.url) != site.key_of(self._url):
            return f"redirects to {response.url}"
        if not fetched.is_success:
            return f"HTTP {response.status}"
        if found is None:
            return f"not a page: {media.media_type(response)}"
        page = with_header_links(found.page, response)
        return await asyncio.to_thread(self._refusal, response, page)

    def _refusal(self, response: Response, page: ParsedPage) -> str:
        config, key_of = self._config, self._site.key_of
        if page.refresh and key_of(page.refresh) != key_of(response.url):
            return f"redirects to {page.refresh}"
        directives = robots_directives(response, page.robots, self._agent)
        if reason := index_refusal(config, self._scope, response, directives, any_url=False):
            return reason
        canonical = config.rewriter.crawled(page.canonical or self._url)
        is_another = key_of(canonical) != key_of(self._url) and not route_of(self._url)
        if is_another and (entry := self._site.entry(canonical)) and entry.documents:
            self._warnings.append("a crawl does index it if its text is unlike that page's")
            return f"duplicate of {canonical}, its canonical URL"
        return "" if page.documents else NO_TEXT

    async def _read(self, response: Response) -> _Read | None:
        """None for a type of response that the config does not read."""
        config, media_type = self._config, media.media_type(response)
        check_size(response.body, media_type, self._environment)
        feature, name = feature_for(media_type), media.file_name(response)
        is_file = feature and applies(getattr(config.features, feature), response.url, config)
        is_chosen = config.response_filter and media.passes_filter(config.response_filter, response)
        if not (is_file or is_chosen or media_type in media.READABLE_TYPES):
            return None
        with closing(ParserPool(Parser(config), 1, PARSE_SECONDS, [])) as pool:
            source: bytes | FileText = response.body
            if is_file:
                if (file := await pool.run(convert_file, response.body, media_type, False)) is None:
                    return None
                if file.scanned:
                    self._warnings.append(f"shown without {name_pages(file.scanned)} (scanned)")
                source = replace(file, name=name)
            kind = _Kind(media.header(response, "Content-Type"), media_type, name)
            return await pool.run(_parse, source, kind, response.url, self._template)


def _parse(
    parser: Parser, source: bytes | FileText, kind: _Kind, url: str, template: Template
) -> _Read:
    """Runs in a parser process."""
    config, media_type = parser.config, kind.media_type
    text = decode(source, kind.content_type, kind.name) if isinstance(source, bytes) else source
    page = read_page(text, url, config, media_type, template=template)
    kept = read(text, url, config, media_type, {"markdown"}, template=template)
    if not (isinstance(text, str) and kept.syntax == "html"):
        return _Read(page, kept.markdown, [])
    dropped = dropped_text(text, url, config.options_for(url).content, template)
    return _Read(page, kept.markdown, dropped)


def _site_headers(config: CrawlConfig) -> type:
    class SiteHeadersMiddleware(HeadersMiddleware):
        @classmethod
        def from_crawler(cls, crawler: Crawler) -> Self:
            return cls(JobSpec(config, JobOptions(), ""), crawler.settings["USER_AGENT"] or "")

    return SiteHeadersMiddleware
