"""Between a spider's requests and the JSON that tasks hold."""

from collections.abc import Callable
from typing import Any

from scrapy import Request, Spider
from scrapy.spiders import CrawlSpider

from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.frontier import json_requests
from scrapix_scrapy.frontier.messages import Task
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.requests import GENERIC_META, details

_SET_BY_SCRAPY = ("download_latency",)
_KEPT = ("dont_filter", "priority", "url", "_class")
_RULE_CALLBACK = "scrapix_rule_callback"


class RequestStore:
    """Serialises a spider's requests, with its methods as names and without the job's secrets."""

    def __init__(self, spider: Spider, context: JobContext, ours: Callable[..., Any]) -> None:
        """`ours` is the worker's callback, which is stored as no callback."""
        self._spider, self._ours = spider, ours
        self._names: dict[object, str] = {}
        self._sends_cookies = context.settings.getbool("COOKIES_ENABLED")
        config, auth = context.config, context.config.auth
        self._secret_headers = [*config.headers, *(auth.headers if auth else ())]
        self._secret_headers += ["Authorization"] if auth and (auth.bearer or auth.basic) else []

    def dumps(self, request: Request, url: str, *, was_sent: bool = False) -> str:
        """Raises PageRefusedError, with the cause, for a request that cannot be stored."""
        fields = {name: getattr(request, name) for name in request.attributes}
        meta = {name: it for name, it in request.meta.items() if name not in _SET_BY_SCRAPY}
        if GENERIC_META.items() <= {name: meta.get(name) is True for name in GENERIC_META}.items():
            # Copied from the response to one of our own requests.
            meta = {n: it for n, it in meta.items() if n not in (*GENERIC_META, "download_slot")}
        if "link_text" in meta and meta.get("rule") in range(len(rules := self._rule_callbacks())):
            meta[_RULE_CALLBACK] = rules[meta["rule"]]
        headers = request.headers.copy()
        # The middlewares that added these add them again.
        if self._sends_cookies and not meta.get("dont_merge_cookies"):
            headers.pop("Cookie", None)
        for name in self._secret_headers if was_sent else ():
            headers.pop(name, None)
        fields |= {
            "url": request.url if request.url != url else "",
            "meta": meta,
            "headers": dict(headers),
            "callback": self._name_of(request.callback),
            "errback": self._name_of(request.errback),
        }
        if type(request) is not Request:
            fields["_class"] = type(request)
        return json_requests.dumps(fields, keep=_KEPT)

    def loads(self, task: Task) -> Request:
        fields = details(task)
        kind: type[Request] = fields.pop("_class", Request)
        for name in ("callback", "errback"):
            if fields.get(name):
                fields[name] = self._method(fields[name])
        if _RULE_CALLBACK in (meta := fields.get("meta", {})):
            meta["rule"] = self._rule_number(meta["rule"], meta.pop(_RULE_CALLBACK))
        if task.depth:
            fields["meta"] = fields.get("meta", {}) | {"depth": task.depth}
        return kind(url=fields.pop("url", task.url), **fields)

    def _rule_callbacks(self) -> list[str]:
        rules = self._spider.rules if isinstance(self._spider, CrawlSpider) else ()
        callbacks = (rule.callback for rule in rules)
        return [it if isinstance(it, str) else getattr(it, "__name__", "") for it in callbacks]

    def _rule_number(self, stored: int, callback: str) -> int:
        """A CrawlSpider's request names its rule by position, which an edit of `rules` shifts."""
        numbers = [number for number, it in enumerate(self._rule_callbacks()) if it == callback]
        if stored in numbers:
            return stored
        if len(numbers) == 1 or (numbers and not callback):
            return numbers[0]
        raise PageRefusedError(
            f"the spider's rules have changed, and {len(numbers)} have the callback {callback!r}"
        )

    def _name_of(self, method: Any) -> str | None:
        if method is None or method == self._ours:
            return None
        function = getattr(method, "__func__", None)
        if function not in self._names:
            # Scrapy searches all the spider's members for the name, so ask only once.
            try:
                found = Request("data:,", method).to_dict(spider=self._spider)["callback"]
            except ValueError:
                cause = "its callback and errback must be methods of the spider"
                raise PageRefusedError(cause) from None
            self._names[function] = found
        return self._names[function]

    def _method(self, name: str) -> Callable[..., Any]:
        method: Callable[..., Any] | None = getattr(self._spider, name, None)
        if not callable(method):
            raise PageRefusedError(f"the spider has no method {name!r} any more")
        return method
