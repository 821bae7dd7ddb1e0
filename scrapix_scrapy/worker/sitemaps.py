"""Streaming a sitemap into the frontier."""

import asyncio

from protego import Protego

from scrapix_scrapy.content.sitemaps import Location, read_sitemap
from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.frontier.messages import Task
from scrapix_scrapy.urls.identity import resolve
from scrapix_scrapy.worker.intake import Intake
from scrapix_scrapy.worker.pump import Pump
from scrapix_scrapy.worker.verdicts import Verdicts
from scrapix_scrapy.worker.visit import Visit

MAX_SITEMAP_NESTING = 5
_ENTRIES_AT_ONCE = 1000


class Sitemaps:
    def __init__(self, pump: Pump, intake: Intake, verdicts: Verdicts, *, routes: bool) -> None:
        self._routes = routes
        self._pump, self._intake, self._verdicts = pump, intake, verdicts
        self._one_at_a_time = asyncio.Lock()

    async def read(self, visit: Visit, body: bytes) -> None:
        task = visit.task
        if task.url.endswith("/robots.txt"):
            listed = Protego.parse(body.decode("utf-8-sig", errors="replace")).sitemaps
            self._intake.read_listed_sitemaps(list(listed), task.url)
            self._verdicts.end(visit, "sitemap", "read for the sitemaps it lists")
            return
        # Its size is bounded, but not its wait for the others.
        visit.began_at = None
        valid = entries = 0
        try:
            async with self._one_at_a_time:
                for location in read_sitemap(body):
                    entries += 1
                    valid += self._admit(task, location)
                    if entries % _ENTRIES_AT_ONCE == 0:
                        await self._pump.sent()
                        if visit.void:
                            return
            if entries and not valid:
                raise PageRefusedError("not a sitemap")
        except PageRefusedError as refusal:
            if task.kind == "sitemap" or valid:
                raise
            self._verdicts.no_sitemap(visit, str(refusal))
        else:
            self._verdicts.end(visit, "sitemap", f"{valid} entries, {entries - valid} invalid")

    def _admit(self, task: Task, location: Location) -> bool:
        is_address = location.text.lower().startswith(("http://", "https://", "/"))
        url = resolve(task.url, location.text, routes=self._routes) if is_address else None
        if url is None:
            return False
        if not location.is_sitemap:
            if self._intake.on_sitemap_entry:
                self._intake.on_sitemap_entry(url, location)
            self._intake.follow([url], 0, task.url)
        elif task.depth < MAX_SITEMAP_NESTING:
            self._intake.read_sitemaps([url], task.url, task.depth + 1)
        else:
            raise PageRefusedError(f"sitemap indexes nest more than {MAX_SITEMAP_NESTING} deep")
        return True
