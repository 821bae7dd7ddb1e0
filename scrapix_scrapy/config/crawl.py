"""The crawl config."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from scrapix_scrapy.config.browser import Browser
from scrapix_scrapy.config.features import Content, Features, default_features
from scrapix_scrapy.config.fetching import (
    Auth,
    Concurrencies,
    Proxy,
    RateLimit,
    Recrawl,
    Sitemap,
    UrlPatterns,
    UrlRewrite,
)
from scrapix_scrapy.config.fields import (
    Count,
    HeaderName,
    HeaderValue,
    HttpUrl,
    IndexUid,
    JmesPath,
    Language,
    PositiveCount,
    Section,
)
from scrapix_scrapy.config.sections import MAX_SECTIONS, PageOptions, SiteSection, page_options
from scrapix_scrapy.config.services import Ai, Archive, IndexBackend, Meilisearch
from scrapix_scrapy.config.webhooks import Webhook
from scrapix_scrapy.urls.rewrite import Rewriter

NAMESPACE_MARK = "#spider:"
"""Joins a config's plain owner and a run's identity. An owner made from a URL has no `#`."""


class CrawlConfig(Section):
    """One site, and the index that follows it."""

    start_urls: Annotated[list[HttpUrl], Field(min_length=1)]
    """Where the crawl starts. Patterns do not filter these."""
    index_uid: IndexUid | None = None
    """The index to write. The default is made from the first start URL."""
    source: Annotated[str, Field(min_length=1)] | None = None
    """A tag on every document, and the name of their owner."""
    crawler_type: Literal["http", "browser", "auto"] = "http"
    """`browser` renders every HTML page, and `auto` those that come with next to no text."""
    browser: Browser = Field(default_factory=Browser)
    max_depth: Count | None = None
    """The most links between a start URL and a page. Unset, MAX_DEPTH or 100."""
    max_pages: PositiveCount | None = None
    """The most pages that a job fetches."""
    max_query_variants: PositiveCount = 10_000
    """The most URLs with one path and different queries."""
    allowed_domains: list[str] = Field(default=[])
    """The hosts to crawl. The default is those of the start URLs."""
    url_patterns: UrlPatterns = Field(default_factory=UrlPatterns)
    url_rewrite: UrlRewrite | None = None
    sitemap: Sitemap | None = None
    """Unset, sitemaps are read unless the config has `max_depth`."""
    response_filter: JmesPath | None = None
    """Which responses to index: JMESPath over url, status, headers and content_type."""
    concurrency: Concurrencies = Field(default_factory=Concurrencies)
    rate_limit: RateLimit = Field(default_factory=RateLimit)
    proxy: Proxy | None = None
    headers: dict[HeaderName, HeaderValue] = Field(default={}, repr=False)
    """Sent with every request to the site's own hosts."""
    user_agents: list[HeaderValue] = Field(default=[])
    """Used in turn. The first is the one that robots.txt is read for."""
    auth: Auth | None = None
    content: Content = Field(default_factory=Content)
    sections: Annotated[list[SiteSection], Field(max_length=MAX_SECTIONS)] = Field(default=[])
    """Parts of the site that have their own rank, fields or selectors."""
    language: Language | None = None
    """The `language` of every page, such as `de`, whatever the page declares or seems to be."""
    features: Features = Field(default_factory=default_features)
    """Unset, `metadata` and `markdown` are on."""
    recrawl: Recrawl = Field(default_factory=Recrawl)
    index_strategy: Literal["update", "replace"] = "update"
    """`update` removes pages that are gone; `replace` also those that the crawl did not reach."""
    max_removed_fraction: Annotated[float, Field(ge=0, le=1)] = 0.1
    """A job that would remove more than this share, and more than 10 pages, fails instead."""
    max_failed_fraction: Annotated[float, Field(ge=0, le=1)] = 0.5
    """A job fails if more than this share of its pages fail or are held back. 404s do not count."""
    meilisearch: Meilisearch | None = None
    """Write to Meilisearch. With no other index configured, the embedded one is used."""
    index_backend: IndexBackend | None = None
    """Write to another back end, in place of `meilisearch`."""
    archive: Archive = Field(default_factory=Archive)
    ai: Ai = Field(default_factory=Ai)
    webhooks: Annotated[list[Webhook], Field(max_length=20)] = Field(default=[])

    # Not keys: jobs/ownership.py sets them for a run.
    _identity: str = ""
    _is_namespaced: bool = False

    @model_validator(mode="before")
    @classmethod
    def _replace_index_alias(cls, data: Any) -> Any:
        if not isinstance(data, dict) or data.get("replace_index") is None:
            return data
        data = dict(data)
        strategy = cls._strategy_from_bool(data.pop("replace_index"))
        if cls._strategy_from_bool(data.get("index_strategy")) not in (None, strategy):
            raise ValueError("`index_strategy` and `replace_index` disagree: keep one")
        return data | {"index_strategy": strategy}

    @field_validator(
        "index_strategy", mode="before", json_schema_input_type=Literal["update", "replace"] | bool
    )
    @classmethod
    def _strategy_from_bool(cls, value: Any) -> Any:
        if isinstance(value, bool):
            return "replace" if value else "update"
        return value

    @model_validator(mode="after")
    def _has_one_index(self) -> Self:
        if self.meilisearch and self.index_backend:
            raise ValueError("`meilisearch` and `index_backend` each choose the index: keep one")
        return self

    @property
    def rewriter(self) -> Rewriter:
        rewrite = self.url_rewrite
        return Rewriter(rewrite.from_, rewrite.to) if rewrite else Rewriter()

    @property
    def index(self) -> str:
        """The uid of the index, given or derived."""
        address = re.sub(r"^https?://(www\.)?", "", self.rewriter.public(self.start_urls[0]))
        return self.index_uid or re.sub(r"[^A-Za-z0-9]+", "-", address).strip("-")[:511]

    @property
    def owner(self) -> str:
        """Whose documents these are, among the configs and spiders that share the index."""
        first = self.rewriter.public(self.start_urls[0])
        plain = self.source or re.split(r"[?#]", first.partition("://")[2])[0].rstrip("/")
        return plain + NAMESPACE_MARK + self._identity if self._is_namespaced else plain

    @property
    def identity(self) -> str:
        """The spider that runs the config, with a hash of its arguments. Empty outside a job."""
        return self._identity

    @property
    def is_namespaced(self) -> bool:
        """Whether the owner and the uids are this identity's alone."""
        return self._is_namespaced

    def run_by(self, identity: str, *, namespaced: bool = False) -> Self:
        config = self.model_copy()
        config._identity, config._is_namespaced = identity, namespaced
        return config

    def options_for(self, url: str) -> PageOptions:
        """A section's globs may name the page's fetched or its public address."""
        forms = {self.rewriter.crawled(url), self.rewriter.public(url)} if self.sections else ()
        return page_options(self.sections, self.content, forms)

    @property
    def field_names(self) -> tuple[str, ...]:
        """Of every field that a section gives."""
        return tuple(dict.fromkeys(name for section in self.sections for name in section.fields))

    @property
    def keeps_routes(self) -> bool:
        return self.browser.hash_routes and self.crawler_type != "http"

    @property
    def reads_sitemaps(self) -> bool:
        if self.sitemap is None:
            return self.max_depth is None
        return bool(self.sitemap.urls) if self.sitemap.enabled is None else self.sitemap.enabled
