"""Answering a request from the archive."""

from dataclasses import replace

from scrapy import Request
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes

from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.middlewares.base import WorkerMiddleware
from scrapix_scrapy.stores.archive import Position
from scrapix_scrapy.worker.failures import Settled
from scrapix_scrapy.worker.media import as_rendered
from scrapix_scrapy.worker.visit import Visit, visit_of


class ReplayMiddleware(WorkerMiddleware):
    async def process_request(self, request: Request) -> Response | None:
        crawl, visit = self.worker.crawl, visit_of(request)
        if visit is None or visit.task.capture is None or (archive := crawl.archive) is None:
            return None
        task = visit.task
        if crawl.from_archive and task.url not in crawl.start_urls:
            self._apply_patterns(visit)
        position = Position(*task.capture)  # type: ignore[misc]
        try:
            capture = await crawl.on_stores(lambda: archive.read(position))
        except PageRefusedError:
            if crawl.from_archive:
                raise
            self.worker.pump.retry(visit, replace(task, capture=None))
            raise Settled from None
        visit.fetched_at = capture.fetched_at
        headers = Headers()
        for name, value in capture.headers:
            headers.appendlist(name.encode("latin-1"), value.encode("latin-1", errors="replace"))
        kind = responsetypes.from_args(headers=headers, url=task.url, body=capture.body)
        response = kind(task.url, status=capture.status, headers=headers, body=capture.body)
        return response if capture.rendered is None else as_rendered(response, capture.rendered)

    def _apply_patterns(self, visit: Visit) -> None:
        """A page that the config now excludes fares as it would in a crawl."""
        crawl, task = self.worker.crawl, visit.task
        if reason := crawl.scope.pattern_refusal(task.url, needs_include=task.request is None):
            if crawl.config.index_strategy == "replace":
                self.worker.verdicts.give_nothing(visit, "skipped", reason)
            self.worker.verdicts.end(visit, "skipped", reason)
            raise Settled
