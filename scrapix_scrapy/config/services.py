"""The services of a crawl: the index, the archive and the AI endpoint."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator

from scrapix_scrapy.config.fields import HeaderValue, PositiveCount, Section, ServerUrl

EMBEDDED = "sqlite"
MEILISEARCH = "meilisearch"


def _backend_name(name: str) -> str:
    if name == MEILISEARCH:
        raise ValueError("choose Meilisearch with the `meilisearch` key or MEILISEARCH_URL")
    # The message does not quote it: it may be a connection URL, typed in the wrong place.
    if not re.fullmatch(r"[\w.-]{1,100}", name):
        raise ValueError("must be a back end's name, of letters, digits, ., - and _")
    return name


BackendName = Annotated[str, AfterValidator(_backend_name)]


class IndexBackend(Section):
    name: BackendName
    """A `scrapix.indexes` entry point, a key of SCRAPIX_INDEXES, or `sqlite` for the embedded."""
    options: dict[str, Any] = Field(default={}, repr=False)
    """Passed to the back end. Every value is treated as a secret."""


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
    url: ServerUrl
    """The server's address, taken as http if it has no scheme. MEILISEARCH_URL gives it too."""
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
    cache_mb: Annotated[float, Field(gt=0, le=10**9)] = 1024
    """The most that the cached answers and vectors of an index and an owner may take."""
