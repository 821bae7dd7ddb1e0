"""User agents, and the headers and credentials that only the site's own hosts may see."""

from itertools import cycle

from scrapy import Request
from w3lib.http import basic_auth_header

from scrapix_scrapy.middlewares.base import WorkerMiddleware
from scrapix_scrapy.worker.worker import Worker


class HeadersMiddleware(WorkerMiddleware):
    def __init__(self, worker: Worker) -> None:
        super().__init__(worker)
        config = worker.context.config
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
        headers, default_agent = request.headers, self.worker.context.settings["USER_AGENT"]
        if headers.get("User-Agent") == default_agent.encode() and (
            agent := next(self._user_agents, None)
        ):
            headers["User-Agent"] = agent
        if not (self._private or self._cookies):
            return
        if self.worker.context.scope.may_get_credentials(request.url):
            headers.update(self._private)
            if self._cookies:
                headers["Cookie"] = b"; ".join([self._cookies, *headers.getlist("Cookie")])
        else:
            # Scrapy copies headers when it follows a redirect, as it does for robots.txt.
            for name, value in self._private.items():
                if headers.get(name) == value and name.lower() != "user-agent":
                    del headers[name]
