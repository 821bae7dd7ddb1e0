"""The shapes of answers. A field that may be None is left out when it is unset."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

StatusName = Literal["pending", "running", "paused", "completed", "failed", "cancelled"]
JobKind = Literal["crawl", "refresh", "rollback", "reextract", "batch", "extract"]
OutcomeName = Literal[
    "new",
    "changed",
    "unchanged",
    "removed",
    "duplicate",
    "redirected",
    "skipped",
    "failed",
    "waiting",
    "sitemap",
]


class Answer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, extra="allow")


class Error(Answer):
    error: str
    code: str
    details: list[str] | None = None


class Created(Answer):
    job_id: str
    status: StatusName
    index_uid: str
    start_urls_count: int
    message: str
    warnings: list[str] | None = None


class BulkError(Answer):
    index: int
    error: str


class BulkCreated(Answer):
    jobs: list[Created]
    errors: list[BulkError]
    total: int


class Undone(Answer):
    job_id: str
    """The job that was named. Its owner's later ones were undone too."""
    restored: int
    removed: int
    """Documents, as `restored` is."""


class JobStatus(Answer):
    job_id: str
    kind: JobKind
    status: StatusName
    waiting_for: str | None = None
    """For an unfinished job that has no worker."""
    index_uid: str
    site_id: str
    pages_crawled: int
    pages_indexed: int
    documents_sent: int
    errors: int
    crawl_rate: float
    """Pages a second, since the start."""
    started_at: str
    completed_at: str | None = None
    duration_seconds: int
    """Whole seconds, as the original has them."""
    error_message: str | None = None
    warning: str | None = None
    notices: list[str] | None = None
    """What a job that has ended left as it was, and why."""
    eta_seconds: int | None = None
    """For the URLs found so far that `max_pages` allows, at the speed since the last pause."""
    start_urls: list[str]
    max_pages: int | None = None
    config: dict[str, Any]
    """With every credential as `***`."""
    only: list[str] | None = None
    """For a refresh, its URLs."""
    rolled_back: Undone | None = None
    """For a rollback, what it did."""
    pages: dict[str, int]
    """The number of URLs with each outcome."""
    pages_unconfirmed: int
    """Those whose removal or new text waits for `force`."""
    has_details: bool
    """False once its report and events are dropped: a site's five latest jobs keep them."""
    broken_links: int
    bytes_downloaded: int
    queued: int
    in_flight: int
    workers: int
    capped: bool
    """Whether a limit left pages out."""


class Metadata(Answer):
    title: str | None
    description: str | None
    author: str | None
    keywords: list[str]
    canonical_url: str | None = None
    published_date: str | None = None
    open_graph: dict[str, str] | None = None
    twitter: dict[str, str] | None = None


class Block(Answer):
    """It also has `h1` to `h6`: the headings above it."""

    index: int
    content: str
    anchor: str | None = None
    heading: str | None = None
    heading_level: int | None = None


class AiAnswer(Answer):
    summary: str | None = None
    extract: Any = None


class Page(Answer):
    success: bool
    url: str
    """After redirects."""
    status_code: int | None = None
    """0 if the site gave no answer."""
    scrape_duration_ms: int | None = None
    markdown: str | None = None
    html: str | None = None
    raw_html: str | None = None
    content: str | None = None
    links: list[str] | None = None
    images: list[str] | None = None
    language: str | None = None
    metadata: Metadata | None = None
    schema_: dict[str, Any] | None = Field(default=None, alias="schema")
    blocks: list[Block] | None = None
    screenshot: str | None = None
    """A PNG, in base64."""
    extract: dict[str, Any] | None = None
    ai: AiAnswer | None = None
    warning: str | None = None
    outcome: OutcomeName | None = None
    """In a job's results."""
    error: str | None = None
    crawled_at: str | None = None


class Results(Answer):
    results: list[Page]
    next: str | None
    """The cursor of the next page. Null once the job has ended and all has been read."""


class ReportRow(Answer):
    url: str
    outcome: OutcomeName
    reason: str
    http_status: int | None = None
    linked_from: str | None = None


class Report(Answer):
    urls: list[ReportRow]
    """In the order of their URLs."""
    total: int
    """How many match the filters."""
    counts: dict[str, int]
    """How many of each outcome match `search`, whatever `outcome` is."""
    next: str | None


class PageDiff(Answer):
    url: str
    diff: str
    """Unified, of its markdown. Empty if only other fields of its documents changed."""


class Diffs(Answer):
    pages: list[PageDiff]
    """In the order of their URLs."""
    next: str | None


class MapLink(Answer):
    url: str
    title: str | None = None
    description: str | None = None
    lastmod: str | None = None
    priority: float | None = None
    changefreq: str | None = None


class SiteMap(Answer):
    success: bool
    links: list[MapLink]
    total: int
    duration_ms: int
    warning: str | None = None


class Hits(Answer):
    """In the shape of Meilisearch's reply, on every back end."""

    hits: list[dict[str, Any]]
    """One for each page. `_section` has the title, heading, anchor and url of its best section."""
    query: str
    limit: int
    offset: int
    estimatedTotalHits: int
    facetDistribution: dict[str, dict[str, int]] = {}
    processingTimeMs: int


class Extraction(Answer):
    job_id: str
    status: StatusName
    data: Any
    """Null until the job has completed."""
    sources: list[str]
    warning: str | None = None
    """What `data` lacks."""
    error: str | None = None


class Owner(Answer):
    owner: str | None
    """Null for the documents that have no owner."""
    documents: int
    last_crawled_at: str | None


class Dropped(Answer):
    owner: str
    removed: int
    """Documents."""


class RolledBack(Answer):
    job_id: str
    """The rollback's own job, which can be rolled back in turn."""
    undone: list[str]
    """The job that was named, and its owner's later ones."""
    restored: int
    removed: int
    """Documents, as `restored` is."""
