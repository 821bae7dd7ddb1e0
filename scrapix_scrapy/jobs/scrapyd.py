"""Workers as jobs on scrapyd servers."""

import json
import re
import uuid
from collections.abc import Mapping
from typing import Any

import requests

from scrapix_scrapy.errors import ConfigError, NotAuthorisedError, ScrapixError, UnavailableError

TIMEOUT_SECONDS = 30
RESERVED_ARGUMENTS = ("project", "spider", "jobid", "priority", "setting", "_version", "_job")


class Node:
    """A scrapyd server. Its URL may hold a user name and password."""

    def __init__(self, url: str, project: str) -> None:
        self._url, self._project = url.strip().rstrip("/"), project
        self.name = re.sub(r"//[^/]*@", "//", self._url)
        if not self._url.startswith(("http://", "https://")):
            raise ConfigError(f"a scrapyd node is an http(s) URL, not {self.name!r}")

    def check(self, spider: str) -> None:
        projects = self._call("GET", "listprojects")["projects"]
        if self._project not in projects:
            raise ScrapixError(
                f"scrapyd at {self.name} has no project {self._project!r} "
                f"(found: {', '.join(sorted(projects)) or 'none'}): has `scrapyd-deploy` been run?"
            )
        spiders = self._call("GET", "listspiders", params={"project": self._project})["spiders"]
        if spider not in spiders:
            raise ScrapixError(
                f"the project {self._project!r} on {self.name} has no spider {spider!r} "
                f"(found: {', '.join(spiders) or 'none'})"
            )

    def schedule(self, spider: str, arguments: Mapping[str, str]) -> str:
        """Returns scrapyd's own id for the run."""
        run = uuid.uuid4().hex
        fields = {**arguments, "project": self._project, "spider": spider, "jobid": run}
        self._call("POST", "schedule", data=fields)
        return run

    def is_active(self, run: str) -> bool:
        return self._call("GET", "status", params={"job": run})["currstate"] in (
            "pending",
            "running",
        )

    def log_url(self, spider: str, run: str) -> str:
        return f"{self.name}/logs/{self._project}/{spider}/{run}.log"

    def _call(self, method: str, name: str, **options: Any) -> dict[str, Any]:
        try:
            reply = requests.request(
                method, f"{self._url}/{name}.json", timeout=TIMEOUT_SECONDS, **options
            )
        except requests.RequestException as error:
            raise UnavailableError(
                f"cannot reach scrapyd at {self.name}: {type(error).__name__}"
            ) from error
        if reply.status_code in (401, 403):
            raise NotAuthorisedError(f"scrapyd at {self.name} refused our credentials")
        try:
            answer: dict[str, Any] = json.loads(reply.content)
        except ValueError:
            raise ScrapixError(
                f"{self.name} is not scrapyd: it answered HTTP {reply.status_code}"
            ) from None
        # scrapyd reports its errors with HTTP 200.
        if answer.get("status") != "ok":
            message = str(answer.get("message")).strip().splitlines()[-1]
            raise ScrapixError(
                f"scrapyd at {self.name}: {message} (has `scrapyd-deploy` been run?)"
            )
        return answer
