"""What a response's status means for its page."""

import time
from dataclasses import replace
from typing import Any

from scrapy.http import Response
from scrapy.utils.datatypes import LocalCache

from scrapix_scrapy.frontier.messages import ARCHIVE_HOST, GONE, Task
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.jobs.limits import LEFT_OUT, SOFT_404
from scrapix_scrapy.urls.identity import origin, resolve, route_of
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch import media, requests
from scrapix_scrapy.worker.fetch.admission import LinkAdmission
from scrapix_scrapy.worker.fetch.pacing import Pacer, back_off, retry_after
from scrapix_scrapy.worker.fetch.probes import (
    NO_PAGE,
    Probes,
    always_exists,
    is_index_page,
    is_made_up,
)
from scrapix_scrapy.worker.fetch.robots import Robots
from scrapix_scrapy.worker.fetch.sitemaps import missing_sitemap, was_read
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.results import (
    Failed,
    Gone,
    NoDocuments,
    Requeue,
    Result,
    TransientFailure,
    Untouched,
)

MAX_REDIRECTS = 20
REDIRECTS = (301, 302, 303, 307, 308)
REDIRECTS_TO = "redirects to "

_PROBE_REDIRECTS = 3


def is_transient(status: int) -> bool:
    return status in (408, 425, 429) or status >= 500


