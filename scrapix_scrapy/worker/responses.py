"""What a response's status means for its visit."""

import time
from dataclasses import replace
from typing import Any

from scrapy.http import Response

from scrapix_scrapy.control.events import event
from scrapix_scrapy.frontier.messages import ARCHIVE_HOST
from scrapix_scrapy.urls.identity import resolve, route_of
from scrapix_scrapy.worker import media, requests
from scrapix_scrapy.worker.crawl import Crawl
from scrapix_scrapy.worker.intake import Intake
from scrapix_scrapy.worker.pacing import Pacer, back_off, retry_after
from scrapix_scrapy.worker.pump import Pump
from scrapix_scrapy.worker.verdicts import Verdicts
from scrapix_scrapy.worker.visit import Visit

MAX_REDIRECTS = 20
REDIRECTS = (301, 302, 303, 307, 308)
GONE = (404, 410)


def is_passing(status: int) -> bool:
    return status in (408, 425, 429) or status >= 500


class Responses:
    def __init__(
        self, crawl: Crawl, pump: Pump, intake: Intake, pacer: Pacer, verdicts: Verdicts
    ) -> None:
        self._crawl, self._pump, self._intake = crawl, pump, intake
        self._pacer, self._verdicts = pacer, verdicts

    def has_body_to_read(self, visit: Visit, response: Response) -> bool:
        """If not, the visit is settled here, but for a 304 to a conditional request."""
        task, status = visit.task, response.status
        self._pump.free_slot(visit)
        visit.http_status = status
        if is_passing(status):
            asked = self.heed(visit, response)
            if not self._verdicts.try_again(visit, f"HTTP {status}", asked):
                self._verdicts.fail(visit, f"HTTP {status}")
            return False
        self._pacer.succeeded(task.host)
        if status in REDIRECTS:
            self.redirect(visit, (response.headers.get("Location") or b"").decode(errors="replace"))
        elif (
            200 <= status < 300
            or (status == 304 and visit.conditional)
            or self._is_wanted(response)
        ):
            self._count(visit, response)
            return True
        elif task.kind == "guessed sitemap":
            self._verdicts.no_sitemap(visit, f"HTTP {status}")
        elif status in GONE and task.kind == "page":
            visit.tally["broken_links"] = int(bool(task.referrer))
            self._verdicts.place_start(visit, [])
            self._verdicts.follow(visit, [])
            self._verdicts.vanish(visit, "failed", f"HTTP {status}")
        else:
            self._verdicts.fail(visit, f"HTTP {status}")
        return False

    def _is_wanted(self, response: Response) -> bool:
        """An error page is read only for a filter that speaks of the status."""
        expression = self._crawl.config.response_filter or ""
        return "status" in expression and media.passes_filter(expression, response)

    def heed(self, visit: Visit, response: Response) -> float | None:
        """Pause the host if it asks for that. Returns its Retry-After."""
        asked = retry_after(response.headers.get("Retry-After"))
        if asked is not None or response.status == 429:
            host, seconds = visit.task.host, back_off(visit.task.tries) if asked is None else asked
            self._pacer.pause(host, seconds)
            fields: dict[str, Any] = {"domain": host, "wait_ms": round(seconds * 1000)}
            self._pump.report.events.append(event("rate_limited", self._crawl.job.id, **fields))
        return asked

    def _count(self, visit: Visit, response: Response) -> None:
        task = visit.task
        if task.kind != "page" or task.second_look:
            return
        size = len(response.body)
        visit.tally |= {"crawled": 1, "bytes": 0 if task.host == ARCHIVE_HOST else size}
        if visit.unrendered:
            size = visit.tally["bytes"] = len(visit.unrendered.body)
            visit.tally["rendered"] = 1
        if task.start or self._crawl.from_archive:
            visit.tally["starts"] = 1
        took = round(1000 * (time.monotonic() - (visit.began_at or visit.start_at)))
        fields = {
            "url": task.url,
            "status": response.status,
            "content_length": size,
            "duration_ms": took,
        }
        visit.events.append(event("page_crawled", self._crawl.job.id, **fields))

    def redirect(self, visit: Visit, location: str) -> None:
        """Each hop is a task of its own, so scope, robots.txt and politeness hold for it."""
        task, scope = visit.task, self._crawl.scope
        # As in a browser, a route is carried over to a location that has no fragment.
        routed = location if "#" in location else location.strip() + route_of(task.url)
        routes = self._crawl.config.keeps_routes
        target = resolve(task.url, routed, routes=routes) if location.strip() else None
        if target is None:
            self._verdicts.fail(visit, f"redirects to no http(s) address: {location[:200]!r}")
            return
        if len(task.hops) >= MAX_REDIRECTS:
            self._verdicts.fail(visit, "redirects in a loop")
            return
        hop = requests.redirected(task, self._intake.crawled(target), visit.http_status)
        if hop.key in hop.hops and not self._crawl.from_archive:
            # The frontier has had that key: a bounce that sets a cookie, or drops a parameter.
            self._pump.retry(visit, replace(hop, key=task.key))
            return
        hop = replace(
            hop, doubted=task.doubted or bool(visit.previous.documents), second_look=False
        )
        refusal = None
        if task.start:
            self._intake.place_start(task.start, hop.url, None)
            visit.tally.pop("starts", None)
        elif task.kind == "page" and not (
            scope.is_on_site(hop.url) or scope.was_configured(hop.url)
        ):
            refusal = "off the site"
        elif task.kind == "page":
            explicit = task.request is not None
            refusal = (
                scope.pattern_refusal(hop.url, needs_include=False)
                if explicit
                else scope.refusal(hop.url)
            )
        if not self._crawl.from_archive:
            self._intake.offer(hop, refusal)
        reason = f"redirects to {hop.url}" + (f" ({refusal})" if refusal else "")
        if task.kind == "page":
            self._verdicts.vanish(visit, "redirected", reason, same_as=hop.key)
        else:
            self._verdicts.end(visit, "sitemap", reason)
