"""Browsers that die, and pages that never load."""

import signal

import pytest

from tests.support.apps import app, browser_processes, data, is_alive, running, script, showing
from tests.support.running import Crawled, config_for, crawl, save, start, wait_until
from tests.support.site import Reply, html, in_turn, prose

QUICK = {"crawler_type": "auto", "browser": {"settle_ms": 100}}


def main_browser():
    return [p for p in browser_processes() if "--remote-debugging-pipe" in p.cmdline()][:1]


def driver():
    return [p for p in browser_processes() if "run-driver" in p.cmdline()]


@pytest.mark.parametrize("victims", [main_browser, driver])
def test_a_browser_or_driver_that_is_killed_costs_a_retry(site, victims):
    seen = []

    def kill_once(_):
        if not seen:
            seen.extend(browser_processes())
            [victim] = victims()
            victim.kill()
        return data("Home")

    site.pages = app({"/": kill_once})
    crawled = crawl(config_for(site, **QUICK))
    assert crawled.counts == {"new": 1}
    assert site.asked.count("/") == 2
    wait_until(lambda: not any(map(is_alive, seen)), 10)
    assert browser_processes() == []


def test_pages_that_never_load_cost_a_retry_and_not_the_job(site, monkeypatch):
    monkeypatch.setenv("REQUEST_TIMEOUT", "5")
    monkeypatch.setenv("MAX_RETRIES", "1")
    filled = showing(repr(prose("second try")))
    site.pages = {
        "/": html("Home", "/spins", "/stalls"),
        "/spins": in_turn(running("for (;;) {}"), html("Stopped spinning")),
        "/stalls": '<main></main><script src="/slow.js"></script>',
        "/slow.js": in_turn(Reply(wait=20), script(filled)),
    }
    crawled = crawl(config_for(site, **QUICK))
    assert crawled.paths == {"/", "/spins", "/stalls"}
    assert site.asked.count("/spins") == site.asked.count("/stalls") == 2
    assert browser_processes() == []


def test_a_page_whose_data_fails_or_that_grows_too_large_stays_as_it_was(site, monkeypatch):
    monkeypatch.setenv("MAX_RETRIES", "1")
    monkeypatch.setenv("MAX_BODY_SIZE_MB", "0.1")
    site.pages = app({"/app": None}) | {
        "/": html("Home", "/app", "/grows"),
        "/app": html("App"),
        "/grows": html("Grows"),
    }
    config = config_for(site, **QUICK)
    before = crawl(config).documents
    site.pages |= app({"/app": Reply("down", 500)})
    site.pages["/grows"] = running(showing("'word '.repeat(30000)"))
    after = Crawled(config)
    assert after.error.startswith("2 of 3 pages failed")
    assert after.documents == before
    assert after.report["/app"]["reason"].endswith("/data/app: HTTP 500 after 2 tries")
    assert after.report["/grows"]["reason"] == "too large: over MAX_BODY_SIZE_MB once rendered"


def test_a_program_that_is_no_browser_stops_the_job_with_its_name(site, monkeypatch):
    monkeypatch.setenv("CHROME_PATH", "false")
    site.pages = app({"/": data("Home")})
    assert "cannot start the browser" in Crawled(config_for(site, **QUICK)).error
    assert browser_processes() == []


def test_no_process_outlives_a_crawler_that_is_killed(site, tmp_path):
    site.pages = {"/": running("fetch('/begun'); setTimeout(() => { for (;;) {} }, 100)")}
    with start("scrapix", "crawl", "-f", save(tmp_path, config_for(site, **QUICK))) as crawler:
        try:
            wait_until(lambda: "/begun" in site.asked)
            processes = browser_processes(crawler.pid)
        finally:
            crawler.send_signal(signal.SIGKILL)
    assert len(processes) > 2
    wait_until(lambda: not any(map(is_alive, processes)), 45)
