"""Choosing what reads a response: the sitemap reader, a spider's method or the page handler."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from inspect import isawaitable
from typing import Any

from scrapy.exceptions import DropItem
from scrapy.http import Response
from w3lib.encoding import html_to_unicode

from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch import media
from scrapix_scrapy.worker.fetch.requests import has_callback
from scrapix_scrapy.worker.fetch.sitemaps import Sitemaps
from scrapix_scrapy.worker.page.callbacks import Callbacks
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.handler import PageHandler
from scrapix_scrapy.worker.page.results import Archived, Extracted, Result
from scrapix_scrapy.worker.page.tracker import PageRun


class ResponseReader:
    """Passes each readable response to the stage that reads it."""

    def __init__(
        self,
        context: JobContext,
        sitemaps: Sitemaps,
        handler: PageHandler,
        callbacks: Callbacks,
    ) -> None:
        self._context, self._sitemaps, self._handler = context, sitemaps, handler
        self._callbacks, self._consumer = callbacks, context.spec.consumer
        self._method_seconds = context.settings.getfloat("SCRAPIX_PAGE_SECONDS")
        self.archive: Callable[[PageContext, Response], Archived] = lambda *_: Archived()
        """Set by ArchivePipeline, which must also see the pages that give no item."""

    def may_use_validators(self, page: PageContext) -> bool:
        """Whether the page would give what it gave last time, if it has not changed."""
        context = self._context
        is_current = page.previous.extraction_hash == context.extraction_hash
        if not (is_current and context.is_indexed) or context.job.record.fresh or page.task.recheck:
            return False
        if context.only or context.spec.has_parse or has_callback(page.task):
            return False
        return not (self._consumer.extract or self._callbacks.method_for(page))

    async def read(self, run: PageRun, response: Response) -> tuple[Result | Extracted, list[Any]]:
        """The page's result or documents, and what a spider's method gave."""
        page = run.page
        if page.task.kind != "page":
            return await self._sitemaps.read(page, response.body), []
        if response.status == 304:
            gives_items = self._context.spec.needs_every_page
            return await self._handler.not_modified(page, response, gives_items=gives_items), []
        archived = self.archive(page, response)
        if method := self._callbacks.method_for(page):
            run.archived = archived
            try:
                async with asyncio.timeout(self._method_seconds):
                    return await self._callbacks.run(method, page, response, archived)
            except TimeoutError:
                raise PageRefusedError(f"took over {self._method_seconds:g} s to read") from None
        result = await self._handler.read(page, response, archived)
        if isinstance(result, Extracted):
            result = await self._extend(result, response)
        return result, []

    async def _extend(self, extracted: Extracted, response: Response) -> Extracted:
        if not (self._consumer.extract and extracted.reading):
            return extracted
        _, text = html_to_unicode(media.header(response, "Content-Type"), response.body)
        try:
            returned = self._consumer.extract(text, extracted.documents[0]["url"])
            extra = (await returned if isawaitable(returned) else returned) or {}
        except DropItem as drop:
            reason = f"dropped by extract: {drop}" if str(drop) else "dropped by extract"
            return replace(extracted, documents=[], reason_if_empty=reason)
        return replace(
            extracted,
            reading=replace(extracted.reading, is_repeatable=False),
            documents=[each | extra | {"uid": each["uid"]} for each in extracted.documents],
        )
