"""The pytest plugin through which benchmarks/scrapy_tests.py runs Scrapy's tests."""

import json
from pathlib import Path

import pytest
from scrapy.crawler import Crawler

from scrapix_scrapy._compat import use_bundled_public_suffixes
from scrapix_scrapy.worker.attachment import worker_of

SCHEDULER = "scrapix_scrapy.scheduler.FrontierScheduler"
results = {}


def pytest_addoption(parser):
    parser.addoption("--scrapix", action="store_true", help="enable the add-on and the scheduler")
    parser.addoption("--results", type=Path, help="where to write each test's outcome, as JSON")


def result_of(test):
    return results.setdefault(test, {"outcome": "passed", "cause": "", "ran_a_job": False})


@pytest.fixture(autouse=True)
def run_as_jobs(request, monkeypatch, tmp_path_factory):
    use_bundled_public_suffixes()
    if not request.config.option.scrapix:
        return
    monkeypatch.setenv("SCRAPIX_STATE_DIR", str(tmp_path_factory.mktemp("state")))
    apply_settings, late_attribute = Crawler._apply_settings, type(Crawler.stats)
    get_attribute, postponed = late_attribute.__get__, set()

    def apply_ours(crawler):
        postponed.discard(crawler)
        settings = crawler.settings
        if not settings.frozen:
            settings["ADDONS"]["scrapix_scrapy.Addon"] = 100
            # A test that names a scheduler keeps it.
            if not settings.getpriority("SCHEDULER"):
                settings.set("SCHEDULER", SCHEDULER, "project")
        apply_settings(crawler)
        if worker_of(crawler):
            result_of(request.node.nodeid)["ran_a_job"] = True

    # Scrapy's `get_crawler` freezes the settings before there is a spider, which a real crawl never
    # does, and no job could start. That waits for the spider, or for the first use of `stats` etc.
    def apply_once_there_is_a_spider(crawler):
        if crawler.spider is None:
            postponed.add(crawler)
        else:
            apply_ours(crawler)

    def apply_and_get(attribute, crawler, owner):
        if crawler in postponed:
            # The test drives the engine itself, so the settings are applied as `get_crawler` meant.
            spider, crawler.spider = crawler.spider, None
            apply_ours(crawler)
            crawler.spider = spider
        return get_attribute(attribute, crawler, owner)

    monkeypatch.setattr(Crawler, "_apply_settings", apply_once_there_is_a_spider)
    monkeypatch.setattr(late_attribute, "__get__", apply_and_get)


def pytest_runtest_logreport(report):
    result = result_of(report.nodeid)
    if not report.passed and result["outcome"] == "passed":
        crash = getattr(report.longrepr, "reprcrash", None)
        result |= {"outcome": report.outcome, "cause": crash.message if crash else ""}


def pytest_sessionfinish(session):
    session.config.option.results.write_text(json.dumps(results))
