"""Which pages a crawl fetches, how fast, and as whom."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from scrapix_scrapy.config.fields import (
    Count,
    Glob,
    HeaderName,
    HeaderValue,
    HttpUrl,
    PositiveCount,
    ProxyUrl,
    Section,
)

Concurrency = Annotated[int, Field(ge=1, le=10_000)]


class UrlPatterns(Section):
    include: list[Glob] = Field(default=[])
    """Crawl only URLs that match. `*` stays within a path segment and `**` crosses them."""
    exclude: list[Glob] = Field(default=[])
    """Never crawl URLs that match. It wins over `include`."""
    index_only: list[Glob] = Field(default=[])
    """Follow every page in scope, but index only those that match."""
    index_exclude: list[Glob] = Field(default=[])
    """Follow pages that match, but do not index them."""
    allowed_domains: list[str] = Field(default=[])
    """Used when the top-level `allowed_domains` is empty."""


class Recrawl(Section):
    """Which of the known pages a crawl fetches again."""

    strategy: Literal["all", "adaptive"] = "all"
    """`adaptive` fetches those that are likely to have changed, by their dates and history."""
    max_age_days: Annotated[float, Field(gt=0, le=3650)] = 7
    """With `adaptive`, no page goes unchecked for longer."""

    @property
    def is_adaptive(self) -> bool:
        return self.strategy == "adaptive"


class Sitemap(Section):
    enabled: bool | None = None
    """Unset, sitemaps are read when `urls` names some."""
    urls: list[HttpUrl] = Field(default=[])
    """Sitemaps, RSS or Atom feeds or llms.txt files to read, instead of looking for them."""


class Concurrencies(Section):
    max_concurrent_requests: Concurrency = 50
    """For each worker. A host gets at most 16, across all workers."""
    browser_pool_size: Concurrency = 5
    """Pages rendered at once."""
    dns_concurrency: Concurrency = 100
    """Host names resolved at once."""


class RateLimit(Section):
    requests_per_second: Annotated[float, Field(gt=0)] | None = None
    """For the whole job, across all workers."""
    requests_per_minute: PositiveCount | None = None
    """For the whole job, across all workers."""
    per_domain_delay_ms: Count | None = None
    """Time between requests to one host. The default is 100, and 0 on loopback."""
    respect_robots_txt: bool = True
    default_crawl_delay_ms: Count | None = None
    """The delay for hosts whose robots.txt sets none."""

    @property
    def request_interval(self) -> float:
        """Seconds between any two requests of the job."""
        return max(
            1 / self.requests_per_second if self.requests_per_second else 0.0,
            60 / self.requests_per_minute if self.requests_per_minute else 0.0,
        )


class Proxy(Section):
    """Forward proxies. With these, no request of the crawl is sent directly."""

    urls: list[ProxyUrl] = Field(default=[], repr=False)
    """Each is `http://host:port` or `http://user:password@host:port`."""
    rotation: Literal["round_robin", "random", "least_used"] = "round_robin"
    tiered: list[list[ProxyUrl]] | None = Field(default=None, repr=False)
    """Groups to fall back on, in order, after `urls`."""

    @property
    def tiers(self) -> list[list[str]]:
        return [tier for tier in (self.urls, *(self.tiered or ())) if tier]

    @model_validator(mode="after")
    def _has_a_proxy(self) -> Self:
        if not self.tiers:
            raise ValueError("names no proxy: give `urls` or `tiered`")
        return self


class BasicAuth(Section):
    username: str
    password: str = Field(repr=False)


class FormLogin(Section):
    """Log in through a form before the first page, and again when the session has expired."""

    url: HttpUrl
    """The page that shows the form."""
    fields: dict[str, str] = Field(min_length=1, repr=False)
    """What to fill in, by each field's `name`. Hidden fields keep their values."""


class Auth(Section):
    """Credentials, sent to the site's own hosts and never stored."""

    basic: BasicAuth | None = None
    bearer: HeaderValue | None = Field(default=None, repr=False)
    """A token for `Authorization: Bearer`."""
    headers: dict[HeaderName, HeaderValue] = Field(default={}, repr=False)
    cookies: dict[HeaderName, HeaderValue] = Field(default={}, repr=False)
    form: FormLogin | None = None

    @model_validator(mode="after")
    def _one_authorization(self) -> Self:
        if self.basic and self.bearer:
            raise ValueError("give `basic` or `bearer`, not both")
        return self


class UrlRewrite(Section):
    """Crawl one address, such as a local build, and index it under another."""

    from_: HttpUrl = Field(alias="from")
    """The prefix that is crawled."""
    to: HttpUrl
    """The prefix that documents get."""
