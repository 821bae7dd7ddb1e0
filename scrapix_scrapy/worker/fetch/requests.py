"""Between Scrapy's requests and the frontier's tasks."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from scrapy import Request, Spider

from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.frontier import json_requests
from scrapix_scrapy.frontier.messages import MAX_PRIORITY, Task
from scrapix_scrapy.urls.identity import request_key, resolve, short_hash, site_host
from scrapix_scrapy.worker.page.context import META_KEY, PageContext

PARENT_KEY = "scrapix_parent"

# The worker follows redirects and retries through the frontier, so Scrapy must not.
_OUR_META = {
    "dont_redirect": True,
    "dont_retry": True,
    "handle_httpstatus_all": True,
    "verbatim_url": True,
}
_NOT_CARRIED = {
    *_OUR_META,
    *(META_KEY, PARENT_KEY, "depth", "is_start_request"),
    *("download_slot", "download_latency", "download_timeout"),
}
_CREDENTIALS = (b"Authorization", b"Cookie", b"Proxy-Authorization")


def for_page(
    page: PageContext, callback: Callable[..., Any], errback: Callable[..., Any]
) -> Request:
    task = page.task
    fields = details(task)
    ours = {META_KEY: page, "download_slot": task.host, "depth": task.depth, **_OUR_META}
    fields |= {"meta": fields.get("meta", {}) | ours, "callback": callback, "errback": errback}
    return Request(task.url, dont_filter=True, **fields)


def details(task: Task) -> dict[str, Any]:
    """The arguments of the request, beyond its URL. Callbacks are names."""
    return json_requests.loads(task.request) if task.request else {}


def to_task(request: Request, spider: Spider, url: str) -> Task:
    """Raises PageRefusedError, with the cause, for a request that cannot be stored."""
    parent: Task | None = request.meta.get(PARENT_KEY)
    try:
        fields = request.to_dict(spider=spider)
        fields["meta"] = {name: v for name, v in request.meta.items() if name not in _NOT_CARRIED}
        stored = json_requests.dumps(fields)
    except ValueError:
        cause = "its callback and errback must be methods of the spider"
        raise PageRefusedError(f"cannot queue {request.url}: {cause}") from None
    except PageRefusedError as cause:
        raise PageRefusedError(f"cannot queue {request.url}: {cause}") from None
    key = request_key(url, request.method, request.body)
    if parent and request.dont_filter:
        # New for each page that asks, yet the same if that page is repeated after a crash.
        key = short_hash(f"{key} {parent.key} {stored}")
    return Task(
        key,
        url,
        depth=parent.depth + 1 if parent else 0,
        priority=max(-MAX_PRIORITY, min(request.priority, MAX_PRIORITY)),
        referrer=parent.url if parent else "",
        start="" if parent else url,
        request=None if stored == "{}" else stored,
    )


def address_of(request: Request, *, routes: bool) -> str:
    if url := resolve(request.url, request.url, routes=routes):
        return url
    raise PageRefusedError(f"cannot queue {request.url[:200]}: only http and https are fetched")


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


def without_credentials(task: Task) -> str | None:
    if task.request is None:
        return None
    fields: dict[str, Any] = _as_request(task) | {"cookies": {}}
    for name in _CREDENTIALS:
        fields["headers"].pop(name, None)
    return json_requests.dumps(fields)


def _as_request(task: Task) -> dict[str, Any]:
    blank = {"method": "GET", "body": b"", "headers": {}, "meta": {}, "cb_kwargs": {}}
    return blank | details(task)
