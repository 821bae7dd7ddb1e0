"""The environment variables of the original Scrapix, and ours."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from platformdirs import user_data_path
from pydantic import ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from scrapix_scrapy import __version__
from scrapix_scrapy.config.descriptions import Described
from scrapix_scrapy.config.fetching import Concurrency
from scrapix_scrapy.config.fields import Count, HeaderValue, HttpUrl, ServerUrl
from scrapix_scrapy.config.providers import PROVIDERS, Provider, ProviderName
from scrapix_scrapy.config.services import BackendName
from scrapix_scrapy.errors import ConfigError

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Port = Annotated[int, Field(ge=1, le=65535)]


class Environment(Described):
    """Each field is the variable of that name in upper case. An empty variable is unset."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    scrapix_state_dir: Path | None = None
    """The state directory. The default is `scrapix` in the user's data directory."""
    redis_url: str | None = Field(default=None, repr=False)
    """Keep jobs, the frontier and the ledger in this Redis, so that nodes can share them."""
    meilisearch_url: ServerUrl | None = None
    """The default for `meilisearch.url`."""
    meilisearch_api_key: HeaderValue | None = Field(default=None, repr=False)
    """The default for `meilisearch.api_key`."""
    scrapix_index_backend: BackendName | None = None
    """The default for `index_backend.name`."""
    scrapix_index_options: dict[str, Any] | None = Field(default=None, repr=False)
    """A JSON object: the default for that back end's `index_backend.options`."""
    host: str = "127.0.0.1"
    """The address that the API, a worker's scrapyd and its metrics listen on."""
    wake_port: Port | None = None
    """Serve the Prometheus metrics of this machine's workers on this port."""
    scrapix_metrics: bool = False
    """Count for another process to serve, as the API server's own workers do."""
    scrapix_log_format: Literal["text", "json"] = "text"
    """With `json`, each log line is an object that holds the job's id."""
    scrapix_stop_seconds: Annotated[float, Field(gt=0, le=86_400)] = 50
    """After SIGTERM or Ctrl-C, the time that a worker gets to stop before it is ended by force."""
    clickhouse_url: HttpUrl | None = None
    """Record fetches and pages in this ClickHouse, at its HTTP port."""
    clickhouse_database: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")] = "scrapix"
    """The database for analytics."""
    clickhouse_user: str = "default"
    """The user for analytics."""
    clickhouse_password: str = Field(default="", repr=False)
    """That user's password."""
    concurrency: Concurrency | None = None
    """The default for `concurrency.max_concurrent_requests`."""
    user_agent: HeaderValue = f"Scrapix/{__version__} (search indexer; scrapix-scrapy)"
    """The default for `user_agents`."""
    request_timeout: Positive = 30
    """Seconds that one fetch may take."""
    max_retries: Count = 3
    """Further tries after a fetch fails with a transient error."""
    max_depth: Count = 100
    """The default for `max_depth`."""
    respect_robots: bool | None = None
    """The default for `rate_limit.respect_robots_txt`."""
    max_body_size_mb: Positive = 32
    """The largest page, compressed or not."""
    chrome_path: str | None = None
    """The Chromium to render with. The default is one on PATH, or else Playwright's own."""
    document_max_size_mb: Positive = 50
    """The largest PDF or office file."""
    ocr_backend: Literal["auto", "tesseract", "vision", "off"] = "auto"
    """What reads scanned pages. `auto` is Tesseract if it is on PATH, else a vision model."""
    ai_provider: ProviderName | None = None
    """Whose language model to ask. Unset, the first of these that has a key or an address."""
    ai_model: str | None = None
    """The language model of a feature that names none. Unset, the provider's default."""
    ai_api_base: HttpUrl | None = None
    """Reach AI_PROVIDER at this address, such as a gateway's."""
    anthropic_api_key: HeaderValue | None = Field(default=None, repr=False)
    """The key for Anthropic."""
    google_gemini_api_key: HeaderValue | None = Field(default=None, repr=False)
    """The key for Gemini."""
    mistral_api_key: HeaderValue | None = Field(default=None, repr=False)
    """The key for Mistral."""
    openai_api_key: HeaderValue | None = Field(default=None, repr=False)
    """The key for OpenAI, or for the server at OPENAI_API_BASE."""
    openai_api_base: HttpUrl | None = None
    """An OpenAI-compatible endpoint, such as http://localhost:11434/v1. Unset, OpenAI's own."""
    openai_base_url: HttpUrl | None = None
    """The same, under the name that OpenAI's clients use."""

    @field_validator("ai_provider", mode="before")
    @classmethod
    def _in_lower_case(cls, name: Any) -> Any:
        return name.lower() if isinstance(name, str) else name

    @field_validator("ai_api_base")
    @classmethod
    def _has_provider(cls, base: str | None, info: ValidationInfo) -> str | None:
        if base and not info.data.get("ai_provider"):
            raise ValueError("needs AI_PROVIDER, to say whose key it is sent")
        return base

    @field_validator("scrapix_index_backend")
    @classmethod
    def _has_one_index(cls, name: str | None, info: ValidationInfo) -> str | None:
        if name and info.data.get("meilisearch_url"):
            raise ValueError("MEILISEARCH_URL chooses the index too: unset one")
        return name

    @field_validator("scrapix_index_options", mode="before")
    @classmethod
    def _parse_options(cls, options: Any, info: ValidationInfo) -> Any:
        if options and not info.data.get("scrapix_index_backend"):
            raise ValueError("needs SCRAPIX_INDEX_BACKEND, to say which back end they are for")
        try:
            return json.loads(options) if isinstance(options, str) else options
        except ValueError as error:
            raise ValueError(f"must be a JSON object ({error})") from None

    @classmethod
    def read(cls, variables: Mapping[str, str] = os.environ) -> Self:
        values = {name: variables.get(name.upper(), "").strip() for name in cls.model_fields}
        try:
            return cls.model_validate({name: value for name, value in values.items() if value})
        except ValidationError as error:
            first = error.errors()[0]
            message = first["msg"].removeprefix("Value error, ")
            raise ConfigError(f"{str(first['loc'][0]).upper()}: {message}") from None

    @property
    def state_dir(self) -> Path:
        return (self.scrapix_state_dir or user_data_path("scrapix")).expanduser().absolute()

    def provider(self, name: ProviderName) -> Provider:
        """With its key and address. No key goes to an address that was given for another."""
        known = PROVIDERS[name]
        known = replace(known, key=getattr(self, known.key_variable.lower()))
        if self.ai_api_base and name == self.ai_provider:
            return replace(known, base=self.ai_api_base, base_variable="AI_API_BASE")
        if name == "openai" and (base := self.openai_api_base or self.openai_base_url):
            is_openai = (urlsplit(base).hostname or "").endswith(".openai.com")
            model = known.model if is_openai else None
            return replace(known, base=base, base_variable="OPENAI_API_BASE", model=model)
        return known

    @property
    def ai(self) -> Provider:
        """The provider of the language model."""
        if self.ai_provider:
            return self.provider(self.ai_provider)
        providers = [self.provider(name) for name in PROVIDERS]
        return next((each for each in providers if each.is_configured), providers[0])

    def model_for(self, configured: str, *, is_named: bool) -> str:
        """The language model of a feature, whose `model` may be only the config's default."""
        return configured if is_named else self.ai_model or self.ai.model or configured

    @property
    def has_ai(self) -> bool:
        return self.ai.is_configured

    def config_defaults(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The part of a crawl config that the environment supplies.

        A config that chooses its index gets defaults for that back end only.
        """
        defaults: dict[str, Any] = {}
        if self.respect_robots is not None:
            defaults["rate_limit"] = {"respect_robots_txt": self.respect_robots}
        backend, name = given.get("index_backend"), self.scrapix_index_backend
        if given.get("meilisearch") is not None or (self.meilisearch_url and backend is None):
            defaults["meilisearch"] = {
                "url": self.meilisearch_url,
                "api_key": self.meilisearch_api_key,
            }
        elif name and (not isinstance(backend, Mapping) or backend.get("name") in (None, name)):
            defaults["index_backend"] = {"name": name, "options": self.scrapix_index_options}
        return defaults
