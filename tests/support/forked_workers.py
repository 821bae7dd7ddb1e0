"""Workers that are forked with their modules loaded, for runs that start hundreds.

Each is a process of its own that runs `scrapy crawl`. Only the imports are shared, which are
most of the cost of a worker that lives for two seconds.
"""

import multiprocessing
import os
import signal
import socket
import sys
from contextlib import suppress
from types import SimpleNamespace

from tests.support.fleet import Fleet
from tests.support.running import PROJECT

_FORKS = multiprocessing.get_context("forkserver")


class ForkedFleet(Fleet):
    def start(self, program, *arguments, env=None):
        assert program == "scrapy"
        _FORKS.set_forkserver_preload(["tests.support.worker_modules"])
        log = self.folder / f"worker-{len(self.processes)}.log"
        log.touch()
        self.processes.append(_Worker([program, *arguments], os.environ | (env or {}), log))
        return self.processes[-1]


class _Worker:
    """As much of Popen as a fleet uses."""

    def __init__(self, words, environment, log):
        self._process = _FORKS.Process(target=_run, args=(words, environment, log))
        self._process.start()
        self.pid, self.log, self.kill = self._process.pid, log, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self):
        self._process.join()

    def send_signal(self, number):
        os.kill(self.pid, number)


def _run(words, environment, log):
    from scrapy.cmdline import execute

    from scrapix_scrapy.parsing.process import spare_fork_server

    os.setsid()
    os.chdir(PROJECT)
    os.environ.clear()
    os.environ.update(environment)
    with log.open("a") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    spare_fork_server.keep(_fork_parsers())
    execute(words)


def _fork_parsers():
    """The parsers' fork server, made before the worker has a thread or a lock to pass on."""
    from scrapix_scrapy.parsing.fork_server import main

    ours, theirs = socket.socketpair()
    if not (pid := os.fork()):
        os.setsid()
        ours.close()
        main(theirs.detach())
        os._exit(0)
    theirs.close()

    def close():
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)

    return SimpleNamespace(connection=ours, is_alive=True, close=close)
