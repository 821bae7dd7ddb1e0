"""Running the methods of a per-site spider."""

import logging
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from typing import Any, NamedTuple

from itemadapter import ItemAdapter, is_item
from scrapy import Request, Spider
from scrapy.http import Response
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.misc import arg_to_iter
from twisted.python.failure import Failure

from scrapix_scrapy.content.documents import base_document
from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.urls.identity import resolve
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch import media
from scrapix_scrapy.worker.fetch.requests import PARENT_KEY, details
from scrapix_scrapy.worker.page.context import META_KEY, PageContext
from scrapix_scrapy.worker.page.handler import PageHandler
from scrapix_scrapy.worker.page.results import Archived, Extracted

logger = logging.getLogger(__name__)


class Method(NamedTuple):
    """A spider's method that takes a page."""

    call: Callable[..., Any]
    follows: bool
    """Whether the page's links are followed too, as those of any other page are."""


async def outputs_of(call: Callable[..., Any], *args: object, **kwargs: object) -> list[Any]:
    """All that a callback gives, in whichever of Scrapy's forms it is written."""
    result = call(*args, **kwargs)
    if isinstance(result, AsyncIterator):
        return [output async for output in result]
    return [output for output in arg_to_iter(await ensure_awaitable(result)) if output is not None]


def child_of(page: PageContext, request: Request) -> Request:
    meta = {name: value for name, value in request.meta.items() if name != META_KEY}
    return request.replace(meta=meta | {PARENT_KEY: page.task})


class Callbacks:
    """Finds the method for a page, runs it, and makes documents of its items."""

    def __init__(
        self, context: JobContext, spider: Spider, handler: PageHandler, pool: ParserPool
    ) -> None:
        self._context, self._spider, self._handler, self._pool = context, spider, handler, pool
        members = {
            name: it for kind in type(spider).__mro__[::-1] for name, it in vars(kind).items()
        }
        self._marked = [
            (mark[0], Method(getattr(spider, name), follows=mark[1]))
            for name, member in members.items()
            if (mark := getattr(member, "scrapix_page", None))
        ]

    def route(self, globs: list[str], method: Method) -> None:
        """As `@page` does, for a method that only some jobs of a spider use."""
        self._marked.append((globs, method))

    def method_for(self, page: PageContext) -> Method | None:
        """The request's callback, or else the first `@page` method whose globs match."""
        if name := details(page.task).get("callback"):
            return Method(self._named(name), follows=False)
        url, matches = page.task.url, self._context.scope.matches
        return next((method for globs, method in self._marked if matches(globs, url)), None)

    async def run(
        self, method: Method, page: PageContext, response: Response, archived: Archived
    ) -> tuple[Extracted, list[Request]]:
        """Nothing is given out until the method has ended, so a page counts whole or not at all."""
        handler = self._handler
        is_html = media.media_type(response) in media.HTML_TYPES
        result = await handler.parse(page, response) if is_html else None
        parsed = result.page if result else None
        reading = handler.follow_links(page, response, parsed, archived, follows=method.follows)
        refusal = handler.refusal(page, response, parsed, any_url=True)
        requests, records = [], []
        for output in await outputs_of(method.call, response, **response.cb_kwargs):
            if isinstance(output, Request):
                requests.append(output)
            elif is_item(output):
                records.append(ItemAdapter(output).asdict())
            else:
                raise PageRefusedError(f"{method.call.__name__} gave a {type(output).__name__}")
        # The method's code may change, and the ledger cannot repeat its requests.
        reading = replace(reading, is_repeatable=False, links=None if requests else reading.links)
        if refusal:
            return Extracted(reading, [], reason_if_empty=refusal), requests
        documents = [self._document(page, response, record) for record in records]
        checks_duplicates = False
        if len(records) == 1 and "key" not in records[0] and records[0].get("content"):
            text, title = str(records[0]["content"]), str(records[0].get("title") or "")
            fingerprint = await self._pool.run(Parser.fingerprint, text, title)
            reading = replace(reading, title=title[:200], fingerprint=fingerprint)
            checks_duplicates = await handler.needs_duplicate_check(page, reading)
        reason = f"{method.call.__name__} gave no document"
        return Extracted(reading, documents, checks_duplicates, reason), requests

    async def run_errback(self, page: PageContext, failure: Failure) -> list[Request]:
        if not (name := details(page.task).get("errback")):
            return []
        outputs = await outputs_of(self._named(name), failure)
        if not all(isinstance(output, Request) for output in outputs):
            logger.error("%s gave a document, and an errback may give only requests", name)
        return [output for output in outputs if isinstance(output, Request)]

    def _named(self, name: str) -> Callable[..., Any]:
        method: Callable[..., Any] | None = getattr(self._spider, name, None)
        if not callable(method):
            raise PageRefusedError(f"the spider has no method {name!r} any more")
        return method

    def _document(self, page: PageContext, response: Response, record: dict[str, Any]) -> Document:
        given, key = record.get("url") or response.url, record.get("key")
        url = resolve(response.url, str(given), routes=self._context.config.keeps_routes)
        if url is None:
            raise PageRefusedError(f"a record's url is not http(s): {str(given)[:200]!r}")
        base = base_document(url, self._context.config, None if key is None else str(key))
        fields = {name: value for name, value in record.items() if value is not None}
        return self._handler.stamped(page, base | fields | {"uid": base["uid"], "url": base["url"]})
