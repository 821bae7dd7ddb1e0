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
from scrapix_scrapy.worker.page.outcomes import Outcomes

MAX_SITEMAP_NESTING = 5
_ENTRIES_AT_ONCE = 1000


class Sitemaps:
    def __init__(
        self, client: FrontierClient, admission: LinkAdmission, outcomes: Outcomes, *, routes: bool
    ) -> None:
        self._routes = routes
        self._client, self._admission, self._outcomes = client, admission, outcomes
        self._one_at_a_time = asyncio.Lock()

    async def read(self, page: PageContext, body: bytes) -> None:
        task = page.task
        if task.url.endswith("/robots.txt"):
            listed = Protego.parse(body.decode("utf-8-sig", errors="replace")).sitemaps
            self._admission.read_listed_sitemaps(list(listed), task.url)
            self._outcomes.end(page, "sitemap", "read for the sitemaps it lists")
            return
        # Its size is bounded, but not its wait for the others.
        page.began_at = None
        valid = entries = 0
        try:
            async with self._one_at_a_time:
                for location in read_sitemap(body):
                    entries += 1
                    valid += self._admit(task, location)
                    if entries % _ENTRIES_AT_ONCE == 0:
                        await self._client.sent()
                        if page.lease_lost:
                            return
            if entries and not valid:
                raise PageRefusedError("not a sitemap")
        except PageRefusedError as refusal:
            if task.kind == "sitemap" or valid:
                raise
            self._outcomes.no_sitemap(page, str(refusal))
        else:
            self._outcomes.end(page, "sitemap", f"{valid} entries, {entries - valid} invalid")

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
