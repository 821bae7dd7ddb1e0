"""A worker whose pipeline hangs ends at a second signal or a deadline, and loses no page."""

import json
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest
import requests

from tests.support.fleet import descendants, living_processes
from tests.support.running import PROJECT, config_for, crawl, wait_until
from tests.support.servers import HOST, free_port
from tests.support.site import tree

# `scrapix crawl` reads no project's settings, so each process gets the pipeline as it starts.
PIPELINE = """
import asyncio, ctypes, os, pathlib, re, sys, time

class Hang:
    async def process_item(self, item):
        is_meant = os.environ.get("HANG_IN", "") in " ".join(sys.orig_argv)
        if is_meant and not item["url"].endswith("/"):
            pathlib.Path(__file__).with_name(f"hung-{os.getpid()}").touch()
            await getattr(self, os.environ["HANG"])()
        return item

    async def coroutine(self):
        await asyncio.Event().wait()

    async def sleep(self):
        time.sleep(600)

    async def native(self):
        # A mutex that is locked twice: as in a database driver, no signal handler gets to run.
        mutex = ctypes.create_string_buffer(128)
        for _ in range(2):
            ctypes.CDLL(None).pthread_mutex_lock(mutex)

    async def regex(self):
        # It keeps the GIL, so no other thread gets to run.
        re.match("(a+)+b", "a" * 100)

if "-c" not in sys.orig_argv:
    from scrapy.settings import default_settings
    default_settings.ITEM_PIPELINES = {"sitecustomize.Hang": 500}
"""
FORCED = "stopped by force {}: the same command carries the job on"


@pytest.fixture
def config(site):
    site.pages = tree(12)
    return config_for(site)


def hanging(folder, hang, stop):
    (folder / "sitecustomize.py").write_text(PIPELINE)
    seconds = "1" if stop == "deadline" else "600"
    return {"PYTHONPATH": f"{folder}:{PROJECT}", "HANG": hang, "SCRAPIX_STOP_SECONDS": seconds}


def stop_once_hung(command, stop):
    """Returns the exit code, once every process that the command started has ended too."""
    wait_until(lambda: list(command.log.parent.glob("hung-*")) or command.poll() is not None)
    children = descendants(command.pid)
    assert children, command.log.read_text()
    command.terminate()
    if stop == "second signal":
        with pytest.raises(subprocess.TimeoutExpired):
            command.wait(0.5)
        command.terminate()
    code = command.wait(30)
    wait_until(lambda: not children & living_processes().keys(), 20)
    return code


def assert_no_page_is_lost(config, site):
    assert crawl(config).paths == site.pages.keys()


@pytest.mark.parametrize(
    ("hang", "stop"),
    [
        ("coroutine", "deadline"),
        ("native", "second signal"),
        ("regex", "deadline"),
        ("regex", "second signal"),
    ],
)
def test_scrapy_crawl(hang, stop, config, site, fleet, tmp_path):
    command = fleet.scrapy(config, env=hanging(tmp_path, hang, stop))
    code = stop_once_hung(command, stop)
    if (hang, stop) == ("regex", "deadline"):
        assert code in (1, -signal.SIGALRM)
    else:
        when = "after 1 s (SCRAPIX_STOP_SECONDS)" if stop == "deadline" else "at a second signal"
        assert (code, command.log.read_text().splitlines()[-1]) == (1, FORCED.format(when))
    assert_no_page_is_lost(config, site)


@pytest.mark.parametrize(
    ("hang", "stop", "where"),
    [
        ("coroutine", "second signal", "--workers"),
        ("native", "deadline", "--workers"),
        ("sleep", "second signal", "jobs.local"),
        ("coroutine", "deadline", "jobs.local"),
    ],
)
def test_scrapix_crawl_with_a_hang_in_either_worker(hang, stop, where, site, fleet, tmp_path):
    site.pages, config = tree(100), config_for(site)
    env = hanging(tmp_path, hang, stop) | {"HANG_IN": where}
    command = fleet.start("scrapix", "crawl", site.url, "--workers", 2, "--delay-ms", 300, env=env)
    assert stop_once_hung(command, stop) == 1
    assert_no_page_is_lost(config, site)


@pytest.mark.parametrize(
    ("hang", "stop", "code"), [("sleep", "deadline", 0), ("coroutine", "second signal", 130)]
)
def test_scrapix_worker(hang, stop, code, config, site, on_redis, fleet, tmp_path):
    port = free_port()
    env = hanging(tmp_path, hang, stop) | {"SCRAPYD_PASSWORD": "pw", "SCRAPYD_HTTP_PORT": str(port)}
    command = fleet.start("scrapix", "worker", env=env)
    fields = {"project": "scrapix", "spider": "site", "config": json.dumps(config)}

    def schedule():
        time.sleep(0.1)
        with suppress(requests.ConnectionError):
            return requests.post(f"http://scrapix:pw@{HOST}:{port}/schedule.json", fields).json()

    assert wait_until(schedule)["status"] == "ok"
    assert stop_once_hung(command, stop) == code
    assert ("stopped by force" in command.log.read_text()) == (stop == "deadline")
    assert_no_page_is_lost(config, site)


SCRIPT = """
import os, signal, sys
from scrapy import signals
from scrapy.crawler import CrawlerProcess
from scrapix_scrapy.spiders.site import SiteSpider

def stop():
    crawler.signals.disconnect(stop, signals.headers_received)
    os.kill(os.getpid(), signal.SIGTERM)

process = CrawlerProcess({"ADDONS": {"scrapix_scrapy.Addon": 100}})
crawler = process.create_crawler(SiteSpider)
crawler.signals.connect(stop, signals.headers_received)
process.crawl(crawler, config=sys.argv[1])
process.start()
print(signal.getitimer(signal.ITIMER_REAL)[0], crawler.stats.get_value("finish_reason"))
"""


def test_a_script_that_goes_on_after_a_clean_stop_has_no_deadline(config):
    command = [sys.executable, "-c", SCRIPT, json.dumps(config)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=PROJECT, check=False)
    assert done.stdout == "0.0 shutdown\n", done.stderr


SLOW_PIPELINE = """
import asyncio, os, pathlib, signal, sys

class Slow:
    async def open_spider(self):
        await self.signal_if("open")

    async def close_spider(self):
        await self.signal_if("close")
        pathlib.Path(__file__).with_name("closed").touch()

    async def signal_if(self, step):
        if step == os.environ["STEP"]:
            os.kill(os.getpid(), signal.SIGTERM)
            await asyncio.sleep(0.5)

if "-c" not in sys.orig_argv:
    from scrapy.settings import default_settings
    default_settings.ITEM_PIPELINES = {"sitecustomize.Slow": 500}
"""


@pytest.mark.parametrize(("step", "code"), [("open", 1), ("close", 0)])
def test_one_signal_while_opening_or_closing_is_a_clean_stop(step, code, site, fleet, tmp_path):
    site.pages = tree(100 if step == "open" else 1)
    (tmp_path / "sitecustomize.py").write_text(SLOW_PIPELINE)
    env = {"PYTHONPATH": f"{tmp_path}:{PROJECT}", "STEP": step}
    command = fleet.start("scrapix", "crawl", site.url, "--delay-ms", 300, env=env)
    assert command.wait(30) == code
    assert (tmp_path / "closed").exists() and "by force" not in command.log.read_text()
