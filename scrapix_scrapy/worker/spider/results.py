"""The result of a page that a spider's request fetched and its callback read."""

import re
from dataclasses import replace
from functools import partial

from scrapy.http import Response, TextResponse

from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.urls.identity import page_url
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch import media
from scrapix_scrapy.worker.fetch.responses import Responses
from scrapix_scrapy.worker.page.handler import PageHandler
from scrapix_scrapy.worker.page.results import Extracted, Failed, NoDocuments, Reading, Result
from scrapix_scrapy.worker.page.tracker import PageRun

_MAY_FORBID_INDEXING = re.compile(r"<meta\b[^<>]*(?:noindex|none)", re.IGNORECASE)


class CallbackResults:
    """Scrapy has already run the callback and the pipelines. This says what the ledger keeps."""

    def __init__(
        self, context: JobContext, responses: Responses, handler: PageHandler, pool: ParserPool
    ) -> None:
        self._context, self._responses, self._handler = context, responses, handler
        self._pool = pool

    async def result_of(self, run: PageRun, response: Response) -> Result:
        page, items, context = run.page, run.items, self._context
        if response.status >= 400 and not (run.archived and items.has_documents):
            return self._responses.error_result(page, response.status)
        if run.archived is None:
            is_ok = 200 <= response.status < 300
            return Failed("refused by a spider middleware" if is_ok else f"HTTP {response.status}")
        reading, refusal = Reading([], archived=run.archived), ""
        if not context.spec.is_plain:
            result = await self._handler.parse(page, response) if self._needs_parsing(run) else None
            parsed = result.page if result else None
            reading = self._handler.follow_links(
                page, response, parsed, run.archived, follows=False
            )
            refusal = self._handler.refusal(page, response, parsed, any_url=True)
        # The callback's code may change, and the ledger cannot repeat its requests.
        reading = replace(reading, is_repeatable=False, links=None if run.has_children else [])
        if refusal:
            return NoDocuments("skipped", refusal, reading)
        if context.checks_duplicates and (text := items.only_text):
            fingerprint = await self._pool.run(Parser.fingerprint, *text)
            reading = replace(reading, title=text[1][:200], fingerprint=fingerprint)
            if await self._handler.needs_duplicate_check(page, reading):
                url = page_url(context.config.rewriter.public(page.task.url))
                check = partial(context.duplicates.check_and_add, page.task.key, url, fingerprint)
                if kept := await context.on_state(check):
                    original = [kept.key, kept.text_hash]
                    return NoDocuments("duplicate", f"duplicate of {kept.url}", reading, original)
        name = getattr(run.request.callback, "__name__", "parse").lstrip("_")
        items.extracted = Extracted(reading, [], reason_if_empty=f"{name} gave no document")
        return items.result(context.job.id)

    def _needs_parsing(self, run: PageRun) -> bool:
        """Only for a start page's links, which set the scope, or for a `noindex`."""
        response, spec = run.response, self._context.spec
        if (
            not isinstance(response, TextResponse)
            or media.media_type(response) not in media.HTML_TYPES
        ):
            return False
        if run.page.task.start and spec.has_start_urls and not spec.has_parse:
            return True
        return run.items.has_documents and bool(_MAY_FORBID_INDEXING.search(response.text))
