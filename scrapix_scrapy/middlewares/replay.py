"""Answering a request from the archive, or from the pages kept for learning a template."""

from dataclasses import replace
from datetime import UTC, datetime

from scrapy import Request
from scrapy.http import Headers, HtmlResponse, Response
from scrapy.responsetypes import responsetypes

from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.frontier.messages import Task
from scrapix_scrapy.middlewares.base import WorkerMiddleware
from scrapix_scrapy.stores.archive import Position
from scrapix_scrapy.stores.templates import sample_key
from scrapix_scrapy.worker.fetch.media import as_rendered
from scrapix_scrapy.worker.page.context import PageContext, page_of
from scrapix_scrapy.worker.page.results import NoDocuments, PageDecided, Requeue, Untouched


class ReplayMiddleware(WorkerMiddleware):
    async def process_request(self, request: Request) -> Response | None:
        context, page = self.worker.context, page_of(request)
        if page and page.task.new_template and (saved := await self._saved_response(page)):
            return saved
        if page is None or page.task.capture is None or (archive := context.archive) is None:
            return None
        task = page.task
        if context.from_archive and not context.spec.is_plain and not context.scope.root(task.url):
            self._apply_patterns(page)
        if context.was_refreshed(page.previous):
            self._give_way_to_refresh(page)
        position = Position(*task.capture)  # type: ignore[misc]
        try:
            capture = await context.on_stores(lambda: archive.read(position))
        except PageRefusedError:
            if context.from_archive:
                raise
            raise PageDecided(Requeue(replace(task, capture=None))) from None
        page.download.fetched_at = capture.fetched_at
        headers = Headers()
        for name, value in capture.headers:
            headers.appendlist(name.encode("latin-1"), value.encode("latin-1", errors="replace"))
        kind = responsetypes.from_args(headers=headers, url=task.url, body=capture.body)
        response = kind(task.url, status=capture.status, headers=headers, body=capture.body)
        return response if capture.rendered is None else as_rendered(response, capture.rendered)

    async def _saved_response(self, page: PageContext) -> Response | None:
        """What this job kept of the page, to read it again with the site's template."""
        context, task = self.worker.context, page.task
        key = sample_key(task.key, task.url)
        for saved in await context.on_state(lambda: context.templates.pages([key])):
            if saved.job == context.job.id and not context.was_refreshed(page.previous):
                page.download.fetched_at = datetime.fromtimestamp(saved.fetched_at, UTC)
                headers = Headers(saved.headers, encoding="latin-1")
                flags = ["rendered"] if saved.is_rendered else []
                return HtmlResponse(task.url, headers=headers, body=saved.body, flags=flags)
        return None

    def _give_way_to_refresh(self, page: PageContext) -> None:
        """The capture that the task names may be older than what the index has now."""
        task, newest = page.task, page.previous.capture
        if not self.worker.context.from_archive:
            link = Task(task.key, task.url, task.depth, referrer=task.referrer)
            raise PageDecided(Requeue(replace(link, request=task.request, probe=task.probe)))
        if newest is None:
            raise PageDecided(NoDocuments("skipped", "removed by a refresh"))
        if newest != task.capture:
            raise PageDecided(Requeue(replace(task, capture=newest)))

    def _apply_patterns(self, page: PageContext) -> None:
        """A page that the config now excludes is treated as it would be in a crawl."""
        context, task = self.worker.context, page.task
        if reason := context.scope.pattern_refusal(task.url, needs_include=task.request is None):
            removes = context.config.index_strategy == "replace"
            raise PageDecided((NoDocuments if removes else Untouched)("skipped", reason))
