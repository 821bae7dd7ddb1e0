"""Asking only for pages that have changed."""

from scrapy import Request

from scrapix_scrapy.middlewares.base import WorkerMiddleware
from scrapix_scrapy.worker.page.context import page_of
from scrapix_scrapy.worker.page.results import PageDecided


class ConditionalMiddleware(WorkerMiddleware):
    def process_request(self, request: Request) -> None:
        page = page_of(request)
        # Scrapy's HttpErrorMiddleware would drop the 304 to a spider's own request.
        if not request.meta.get("handle_httpstatus_all"):
            return
        if page and (result := self.worker.handler.repeat_from_ledger(page)):
            raise PageDecided(result)
        if (
            page is None
            or request.method != "GET"
            or not self.worker.reader.may_use_validators(page)
        ):
            return
        validators = {
            "If-None-Match": page.previous.etag,
            "If-Modified-Since": page.previous.last_modified,
        }
        for name, value in validators.items():
            if value:
                request.headers[name] = value.encode("latin-1")
                page.download.is_conditional = True
