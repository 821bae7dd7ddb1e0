"""Asking only for pages that have changed."""

from scrapy import Request

from scrapix_scrapy.middlewares.base import WorkerMiddleware
from scrapix_scrapy.worker.fetch.failures import Settled
from scrapix_scrapy.worker.page.context import page_of


class ConditionalMiddleware(WorkerMiddleware):
    def process_request(self, request: Request) -> None:
        page = page_of(request)
        if page and self.worker.outcomes.repeat_from_ledger(page):
            raise Settled
        if page is None or request.method != "GET" or not self.worker.takes_validators(page):
            return
        validators = {
            "If-None-Match": page.previous.etag,
            "If-Modified-Since": page.previous.last_modified,
        }
        for name, value in validators.items():
            if value:
                request.headers[name] = value.encode("latin-1")
                page.conditional = True
