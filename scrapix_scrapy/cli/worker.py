"""`scrapix worker`: scrapyd with a password, this package as its project, and metrics."""

import os
import signal
import subprocess
import sys
import time
from argparse import Namespace
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import Field

from scrapix_scrapy import logs
from scrapix_scrapy.config.environment import Environment, Port
from scrapix_scrapy.config.fields import PositiveCount
from scrapix_scrapy.errors import ConfigError, ScrapixError
from scrapix_scrapy.monitoring import metrics

_PROJECT = """[settings]
scrapix = scrapix_scrapy.settings

[scrapyd]
poll_interval = 0.2
max_proc = {processes}
logs_dir =
"""


class _Settings(Environment):
    scrapyd_username: str = "scrapix"
    scrapyd_password: str = Field(default="", repr=False)
    scrapyd_http_port: Port = 6800
    scrapix_worker_jobs: PositiveCount = 4


def worker(_: Namespace) -> None:
    settings = _Settings.read()
    if not find_spec("scrapyd"):
        raise ConfigError("a worker needs an extra: pip install '.[scrapyd]'")
    if not settings.scrapyd_password:
        raise ConfigError("set SCRAPYD_PASSWORD: whoever reaches scrapyd can run code on this node")
    if not settings.redis_url:
        raise ConfigError("a worker needs REDIS_URL, to share its jobs")
    try:
        folder = _make_project(settings)
        if settings.wake_port:
            metrics.serve(settings)
    except OSError as error:
        raise ScrapixError(f"cannot use the state directory or WAKE_PORT: {error}") from None
    scrapyd = subprocess.Popen(
        [sys.executable, "-m", "scrapyd", "--pidfile=", f"--logger={__name__}.scrapyd_log"],
        cwd=folder,
        env=os.environ
        | {
            "SCRAPYD_BIND_ADDRESS": settings.host,
            "SCRAPYD_HTTP_PORT": str(settings.scrapyd_http_port),
            "SCRAPYD_USERNAME": settings.scrapyd_username,
            "SCRAPYD_PASSWORD": settings.scrapyd_password,
            "SCRAPY_SETTINGS_MODULE": "scrapix_scrapy.settings",
            "SCRAPIX_STATE_DIR": str(settings.state_dir),
        },
        # Ctrl-C is for this process, which stops the crawls before scrapyd.
        process_group=0,
    )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        raise ScrapixError(f"scrapyd ended with code {scrapyd.wait()}")
    except KeyboardInterrupt:
        _stop_crawls(settings)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(scrapyd.pid, signal.SIGKILL)
        scrapyd.wait()


def _make_project(settings: _Settings) -> Path:
    settings.state_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    (folder := settings.state_dir / "scrapyd").mkdir(exist_ok=True)
    (folder / "scrapy.cfg").write_text(_PROJECT.format(processes=settings.scrapix_worker_jobs))
    return folder


def _stop_crawls(settings: _Settings) -> None:
    """Each flushes what it has and releases its leases. scrapyd would leave them running."""
    import requests

    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    address = f"[{host}]" if ":" in host else host
    url = f"http://{address}:{settings.scrapyd_http_port}/listjobs.json"
    # Each crawl has this deadline too, and gets the time to say that it missed it.
    deadline = time.monotonic() + settings.scrapix_stop_seconds + 2
    told: set[int] = set()
    # If scrapyd does not answer, the leases of its crawls expire instead.
    with requests.Session() as session, suppress(requests.RequestException):
        session.trust_env = False
        session.auth = settings.scrapyd_username, settings.scrapyd_password
        while time.monotonic() < deadline:
            running = {run["pid"] for run in session.get(url, timeout=5).json()["running"]}
            if not running:
                return
            for pid in running - told:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGTERM)
            told |= running
            time.sleep(0.2)


def scrapyd_log() -> Any:
    """scrapyd's log: the crawls' own lines as they are, and no line for each request."""
    from twisted.logger import eventAsText

    def write(event: dict[str, Any]) -> None:
        text, level = event.get("log_format"), event["log_level"].name
        if str(event.get("log_system")).startswith("Launcher,") and isinstance(text, bytes):
            lines, level = text.decode(errors="replace").splitlines(), "warning"
        else:
            lines = [eventAsText(event, includeTimestamp=False, includeSystem=False)]
            if level == "debug" or ' HTTP/1.1" ' in lines[0]:
                return
        for line in lines:
            if logs.wants_json() and not line.startswith("{"):
                line = logs.json_line(event["log_time"], level, "scrapyd", line)
            # Twisted has turned sys.stderr into this log.
            print(line, file=sys.__stderr__, flush=True)

    return write
