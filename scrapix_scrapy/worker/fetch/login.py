"""The requests that log in through `auth.form`, and those that check the session."""

import asyncio
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self
from urllib.parse import unquote_plus

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from scrapix_scrapy.config.fetching import FormLogin
from scrapix_scrapy.errors import NotAuthorisedError, UnavailableError
from scrapix_scrapy.urls.identity import site_host
from scrapix_scrapy.worker.fetch.cookies import JobCookies
from scrapix_scrapy.worker.fetch.failures import describe
from scrapix_scrapy.worker.fetch.login_form import (
    FormSignature,
    fill_in,
    host_and_path,
    redirect_target,
    require_own_site,
)
from scrapix_scrapy.worker.fetch.responses import MAX_REDIRECTS, is_transient

_META = dict.fromkeys(
    ("dont_redirect", "dont_retry", "dont_cache", "dont_obey_robotstxt", "allow_offsite"), True
)


@dataclass(frozen=True)
class Session:
    """What the job's workers know of its last login."""

    number: int
    form: FormSignature
    private_url: str = ""
    """A page that opens with the session and not without, so it shows whether that has expired."""
    login_paths: list[str] = field(default_factory=list)
    """Where the site redirects to on the way to its form."""

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return replace(cls(**record), form=FormSignature(**record["form"]))


@dataclass(frozen=True)
class Probe:
    """What a URL gave, after any redirects. Both flags are off for an error."""

    opens: bool = False
    asks_for_login: bool = False
    first_redirect: str | None = None


class LoginClient:
    """Fetches the login form, submits it, and checks that the site accepted it."""

    def __init__(self, crawler: Crawler, login: FormLogin, cookies: JobCookies) -> None:
        self._crawler, self._login, self._cookies = crawler, login, cookies
        self.delay = 0.0
        """Seconds before each request, as these do not go through the frontier."""

    def asks_for_login(self, response: Response, form: FormSignature) -> bool:
        return response.status == 401 or form.is_in(response, self._login.fields)

    async def log_in(self, number: int, start_urls: Sequence[str], others: Sequence[str]) -> None:
        """Put a new session in the job's cookies, or raise NotAuthorisedError or UnavailableError.

        It is made in a jar of its own, where the responses to pages cannot change it half way.
        The URLs are those among which to look for a private page.
        """
        with self._new_jar() as jar:
            page = (await self._follow(Request(self._login.url), jar))[-1]
            _require_answer(page, "it")
            request, form = fill_in(page, self._login)
            first, *redirects = await self._follow(request, jar)
            landing = (first, *redirects)[-1]
            _require_answer(first, "the form")
            if self.asks_for_login(landing, form):
                raise NotAuthorisedError("the site asked for the login again: check the fields")
            urls, must_open = list(start_urls), start_urls if number == 1 else ()
            # The session is stored, so it must not name a page such as /users/NAME.
            values = filter(None, self._login.fields.values())
            if redirects and not any(value in unquote_plus(landing.url) for value in values):
                urls.append(landing.url)
            session = Session(number, form, login_paths=[host_and_path(page.url)])
            session = await self._find_private_page(session, jar, must_open, [*urls, *others])
            for cookie in self._cookies[jar]:
                self._cookies[None].set_cookie(cookie)
            self._cookies.login = asdict(session)

    async def _find_private_page(
        self, session: Session, jar: str, must_open: Sequence[str], urls: Sequence[str]
    ) -> Session:
        for url in dict.fromkeys(urls):
            inside = await self._probe(url, session, jar)
            if inside.asks_for_login and url in must_open:
                raise NotAuthorisedError(f"the form was sent, and {url} still asks for a login")
            if not inside.opens:
                continue
            with self._new_jar() as empty_jar:
                outside = await self._probe(url, session, empty_jar)
            if outside.asks_for_login:
                paths = session.login_paths
                if outside.first_redirect and not inside.first_redirect:
                    paths = [*paths, host_and_path(outside.first_redirect)]
                return replace(session, private_url=url, login_paths=paths)
        return session

    async def probe(self, url: str, session: Session) -> Probe:
        """With a copy of the job's cookies, which a refusal would replace with a visitor's."""
        with self._new_jar() as jar:
            before = set(self._cookies[None])
            for cookie in before:
                self._cookies[jar].set_cookie(cookie)
            probe = await self._probe(url, session, jar)
            for cookie in set(self._cookies[jar]) - before if probe.opens else ():
                self._cookies[None].set_cookie(cookie)
            return probe

    async def _probe(self, url: str, session: Session, jar: str) -> Probe:
        try:
            responses = await self._follow(Request(url), jar)
        except UnavailableError:
            # It says nothing of the session. A page that is down fails in its own turn.
            return Probe()
        asks = self.asks_for_login(responses[-1], session.form)
        return Probe(not asks and responses[-1].status < 300, asks, redirect_target(responses[0]))

    async def _follow(self, request: Request, jar: str) -> list[Response]:
        """Redirects are followed here, as Scrapy would send the fields on to any site."""
        responses: list[Response] = []
        for _ in range(MAX_REDIRECTS):
            await asyncio.sleep(self.delay)
            meta = _META | {"cookiejar": jar, "download_slot": site_host(request.url)}
            try:
                response = await self._crawler.engine.download_async(request.replace(meta=meta))
            except Exception as error:  # noqa: BLE001 - whatever it was, the site did not answer
                raise UnavailableError(describe(error)) from None
            responses.append(response)
            if (target := redirect_target(response)) is None:
                return responses
            if request.method == "POST" and response.status in (307, 308):
                require_own_site(target, self._login)
                request = request.replace(url=target)
            else:
                request = Request(target)
        raise UnavailableError("it redirects in a loop")

    @contextmanager
    def _new_jar(self) -> Iterator[str]:
        key = f"scrapix-login-{uuid.uuid4().hex}"
        try:
            yield key
        finally:
            del self._cookies[key]


def _require_answer(response: Response, subject: str) -> None:
    if response.status >= 400:
        kind = UnavailableError if is_transient(response.status) else NotAuthorisedError
        raise kind(f"{subject} answered HTTP {response.status}")
