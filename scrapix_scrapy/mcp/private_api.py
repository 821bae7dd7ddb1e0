"""An API server in a subprocess, on local state, so that an agent gets every caller's checks."""

import json
import os
import secrets
import subprocess
import sys
import threading
from contextlib import suppress

from scrapix_scrapy.client import Client
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.logs import log_warnings

_STOP_SECONDS = 40


class PrivateApi:
    """Starts on first use, and again if it has exited. Stops with this process, even on a kill."""

    def __init__(self) -> None:
        self._key, self._url = secrets.token_urlsafe(24), ""
        self._process: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()

    def client(self) -> Client:
        with self._starting:
            if self._process is None or self._process.poll() is not None:
                self._start()
            return Client(self._url, self._key, retries=2, direct=True)

    def _start(self) -> None:
        self.close()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"HOST": "127.0.0.1", "PORT": "0", "SCRAPIX_API_KEY": self._key},
        )
        assert self._process.stdout
        reply = json.loads(self._process.stdout.readline() or "{}")
        if "url" not in reply:
            self.close()
            raise ScrapixError(f"Scrapix cannot start: {reply.get('error', 'see its log')}")
        self._url = reply["url"]

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with process:
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(timeout=_STOP_SECONDS)
                process.kill()


def _serve() -> None:
    """The parent reads one line, so all other output goes to standard error."""
    parent = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    from scrapix_scrapy.api.server import serve
    from scrapix_scrapy.api.settings import Settings
    from scrapix_scrapy.jobs.local import stop_with_parent

    def on_ready(url: str) -> None:
        stop_with_parent()
        print(json.dumps({"url": url}), file=parent, flush=True)

    log_warnings("%(levelname)s %(message)s")
    try:
        serve(Settings.read(), on_ready)
    except ScrapixError as error:
        print(json.dumps({"error": str(error)}), file=parent, flush=True)


if __name__ == "__main__":
    _serve()
