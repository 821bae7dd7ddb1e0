"""What a crawler is asked to work on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.features import is_on
from scrapix_scrapy.jobs.joining import JobOptions
from scrapix_scrapy.urls import scope
from scrapix_scrapy.urls.identity import resolve


@dataclass(frozen=True)
class ItemConsumer:
    """What the reader of a job's items asks of the crawl."""

    extract: Callable[[str, str], Any] | None = None
    """Gives further fields for a page's documents, from its text and URL. It may be async."""
    wants_unchanged: bool = False
    """Pages that answer 304 must give their items too."""
    is_behind: Callable[[], bool] = lambda: False
    """Whether the crawl should wait for the reader."""


@dataclass(frozen=True)
class JobSpec:
    """A config, and what kind of spider runs it."""

    config: CrawlConfig
    options: JobOptions
    spider: str
    """The name that the job is recorded under."""
    from_archive: bool = False
    consumer: ItemConsumer = field(default_factory=ItemConsumer)
    kind: Literal["generic", "subclass", "plain"] = "generic"
    """One of our own spiders, a user's subclass of ScrapixSpider, or any other spider."""
    arguments: Mapping[str, str] = field(default_factory=dict)
    """The spider's own, which are part of the job's identity."""
    has_parse: bool = False
    """The spider reads the responses that have no callback, so no page is handled generically."""
    has_config: bool = True
    has_start_urls: bool = True
    """If not, the config's are placeholders, and it sets no scope."""
    allowed_domains: tuple[str, ...] = ()
    """The spider's attribute, which includes subdomains."""

    @property
    def is_plain(self) -> bool:
        return self.kind == "plain"

    @property
    def needs_every_page(self) -> bool:
        """A feed or a reader gets the items of unchanged pages too."""
        return self.consumer.wants_unchanged and not self.options.changes_only

    def scope_rules(self) -> scope.ScopeRules:
        config = self.config
        patterns, rewriter = config.url_patterns, config.rewriter
        skipped = scope.ASSET_EXTENSIONS
        if not is_on(config.features.pdf):
            skipped |= {"pdf"}
        if not is_on(config.features.documents):
            skipped |= scope.OFFICE_EXTENSIONS
        if not config.response_filter:
            skipped |= scope.DATA_EXTENSIONS
        return scope.ScopeRules(
            start_urls=[
                rewriter.crawled(resolve(url, url, routes=config.keeps_routes) or url)
                for url in (config.start_urls if self.has_start_urls else ())
            ],
            allowed_domains=config.allowed_domains or patterns.allowed_domains,
            include=patterns.include,
            exclude=patterns.exclude,
            skipped_extensions=skipped,
            rewriter=rewriter,
            parent_domains=self.allowed_domains,
        )
