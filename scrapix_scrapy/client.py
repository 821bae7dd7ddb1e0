"""A client for the REST API. It takes and gives the JSON that contracts/openapi.json describes."""

import json
import random
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self
from urllib.parse import quote

import requests

from scrapix_scrapy.errors import ConfigError, NotAuthorisedError, ScrapixError, UnavailableError

__all__ = ["ApiError", "Client"]

Json = dict[str, Any]

_ACTIVE_STATUSES = ("pending", "running", "paused")
_NOT_PROCESSED = (429, 503)
_MAYBE_PROCESSED = (502, 504)
_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.25
_EVENT = re.compile(rb"id: (\d+)\ndata: (.*)")
_CONNECTION_ERRORS = (requests.ConnectionError, requests.exceptions.ChunkedEncodingError)


class ApiError(ScrapixError):
    """The server answered with an error."""

    def __init__(self, message: str, status: int, code: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code
        self.exit_code = {
            400: ConfigError.exit_code,
            401: NotAuthorisedError.exit_code,
            413: ConfigError.exit_code,
        }.get(status, ScrapixError.exit_code)


class Client:
    """A request to a busy or unreachable server is retried `retries` times, with backoff.

    With `direct`, no proxy or .netrc of the environment is used.
    """

    def __init__(
        self,
        url: str = "http://localhost:8080",
        api_key: str | None = None,
        *,
        retries: int = 6,
        timeout: float = 330,
        direct: bool = False,
    ) -> None:
        if not url.startswith(("http://", "https://")):
            raise ConfigError("the server's URL must start with http:// or https://")
        self._url, self._retries, self._timeout = url.rstrip("/"), retries, timeout
        self._session = requests.Session()
        self._session.trust_env = not direct
        if api_key:
            self._session.headers["Authorization"] = f"Bearer {api_key.strip()}".encode().decode(
                "latin-1"
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._session.close()

    def crawl(self, config: Mapping[str, Any], **options: bool | Sequence[str] | None) -> Json:
        """Start a job. `options` are fresh, resume, retry_failed, force and only."""
        return self._json("POST", "/crawl", json=config, params=_job_options(options))

    def crawl_and_wait(
        self,
        config: Mapping[str, Any],
        *,
        progress: Callable[[Json], object] | None = None,
        timeout: float | None = None,
        **options: bool | Sequence[str] | None,
    ) -> Json:
        """The status of the job once it has completed. Raises ScrapixError if it ends otherwise."""
        job_id = self.crawl(config, **options)["job_id"]
        status = self.wait(job_id, progress=progress, timeout=timeout)
        if status["status"] != "completed":
            raise ScrapixError(status.get("error_message") or f"job {job_id} was cancelled")
        return status

    def wait(
        self,
        job_id: str,
        *,
        progress: Callable[[Json], object] | None = None,
        timeout: float | None = None,
    ) -> Json:
        """The status of the job once it has ended. After a TimeoutError the job continues."""
        began = time.monotonic()
        while True:
            status = self.status(job_id)
            if progress:
                progress(status)
            if status["status"] not in _ACTIVE_STATUSES:
                return status
            if timeout is not None and time.monotonic() - began > timeout:
                raise TimeoutError(f"job {job_id} is still {status['status']}")
            time.sleep(_POLL_SECONDS)

    def status(self, job_id: str) -> Json:
        return self._json("GET", _job(job_id, "/status"))

    def jobs(
        self,
        limit: int = 50,
        offset: int = 0,
        status: str | None = None,
        *,
        site_id: str | None = None,
    ) -> list[Json]:
        query = {"limit": limit, "offset": offset, "status": status, "site_id": site_id}
        return list(self._parsed(self._send("GET", "/jobs", params=query)))

    def sites(self, limit: int = 50, offset: int = 0) -> list[Json]:
        """Each with its saved configs and its last job."""
        query = {"limit": limit, "offset": offset}
        return list(self._parsed(self._send("GET", "/sites", params=query)))

    def rerun(self, job_id: str, **options: bool | Sequence[str] | None) -> Json:
        """Run a job's config again. `options` are those of `crawl`."""
        return self._json("POST", _job(job_id, "/rerun"), params=_job_options(options), once=True)

    def unconfirmed(self, job_id: str) -> Iterator[Json]:
        """The changes that `rerun(job_id, retry_failed=True, force=True)` would let through."""
        return self._paged(_job(job_id, "/unconfirmed"), "pages", {"limit": 10_000})

    def pause(self, job_id: str) -> Json:
        return self._json("POST", _job(job_id, "/pause"))

    def resume(self, job_id: str) -> Json:
        return self._json("POST", _job(job_id, "/resume"))

    def cancel(self, job_id: str) -> Json:
        return self._json("DELETE", _job(job_id))

    def rollback(self, job_id: str) -> Json:
        """Put the owner's documents back as they were before the job."""
        return self._json("POST", _job(job_id, "/rollback"))

    def results(self, job_id: str) -> Iterator[Json]:
        """Each page once, as the job makes it, until the job ends."""
        return self._paged(_job(job_id, "/results"), "results", {})

    def report(self, job_id: str, outcomes: Sequence[str] = ()) -> Iterator[Json]:
        return self._paged(_job(job_id, "/report"), "urls", {"outcome": outcomes, "limit": 10_000})

    def broken_links(self, job_id: str) -> Iterator[Json]:
        """Each link that led to a 404 or a 410, with every page that holds it in `linked_from`."""
        return self._paged(_job(job_id, "/broken-links"), "links", {"limit": 1000})

    def diff(self, job_id: str, urls: Sequence[str] = ()) -> Iterator[Json]:
        """The `url` and the `diff` of each page that the job changed."""
        return self._paged(_job(job_id, "/diff"), "pages", {"url": urls, "limit": 1000})

    def _paged(self, path: str, name: str, query: Json) -> Iterator[Json]:
        while True:
            page = self._json("GET", path, params=query)
            yield from page[name]
            if page["next"] is None:
                return
            query = query | {"cursor": page["next"]}
            if not page[name]:
                time.sleep(_POLL_SECONDS)

    def events(self, job_id: str, after: int = 0) -> Iterator[Json]:
        """Every event until the job ends. A broken stream is resumed after the last event."""
        while True:
            query, rest = {"after": after}, b""
            with self._send("GET", _job(job_id, "/events"), params=query, stream=True) as reply:
                if reply.status_code == 204:
                    return
                with suppress(*_CONNECTION_ERRORS):
                    for chunk in reply.iter_content(None):
                        *whole, rest = (rest + chunk).split(b"\n\n")
                        for found in filter(None, map(_EVENT.fullmatch, whole)):
                            after = int(found[1])
                            yield json.loads(found[2])
            time.sleep(_POLL_SECONDS)

    def scrape(self, url: str, **options: Any) -> Json:
        return self._json("POST", "/scrape", json={"url": url, **options})

    def parse(self, name: str, content: bytes, url: str | None = None, **options: Any) -> Json:
        """`name` tells the kind of file, and `url` what its links are relative to."""
        form = {"url": url, "options": json.dumps(options)}
        return self._json("POST", "/parse", files={"file": (name, content)}, data=form)

    def map(self, url: str, **options: Any) -> Json:
        return self._json("POST", "/map", json={"url": url, **options})

    def batch_scrape(self, urls: Sequence[str], **options: Any) -> Json:
        """Start a job, whose pages `results` gives."""
        return self._json("POST", "/batch/scrape", json={"urls": urls, **options}, once=True)

    def extract(self, urls: Sequence[str], prompt: str, **options: Any) -> Json:
        """Run an extraction to its end."""
        body = {"urls": urls, "prompt": prompt, **options}
        job_id = self._json("POST", "/extract", json=body, once=True)["job_id"]
        self.wait(job_id)
        return self._json("GET", f"/extract/{job_id}")

    def search(self, query: str, **options: Any) -> Json:
        """Name the index with `index_uid`, `job_id` or `url`."""
        return self._json("POST", "/search", json={"q": query, **options})

    def page(
        self,
        url: str,
        index_uid: str | None = None,
        job_id: str | None = None,
        *,
        anchor: str | None = None,
    ) -> Json:
        query = {"url": url, "index_uid": index_uid, "job_id": job_id, "anchor": anchor}
        return self._json("GET", "/page", params=query)

    def inspect(
        self,
        url: str,
        index_uid: str | None = None,
        job_id: str | None = None,
        *,
        fetch: bool = False,
    ) -> Json:
        """Why a URL is or is not indexed. With `fetch`, the server fetches it now too."""
        query = {"url": url, "index_uid": index_uid, "job_id": job_id, "fetch": fetch}
        return self._json("GET", "/inspect", params=query)

    def owners(self, index_uid: str) -> list[Json]:
        return list(self._parsed(self._send("GET", "/owners", params={"index_uid": index_uid})))

    def drop_owner(self, index_uid: str, owner: str) -> Json:
        query = {"index_uid": index_uid, "owner": owner}
        return self._json("DELETE", "/owners", params=query, once=True)

    def configs(self, limit: int = 50, offset: int = 0) -> list[Json]:
        """The saved configs, newest first."""
        query = {"limit": limit, "offset": offset}
        return list(self._parsed(self._send("GET", "/configs", params=query)))

    def config(self, config_id: str) -> Json:
        return self._json("GET", _config(config_id))

    def save_config(self, name: str, config: Mapping[str, Any], **fields: Any) -> Json:
        """`fields` are description, cron_expression and cron_enabled."""
        body = {"name": name, "config": config, **fields}
        return self._json("POST", "/configs", json=body, once=True)

    def update_config(self, config_id: str, **fields: Any) -> Json:
        return self._json("PATCH", _config(config_id), json=fields)

    def delete_config(self, config_id: str) -> None:
        self._send("DELETE", _config(config_id), once=True)

    def trigger_config(self, config_id: str, **options: bool | Sequence[str] | None) -> Json:
        """Run a saved config now. `options` are those of `crawl`."""
        return self._json("POST", _config(config_id, "/trigger"), params=_job_options(options))

    def _json(self, method: str, path: str, **options: Any) -> Json:
        return dict(self._parsed(self._send(method, path, **options)))

    def _parsed(self, reply: requests.Response) -> Any:
        try:
            return json.loads(reply.content)
        except ValueError:
            message = f"{self._url} answered HTTP {reply.status_code}, and not as Scrapix does"
            raise ApiError(message, reply.status_code, "not_scrapix") from None

    def _send(
        self, method: str, path: str, *, once: bool = False, **options: Any
    ) -> requests.Response:
        """With `once`, a request that the server may have acted on is not repeated."""
        retried_statuses = _NOT_PROCESSED if once else _NOT_PROCESSED + _MAYBE_PROCESSED
        options |= {"timeout": (_CONNECT_SECONDS, self._timeout), "allow_redirects": False}
        for tries in range(self._retries + 1):
            is_last, pause = tries == self._retries, min(0.25 * 2**tries, 8)
            try:
                reply = self._session.request(method, self._url + path, **options)
            except requests.RequestException as error:
                if is_last or once or not isinstance(error, _CONNECTION_ERRORS):
                    cause = type(error).__name__
                    raise UnavailableError(f"cannot reach {self._url}: {cause}") from error
            else:
                if is_last or reply.status_code not in retried_statuses:
                    break
                with suppress(KeyError, ValueError):
                    pause = max(pause, min(float(reply.headers["Retry-After"]), 60))
                reply.close()
            time.sleep(pause * random.uniform(1, 1.25))
        if reply.status_code >= 300:
            answer = self._parsed(reply)
            details = answer if isinstance(answer, dict) else {}
            message = details.get("error") or f"{self._url} answered HTTP {reply.status_code}"
            raise ApiError(message, reply.status_code, details.get("code", ""))
        return reply


def _job(job_id: str, rest: str = "") -> str:
    return f"/job/{quote(job_id, safe='')}{rest}"


def _config(config_id: str, rest: str = "") -> str:
    return f"/configs/{quote(config_id, safe='')}{rest}"


def _job_options(options: Json) -> Json:
    """An empty list would drop out of the query, and the whole site would be crawled."""
    if options.get("only") is not None and not options["only"]:
        raise ConfigError("only: takes at least one URL")
    return options
