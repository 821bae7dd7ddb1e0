"""Asking only for pages that have changed."""

from scrapy import Request

from scrapix_scrapy.middlewares.base import WorkerMiddleware
from scrapix_scrapy.worker.failures import Settled
from scrapix_scrapy.worker.visit import visit_of


class ConditionalMiddleware(WorkerMiddleware):
    def process_request(self, request: Request) -> None:
        visit = visit_of(request)
        if visit and self.worker.verdicts.repeat_from_ledger(visit):
            raise Settled
        if visit is None or request.method != "GET" or not self.worker.takes_validators(visit):
            return
        validators = {
            "If-None-Match": visit.previous.etag,
            "If-Modified-Since": visit.previous.last_modified,
        }
        for name, value in validators.items():
            if value:
                request.headers[name] = value.encode("latin-1")
                visit.conditional = True