class Responses:
    """Handles errors and redirects, so that only a body that is worth reading goes further."""

    def __init__(
        self,
        context: JobContext,
        client: FrontierClient,
        admission: LinkAdmission,
        pacer: Pacer,
        robots: Robots,
    ) -> None:
        self._context, self._client = context, client
        self._admission, self._pacer = admission, pacer
        self.probes = Probes(context, client, robots)
        self._first_sent_home: LocalCache[str, str] = LocalCache(1000)

    def check(self, page: PageContext, response: Response, *, is_wanted: bool) -> Result | None:
        """None for a body to read, and for a 304 to a conditional request."""
        task, status = page.task, response.status
        page.download.http_status = status
        asked = self.pace(page, response)
        if task.asks and status not in REDIRECTS:
            is_page = status == 200 and media.media_type(response) in media.READABLE_TYPES
            return None if is_page else self.probes.finish(task, NO_PAGE)
        is_retried = status in self._context.limits.retried_statuses
        if is_retried and not (is_wanted and task.tries >= self._context.limits.retries):
            return TransientFailure(f"HTTP {status}", asked)
        if status in REDIRECTS and not is_wanted:
            location = response.headers.get("Location") or b""
            return self.redirect(page, location.decode(errors="replace"))
        is_unchanged = status == 304 and page.download.is_conditional
        if is_unchanged and page.previous.documents:
            self.probes.note_unchanged(task)
        if 200 <= status < 300 or is_unchanged or is_wanted or self._is_wanted(response):
            self.count(page, response)
            return None
        if task.kind == "guessed sitemap" and not is_transient(status):
            self._admission.sitemap_is_absent(task.url)
            return missing_sitemap(self._context, page, f"HTTP {status}", is_absent=status in GONE)
        return self.error_result(page, status)

    def error_result(self, page: PageContext, status: int) -> Result:
        if status not in GONE or page.task.kind != "page":
            return Failed(f"HTTP {status}")
        page.counters["broken_links"] = int(bool(page.task.referrer))
        self._admission.set_scope_from(page, [])
        self._admission.follow_from(page, [])
        return Gone("failed", f"HTTP {status}")

    def soft_404(self, page: PageContext, reason: str) -> Result:
        """From here on it counts as a 404: in the report, as a broken link and for removals."""
        reason = f"{SOFT_404}HTTP {page.download.http_status}, but {reason}"
        page.download.http_status = 404
        self._admission.set_once(LEFT_OUT, "1")
        self.error_result(page, 404)
        return Gone("failed", reason)

    def pace(self, page: PageContext, response: Response) -> float | None:
        """Adjust the host's delay to the response. Returns its Retry-After."""
        if is_transient(response.status):
            return self.obey_retry_after(page, response)
        self._pacer.succeeded(page.task.host)
        return None

    def _is_wanted(self, response: Response) -> bool:
        """An error page is read only if `response_filter` tests the status and accepts it."""
        expression = self._context.config.response_filter or ""
        return "status" in expression and media.passes_filter(expression, response)

    def obey_retry_after(self, page: PageContext, response: Response) -> float | None:
        """Pause the host after a 429 or a Retry-After. Returns the header's seconds."""
        asked = retry_after(response.headers.get("Retry-After"))
        if asked is not None or response.status == 429:
            host, seconds = page.task.host, back_off(page.task.tries) if asked is None else asked
            self._pacer.pause(host, seconds)
            fields: dict[str, Any] = {"domain": host, "wait_ms": round(seconds * 1000)}
            limited = event("rate_limited", self._context.job.id, **fields)
            self._client.pending.events.append(limited)
        return asked

    def count(self, page: PageContext, response: Response) -> None:
        task, counters = page.task, page.counters
        if task.kind != "page" or task.recheck:
            return
        size = len(response.body)
        counters |= {"crawled": 1, "bytes": 0 if task.host == ARCHIVE_HOST else size}
        if unrendered := page.download.unrendered:
            size = counters["bytes"] = len(unrendered.body)
            counters["rendered"] = 1
        if task.start or self._context.from_archive:
            counters["starts"] = 1
        fields = {
            "url": task.url,
            "status": response.status,
            "content_length": size,
            "duration_ms": round(1000 * (time.monotonic() - (page.began_at or page.start_at))),
        }
        page.events.append(event("page_crawled", self._context.job.id, **fields))

    def redirect(self, page: PageContext, location: str) -> Result:
        """Each hop is a task of its own, so scope, robots.txt and politeness hold for it."""
        task, context = page.task, self._context
        # As in a browser, a route is carried over to a location that has no fragment.
        routed = location if "#" in location else location.strip() + route_of(task.url)
        routes = context.config.keeps_routes
        target = resolve(task.url, routed, routes=routes) if location.strip() else None
        if task.asks:
            return self._redirected_probe(page, target)
        if target is None:
            return Failed(f"redirects to no http(s) address: {location[:200]!r}")
        if not context.limits.max_redirects:
            return Failed(f"redirects to {target}, and REDIRECT_ENABLED is off")
        if len(task.hops) >= context.limits.max_redirects:
            return Failed("redirects in a loop")
        hop = self._hop(page, target)
        if hop.key in hop.hops and not context.from_archive:
            # The frontier has had that key: a redirect that sets a cookie, or drops a parameter.
            return Requeue(replace(hop, key=task.key))
        if result := self._check_redirect_home(page, hop):
            return result
        hop = replace(hop, suspect=task.suspect or bool(page.previous.documents), recheck=False)
        if task.start:
            self._admission.set_scope(task.start, hop.url, None)
            page.counters.pop("starts", None)
        refusal = self._refusal(hop)
        if not context.from_archive:
            self._admission.offer(hop, refusal)
        reason = REDIRECTS_TO + hop.url + (f" ({refusal})" if refusal else "")
        if task.kind == "page":
            return Gone("redirected", reason, hop.key)
        return (NoDocuments if context.forced and was_read(page) else Untouched)("sitemap", reason)

    def _redirected_probe(self, page: PageContext, target: str | None) -> Result:
        """It is followed only to another spelling of the made-up URL, such as one with a slash."""
        task = page.task
        if target is None or not is_made_up(task.url) or len(task.hops) >= _PROBE_REDIRECTS:
            return self.probes.finish(task, NO_PAGE)
        hop = self._hop(page, target)
        if is_made_up(hop.url) and not self._refusal(hop):
            return Requeue(replace(hop, key=task.key))
        return self.probes.finish(task, hop.key)

    def _check_redirect_home(self, page: PageContext, hop: Task) -> Result | None:
        """Some sites send every URL that they do not have to the home page."""
        task, context = page.task, self._context
        if task.kind != "page" or task.request or always_exists(task) or context.from_archive:
            return None
        if not (is_index_page(hop.url) or context.scope.root(hop.url)):
            return None
        if self._first_sent_home.setdefault(origin(task.url), task.key) == task.key:
            return None
        was_indexed = bool(page.previous.documents)
        is_missing = self.probes.is_missing(task.url, [hop.key], was_indexed=was_indexed)
        if is_missing is None:
            return Requeue(task, 1)
        reason = f"it redirects to {hop.url}, as a made-up URL does"
        return self.soft_404(page, reason) if is_missing else None

    def _hop(self, page: PageContext, target: str) -> Task:
        task, status, context = page.task, page.download.http_status, self._context
        hop = requests.redirected(task, self._admission.crawled(target), status)
        if hop.hops.count(hop.key) > 1:
            # If it adds a session id even now that we have its cookie, the site needs the id.
            hop = requests.redirected(task, context.config.rewriter.crawled(target), status)
        # A sitemap that was there is no longer a guess: where it leads has to be readable.
        return replace(hop, kind="sitemap") if was_read(page) and not context.forced else hop

    def _refusal(self, hop: Task) -> str | None:
        scope = self._context.scope
        if hop.start or hop.kind != "page":
            return None
        if not (scope.is_on_site(hop.url) or scope.was_configured(hop.url)):
            return "off the site"
        if hop.request is not None:
            return scope.pattern_refusal(hop.url, needs_include=False)
        return scope.refusal(hop.url)
