"""Workers as processes of this machine."""

import asyncio
import json
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable

from scrapy import signals
from scrapy.crawler import AsyncCrawlerProcess, Crawler

from scrapix_scrapy._compat import is_closing
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.launch import Launch, base_settings, error_of, job_of
from scrapix_scrapy.logs import log_warnings
from scrapix_scrapy.worker.shutdown import child_workers, is_child_worker


class _Process(AsyncCrawlerProcess):
    async def stop(self) -> None:
        """Scrapy's own would abandon a crawler that is still opening, or already closing."""
        while self.crawlers:
            if all(it.engine.running and not is_closing(it.engine) for it in self.crawlers):
                await super().stop()
            await asyncio.sleep(0.02)


def run_here(launch: Launch, on_join: Callable[[Job], None] | None = None) -> Crawler:
    """Work on the job until it ends or a signal comes. A process can do this only once."""
    process = _Process(base_settings())
    # Scrapy would make two debug records for each page, which no handler of ours shows.
    logging.getLogger("scrapy").setLevel(logging.INFO)
    crawler = process.create_crawler(launch.spider)

    def opened() -> None:
        if on_join and (job := job_of(crawler)):
            on_join(job)

    crawler.signals.connect(opened, signals.spider_opened)
    crawling = process.crawl(crawler, **launch.arguments)
    process.start()
    if not crawling.done():
        raise ScrapixError("stopped by force: the same command carries the job on")
    crawling.result()
    return crawler


def start_process(launch: Launch) -> "subprocess.Popen[bytes]":
    """A worker in a process of its own. SIGTERM stops it cleanly, and so does our own exit."""
    # The child inherits this, so that a Ctrl-C waits until it is ready for one.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "scrapix_scrapy.jobs.local"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    child_workers.add(process)
    assert process.stdin
    process.stdin.write(json.dumps(launch.to_json()).encode() + b"\n")
    process.stdin.flush()
    return process


def stop_with_parent() -> None:
    """In a child process: stop as at SIGTERM once the parent's pipe to standard input closes."""

    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=wait, daemon=True).start()


def _unblock_interrupts(_: Job) -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})


def _work() -> int:
    log_warnings("worker %(process)d: %(message)s")
    launch = Launch.from_json(json.loads(sys.stdin.readline()))
    is_child_worker.set()
    stop_with_parent()
    error = error_of(run_here(launch, _unblock_interrupts))
    return error.exit_code if error else 0


if __name__ == "__main__":
    sys.exit(_work())
