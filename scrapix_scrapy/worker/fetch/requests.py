"""Scrapy requests for the tasks that the job fetches itself, and what tasks store of a request."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from scrapy import Request

from scrapix_scrapy.frontier import json_requests
from scrapix_scrapy.frontier.messages import Task
from scrapix_scrapy.urls.identity import request_key, site_host
from scrapix_scrapy.worker.page.context import PageContext

GENERIC_META = {
    "dont_redirect": True,
    "dont_retry": True,
    "handle_httpstatus_all": True,
    "verbatim_url": True,
}
"""`Responses` follows a link's redirects and retries it, so Scrapy must not."""
_FOR_A_LINK = ("method", "body", "headers", "cookies", "cb_kwargs", "flags", "encoding")


def for_page(page: PageContext, callback: Callable[..., Any]) -> Request:
    task, stored = page.task, details(page.task)
    fields = {name: value for name, value in stored.items() if name in _FOR_A_LINK}
    meta = stored.get("meta", {}) | {"download_slot": task.host, "depth": task.depth}
    return Request(task.url, callback, dont_filter=True, meta=meta | GENERIC_META, **fields)


def details(task: Task) -> dict[str, Any]:
    """The arguments of the request, beyond its URL. Callbacks are names."""
    return json_requests.loads(task.request) if task.request else {}


def has_callback(task: Task) -> bool:
    return bool(task.request and json.loads(task.request).get("callback"))


def is_plain_get(request: str | None) -> bool:
    """Whether a stored request is safe to make when nobody has asked for it."""
    fields = json.loads(request) if request else {}
    return fields.get("method", "GET") == "GET" and not fields.get("body")


def redirected(task: Task, url: str, status: int) -> Task:
    """The next hop, which keeps the method and body only after a 307 or a 308."""
    hop = replace(task, url=url, free=True, tries=0, hops=[*task.hops, task.key], capture=None)
    fields = _as_request(task)
    if status not in (307, 308):
        fields |= {"method": "GET", "body": b""}
        fields["headers"].pop(b"Content-Type", None)
    if site_host(url) != site_host(task.url) or (
        task.url.startswith("https:") and url.startswith("http:")
    ):
        fields |= {"headers": {}, "cookies": {}}
    method = fields["method"] if task.kind == "page" else "SITEMAP"
    stored = json_requests.dumps(fields) if task.request else None
    return replace(hop, key=request_key(url, method, fields["body"]), request=stored)


def _as_request(task: Task) -> dict[str, Any]:
    blank = {"method": "GET", "body": b"", "headers": {}, "meta": {}, "cb_kwargs": {}}
    return blank | details(task)
