"""Where the server's jobs run: in processes of this machine, or on scrapyd nodes."""

import logging
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.errors import ScrapixError, UnavailableError
from scrapix_scrapy.jobs import local
from scrapix_scrapy.jobs.joining import JobOptions
from scrapix_scrapy.jobs.launch import Launch
from scrapix_scrapy.jobs.presence import Presence, dead_here
from scrapix_scrapy.jobs.scrapyd import Node
from scrapix_scrapy.spiders.ordered import OrderedSpider

logger = logging.getLogger(__name__)

Runs = dict[str, str]
"""The id of a job's run, by the name of the node or server process that started it."""

_START_SECONDS = 60
_STOP_SECONDS = 20


class Runner(Protocol):
    def start(self, job_id: str, config: CrawlConfig) -> Runs: ...

    def is_active(self, runs: Runs, age: float) -> bool:
        """Whether a worker may yet join the job. Another server may have started the runs."""

    def reap(self) -> None:
        """Collect the worker processes that have exited."""

    def close(self) -> None: ...


class LocalRunner:
    """Its workers stop with it, even if it is killed."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir, self._presence = state_dir, Presence(state_dir)
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, job_id: str, config: CrawlConfig) -> Runs:
        try:
            process = local.start_process(Launch(config, JobOptions(job=job_id), ordered=True))
        except OSError as error:
            raise UnavailableError(f"cannot start a worker: {error.strerror}") from error
        self._processes[str(process.pid)] = process
        return {self._presence.name: str(process.pid)}

    def is_active(self, runs: Runs, age: float) -> bool:
        if self._presence.name in runs:
            return runs[self._presence.name] in self._processes
        return age < _START_SECONDS and not dead_here(self._state_dir, runs)

    def reap(self) -> None:
        for pid, process in list(self._processes.items()):
            if process.poll() is not None:
                process.communicate()
                del self._processes[pid]

    def close(self) -> None:
        deadline = time.monotonic() + _STOP_SECONDS
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline - time.monotonic(), 0))
            process.kill()
        self._presence.end()


class ScrapydRunner:
    """A job gets a worker on every node that answers."""

    def __init__(self, nodes: list[Node]) -> None:
        self._nodes = nodes
        for node in nodes:
            node.check(OrderedSpider.name)

    def start(self, job_id: str, config: CrawlConfig) -> Runs:
        runs = {}
        for node in self._nodes:
            try:
                runs[node.name] = node.schedule(OrderedSpider.name, {"job": job_id})
            except ScrapixError as error:
                logger.warning("Job %s runs without a node: %s", job_id, error)
        if not runs:
            raise UnavailableError("no scrapyd node takes jobs")
        return runs

    def is_active(self, runs: Runs, age: float) -> bool:
        for node in self._nodes:
            # A node that is down has no run.
            with suppress(UnavailableError):
                if node.name in runs and node.is_active(runs[node.name]):
                    return True
        return False

    def reap(self) -> None:
        """The nodes manage their own processes."""

    def close(self) -> None:
        """Jobs keep running without the server."""
