"""From the requests that reach the scheduler to the frontier's tasks."""

import logging
import uuid
from collections import Counter
from dataclasses import replace
from functools import cached_property

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter, RFPDupeFilter
from scrapy.utils.datatypes import LocalCache
from scrapy.utils.misc import load_object
from scrapy.utils.request import RequestFingerprinter

from scrapix_scrapy.errors import PageRefusedError, printable
from scrapix_scrapy.frontier.messages import MAX_DEPTH, MAX_PRIORITY, Task
from scrapix_scrapy.jobs.limits import TOO_DEEP
from scrapix_scrapy.urls.identity import request_key, resolve, short_hash
from scrapix_scrapy.wiring import is_set_by_user
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.admission import LinkAdmission
from scrapix_scrapy.worker.fetch.pacing import Pacer, back_off
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.limits import uses_priorities
from scrapix_scrapy.worker.page.results import Gone, Requeue
from scrapix_scrapy.worker.page.tracker import PageRun, PageTracker
from scrapix_scrapy.worker.spider.storing import RequestStore

logger = logging.getLogger(__name__)

REMEMBERED_KEYS = 200_000
REMEMBERED_URLS = 10_000
_BLANK_META = {"is_start_request", "verbatim_url", "depth"}


class SpiderRequests:
    """Gives each request a key, and sends it to the frontier or keeps it under its page's lease."""

    def __init__(
        self,
        crawler: Crawler,
        context: JobContext,
        client: FrontierClient,
        admission: LinkAdmission,
        pacer: Pacer,
        tracker: PageTracker,
        store: RequestStore,
    ) -> None:
        self._crawler, self._context, self._client = crawler, context, client
        self._admission, self._pacer, self._tracker, self._store = admission, pacer, tracker, store
        settings, self._spec = context.settings, context.spec
        self._uses_fingerprinter = self._spec.is_plain or is_set_by_user(
            settings, "REQUEST_FINGERPRINTER_CLASS"
        )
        self._filters = load_object(settings["DUPEFILTER_CLASS"]) is not BaseDupeFilter
        self._uses_priorities = uses_priorities(settings)
        # Scrapy wants an answer at once. The frontier filters what this worker has not seen.
        self._depths: LocalCache[str, int] = LocalCache(REMEMBERED_KEYS)
        self._keys_by_url: LocalCache[str, str] = LocalCache(REMEMBERED_URLS)
        self._start_occurrences = Counter[str]()
        self._has_warned = False
        self.accepted = 0

    def enqueue(self, request: Request) -> bool:
        """False if it is dropped. Raises PageRefusedError if it cannot be made."""
        run = self._tracker.current
        if self._context.from_archive:
            if run:
                self._check_archived(run, request)
            return False
        if run and run.successor is request:
            is_accepted = self._enqueue_successor(run, request)
        else:
            is_accepted = self._enqueue(request, run, None)
        self.accepted += is_accepted
        return is_accepted

    def _check_archived(self, run: PageRun, request: Request) -> None:
        """What cannot be stored was not archived, and its items count as those of `run`'s page."""
        run.has_children = True
        if run.result or self._address(request) is None:
            return
        try:
            self._store.dumps(request, request.url)
        except PageRefusedError as cause:
            run.fail(f"its request for {request.url[:200]} is not in the archive: {cause}")
            self._warn_once(request, str(cause), "Their items are missing from this re-extraction")

    def _enqueue_successor(self, run: PageRun, request: Request) -> bool:
        """For what a downloader middleware gave in the place of a page's response."""
        task, before, meta = run.page.task, run.request.meta, request.meta
        is_redirect = meta.get("redirect_times") != before.get("redirect_times")
        is_retry = meta.get("retry_times") != before.get("retry_times")
        if is_redirect and (url := self._address(request)):
            key = self._fingerprint(request, url)
            # Our keys ignore tracking parameters, and a redirect may only set a cookie.
            is_same_page = key in (task.key, *task.hops) and not self._uses_fingerprinter
            if not is_same_page:
                return self._enqueue(request, run, task)
        elif is_retry and request.url == run.request.url:
            try:
                stored = self._store.dumps(request, task.url, was_sent=True)
            except PageRefusedError:
                logger.debug("Retrying %s on this worker: it cannot be stored", request)
            else:
                asked = run.page.download.retry_after
                wait = (
                    0 if self._spec.is_plain else back_off(task.tries) if asked is None else asked
                )
                status = run.page.download.http_status
                reason = f"HTTP {status}" if status else "no response"
                run.result = Requeue(
                    replace(task, request=stored, tries=task.tries + 1), wait, reason
                )
                return True
        elif not request.dont_filter and self._is_duplicate(request, self._local_key(request), 0):
            return False
        self._tracker.replace_request(run, request)
        return True

    def _enqueue(self, request: Request, run: PageRun | None, redirected: Task | None) -> bool:
        if run and not redirected:
            run.has_children = True
            # Most links are to known pages, and a fingerprint costs more than all the rest.
            if self._keys_by_url.get(self._exact_url(request), "") in self._depths:
                self._log_duplicate(request)
                return False
        if (url := self._address(request)) is None:
            return self._keep_here(request, run, "only http and https are fetched")
        task = self._task(request, url, run)
        if redirected:
            hops, start = [*redirected.hops, redirected.key], redirected.start
            task = replace(task, depth=redirected.depth, referrer=redirected.referrer, free=True)
            task = replace(task, hops=hops, start=start)
            self._admission.set_scope(start, url, None)
        refusal = self._refusal(request, task)
        if redirected and run:
            reason = f"redirects to {url}" + (f" ({refusal})" if refusal else "")
            run.result = Gone("redirected", reason, task.key)
        if not (refusal or request.dont_filter) and self._is_duplicate(
            request, task.key, task.depth
        ):
            if exact_url := self._exact_url(request):
                self._keys_by_url[exact_url] = task.key
            return False
        try:
            task = replace(task, request=self._stored(request, url, was_sent=bool(redirected)))
        except PageRefusedError as cause:
            if redirected and run:
                self._tracker.replace_request(run, request)
                return True
            if not self._spec.is_plain:
                # It is not made, so a later request for the same page is no duplicate.
                self._depths.pop(task.key, None)
            return self._keep_here(request, run, str(cause))
        if self._spec.kind == "generic" or task.request is None:
            is_admitted = self._admission.offer(task, refusal)
        else:
            # Scrapy's middlewares refuse the rest, so that the errback hears of it.
            is_admitted = self._admission.admit(task, refusal)
        if not self._context.limits.obeys_robots:
            self._pacer.set_delay(task)
        self._client.wake()
        return is_admitted

    def _exact_url(self, request: Request) -> str:
        """Its URL, if that alone decides whether it is a duplicate."""
        is_special = request.dont_filter or request.body or request.meta.get("verbatim_url")
        is_enough = self._is_url_enough and request.method == "GET" and not is_special
        return request.url if is_enough else ""

    @cached_property
    def _is_url_enough(self) -> bool:
        is_stock = type(self._crawler.request_fingerprinter) is RequestFingerprinter
        return is_stock and self._spec.is_plain and self._context.config.max_depth is None

    def _address(self, request: Request) -> str | None:
        url = resolve(request.url, request.url, routes=self._context.config.keeps_routes)
        return url and self._admission.crawled(url)

    def _task(self, request: Request, url: str, run: PageRun | None) -> Task:
        parent, key = run.page.task if run else None, self._fingerprint(request, url)
        is_start = parent is None and (
            request.meta.get("is_start_request") or not self._spec.has_parse
        )
        if request.dont_filter or not self._filters:
            key = self._unfiltered_key(key, request, run)
        depth = request.meta.get("depth", parent.depth + 1 if parent else 0)
        priority = request.priority if self._uses_priorities else 0
        return Task(
            key,
            url,
            depth=min(depth, MAX_DEPTH) if isinstance(depth, int) and depth > 0 else 0,
            priority=max(-MAX_PRIORITY, min(priority, MAX_PRIORITY)),
            referrer=parent.url if parent else "",
            start=url if is_start else "",
        )

    def _fingerprint(self, request: Request, url: str) -> str:
        if self._uses_fingerprinter:
            return short_hash(self._crawler.request_fingerprinter.fingerprint(request))
        return request_key(url, request.method, request.body)

    def _local_key(self, request: Request) -> str:
        return self._fingerprint(request, self._address(request) or request.url)

    def _unfiltered_key(self, key: str, request: Request, run: PageRun | None) -> str:
        """New for each time that it is asked for, yet the same when a crash repeats the asking."""
        if run:
            run.occurrences[key] += 1
            return short_hash(f"{key} {run.page.task.key} {run.occurrences[key]}")
        if not request.meta.get("is_start_request"):
            return short_hash(uuid.uuid4().bytes)
        self._start_occurrences[key] += 1
        # With generic handling, a link back to a start page must not index it a second time.
        is_own_key = self._start_occurrences[key] == 1 and not (
            self._spec.has_parse or request.callback
        )
        return key if is_own_key else short_hash(f"{key} {self._start_occurrences[key]}")

    def _is_duplicate(self, request: Request, key: str, depth: int) -> bool:
        known = self._depths.get(key)
        if (
            known is None
            or not self._filters
            or (depth < known and self._context.rules.exact_depth)
        ):
            self._depths[key] = depth
            return False
        self._log_duplicate(request)
        return True

    def _log_duplicate(self, request: Request) -> None:
        assert self._crawler.spider
        self._duplicate_log.log(request, self._crawler.spider)

    @cached_property
    def _duplicate_log(self) -> RFPDupeFilter:
        """Only for its log line and its stat."""
        return RFPDupeFilter(debug=self._context.settings.getbool("DUPEFILTER_DEBUG"))

    def _refusal(self, request: Request, task: Task) -> str | None:
        spec, scope, max_depth = self._spec, self._context.scope, self._context.config.max_depth
        if max_depth is not None and task.depth > max_depth:
            return f"{TOO_DEEP}{max_depth}"
        if task.start or request.dont_filter:
            return None
        # The spider asked for it, so neither the start directory nor `include` confines it.
        is_on_site = scope.is_on_site(task.url) or scope.was_configured(task.url)
        is_confined = not spec.is_plain and (spec.has_start_urls or spec.config.allowed_domains)
        if is_confined and not is_on_site and not request.meta.get("allow_offsite"):
            return "off the site"
        return None if spec.is_plain else scope.pattern_refusal(task.url, needs_include=False)

    def _stored(self, request: Request, url: str, *, was_sent: bool) -> str | None:
        """None for a request that is no more than a link."""
        is_blank = request.meta.keys() <= _BLANK_META and not self._spec.has_parse
        rewritten = self._context.config.url_rewrite is not None or is_blank
        request = request.replace(meta={}) if is_blank else request
        stored = self._store.dumps(request, request.url if rewritten else url, was_sent=was_sent)
        return None if is_blank and stored == "{}" else stored

    def _keep_here(self, request: Request, run: PageRun | None, cause: str) -> bool:
        """Like Scrapy's disk queue, keep in memory what cannot be stored."""
        if not self._spec.is_plain:
            raise PageRefusedError(f"cannot queue {request.url[:200]}: {cause}")
        is_checked = self._address(request) is not None or request.dont_filter
        if not is_checked and self._is_duplicate(request, self._local_key(request), 0):
            return False
        self._crawler.stats.inc_value("scheduler/unserializable")
        effect = "This worker makes them, and a crash repeats them with the page that gave them"
        self._warn_once(request, cause, effect)
        self._tracker.add_child(run, request)
        return True

    def _warn_once(self, request: Request, cause: str, effect: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            logger.warning(
                "%s cannot be stored (%s). Such requests are not archived. %s. "
                "Only the first is logged",
                *(printable(request), cause, effect),
            )
