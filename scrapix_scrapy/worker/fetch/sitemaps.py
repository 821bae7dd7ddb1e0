"""Streaming a sitemap into the frontier."""

import asyncio
from collections.abc import Awaitable, Callable

from protego import Protego

from scrapix_scrapy.content.sitemaps import Location, read_sitemap
from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.frontier.messages import Task
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.urls.identity import resolve
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.admission import LinkAdmission
from scrapix_scrapy.worker.fetch.listing import Listing
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.results import Failed, NoDocuments, Requeue, Result, Untouched

MAX_SITEMAP_NESTING = 5
_ENTRIES_AT_ONCE = 1000
_READ_BEFORE_PAGES = 10
"""With max_pages, so many of an index's sitemaps are read before any page."""
_NO_SITEMAP = "not a sitemap"
WAS_READ = "read as a sitemap"
"""The reason in the ledger entry of a sitemap that was there."""


def was_read(page: PageContext) -> bool:
    return page.previous.reason == WAS_READ


def missing_sitemap(
    context: JobContext, page: PageContext, reason: str, *, is_absent: bool = False
) -> Result:
    """For a guess that found no sitemap, which is a failure if an earlier crawl found one.

    With no saved state that is not known, so only a site that says `is_absent` is believed.
    """
    if not was_read(page):
        is_at_risk = "recovered" in context.metadata and context.config.index_strategy == "replace"
        if is_at_risk and not (is_absent or context.forced):
            advice = 'if the site has none, set "sitemap": {"enabled": false}'
            return Failed(f"{reason}, and no saved state says whether it was read before; {advice}")
        return Untouched("sitemap", reason)
    if context.forced:
        return NoDocuments("sitemap", reason)
    return Failed(f"{reason}, though an earlier crawl read it; --force accepts that it is gone")


class Sitemaps:
    """Admits the entries of a sitemap in batches, so that a large one takes little memory."""

    def __init__(
        self,
        context: JobContext,
        client: FrontierClient,
        admission: LinkAdmission,
        on_wrong_guess: Callable[[PageContext, bytes], Awaitable[None]],
    ) -> None:
        self._on_wrong_guess = on_wrong_guess
        self._context, self._client, self._admission = context, client, admission
        self._routes = context.config.keeps_routes
        self._listing = Listing(context)
        self._one_at_a_time = asyncio.Lock()

    async def read(self, page: PageContext, body: bytes) -> Result:
        task = page.task
        if task.url.endswith("/robots.txt"):
            listed = Protego.parse(body.decode("utf-8-sig", errors="replace")).sitemaps
            self._admission.read_listed_sitemaps(list(listed), task.url)
            return Untouched("sitemap", "read for the sitemaps it lists")
        # Its size is bounded, but not its wait for the others.
        with page.timer_paused():
            async with self._one_at_a_time:
                result = await self._read_entries(page, body)
                await self._listing.save()
        # What a page links to, such as a feed, is not a made-up address.
        is_guess = task.kind == "guessed sitemap" and not task.referrer
        is_page = isinstance(result, Untouched | Failed) and result.reason.startswith(_NO_SITEMAP)
        if is_guess and is_page and not was_read(page):
            await self._on_wrong_guess(page, body)
        return result

    async def _read_entries(self, page: PageContext, body: bytes) -> Result:
        valid = entries = 0
        try:
            for location in read_sitemap(body):
                entries += 1
                valid += self._admit(page.task, location, entries)
                if entries % _ENTRIES_AT_ONCE == 0:
                    await self._listing.save()
                    await self._client.sent()
                    if page.lease_lost:
                        return Requeue(page.task)
            if (entries and not valid) or (was_read(page) and not body.strip()):
                raise PageRefusedError(_NO_SITEMAP)
        except PageRefusedError as refusal:
            if page.task.kind == "sitemap" or valid:
                return Failed(str(refusal))
            return missing_sitemap(self._context, page, str(refusal))
        # One that robots.txt lists today is a guess on the day that robots.txt is refused.
        if page.task.depth == 0 and valid and not was_read(page):
            await self._remember(page.task)
        return Untouched("sitemap", f"{valid} entries, {entries - valid} invalid")

    async def _remember(self, task: Task) -> None:
        """Under the key of the first URL, from which redirects may have led here."""
        entry = Entry(task.url, job=self._context.job.id, status="sitemap", reason=WAS_READ)
        key = task.hops[0] if task.hops else task.key
        await self._context.on_state(lambda: self._context.ledger.put_many({key: entry}))

    def _admit(self, task: Task, location: Location, number: int) -> bool:
        is_absolute = location.text.lower().startswith(("http://", "https://", "/"))
        is_address = is_absolute or location.may_be_relative
        url = resolve(task.url, location.text, routes=self._routes) if is_address else None
        if url is None:
            return False
        if not location.is_sitemap:
            if self._admission.on_sitemap_entry:
                self._admission.on_sitemap_entry(url, location)
            self._listing.note(self._admission.crawled(url), location.lastmod)
            self._admission.follow([url], 0, task.url)
        elif task.depth < MAX_SITEMAP_NESTING:
            first = number <= _READ_BEFORE_PAGES or self._context.config.max_pages is None
            self._admission.read_sitemaps([url], task.url, task.depth + 1, first=first)
        else:
            raise PageRefusedError(f"sitemap indexes nest more than {MAX_SITEMAP_NESTING} deep")
        return True
