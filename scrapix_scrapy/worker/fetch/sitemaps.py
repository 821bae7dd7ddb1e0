"""Streaming a sitemap into the frontier."""

import asyncio

from protego import Protego

from scrapix_scrapy.content.sitemaps import Location, read_sitemap
from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.frontier.messages import Task
from scrapix_scrapy.urls.identity import resolve
from scrapix_scrapy.worker.fetch.admission import LinkAdmission
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.results import Failed, Requeue, Result, Untouched

MAX_SITEMAP_NESTING = 5
_ENTRIES_AT_ONCE = 1000


class Sitemaps:
    """Admits the entries of a sitemap in batches, so that a large one takes little memory."""

    def __init__(self, client: FrontierClient, admission: LinkAdmission, *, routes: bool) -> None:
        self._client, self._admission, self._routes = client, admission, routes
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
                return await self._read_entries(page, body)

    async def _read_entries(self, page: PageContext, body: bytes) -> Result:
        valid = entries = 0
        try:
            for location in read_sitemap(body):
                entries += 1
                valid += self._admit(page.task, location)
                if entries % _ENTRIES_AT_ONCE == 0:
                    await self._client.sent()
                    if page.lease_lost:
                        return Requeue(page.task)
            if entries and not valid:
                raise PageRefusedError("not a sitemap")
        except PageRefusedError as refusal:
            is_wrong_guess = page.task.kind == "guessed sitemap" and not valid
            return Untouched("sitemap", str(refusal)) if is_wrong_guess else Failed(str(refusal))
        return Untouched("sitemap", f"{valid} entries, {entries - valid} invalid")

    def _admit(self, task: Task, location: Location) -> bool:
        is_address = location.text.lower().startswith(("http://", "https://", "/"))
        url = resolve(task.url, location.text, routes=self._routes) if is_address else None
        if url is None:
            return False
        if not location.is_sitemap:
            if self._admission.on_sitemap_entry:
                self._admission.on_sitemap_entry(url, location)
            self._admission.follow([url], 0, task.url)
        elif task.depth < MAX_SITEMAP_NESTING:
            self._admission.read_sitemaps([url], task.url, task.depth + 1)
        else:
            raise PageRefusedError(f"sitemap indexes nest more than {MAX_SITEMAP_NESTING} deep")
        return True
