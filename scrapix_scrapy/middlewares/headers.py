"""User agents, and the headers and credentials that only the site's own hosts may see."""

from itertools import cycle
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from w3lib.http import basic_auth_header

from scrapix_scrapy.urls.scope import Scope
from scrapix_scrapy.worker.attachment import attachment_of
from scrapix_scrapy.worker.spec import JobSpec


class HeadersMiddleware:
    """It needs no worker, so `scrapy fetch` and `scrapy shell` get the config's headers too."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not ((attachment := attachment_of(crawler)) and attachment.spec):
            raise NotConfigured
        return cls(attachment.spec, crawler.settings["USER_AGENT"] or "")

    def __init__(self, spec: JobSpec, default_agent: str) -> None:
        config, self._default_agent = spec.config, default_agent.encode()
        self._scope = Scope(spec.scope_rules())
        self._user_agents = cycle(config.user_agents)
        self._private = {name: value.encode() for name, value in config.headers.items()}
        self._cookies = b""
        if auth := config.auth:
            self._private |= {name: value.encode() for name, value in auth.headers.items()}
            self._cookies = "; ".join(
                f"{name}={value}" for name, value in auth.cookies.items()
            ).encode()
            if auth.bearer:
                self._private["Authorization"] = f"Bearer {auth.bearer}".encode()
            if auth.basic:
                login = auth.basic.username, auth.basic.password
                self._private["Authorization"] = basic_auth_header(*login, encoding="utf-8")

    def process_request(self, request: Request) -> None:
        headers = request.headers
        if headers.get("User-Agent") == self._default_agent and (
            agent := next(self._user_agents, None)
        ):
            headers["User-Agent"] = agent
        if not (self._private or self._cookies):
            return
        if self._scope.may_get_credentials(request.url):
            headers.update(self._private)
            if self._cookies:
                headers["Cookie"] = b"; ".join([self._cookies, *headers.getlist("Cookie")])
        else:
            # Scrapy copies headers when it follows a redirect, as it does for robots.txt.
            for name, value in self._private.items():
                if headers.get(name) == value and name.lower() != "user-agent":
                    del headers[name]
