"""Workers as processes of this machine."""

import json
import logging
import signal
import subprocess
import sys
from collections.abc import Callable

from scrapy import signals
from scrapy.crawler import AsyncCrawlerProcess, Crawler

from scrapix_scrapy.control.job import Job
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.jobs.launch import Launch, base_settings, error_of, job_of


def run_here(launch: Launch, on_join: Callable[[Job], None] | None = None) -> Crawler:
    """Work on the job until it ends or a signal comes. A process can do this only once."""
    process = AsyncCrawlerProcess(base_settings())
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
    """A worker in a process of its own. SIGTERM stops it cleanly."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "scrapix_scrapy.jobs.local"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
    )
    assert process.stdin
    with process.stdin:
        process.stdin.write(json.dumps(launch.to_json()).encode())
    return process


def _work() -> int:
    handler = logging.StreamHandler()
    handler.setLevel(logging.WARNING)
    # Whoever started this process tells how the job ended.
    handler.addFilter(lambda record: not hasattr(record, "is_last_word"))
    logging.basicConfig(handlers=[handler], format="worker %(process)d: %(message)s")
    launch = Launch.from_json(json.load(sys.stdin))
    # Ctrl-C reaches the starter too, which sends SIGTERM: Scrapy would take two signals for force.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    error = error_of(run_here(launch))
    return error.exit_code if error else 0


if __name__ == "__main__":
    sys.exit(_work())
