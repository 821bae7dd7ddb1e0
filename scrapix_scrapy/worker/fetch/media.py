"""What a response's headers say about it."""

import re

import jmespath
from scrapy.http import HtmlResponse, Response

from scrapix_scrapy.content.files.types import true_type

HTML_TYPES = frozenset({"text/html", "application/xhtml+xml"})
READABLE_TYPES = HTML_TYPES | {"text/plain", "text/markdown"}

_DIRECTIVES_WITH_VALUES = re.compile(r"unavailable_after|max-[a-z-]+")


def header(response: Response, name: str) -> str:
    return (response.headers.get(name) or b"").decode("latin-1")


def media_type(response: Response) -> str:
    return true_type(_claimed_type(response), response.url.partition("?")[0], response.body)


def _claimed_type(response: Response) -> str:
    declared = header(response, "Content-Type").partition(";")[0].strip().lower()
    is_vague = declared in ("", "application/octet-stream", "text/plain")
    named_markdown = response.url.partition("?")[0].lower().endswith((".md", ".markdown"))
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


def robots_directives(response: Response, user_agent: str) -> set[str]:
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
                is_for_us = agent in user_agent.lower()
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
