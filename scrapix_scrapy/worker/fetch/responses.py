"""What a response's status means for its visit."""

import time
from dataclasses import replace
from typing import Any

from scrapy.http import Response

from scrapix_scrapy.frontier.messages import ARCHIVE_HOST
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.urls.identity import resolve, route_of
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch import media, requests
from scrapix_scrapy.worker.fetch.admission import LinkAdmission
from scrapix_scrapy.worker.fetch.pacing import Pacer, back_off, retry_after
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.outcomes import Outcomes

MAX_REDIRECTS = 20
REDIRECTS = (301, 302, 303, 307, 308)
GONE = (404, 410)


def is_transient(status: int) -> bool:
    return status in (408, 425, 429) or status >= 500


class Responses:
    def __init__(
        self,
        context: JobContext,
        client: FrontierClient,
        admission: LinkAdmission,
        pacer: Pacer,
        outcomes: Outcomes,
    ) -> None:
        self._context, self._client, self._admission = context, client, admission
        self._pacer, self._outcomes = pacer, outcomes

    def has_body_to_read(self, page: PageContext, response: Response) -> bool:
        """If not, the visit is settled here, but for a 304 to a conditional request."""
        task, status = page.task, response.status
        self._client.free_slot(page)
        page.http_status = status
        if is_transient(status):
            asked = self.heed(page, response)
            if not self._outcomes.try_again(page, f"HTTP {status}", asked):
                self._outcomes.fail(page, f"HTTP {status}")
            return False
        self._pacer.succeeded(task.host)
        if status in REDIRECTS:
            self.redirect(page, (response.headers.get("Location") or b"").decode(errors="replace"))
        elif (
            200 <= status < 300 or (status == 304 and page.conditional) or self._is_wanted(response)
        ):
            self._count(page, response)
            return True
        elif task.kind == "guessed sitemap":
            self._outcomes.no_sitemap(page, f"HTTP {status}")
        elif status in GONE and task.kind == "page":
            page.counters["broken_links"] = int(bool(task.referrer))
            self._outcomes.place_start(page, [])
            self._outcomes.follow(page, [])
            self._outcomes.mark_gone(page, "failed", f"HTTP {status}")
        else:
            self._outcomes.fail(page, f"HTTP {status}")
        return False

    def _is_wanted(self, response: Response) -> bool:
        """An error page is read only for a filter that speaks of the status."""
        expression = self._context.config.response_filter or ""
        return "status" in expression and media.passes_filter(expression, response)

    def heed(self, page: PageContext, response: Response) -> float | None:
        """Pause the host if it asks for that. Returns its Retry-After."""
        asked = retry_after(response.headers.get("Retry-After"))
        if asked is not None or response.status == 429:
            host, seconds = page.task.host, back_off(page.task.tries) if asked is None else asked
            self._pacer.pause(host, seconds)
            fields: dict[str, Any] = {"domain": host, "wait_ms": round(seconds * 1000)}
            self._client.pending.events.append(
                event("rate_limited", self._context.job.id, **fields)
            )
        return asked

    def _count(self, page: PageContext, response: Response) -> None:
        task = page.task
        if task.kind != "page" or task.recheck:
            return
        size = len(response.body)
        page.counters |= {"crawled": 1, "bytes": 0 if task.host == ARCHIVE_HOST else size}
        if page.unrendered:
            size = page.counters["bytes"] = len(page.unrendered.body)
            page.counters["rendered"] = 1
        if task.start or self._context.from_archive:
            page.counters["starts"] = 1
        took = round(1000 * (time.monotonic() - (page.began_at or page.start_at)))
        fields = {
            "url": task.url,
            "status": response.status,
            "content_length": size,
            "duration_ms": took,
        }
        page.events.append(event("page_crawled", self._context.job.id, **fields))

    def redirect(self, page: PageContext, location: str) -> None:
        """Each hop is a task of its own, so scope, robots.txt and politeness hold for it."""
        task, scope = page.task, self._context.scope
        # As in a browser, a route is carried over to a location that has no fragment.
        routed = location if "#" in location else location.strip() + route_of(task.url)
        routes = self._context.config.keeps_routes
        target = resolve(task.url, routed, routes=routes) if location.strip() else None
        if target is None:
            self._outcomes.fail(page, f"redirects to no http(s) address: {location[:200]!r}")
            return
        if len(task.hops) >= MAX_REDIRECTS:
            self._outcomes.fail(page, "redirects in a loop")
            return
        hop = requests.redirected(task, self._admission.crawled(target), page.http_status)
        if hop.key in hop.hops and not self._context.from_archive:
            # The frontier has had that key: a bounce that sets a cookie, or drops a parameter.
            self._client.retry(page, replace(hop, key=task.key))
            return
        hop = replace(hop, suspect=task.suspect or bool(page.previous.documents), recheck=False)
        refusal = None
        if task.start:
            self._admission.place_start(task.start, hop.url, None)
            page.counters.pop("starts", None)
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
        if not self._context.from_archive:
            self._admission.offer(hop, refusal)
        reason = f"redirects to {hop.url}" + (f" ({refusal})" if refusal else "")
        if task.kind == "page":
            self._outcomes.mark_gone(page, "redirected", reason, same_as=hop.key)
        else:
            self._outcomes.end(page, "sitemap", reason)
