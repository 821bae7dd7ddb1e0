"""Following a leased request through Scrapy, to know when all that it led to is done."""

from collections import Counter
from contextvars import ContextVar
from dataclasses import dataclass, field

from scrapy import Request
from scrapy.http import Response

from scrapix_scrapy.worker.page.context import PageContext, bind_page
from scrapix_scrapy.worker.page.items import PageItems
from scrapix_scrapy.worker.page.results import Archived, Failed, Result

_current: ContextVar["PageRun | None"] = ContextVar("scrapix_page_run", default=None)


@dataclass(eq=False)
class PageRun:
    """One pass of a page through Scrapy's downloader, callback and item pipelines."""

    page: PageContext
    request: Request
    items: PageItems
    is_spider_request: bool
    """Scrapy's middlewares handle its status, redirects and retries, and not `Responses`."""
    result: Result | None = None
    """Set as soon as it no longer depends on the items."""
    response: Response | None = None
    archived: Archived | None = None
    """Set when the response reaches the callback or a `@page` method."""
    successor: Request | None = None
    """What a downloader middleware gave in the place of a response."""
    has_children: bool = False
    occurrences: Counter[str] = field(default_factory=Counter)
    """Of each `dont_filter` request among them."""
    unfinished: int = 1
    """Its own request, and those that it gave which cannot be stored."""

    def fail(self, reason: str) -> None:
        self.result = self.result or Failed(reason, self.archived or Archived())


class PageTracker:
    """Knows the requests that this worker may download, and which page is being processed."""

    def __init__(self) -> None:
        self._runs: dict[Request, PageRun | None] = {}

    def __contains__(self, request: Request) -> bool:
        return request in self._runs

    def __len__(self) -> int:
        return len(self._runs)

    @property
    def current(self) -> PageRun | None:
        """In a callback, an errback, a pipeline or a signal handler: the page that led to it."""
        run = _current.get()
        # Timers and connections keep the context in which they were made.
        return run if run and run.unfinished else None

    def add(self, run: PageRun) -> None:
        self._runs[run.request] = run
        bind_page(run.request, run.page)

    def replace_request(self, run: PageRun, request: Request) -> None:
        """Go on under the same lease."""
        run.request, run.result = request, None
        run.unfinished += 1
        self.add(run)

    def add_child(self, run: PageRun | None, request: Request) -> None:
        """The page is not finished until this request is."""
        self._runs[request] = run
        if run:
            run.unfinished += 1

    def enter(self, request: Request) -> PageRun | None:
        """Its download has ended. Makes its page the current one, for the calling task."""
        _current.set(run := self._runs.pop(request, None))
        return run

    def discard(self, request: Request) -> None:
        del self._runs[request]
