"""What a response's headers say about it."""

import re
from contextlib import suppress
from email.message import Message
from urllib.parse import unquote

import jmespath
from scrapy.http import HtmlResponse, Response

from scrapix_scrapy.content.files.types import true_type
from scrapix_scrapy.urls.agents import product_token

HTML_TYPES = frozenset({"text/html", "application/xhtml+xml"})
READABLE_TYPES = HTML_TYPES | {"text/plain", "text/markdown"}

_MAX_DISPOSITION_LENGTH = 1000
_DIRECTIVES_WITH_VALUES = re.compile(r"unavailable_after|max-[a-z-]+")


def header(response: Response, name: str) -> str:
    return (response.headers.get(name) or b"").decode("latin-1")


def file_name(response: Response) -> str:
    """The name that Content-Disposition gives, with no directory, or nothing."""
    if not (value := header(response, "Content-Disposition")[:_MAX_DISPOSITION_LENGTH]):
        return ""
    with suppress(UnicodeError):  # Many servers send UTF-8 as it is.
        value = value.encode("latin-1").decode()
    message = Message()
    # `filename*` is the true name, and `filename` its stand-in for old clients.
    extended = re.search(r"filename\*\s*=[^;]+", value, re.IGNORECASE)
    message["Content-Disposition"] = f"attachment; {extended[0] if extended else value}"
    name = message.get_filename("")
    name = re.split(r"[/\\]", name if extended else unquote(name))[-1]
    return "".join(filter(str.isprintable, " ".join(name.split())))


def media_type(response: Response) -> str:
    name = file_name(response) or response.url.partition("?")[0]
    return true_type(_claimed_type(response, name), name, response.body)


def _claimed_type(response: Response, name: str) -> str:
    declared = header(response, "Content-Type").partition(";")[0].strip().lower()
    is_vague = declared in ("", "application/octet-stream", "text/plain")
    named_markdown = name.lower().endswith((".md", ".markdown"))
    if declared == "text/x-markdown" or (is_vague and named_markdown):
        return "text/markdown"
    if not declared and isinstance(response, HtmlResponse):
        return "text/html"
    return declared or "application/octet-stream"


def may_be_rendered(response: Response) -> bool:
    return (
        200 <= response.status < 300 and bool(response.body) and media_type(response) in HTML_TYPES
    )


def as_rendered(fetched: Response, html: bytes) -> HtmlResponse:
    """It has no validators: that the shell is unchanged says nothing of what fills it."""
    headers = fetched.headers.copy()
    headers["Content-Type"] = "text/html; charset=utf-8"
    for name in ("ETag", "Last-Modified", "Content-Length"):
        headers.pop(name, None)
    return HtmlResponse(
        fetched.url, status=fetched.status, headers=headers, body=html, flags=["rendered"]
    )


def robots_header_directives(response: Response, user_agent: str) -> set[str]:
    """Those of X-Robots-Tag that are for everyone, or for us."""
    directives = set()
    for value in response.headers.getlist("X-Robots-Tag"):
        is_for_us = True
        for part in value.decode("latin-1").lower().split(","):
            agent, colon, directive = (piece.strip() for piece in part.rpartition(":"))
            if (
                colon
                and re.fullmatch(r"[\w-]+", agent)
                and not _DIRECTIVES_WITH_VALUES.match(agent)
            ):
                is_for_us = agent == product_token(user_agent)
            if is_for_us:
                directives.add(directive)
    return directives


def passes_filter(expression: str, response: Response) -> bool:
    fields = {
        "url": response.url,
        "status": response.status,
        "headers": {
            name.lower(): value for name, value in response.headers.to_unicode_dict().items()
        },
        "content_type": media_type(response),
    }
    return bool(jmespath.search(expression, fields))
