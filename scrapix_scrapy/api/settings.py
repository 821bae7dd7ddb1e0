"""The environment variables that only the server reads."""

from typing import Annotated

from pydantic import Field, ValidationInfo, field_validator

from scrapix_scrapy.api.search_keys import SearchKeys
from scrapix_scrapy.config.environment import Environment, Positive
from scrapix_scrapy.config.fields import HeaderValue, PositiveCount

MAX_BODY_BYTES = 2 * 2**20
MAX_BROWSER_PAGES = 20
MAX_CONFIGS_IN_BULK = 100


class Settings(Environment):
    port: Annotated[int, Field(ge=0, le=65535)] = 8080
    scrapix_api_key: HeaderValue | None = Field(default=None, repr=False)
    """Unset, the server makes a random key and prints it."""
    scrapix_search_keys: SearchKeys = Field(default={})
    """Keys that can only search: `KEY=INDEX,INDEX`, with spaces between keys."""
    scrapix_allow_networks: str = ""
    """Private networks that callers may reach, as CIDRs with commas between."""
    scrapix_running_jobs: PositiveCount = 4
    """Jobs beyond this many wait as `pending`."""
    max_jobs: PositiveCount = 10_000
    """The most unfinished jobs."""
    scrapix_rate_limit: Positive = 500
    """Requests a second from one address, to one server process."""
    scrapix_max_urls: PositiveCount = 1000
    """The most URLs in one request."""
    scrapix_batch_hours: Positive = 24
    """How long the results of /batch/scrape and /extract are kept."""
    scrapix_archive_url: str | None = None
    """The `archive.url` of every job, which callers cannot set."""
    scrapyd_urls: str = Field(default="", repr=False)
    """Run jobs on these scrapyd servers, with commas between."""
    scrapyd_project: str = "scrapix"
    cors_origins: str = ""
    """Origins whose pages may call the API, with commas between."""

    @field_validator("scrapix_search_keys")
    @classmethod
    def _not_the_api_key(cls, keys: SearchKeys, info: ValidationInfo) -> SearchKeys:
        if info.data.get("scrapix_api_key") in keys:
            raise ValueError("must not hold SCRAPIX_API_KEY, since a search key is published")
        return keys


def listed(text: str) -> list[str]:
    return text.replace(",", " ").split()
