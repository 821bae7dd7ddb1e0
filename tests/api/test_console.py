"""The console, in a real Chromium."""

import json
import re
import time

import pytest

from tests.support.api import ApiServer
from tests.support.running import config_for, wait_until
from tests.support.servers import find_program
from tests.support.site import Reply, html, tree

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)

MARKUP = "<img src=/planted onerror=alert(1)><b>Kettle</b>"
ESCAPED = MARKUP.replace("<", "&lt;")


@pytest.fixture(scope="module")
def browser():
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    program = find_program("chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=[loopback_only])


@pytest.fixture
def tab(browser):
    """It notes what it asks for, and fails the test if a script or the policy complains."""
    with browser.new_context() as context:
        page, faults, logged = context.new_page(), [], []
        page.asked = []
        page.on("request", lambda request: page.asked.append(request.url))
        page.on("pageerror", lambda fault: faults.append(fault))
        page.on("console", lambda said: said.type == "error" and logged.append(said.text))
        yield page
        assert not faults
        assert [text for text in logged if not text.startswith("Failed to load resource")] == []


def open_console(tab, server):
    tab.goto(f"{server.url}/#key={server.key}")


def crawl(tab, url):
    tab.get_by_label("Start URL").fill(url)
    tab.keyboard.press("Enter")
    expect(tab.locator("#job-title")).to_have_text(url.removeprefix("http://").rstrip("/"))


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def shown_count(tab, name):
    return tab.locator("#job-counts div", has_text=name).locator("dd")


def test_a_crawl_is_started_watched_and_searched(api, tab, site, gate):
    site.pages = {
        "/": html("Home", "/kettle", "/gone", "/hidden"),
        "/kettle": gate.before(html("Kettle", text="A kettle <strong>boils</strong> water.")),
        "/hidden": html("Hidden", head='<meta name="robots" content="noindex">'),
    }
    open_console(tab, api)
    crawl(tab, site / "/")
    expect(tab.locator("#job-status")).to_have_text("running")
    expect(shown_count(tab, "Failed")).to_have_text("1")
    gate.set()
    expect(tab.locator("#job-status")).to_have_text("completed")
    expect(shown_count(tab, "Indexed")).to_have_text("2")
    expect(tab.locator("#jobs [aria-current]")).to_contain_text("completed")
    expect(tab.get_by_role("img", name=re.compile("Pages a second: peak [1-9]"))).to_be_visible()

    rows = tab.locator("#report-rows li")
    tab.get_by_role("radio", name="Failed").check()
    expect(rows).to_have_text([re.compile("/gone.*404.*linked from")])
    tab.get_by_role("radio", name="Skipped").check()
    expect(rows).to_have_text([re.compile("/hidden.*noindex")])

    tab.get_by_label("Search the index").press_sequentially("boil")
    expect(tab.locator("#search-hits mark")).to_contain_text(["boil"])
    press(tab, "Kettle")
    expect(tab.get_by_role("region", name="Markdown")).to_contain_text("A kettle **boils** water.")
    tab.keyboard.press("Escape")
    expect(tab.get_by_role("button", name="Kettle", exact=True)).to_be_focused()
    assert all(url.startswith(api.url + "/") and api.key not in url for url in tab.asked)


def test_the_chart_of_a_job_that_waited_counts_from_its_real_start(
    tab, site, other_site, gate, tmp_path
):
    other_site.pages, site.pages = {"/": gate.before(html("Ahead"))}, tree(3)
    with ApiServer(tmp_path, SCRAPIX_RUNNING_JOBS="1") as server:
        server.post("/crawl", config_for(other_site))
        open_console(tab, server)
        crawl(tab, site / "/")
        expect(tab.locator("#job-status")).to_have_text("pending")
        time.sleep(2)  # Longer than the chart of its own crawl will be.
        gate.set()
        expect(tab.locator("#job-status")).to_have_text("completed")
        expect(tab.locator("#chart-peak")).to_contain_text(re.compile("peak [1-9]"))


def test_crawled_markup_is_shown_as_text(embedded, tab, site):
    site.pages = {"/": html(ESCAPED, text=f"Boils {ESCAPED}")}
    open_console(tab, embedded)
    crawl(tab, site / "/")
    tab.get_by_label("Search the index").fill("boils")
    expect(tab.locator("#search-hits h3")).to_have_text(MARKUP)
    expect(tab.locator("#search-hits .snippet")).to_contain_text(MARKUP)
    press(tab, MARKUP)
    expect(tab.locator("#page-title")).to_have_text(MARKUP)
    expect(tab.locator("#page-markdown")).to_contain_text("onerror=alert(1)")
    expect(tab.locator("main img, dialog img")).to_have_count(0)
    assert not any("planted" in url for url in tab.asked)


def test_only_web_addresses_become_links(embedded, tab):
    open_console(tab, embedded)
    urls = ["https://a.test/", "HTTP://a.test/", "javascript:1//http://", "data:,a", "//a.test"]
    tags = tab.evaluate(
        """async (urls) => {
            const { outsideLink } = await import("/console/dom.js");
            return urls.map((url) => outsideLink(url).tagName);
        }""",
        urls,
    )
    assert tags == ["A", "A", "SPAN", "SPAN", "SPAN"]


def test_a_job_is_paused_resumed_and_cancelled(embedded, tab, site, gate):
    site.pages = tree(3) | {"/p2": gate.before(Reply())}
    open_console(tab, embedded)
    crawl(tab, site / "/")
    job = tab.url.partition("#job=")[2]
    tab.on("dialog", lambda question: question.accept())
    for button, status in [("Pause", "paused"), ("Resume", "running"), ("Cancel", "cancelled")]:
        press(tab, button)
        expect(tab.locator("#job-status")).to_have_text(status)
        assert embedded.status(job)["status"] == status
    expect(tab.get_by_role("button", name=re.compile("^(Pause|Resume|Cancel)$"))).to_have_count(0)


def test_a_config_is_checked_and_its_urls_are_paged(embedded, tab, site):
    site.pages = tree(60)
    open_console(tab, embedded)
    press(tab, "Config…")
    for text, problem in [("{", "not valid JSON"), ('{"start_urls": 1}', "start_urls")]:
        tab.get_by_label("Config, as JSON").fill(text)
        press(tab, "Start")
        expect(tab.locator("#config-error")).to_contain_text(problem)
    tab.get_by_label("Config, as JSON").fill(json.dumps(config_for(site, max_pagez=1)))
    press(tab, "Start")
    expect(tab.locator("#start-warnings")).to_contain_text("max_pagez")
    expect(tab.locator("#report-summary")).to_have_text("50 of 60 URLs")
    press(tab, "More URLs")
    expect(tab.locator("#report-rows li")).to_have_count(60)
    tab.get_by_label("Filter by URL or reason").fill("/p59")
    press(tab, "/p59")
    expect(tab.locator("#page-title")).to_have_text("Page 59")
    press(tab, "Close")

    expect(tab.locator("#job-status")).to_have_text("completed")
    tab.get_by_label("Search the index").fill("page")
    press(tab, "More hits")
    expect(tab.locator("#search-hits li")).to_have_count(20)
    tab.set_viewport_size({"width": 320, "height": 640})
    assert tab.evaluate("document.documentElement.scrollWidth") == 320


def test_the_key_is_asked_for_and_errors_are_shown(tmp_path, tab, private_site):
    with ApiServer(tmp_path, SCRAPIX_API_KEY="the-operators-kéy") as server:
        tab.goto(server.url)
        tab.get_by_label("API key").fill("wrong")
        press(tab, "Connect")
        expect(tab.locator("#key-error")).to_have_text("that is not the server's API key")
        tab.get_by_label("API key").fill("the-operators-kéy")
        press(tab, "Connect")
        expect(tab.get_by_text("No crawls yet")).to_be_visible()
        tab.reload()
        expect(tab.get_by_text("No crawls yet")).to_be_visible()
        assert tab.evaluate("localStorage.length + document.cookie.length") == 0
        assert "the-operators" not in server.log.read_text()

        tab.get_by_label("Start URL").fill(private_site.url)
        press(tab, "Crawl")
        expect(tab.locator("#start-error")).to_contain_text("not a public address")
        server.kill()
        expect(tab.locator("#server-error")).to_contain_text("does not answer")
        server.start()
        expect(tab.locator("#server-error")).to_be_empty()
        tab.goto(f"{server.url}/#job=missing")
        expect(tab.locator("#server-error")).to_contain_text("there is no job 'missing'")


def test_the_printed_link_opens_the_console(tmp_path, tab):
    with ApiServer(tmp_path, SCRAPIX_API_KEY="") as server:
        tab.goto(wait_until(lambda: re.search(r"http\S+#key=\S+", server.log.read_text()))[0])
        expect(tab.get_by_text("No crawls yet")).to_be_visible()
        assert tab.url == server.url + "/"
