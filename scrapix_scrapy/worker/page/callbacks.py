"""Running the methods of a per-site spider."""

from collections.abc import AsyncIterator, Callable
from typing import Any, NamedTuple

from itemadapter import ItemAdapter, is_item
from scrapy import Request
from scrapy.http import Response
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.misc import arg_to_iter

from scrapix_scrapy.content.documents import base_document
from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.urls.identity import resolve
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.requests import PARENT_KEY
from scrapix_scrapy.worker.page.context import META_KEY, PageContext
from scrapix_scrapy.worker.page.handler import Pages


class Method(NamedTuple):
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


class Methods:
    def __init__(self, context: JobContext, pages: Pages, pool: ParserPool) -> None:
        self._context, self._pages, self._pool = context, pages, pool

    async def run(
        self, method: Method, page: PageContext, response: Response
    ) -> list[Request | Document]:
        """Nothing is given out until the method has ended, so a page counts whole or not at all."""
        refusal = await self._pages.begin_for_method(page, response, follows=method.follows)
        requests, records = [], []
        for output in await outputs_of(method.call, response, **response.cb_kwargs):
            if isinstance(output, Request):
                requests.append(output)
            elif is_item(output):
                records.append(ItemAdapter(output).asdict())
            else:
                raise PageRefusedError(f"{method.call.__name__} gave a {type(output).__name__}")
        if requests and page.entry:
            # The ledger cannot repeat these, so a job in which this page fails is not complete.
            page.entry.packed_links = b""
        page.reason = refusal or f"{method.call.__name__} gave no document"
        if refusal:
            return list(requests)
        documents = [self._document(page, response, record) for record in records]
        if len(records) == 1 and "key" not in records[0] and records[0].get("content"):
            text, title = str(records[0]["content"]), str(records[0].get("title") or "")
            fingerprint = await self._pool.run(Parser.fingerprint, text, title)
            await self._pages.note_text(page, title, fingerprint)
        return [*requests, *documents]

    def _document(self, page: PageContext, response: Response, record: dict[str, Any]) -> Document:
        given, key = record.get("url") or response.url, record.get("key")
        url = resolve(response.url, str(given), routes=self._context.config.keeps_routes)
        if url is None:
            raise PageRefusedError(f"a record's url is not http(s): {str(given)[:200]!r}")
        base = base_document(url, self._context.config, None if key is None else str(key))
        fields = {name: value for name, value in record.items() if value is not None}
        return self._pages.stamped(page, base | fields | {"uid": base["uid"], "url": base["url"]})
