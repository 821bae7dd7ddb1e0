"""A worker's part in learning the site's template. The leader's is in leader/template.py.

The final template is learnt from the pages with the lowest keys, so it does not depend on the
order in which pages arrive, and is known only when the job ends. Until then a provisional one,
from the first pages, serves. Those pages wait for it, so that they give their items once.
"""

import asyncio
import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from scrapy.http import Response
from scrapy.utils.datatypes import LocalCache

from scrapix_scrapy.content.template import Template
from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.frontier.messages import Outcome
from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.stores.templates import KEPT_PAGES, SAMPLE_SIZE, SavedPage, sample_key
from scrapix_scrapy.worker.context import TEMPLATE, JobContext
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.repeats import task_to_recheck

if TYPE_CHECKING:
    from scrapix_scrapy.content.page import ParsedPage

logger = logging.getLogger(__name__)

HAS_MISMATCH = "template_has_misfit"
"""The job metadata that says a new or changed page did not fit, as after a redesign."""
_PROVISIONAL = "template_is_provisional"
_LEARNT_AGAIN_AT = (8 * SAMPLE_SIZE, 64 * SAMPLE_SIZE)
"""Numbers of pages. A crawl's first pages are often lists, unlike those that they lead to."""
_PAGES_BETWEEN_CHECKS = 8
_MAX_SAVED_BYTES = 2 * 2**20
_BYTES_WITHOUT_ARCHIVE = 64 * 2**20
"""Of the pages that a worker saves until the job ends, in case they must be read again."""
_UNSAVED_HEADERS = (b"Set-Cookie", b"Content-Encoding")


class TemplateLearner:
    def __init__(self, context: JobContext, client: FrontierClient, pool: ParserPool) -> None:
        self._context, self._client, self._pool = context, client, pool
        self._saved: dict[str, str] | None = None
        """The digests of the saved pages with the lowest keys."""
        self._lowest: dict[str, SavedPage] = {}
        """Among the pages that this worker has read."""
        self._outlines: LocalCache[tuple[str, str], bytes] = LocalCache(4 * SAMPLE_SIZE)
        self._learning = asyncio.Lock()
        self._read = self._deferred = self._unarchived_bytes = 0
        self._waiting: set[str] = set()
        """The keys of the pages that this worker has deferred, and not yet queued again."""
        self._stored: Template | None = None
        """What the job began with, once this worker has added a provisional template to it."""

    async def current(self, page: PageContext) -> Template:
        if self._learning.locked():
            with page.timer_paused():
                async with self._learning:
                    pass
        return self._context.template

    async def offer(
        self, page: PageContext, response: Response, parsed: "ParsedPage", text_hash: str
    ) -> bool:
        """Take a page for the sample, if it belongs there. Returns whether it is deferred.

        A page that is held as a possible error page must not be offered.
        """
        context, task, previous = self._context, page.task, page.previous
        if not parsed.match or task.new_template or context.only:
            return False
        if len(response.body) > _MAX_SAVED_BYTES:
            return False
        is_known = previous.template and previous.text_hash == text_hash
        is_mismatch = (parsed.match.is_unusual or not parsed.match.fits) and not is_known
        is_deferred = is_mismatch and not (task.recheck or _PROVISIONAL in context.metadata)
        if is_mismatch and HAS_MISMATCH not in context.metadata:
            self._client.pending.metadata[HAS_MISMATCH] = "1"
        key, saved = sample_key(task.key, task.url), _saved(page, response, context.job.id)
        self._lowest[key] = saved
        if len(self._lowest) > SAMPLE_SIZE:
            del self._lowest[max(self._lowest)]
        self._read += 1
        self._deferred += is_deferred
        is_due = is_deferred and self._deferred == SAMPLE_SIZE
        with page.timer_paused():
            if is_due or (self._stored and self._read in _LEARNT_AGAIN_AT):
                await self._learn_provisional()
            if await self._is_new_to_sample(key, saved) or is_deferred or self._is_only_copy(saved):
                await context.on_state(lambda: context.templates.save(key, saved))
            if is_deferred:
                self._waiting.add(task.key)
            elif _PROVISIONAL in context.metadata and not self._read % _PAGES_BETWEEN_CHECKS:
                await self._queue_deferred()
        return is_deferred

    async def _queue_deferred(self) -> None:
        """A job that is cancelled never reaches its end, and its first pages matter most."""
        context, keys = self._context, list(self._waiting)
        if not keys:
            return

        def committed() -> tuple[dict[str, Outcome], dict[str, Entry]]:
            return context.job.frontier.visited(keys), context.ledger.get_many(keys)

        outcomes, entries = await context.on_state(committed)
        for key in filter(self._waiting.__contains__, outcomes):
            self._waiting.remove(key)
            if outcomes[key].status == "waiting" and (entry := entries.get(key)) and not entry.held:
                task = task_to_recheck(context, entry, outcomes[key], new_template=True)
                self._client.pending.readmit.append(task)

    def _is_only_copy(self, page: SavedPage) -> bool:
        """Whether it may be needed again, is not archived, and is within the limit for those."""
        context = self._context
        if context.writes_archive or context.from_archive or _PROVISIONAL not in context.metadata:
            return False
        self._unarchived_bytes += len(page.body)
        return context.is_indexed and self._unarchived_bytes <= _BYTES_WITHOUT_ARCHIVE

    async def _is_new_to_sample(self, key: str, page: SavedPage) -> bool:
        if self._saved is None:
            digests = await self._context.on_state(self._context.templates.digests)
            self._saved = self._saved or dict(sorted(digests.items())[:KEPT_PAGES])
        if self._saved.get(key) == page.digest:
            return False
        self._saved[key] = page.digest
        if len(self._saved) > KEPT_PAGES:
            del self._saved[max(self._saved)]
        return key in self._saved

    async def _learn_provisional(self) -> None:
        async with self._learning:
            self._stored = self._stored or self._context.template
            template = self._stored | await self.learn(list(self._lowest.values()))
            metadata = {TEMPLATE: template.to_json(), _PROVISIONAL: "1"}
            self._client.pending.metadata |= metadata
            self._context.update_metadata(metadata)

    async def learn(self, pages: Sequence[SavedPage]) -> Template:
        outlines = await asyncio.gather(*map(self._outline, pages))
        return await self._pool.run(Parser.learn_template, list(filter(None, outlines)))

    async def _outline(self, page: SavedPage) -> bytes:
        key = page.url, page.digest
        if (outline := self._outlines.get(key)) is None:
            try:
                outline = await self._pool.run(
                    Parser.outline, page.body, page.content_type, page.url
                )
            except PageRefusedError as refusal:
                logger.warning("The template is learnt without %s, which %s", page.url, refusal)
                outline = b""
            self._outlines[key] = outline
        return outline


def _saved(page: PageContext, response: Response, job: str) -> SavedPage:
    headers = {
        name.decode("latin-1"): [value.decode("latin-1") for value in values]
        for name, values in response.headers.items()
        if name not in _UNSAVED_HEADERS
    }
    fetched_at, is_rendered = page.download.fetched_at.timestamp(), "rendered" in response.flags
    return SavedPage(page.task.url, headers, response.body, fetched_at, job, is_rendered)
