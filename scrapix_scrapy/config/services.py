"""The services of a crawl: Meilisearch, the archive and the AI endpoint."""

from typing import Annotated

from pydantic import Field, field_validator

from scrapix_scrapy.config.fields import HeaderValue, HttpUrl, PositiveCount, Section


class MeilisearchSettings(Section):
    """Each key that is given replaces the default for that setting."""

    searchable_attributes: list[str] | None = None
    filterable_attributes: list[str] | None = None
    sortable_attributes: list[str] | None = None
    ranking_rules: list[str] | None = None
    stop_words: list[str] | None = None
    synonyms: dict[str, list[str]] | None = None
    distinct_attribute: str | None = None


class Meilisearch(Section):
    url: HttpUrl
    """The server's address. MEILISEARCH_URL gives it too."""
    api_key: HeaderValue | None = Field(default=None, repr=False)
    """MEILISEARCH_API_KEY gives it too."""
    primary_key: str = "uid"
    """Ids are always `uid`; any other value gives a warning."""
    batch_size: PositiveCount = 1000
    """The most documents in one write."""
    keep_settings: bool = False
    """Leave the settings of an index that exists as they are."""
    settings: MeilisearchSettings | None = None


class Archive(Section):
    enabled: bool = True
    """Keep raw responses as WARC, for re-extraction."""
    url: str | None = None
    """A directory, or `s3://bucket/prefix`. The default is in the state directory."""

    @field_validator("url")
    @classmethod
    def _directory_or_bucket(cls, url: str) -> str:
        scheme, separator, rest = url.strip().partition("://")
        if not scheme or (separator and (scheme != "s3" or not rest.split("/")[0])):
            raise ValueError("must be a directory or s3://bucket/prefix")
        return url.strip()


class Ai(Section):
    """Limits on calls to the AI endpoint."""

    max_concurrent_requests: Annotated[int, Field(ge=1, le=1000)] = 8
    """Calls at once, for each worker."""
    token_budget: PositiveCount | None = None
    """The most tokens that a job spends, over all its workers."""
    timeout_ms: PositiveCount = 120_000
    """How long one try may take."""
