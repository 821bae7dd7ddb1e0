"""Workers to start, watch and kill."""

import json
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.stores.archive import open_archive
from tests.support.running import Crawled, start, wait_until


class Fleet:
    """Each process has a `log`. Any that are left at the end are killed."""

    def __init__(self, folder):
        self.folder, self.processes = Path(folder), []
        self._threads = ThreadPoolExecutor()

    def start(self, program, *arguments, **options):
        log = self.folder / f"worker-{len(self.processes)}.log"
        with log.open("w") as file:
            process = start(program, *arguments, stdout=file, stderr=subprocess.STDOUT, **options)
        process.log = log
        self.processes.append(process)
        return process

    def scrapy(self, config, settings=None, env=None, **arguments):
        words = ["crawl", "site"]
        for name, value in {"config": json.dumps(config), **arguments}.items():
            words += ["-a", f"{name}={value}"]
        for name, value in (settings or {}).items():
            words += ["-s", f"{name}={value}"]
        return self.start("scrapy", *words, env=env)

    def in_thread(self, config, **options):
        """A worker in this process, which starts sooner. Gives a future of its `Crawled`."""
        return self._threads.submit(Crawled, config, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        self._threads.shutdown(wait=False)


class Hold:
    """A page that does not answer until it is let go."""

    def __init__(self, page):
        self._page, self._released, self.asked = page, threading.Event(), 0

    def __call__(self, _):
        self.asked += 1
        self._released.wait(120)
        return self._page

    def wait_until_asked(self):
        wait_until(lambda: self.asked)

    def release(self):
        self._released.set()


def hold(site, path):
    site.pages[path] = held = Hold(site.pages[path])
    return held


def kill(process):
    process.kill()
    process.wait()


def exit_code(process):
    return process.wait(120)


def open_state():
    return closing(State.open(Environment.read()))


def archived(config):
    """The newest body of each URL."""
    archive = open_archive(load_config(config).config, Environment.read().state_dir)
    return {capture.url: capture.body.decode() for _, capture in archive.latest()}


def living_processes():
    """The parent of each, by id."""
    listed = subprocess.run(
        ["ps", "-A", "-o", "pid=,ppid=,stat="], check=True, capture_output=True, text=True
    )
    rows = (line.split() for line in listed.stdout.splitlines())
    return {int(pid): int(parent) for pid, parent, stat in rows if not stat.startswith("Z")}


def descendants(pid):
    parents, found = living_processes(), {pid}
    while more := {child for child, parent in parents.items() if parent in found} - found:
        found |= more
    return found - {pid}
