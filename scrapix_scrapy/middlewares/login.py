"""`auth.form`: logging in before the first page, and again when the session has expired."""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.downloadermiddlewares.httpcompression import HttpCompressionMiddleware
from scrapy.http import Response

from scrapix_scrapy.errors import ConfigError, NotAuthorisedError, UnavailableError
from scrapix_scrapy.middlewares.base import WorkerMiddleware
from scrapix_scrapy.worker.fetch.login import LoginClient, Session
from scrapix_scrapy.worker.fetch.login_form import (
    host_and_path,
    is_form_url,
    is_logout_url,
    redirect_target,
)
from scrapix_scrapy.worker.fetch.login_lock import LoginLock
from scrapix_scrapy.worker.fetch.pacing import back_off
from scrapix_scrapy.worker.page.context import PageContext, page_of
from scrapix_scrapy.worker.page.results import Failed, PageDecided, Requeue, Result, Untouched
from scrapix_scrapy.worker.worker import Worker

logger = logging.getLogger(__name__)

MAX_REFUSALS = 5
"""How often one page may ask for a login, although it opens when it is tried alone."""
MAX_LOGOUT_PAGES = 3
"""How many pages may end the session. Each costs logins, which a site may count."""


class LoginMiddleware(WorkerMiddleware):
    """It is nearer to the downloader than CookiesMiddleware, so that the cookies of a response to
    an expired session never replace those of the next one.
    """

    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        auth = worker.context.config.auth
        assert auth and auth.form
        self._form, self._cookies = auth.form, worker.client.cookies
        self._site = LoginClient(worker.crawler, auth.form, self._cookies)
        self._job_lock, self._lock = LoginLock(worker.context, worker.client), asyncio.Lock()
        self._error: Exception | None = None
        self._sent_with: WeakKeyDictionary[PageContext, Session] = WeakKeyDictionary()
        self._refusals: Counter[str] = Counter()
        self._recently_opened: deque[str] = deque(maxlen=5)
        self._logout_pages = 0

    @property
    def _session(self) -> Session | None:
        return Session.from_record(self._cookies.login) if self._cookies.login else None

    async def process_request(self, request: Request) -> None:
        page, meta = page_of(request), request.meta
        if page is None or meta.get("cookiejar") is not None or meta.get("dont_merge_cookies"):
            return
        task, scope = page.task, self.worker.context.scope
        if is_logout_url(task.url) and not (task.start and not task.hops):
            raise PageDecided(Untouched("skipped", "it may end the session of auth.form"))
        if (session := self._session) and not self._lock.locked():
            is_own = scope.is_on_site(task.url) or scope.was_configured(task.url)
            if is_own and task.kind != "guessed sitemap":
                self._sent_with[page] = session
            return
        with page.timer_paused():
            async with self._lock:
                if self._session is None:
                    async with self._for_the_job(page):
                        if self._session is None:
                            await self._log_in([])
        # Its Cookie header is out of date, and its turn at the host has passed.
        raise PageDecided(Requeue(task))

    async def process_response(self, request: Request, response: Response) -> Request | Response:
        page = page_of(request)
        if page is None or (sent_with := self._sent_with.pop(page, None)) is None:
            return response
        if compression := self.worker.crawler.get_downloader_middleware(HttpCompressionMiddleware):
            decoded = compression.process_response(request, response)
            if isinstance(decoded, Request):
                return decoded
            response = decoded
        url, target = page.task.url, redirect_target(response)
        if self._site.asks_for_login(response, sent_with.form):
            if is_form_url(url, self._form) and url != sent_with.private_url:
                raise PageDecided(Untouched("skipped", "the login page of auth.form"))
        elif not (target and self._leads_to_form(target, sent_with)):
            if sent_with != self._session:
                response.headers.pop("Set-Cookie", None)
            if request.method == "GET" and response.status in (200, 304):
                self._recently_opened.append(url)
            return response
        with page.timer_paused():
            async with self._lock:
                result = await self._on_refusal(page, sent_with, request.method, target)
        if result:
            raise PageDecided(result)
        return response

    def _leads_to_form(self, url: str, session: Session) -> bool:
        return is_form_url(url, self._form) or host_and_path(url) in session.login_paths

    async def _on_refusal(
        self, page: PageContext, sent_with: Session, method: str, target: str | None
    ) -> Result | None:
        """For a page that asked for a login. None if it was an ordinary redirect after all."""
        task, again = page.task, Requeue(page.task)
        self._refusals[task.key] += 1
        refusals = self._refusals[task.key]
        if refusals == 1 and sent_with != self._session:
            return again
        async with self._for_the_job(page):
            if refusals == 1 and sent_with != self._session:
                return again
            if await self._renew_if_expired([task.url] if method == "GET" else [], refusals == 1):
                if refusals == 1:
                    return again
            elif refusals == 1 and method != "GET":
                return again
            session = self._session
            assert session
            if method == "GET" and refusals < MAX_REFUSALS:
                probe = await self._site.probe(task.url, session)
                if probe.opens and target and probe.first_redirect == target:
                    return None
                if not probe.asks_for_login:
                    return again
            return await self._give_up(task.url, session)

    async def _renew_if_expired(self, urls: list[str], if_unknown: bool) -> bool:
        session = self._session
        assert session
        if session.private_url:
            has_expired = not (await self._site.probe(session.private_url, session)).opens
        else:
            has_expired = if_unknown
        if has_expired:
            await self._log_in([*urls, *self._recently_opened])
        return has_expired

    async def _give_up(self, url: str, session: Session) -> Failed:
        if not session.private_url:
            raise NotAuthorisedError(
                f"cannot log in at {self._form.url}: {url} still asks for a login, and no page "
                "shows that it worked. Check the fields, or else exclude that page"
            )
        if not (await self._site.probe(session.private_url, session)).asks_for_login:
            return Failed("it asks for a login although the session is valid")
        self._logout_pages += 1
        if self._logout_pages > MAX_LOGOUT_PAGES:
            raise NotAuthorisedError(
                f"the session ended at {self._logout_pages} pages, the last being {url}: "
                "add those that log out to url_patterns.exclude"
            )
        await self._log_in([])
        return Failed("it ends the session: add it to url_patterns.exclude")

    @asynccontextmanager
    async def _for_the_job(self, page: PageContext) -> AsyncIterator[None]:
        """The caller holds this worker's own lock. After one failure, nothing more is tried."""
        if self._error:
            raise self._error
        if not page.is_open or not self.worker.crawler.crawling:
            raise PageDecided(Requeue(page.task))
        self._site.delay = page.lease.gap
        try:
            async with self._job_lock.held():
                yield
        except Exception as error:
            self._error = error
            self.worker.abort(error)
            raise

    async def _log_in(self, urls: list[str]) -> None:
        context, last = self.worker.context, self._session
        if self.worker.crawler.get_downloader_middleware(CookiesMiddleware) is None:
            raise ConfigError("auth.form needs COOKIES_ENABLED and Scrapy's CookiesMiddleware")
        number = last.number + 1 if last else 1
        if last and last.private_url:
            urls = [last.private_url, *urls]
        for tries in count():
            try:
                await self._site.log_in(number, context.start_urls[:1], urls)
                break
            except (NotAuthorisedError, UnavailableError) as error:
                if isinstance(error, NotAuthorisedError) or tries >= context.limits.retries:
                    raise type(error)(f"cannot log in at {self._form.url}: {error}") from None
            await asyncio.sleep(back_off(tries))
        logger.info("Logged in at %s", self._form.url)
