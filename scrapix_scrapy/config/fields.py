"""The base model and the checked value types of a crawl config."""

import re
from typing import Annotated, Any

from ada_url import URL
from pydantic import AfterValidator, ConfigDict, Field, model_validator

from scrapix_scrapy.config.descriptions import Described


class NullMeansUnset(Described):
    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None}
        return data


class Section(NullMeansUnset):
    """An object of the config. Unknown keys are kept, so that the loader can warn of them."""

    model_config = ConfigDict(
        strict=True,
        frozen=True,
        extra="allow",
        allow_inf_nan=False,
        defer_build=True,
        serialize_by_alias=True,
    )


def _http_url(text: str) -> str:
    try:
        url = URL(text)
    except ValueError:
        url = None
    if url is None or url.protocol not in ("http:", "https:"):
        raise ValueError("must be a whole URL that starts with http:// or https://")
    if url.username or url.password:
        raise ValueError("must not hold a user name or password: give those under `auth`")
    return url.href


def _server_url(text: str) -> str:
    """Meilisearch's own clients take `localhost:7700` as http."""
    is_bare = re.fullmatch(r"(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d+)?(?:/(?!/).*)?", text.strip())
    return _http_url(f"http://{text.strip()}" if is_bare else text)


def _language(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{2}(?:[-_][A-Za-z0-9]{1,8})*", text.strip()):
        raise ValueError("must be an ISO 639-1 code, such as `de` or `zh`")
    return text.strip()[:2].lower()


def _proxy_url(text: str) -> str:
    """No message quotes it, as it may hold a password."""
    scheme = text.strip().lower().partition("://")[0]
    if scheme.startswith("socks"):
        raise ValueError(
            "SOCKS is not supported: put Privoxy in front of it (docs/guides/proxies.md)"
        )
    if scheme != "http":
        raise ValueError("must start with http://, which serves for https sites too")
    try:
        url = URL(text)
    except ValueError:
        url = None
    if url is None or url.pathname != "/" or url.search or url.hash:
        raise ValueError(
            "must be http://host:port or http://user:password@host:port, "
            "with any / ? # in the password percent-encoded"
        )
    return url.href


def is_css_selector(text: str) -> bool:
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError

    try:
        LexborHTMLParser("").css(text)
    except SelectolaxError:
        return False
    return True


def _css_selector(text: str) -> str:
    if not is_css_selector(text):
        raise ValueError(f"{text!r} is not a CSS selector")
    return text


def _jmespath(text: str) -> str:
    import jmespath

    try:
        jmespath.compile(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a JMESPath expression") from None
    return text


def _header_name(text: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", text, re.ASCII):
        raise ValueError("is not a valid HTTP header name")
    return text


def _header_value(text: str) -> str:
    if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", text.strip()):
        raise ValueError("must not hold a line break or a control character")
    return text.strip()


def _glob(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text.strip()


def _index_uid(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,511}", text):
        raise ValueError("may hold only letters, digits, - and _, and at most 511 of them")
    return text


HttpUrl = Annotated[str, AfterValidator(_http_url)]
ServerUrl = Annotated[str, AfterValidator(_server_url)]
Language = Annotated[str, AfterValidator(_language)]
ProxyUrl = Annotated[str, AfterValidator(_proxy_url)]
CssSelector = Annotated[str, AfterValidator(_css_selector)]
JmesPath = Annotated[str, AfterValidator(_jmespath)]
HeaderName = Annotated[str, AfterValidator(_header_name)]
HeaderValue = Annotated[str, AfterValidator(_header_value)]
Glob = Annotated[str, AfterValidator(_glob)]
IndexUid = Annotated[str, AfterValidator(_index_uid)]
Count = Annotated[int, Field(ge=0, le=10**12)]
PositiveCount = Annotated[int, Field(ge=1, le=10**12)]
