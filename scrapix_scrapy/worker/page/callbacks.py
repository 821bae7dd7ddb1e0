"""Running a subclass's `@page` methods."""

from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from typing import Any, NamedTuple

from itemadapter import ItemAdapter, is_item
from scrapy import Request, Spider
from scrapy.http import Response
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.misc import arg_to_iter

from scrapix_scrapy._compat import default_callback
from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch import media
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.handler import PageHandler
from scrapix_scrapy.worker.page.results import Archived, Extracted


class Method(NamedTuple):
    """A spider's method that takes a page."""

    call: Callable[..., Any]
    follows: bool
    """Whether the page's links are followed too, as those of any other page are."""


def marked_methods(spider: Spider) -> list[tuple[list[str], Method]]:
    """Those with `@page`, each with its globs, in the order of their definition."""
    members = {name: it for kind in type(spider).__mro__[::-1] for name, it in vars(kind).items()}
    return [
        (mark[0], Method(getattr(spider, name), follows=mark[1]))
        for name, member in members.items()
        if (mark := getattr(member, "scrapix_page", None))
    ]


async def outputs_of(call: Callable[..., Any], *args: object, **kwargs: object) -> list[Any]:
    """All that a callback gives, in whichever of Scrapy's forms it is written."""
    result = call(*args, **kwargs)
    if isinstance(result, AsyncIterator):
        return [output async for output in result if output is not None]
    return [output for output in arg_to_iter(await ensure_awaitable(result)) if output is not None]


class Callbacks:
    """Finds the method for a page that has no callback, and runs it."""

    def __init__(
        self, context: JobContext, spider: Spider, handler: PageHandler, pool: ParserPool
    ) -> None:
        self._context, self._spider, self._handler, self._pool = context, spider, handler, pool
        self._marked = [] if context.spec.is_plain else marked_methods(spider)

    def route(self, globs: list[str], method: Method) -> None:
        """As `@page` does, for a method that only some jobs of a spider use."""
        self._marked.append((globs, method))

    def marked_for(self, url: str) -> Method | None:
        matches = self._context.scope.matches
        return next((method for globs, method in self._marked if matches(globs, url)), None)

    def method_for(self, page: PageContext) -> Method | None:
        """The first `@page` method whose globs match, or else the spider's `parse`."""
        method = self.marked_for(page.task.url)
        if method is None and self._context.spec.has_parse:
            return Method(default_callback(self._spider), follows=False)
        return method

    def handles_status(self, page: PageContext, status: int) -> bool:
        """Whether the spider asks for this error or redirect, in one of Scrapy's ways."""
        if status == 200 or page.task.kind != "page" or not self.method_for(page):
            return False
        settings = self._context.settings
        allowed = settings.getlist("HTTPERROR_ALLOWED_CODES")
        if status in getattr(self._spider, "handle_httpstatus_list", allowed):
            return True
        return status >= 400 and settings.getbool("HTTPERROR_ALLOW_ALL")

    async def run(
        self, method: Method, page: PageContext, response: Response, archived: Archived
    ) -> tuple[Extracted, list[Any]]:
        """Nothing is given out until the method has ended, so a page counts whole or not at all."""
        handler, name = self._handler, method.call.__name__
        is_html = media.media_type(response) in media.HTML_TYPES
        result = await handler.parse(page, response) if is_html else None
        parsed = result.page if result else None
        reading = handler.follow_links(page, response, parsed, archived, follows=method.follows)
        refusal = handler.refusal(page, response, parsed, any_url=True)
        requests, items = [], []
        for output in await outputs_of(method.call, response, **response.cb_kwargs):
            if isinstance(output, Request):
                requests.append(output)
            elif is_item(output):
                items.append(output)
            else:
                raise PageRefusedError(f"{name} gave a {type(output).__name__}")
        # The method's code may change, and the ledger cannot repeat its requests.
        reading = replace(reading, is_repeatable=False, links=None if requests else reading.links)
        if refusal:
            return Extracted(reading, [], reason_if_empty=refusal), requests
        checks_duplicates = False
        if len(items) == 1 and (text := comparable_text(items[0])):
            fingerprint = await self._pool.run(Parser.fingerprint, *text)
            reading = replace(reading, title=text[1][:200], fingerprint=fingerprint)
            checks_duplicates = await handler.needs_duplicate_check(page, reading)
        extracted = Extracted(reading, [], checks_duplicates, f"{name} gave no document")
        return extracted, [*requests, *items]


def comparable_text(item: Any) -> tuple[str, str] | None:
    """The content and title of an item that stands for its whole page."""
    fields = ItemAdapter(item)
    if fields.get("key") is not None or not fields.get("content"):
        return None
    return str(fields["content"]), str(fields.get("title") or "")
