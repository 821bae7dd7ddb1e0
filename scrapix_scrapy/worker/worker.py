"""The worker: it builds the stages, and starts each leased page."""

import logging

from scrapy import Request
from scrapy.crawler import Crawler

from scrapix_scrapy.errors import PageRefusedError, ScrapixError
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.worker.committer import Committer
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.admission import LinkAdmission
from scrapix_scrapy.worker.fetch.pacing import Pacer
from scrapix_scrapy.worker.fetch.responses import Responses
from scrapix_scrapy.worker.fetch.robots import Robots
from scrapix_scrapy.worker.fetch.sitemaps import Sitemaps
from scrapix_scrapy.worker.fetch.soft404 import Soft404s
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.callbacks import Callbacks
from scrapix_scrapy.worker.page.enrichment import Enrichment
from scrapix_scrapy.worker.page.files import FileHandler
from scrapix_scrapy.worker.page.handler import PageHandler
from scrapix_scrapy.worker.page.outcomes import Outcomes
from scrapix_scrapy.worker.page.reader import ResponseReader
from scrapix_scrapy.worker.page.runner import PageRunner
from scrapix_scrapy.worker.page.templates import TemplateLearner
from scrapix_scrapy.worker.page.tracker import PageTracker
from scrapix_scrapy.worker.spider.items import ItemRouter
from scrapix_scrapy.worker.spider.results import CallbackResults
from scrapix_scrapy.worker.spider.scheduling import SpiderRequests

logger = logging.getLogger(__name__)


class Worker:
    """One crawler's part in a job. The scheduler, middlewares and pipelines all call into it."""

    def __init__(self, crawler: Crawler, context: JobContext, pool: ParserPool) -> None:
        assert crawler.spider
        self.crawler, self.spider, self.context, self.pool = crawler, crawler.spider, context, pool
        self.error: ScrapixError | None = None
        """What stopped this worker. The job is left as it was, ready to resume."""
        self.client = client = FrontierClient(context, crawler.signals)
        self.tracker = tracker = PageTracker()
        self.robots = Robots(context)
        self.pacer = Pacer(context.config.rate_limit, client, is_polite=not context.spec.is_plain)
        self.admission = admission = LinkAdmission(context, client, self.robots)
        self.committer = Committer(context, client, crawler.signals, self.abort)
        self.outcomes = Outcomes(context, client, admission, self.committer, crawler.signals)
        self.responses = Responses(context, client, admission, self.pacer, self.robots)
        self.items = ItemRouter(crawler, context, client, tracker)
        self.enrichment = Enrichment(context, client, crawler, lambda: bool(self.error))
        files = FileHandler(context, pool, self.enrichment)
        learner = TemplateLearner(context, client, pool)
        self.handler = PageHandler(context, admission, self.responses, pool, files, learner)
        self.callbacks = Callbacks(context, self.spider, self.handler, pool)
        self.responses.probes.is_the_spiders = self.callbacks.marked_for
        soft_404s = Soft404s(
            context, client, self.responses, pool, lambda: bool(self.error) or not crawler.crawling
        )
        self.handler.checks.append(soft_404s.check)
        sitemaps = Sitemaps(context, client, admission, soft_404s.note_sample)
        self.reader = ResponseReader(context, sitemaps, self.handler, self.callbacks)
        self.callback_results = CallbackResults(context, self.responses, self.handler, pool)
        self.runner = PageRunner(self)
        self.requests = SpiderRequests(
            crawler, context, client, admission, self.pacer, tracker, self.runner.store
        )

    @property
    def has_room(self) -> bool:
        """Whether all that comes after a fetch can take more pages."""
        engine = self.crawler.engine
        is_full = self.committer.batcher.is_full or engine.paused or engine.needs_backout()
        return not (self.error or is_full or self.context.spec.consumer.is_behind())

    def abort(self, error: BaseException) -> None:
        """Stop this worker. Only the first error is kept."""
        if self.error is None:
            if not isinstance(error, ScrapixError):
                logger.error("Internal error in the worker", exc_info=error)
            self.error = error if isinstance(error, ScrapixError) else ScrapixError(repr(error))
        self.client.wake()

    def enqueue(self, request: Request) -> bool:
        """For a new request. One that cannot be made fails its page, or else the worker."""
        try:
            return self.requests.enqueue(request)
        except PageRefusedError as refusal:
            if run := self.tracker.current:
                run.fail(str(refusal))
            else:
                self.abort(refusal)
            return False
