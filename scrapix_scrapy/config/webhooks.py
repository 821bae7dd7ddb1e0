"""Webhooks: the endpoints that receive a job's events."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from scrapix_scrapy.config.fields import HeaderName, HeaderValue, HttpUrl, Section

WebhookEvent = Literal[
    "crawl_started",
    "crawl_completed",
    "crawl_failed",
    "progress_update",
    "page_crawled",
    "page_indexed",
    "page_error",
    "batch_sent",
]

_KINDS = ("bearer", "hmac", "headers")
_OURS = (
    "content-length",
    "content-type",
    "host",
    "transfer-encoding",
    "x-scrapix-delivery",
    "x-scrapix-event",
)


def _not_reserved(name: str) -> str:
    if name.lower() in _OURS:
        raise ValueError(f"the header {name} is set by Scrapix")
    return name


class BearerAuth(Section):
    token: Annotated[HeaderValue, Field(min_length=1)] = Field(repr=False)


class HmacAuth(Section):
    secret: str = Field(min_length=1, repr=False)
    algorithm: Literal["sha256", "sha384", "sha512"] = "sha256"
    header: HeaderName = "X-Scrapix-Signature"
    """It holds the algorithm, `=`, and the HMAC of the body in hex."""

    _check_header = field_validator("header")(_not_reserved)


class HeadersAuth(Section):
    headers: dict[HeaderName, HeaderValue] = Field(repr=False)

    @field_validator("headers")
    @classmethod
    def _check_names(cls, headers: dict[str, str]) -> dict[str, str]:
        return {_not_reserved(name): value for name, value in headers.items()}


class WebhookAuth(Section):
    """One kind or several."""

    bearer: BearerAuth | None = None
    hmac: HmacAuth | None = None
    headers: HeadersAuth | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_tagged(cls, data: Any) -> Any:
        """One of the original's guides writes `{"type": "bearer", "token": ...}`."""
        if isinstance(data, dict) and data.get("type") in _KINDS:
            return {data["type"]: {key: value for key, value in data.items() if key != "type"}}
        return data

    @model_validator(mode="after")
    def _has_a_kind(self) -> Self:
        if not (self.bearer or self.hmac or self.headers):
            raise ValueError("must hold `bearer`, `hmac` or `headers`")
        return self


class Webhook(Section):
    url: HttpUrl = Field(repr=False)
    """It counts as a secret, as with many services it is the only one."""
    events: Annotated[list[WebhookEvent], Field(min_length=1)]
    enabled: bool = True
    name: str | None = None
    """What logs call it."""
    auth: WebhookAuth | None = None
    timeout_ms: Annotated[int, Field(ge=1, le=600_000)] = 30_000
    """For one try."""
    max_retries: Annotated[int, Field(ge=0, le=20)] = 5
    """Further tries after a transient failure."""
    progress_interval_ms: Annotated[int, Field(ge=100, le=86_400_000)] = 5000
    """Time between two `progress_update` events."""
    payload: JsonValue = Field(default=None, repr=False)
    """Any JSON, sent in every delivery as `webhook_payload`."""
