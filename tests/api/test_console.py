"""The console, in a real Chromium, on both set-ups."""

import json
import re
from types import SimpleNamespace
from urllib.parse import quote, urlencode

import pytest

from tests.content.test_main_content import NEWS
from tests.support.api import ApiServer
from tests.support.files import sample
from tests.support.running import config_for, wait_until
from tests.support.servers import make_certificate
from tests.support.site import Reply, Site, html, prose, redirect
from tests.support.themes import sentences

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)

MARKUP = "<img src=/planted onerror=alert(1)><b>Kettle</b>"
ESCAPED = MARKUP.replace("<", "&lt;")
FEATURES = {"pdf": {}, "markdown": {}, "metadata": {}}
ARABIC_PATH, ARABIC = "/دليل", "هذا دليل الاستخدام الكامل لغلاية الماء الكهربائية."


@pytest.fixture
def tab(browser):
    """It notes what it asks for, and fails the test if a script or the policy complains."""
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        page, faults, logged = context.new_page(), [], []
        page.asked = []
        page.on("request", lambda request: page.asked.append(request.url))
        page.on("pageerror", lambda fault: faults.append(fault))
        page.on("console", lambda said: said.type == "error" and logged.append(said.text))
        yield page
        assert not faults
        assert [text for text in logged if not text.startswith("Failed to load resource")] == []


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture(scope="module")
def server(own_server, certificate):
    with own_server(SSL_CERT_FILE=str(certificate[0]), SCRAPIX_RUNNING_JOBS="1") as started:
        yield started


def flat(size, *more_links):
    paths = [f"/p{number}" for number in range(size)]
    return {"/": html("Home", *paths, *more_links)} | {it: html(f"Page {it[2:]}") for it in paths}


@pytest.fixture(scope="module")
def docs(server, certificate):
    """An HTTPS site, crawled again after three edits, one new page and two deletions."""
    others = "/kettle", "/markup", quote(ARABIC_PATH), "/old", "/new", "/private/a"
    others += "/scan.pdf", "/news"
    terms = "".join(f"<p>We use cookies. {sentences(number, 2)}</p>" for number in range(25))
    kettle = (
        "<html lang=en><title>Kettle</title><main><h1>Kettle</h1>"
        + "".join(f"<p>{prose(number)}</p>" for number in range(30))
        + "<h2>Use</h2><p>It <strong>boils</strong> water.</p><ul><li>Fill it</li></ul>"
        '<p><a href="/secret" rel="nofollow">More</a> <img src="/planted.png" alt="A spout"></p>'
        "</main><footer>All rights reserved</footer>"
    )
    pages = flat(60, *others) | {
        "/kettle": kettle,
        "/markup": html(ESCAPED, text=f"Hostile {ESCAPED} <a href='javascript:alert(1)'>run</a>"),
        quote(ARABIC_PATH): html("دليل", text=ARABIC),
        "/old": redirect("/gone"),
        "/secret": html("Secret"),
        "/scan.pdf": Reply(sample("scanned.pdf"), content_type="application/pdf"),
        "/news": re.sub(' href="[^"]*"', "", NEWS).replace(
            "</body>", f"<div class='cookie-consent modal'>{terms}</div>"
        ),
    }
    pages |= {f"/p{number}": html(f"Page {number}", "/missing") for number in range(10, 41)}
    with Site(pages, certificate=certificate) as site:
        config = config_for(site, url_patterns={"exclude": ["/private/**"]}, features=FEATURES)
        first = server.post("/crawl/sync", config)
        for number in (57, 58, 59):
            site.pages[f"/p{number}"] = html(
                f"Page {number}", text=prose(f"Page {number}") + " edited"
            )
        site.pages["/new"] = html("New", text="A page that is new.")
        del site.pages["/p1"], site.pages["/p2"]
        second = server.post("/crawl/sync", config)
        assert (first["status"], second["status"]) == ("completed", "completed")
        yield SimpleNamespace(
            site=site, id=first["site_id"], first=first["job_id"], job=second["job_id"]
        )


def open_console(tab, server, /, **address):
    tab.goto(f"{server.url}/#{urlencode(address | {'key': server.key})}")


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def follow(tab, name):
    tab.get_by_role("link", name=name, exact=True).first.click()


def add_site(tab, url):
    press(tab, "Add a site")
    tab.get_by_label("Start URL").fill(url)
    tab.keyboard.press("Enter")


def expect_status(tab, status):
    expect(tab.locator("#job-status")).to_have_text(status)


def count_of(tab, name):
    return tab.locator(".counts a", has_text=re.compile(f"^{name}")).locator("b")


def rows(tab):
    return tab.locator("#pages li .name")


def test_what_changed_leads_to_pages_and_diffs(server, docs, tab):
    open_console(tab, server)
    row = tab.locator("#sites li", has_text=docs.site.url.removeprefix("https://"))
    expect(row.locator(".changes a")).to_contain_text(["1 added", "3 changed", "2 removed"])
    row.locator(".name").click()
    expect(tab.locator("#history li")).to_have_count(2)
    count_of(tab, "Changed").click()
    expect(rows(tab)).to_have_text(["/p57", "/p58", "/p59"])
    expect(tab.locator("#pages ins mark")).to_contain_text(["edited"] * 3)

    count_of(tab, "Added").click()
    expect(rows(tab)).to_have_text(["/new"])
    follow(tab, "/new")
    follow(tab, "Changes")
    expect(tab.locator("#page-body ins")).to_contain_text(["A page that is new."])
    press(tab, "Close")
    count_of(tab, "Removed").click()
    expect(rows(tab)).to_have_text(["/p1", "/p2"])
    follow(tab, "/p1")
    expect(tab.locator("#page-body del")).to_contain_text([prose("Page 1")])
    assert all(url.startswith(server.url + "/") and server.key not in url for url in tab.asked)


def test_the_filter_covers_every_outcome_and_stays_with_its_job(server, docs, tab):
    open_console(tab, server, job=docs.job, tab="unchanged")
    expect(rows(tab)).to_have_count(50)
    expect(tab.locator("#pages .total")).to_have_text("50 of 61 URLs")
    press(tab, "Show more")
    expect(rows(tab)).to_have_count(61)
    field = tab.get_by_role("searchbox")
    field.fill("private")
    expect(tab.locator("#pages li")).to_have_text([re.compile("/private/a.*exclude.*Skipped")])
    tab.reload()
    expect(field).to_have_value("private")
    tab.go_back()
    expect(field).to_have_value("")
    expect(tab.locator(".counts [aria-current]")).to_contain_text("Unchanged")

    field.fill(ARABIC_PATH)
    expect(rows(tab)).to_have_text([ARABIC_PATH])
    follow(tab, ARABIC_PATH)
    expect(tab.locator("#page-title")).to_have_text("دليل")
    press(tab, "Close")
    field.fill("/secret")
    follow(tab, "Inspect it")
    expect(tab.locator("#outcome")).to_contain_text("nofollow")
    follow(tab, "Overview")
    follow(tab, f"Crawl {docs.first[:8]}")
    expect(field).to_have_value("")


def test_pages_that_failed_or_are_incomplete_say_why(server, docs, tab):
    open_console(tab, server, job=docs.first)
    for item, row in {
        "1 page indexed in part": "/scan.pdfIndexed without page 2",
        "1 page cut heavily": "/newsKept only",
    }.items():
        tab.locator("#attention li", has_text=item).get_by_role("link", name="See which").click()
        expect(tab.locator("#pages li")).to_have_text([re.compile(row)])
    follow(tab, "See why")
    expect(tab.locator("#pages li")).to_contain_text([re.compile("/missingHTTP 404 · found on /p")])
    count_of(tab, "Skipped").click()
    expect(tab.locator("#pages li")).to_contain_text(["/oldRedirects to", "/private/aExcluded by"])


def test_a_url_is_inspected(server, docs, tab):
    def inspect(url):
        tab.get_by_label("URL or path").fill(url)
        press(tab, "Inspect")

    open_console(tab, server, site=docs.id, tab="inspect")
    outcome = tab.locator("#outcome")
    inspect("/private/a")
    expect(outcome).to_contain_text("Not in the index")
    expect(outcome.locator("code")).to_contain_text("/private/**")
    expect(tab.locator("#linked-from li")).to_have_text(["/"])
    inspect("/never-linked")
    expect(tab.locator("#linked-from")).to_contain_text("No crawled page links to it")
    inspect(f"  {docs.site / ARABIC_PATH}?utm_source=mail#top ")
    expect(outcome).to_contain_text("In the index")
    press(tab, "Show the JSON")
    expect(tab.get_by_role("region", name="Documents")).to_contain_text(ARABIC)

    inspect("/kettle")
    expect(outcome).to_contain_text("Kettle")
    before = len(docs.site.page_hits)
    press(tab, "Fetch it now")
    expect(tab.get_by_role("region", name="Kept")).to_contain_text("**boils**")
    expect(tab.get_by_role("region", name="Dropped")).to_contain_text("All rights reserved")
    assert docs.site.asked[before:] == ["/kettle"]
    follow(tab, "Read the stored page")
    expect(tab.locator("#page-title")).to_have_text("Kettle")


def test_broken_links_list_every_page_that_holds_them(server, docs, tab):
    for address in ({"site": docs.id}, {"job": docs.job}):
        open_console(tab, server, **address)
        expect(tab.locator("#attention")).to_contain_text("4 broken links")
    follow(tab, "See where")
    expect(tab.locator("#links li > :first-child .name")).to_have_text(
        ["/missing", "/old", "/p1", "/p2"]
    )
    missing = tab.locator("#links li").first
    expect(missing).to_contain_text("On 31 pages")
    follow(tab, "Show 26 more")
    expect(missing.locator(".sources a")).to_have_text([f"/p{it}" for it in range(10, 41)])


def test_a_hit_opens_rendered_and_marked_and_the_address_keeps_it(server, docs, tab):
    open_console(tab, server, site=docs.id, tab="search")
    tab.get_by_label("Search the index").press_sequentially("boil")
    expect(tab.locator("#search mark")).to_contain_text(["boil"])
    expect(tab).to_have_title(re.compile(r"^boil · Search · 127\.0\.0\.1:\d+ · Scrapix$"))
    hit = tab.locator("#search h3 a")
    hit.click()
    for _ in range(2):
        expect(tab.locator("#page-body strong mark")).to_have_text("boils")
        expect(tab.locator("#page-body mark")).to_be_in_viewport()
        expect(tab.locator("#page-body li")).to_have_text("Fill it")
        expect(tab).to_have_title(re.compile("^Kettle · "))
        tab.reload()
    follow(tab, "Markdown")
    expect(tab.locator("#page-body pre")).to_contain_text("It **boils** water.")
    tab.keyboard.press("Escape")
    expect(tab).not_to_have_url(re.compile("page="))
    expect(tab.get_by_label("Search the index")).to_have_value("boil")
    for close in (tab.go_back, lambda: tab.keyboard.press("Escape")):
        hit.click()
        expect(tab.locator("#page-dialog")).to_be_visible()
        close()
        expect(tab.locator("#page-dialog")).to_be_hidden()
        expect(hit).to_be_focused()
    assert not any("planted" in url for url in tab.asked)


def test_enter_retries_and_a_new_query_starts_at_the_top(server, docs, tab):
    open_console(tab, server, site=docs.id, tab="search")
    field = tab.get_by_label("Search the index")
    tab.route(
        "**/search", lambda route: route.fulfill(status=500, json={"error": "it broke"}), times=1
    )
    field.fill("page")
    expect(tab.locator("#search .error")).to_have_text("It broke")
    field.press("Enter")
    expect(tab.locator("#search li")).to_have_count(10)
    expect(tab.locator("#search .error")).to_have_count(0)
    press(tab, "Show more")
    expect(tab.locator("#search li")).to_have_count(20)
    tab.locator("#search li").last.scroll_into_view_if_needed()
    expect(tab.locator("#search li").first).not_to_be_in_viewport()
    field.fill("pages")
    expect(tab.locator("#search li")).to_have_count(10)
    expect(tab.locator("#search li").first).to_be_in_viewport()


def test_crawled_markup_is_inert_and_right_to_left_text_has_its_direction(server, docs, tab):
    open_console(tab, server, site=docs.id, tab="search", q="hostile")
    expect(tab.locator("#search h3")).to_have_text(MARKUP)
    expect(tab.locator("#search .snippet")).to_contain_text(MARKUP)
    follow(tab, MARKUP)
    expect(tab.locator("#page-title")).to_have_text(MARKUP)
    expect(tab.locator("#page-body .markdown")).to_contain_text(MARKUP)
    press(tab, "Close")

    tab.get_by_label("Search the index").fill("الاستخدام")
    expect(tab.locator("#search li bdi")).to_have_text(ARABIC_PATH)
    expect(tab.locator("#search .snippet")).to_have_css("direction", "rtl")
    follow(tab, "دليل")
    expect(tab.locator("#page-body p", has_text=ARABIC)).to_have_css("direction", "rtl")
    press(tab, "Close")

    # As a site's own .md file may be written.
    markdown = (
        "<script>alert(1)</script> [a](javascript:alert(1)) [b](data:text/html,x) [c](ftp://a.test/)"
        " [d](/ok) ![e](/planted.png)\n\n<iframe src=/planted></iframe>"
    )
    tab.route("**/page?*", lambda route: route.fulfill(json={"markdown": markdown}))
    follow(tab, "دليل")
    expect(tab.locator("#page-body")).to_contain_text("<script>alert(1)</script>")
    expect(tab.locator("#page-body a")).to_have_attribute("href", docs.site / "/ok")
    expect(tab.locator(":is(main, dialog) :is(img, script, iframe)")).to_have_count(0)
    assert not any("planted" in url for url in tab.asked)

    urls = ["https://a.test/", "HTTP://a.test/", "javascript:1//http://", "data:,a", "//a.test"]
    script = """async (urls) => {
        const { outsideLink } = await import("/console/dom.js");
        return urls.map((url) => outsideLink(url).tagName);
    }"""
    assert tab.evaluate(script, urls) == ["A", "A", "SPAN", "SPAN", "SPAN"]


def test_every_screen_fits_a_phone_and_opens_at_its_top(server, docs, tab):
    tab.set_viewport_size({"width": 320, "height": 568})
    site = {"site": docs.id}
    for address, shown in [
        ({}, "#sites li"),
        ({"job": docs.job}, ".diff"),
        (site | {"tab": "search", "q": "page"}, "#search li"),
        (site | {"tab": "inspect", "url": "/kettle"}, "#outcome"),
        (site | {"tab": "links"}, "#links li"),
        (site, "#history li"),
    ]:
        open_console(tab, server, **address)
        expect(tab.locator(shown).first).to_be_visible()
        assert tab.evaluate("document.documentElement.scrollWidth") <= 320
    assert tab.locator("h1").bounding_box()["height"] < 30, "the site's name is on one line"
    tab.locator("#history .name").last.click()
    expect(tab.locator("#job h2")).to_have_text(f"Crawl {docs.first[:8]}")
    expect(tab.locator("#job h2")).to_be_in_viewport()


def test_a_crawl_is_started_and_searched_while_another_waits(server, tab, site, other_site, gate):
    def another_tab(url):
        page = tab.context.new_page()
        page.goto(f"{url}&key={server.key}")
        return page

    last_gate = type(gate)()
    site.pages = {
        "/": html("Home", "/gone", "/kettle", "/last", text="All about water."),
        "/kettle": gate.before(html("Kettle", text="A kettle boils water.")),
        "/last": last_gate.before(html("Last")),
    }
    shell = html("App", "/a", "/b", text="", head="<script src=/app.js></script>")
    other_site.pages = dict.fromkeys(["/", "/a", "/b"], shell)
    chart = tab.get_by_role("img", name=re.compile("Pages a second: peak (?!0,)"))
    open_console(tab, server)
    add_site(tab, site.url.removeprefix("http://"))
    expect_status(tab, "Failed")
    expect(tab.locator("#attention")).to_contain_text("try http://")
    expect(tab.locator(".chart")).to_have_count(0)
    press(tab, "Try http://")
    expect_status(tab, "Running")
    expect(count_of(tab, "Failed")).to_have_text("1")
    first = tab.url

    press(tab, "Add a site")
    press(tab, "Use a config")
    tab.get_by_label("Config, as JSON").fill(json.dumps(config_for(other_site, max_pagez=1)))
    press(tab, "Start")
    expect(tab.locator(".notice")).to_contain_text("max_pagez")
    expect_status(tab, "Pending")
    second = tab.url

    tab.goto(first)
    expect_status(tab, "Running")
    expect(tab.locator(".notice")).to_have_count(0)
    follow(tab, "Search")
    tab.get_by_label("Search the index").fill("water")
    expect(tab.locator("#search h3")).to_have_text(["Home"])
    inspecting = another_tab(tab.url.partition("&")[0] + "&tab=inspect&url=/kettle")
    expect(inspecting.locator("#outcome")).to_contain_text("Waits its turn")
    # Its chart must count from its real start, though `started_at` is now when it was queued.
    waiting = another_tab(second)
    expect_status(waiting, "Pending")
    gate.set()
    expect(tab.locator("#search h3")).to_have_count(2)
    expect(inspecting.locator("#outcome")).to_contain_text("Added to the index")
    last_gate.set()
    follow(tab, "Overview")
    expect_status(tab, "Many failures")
    tab.locator("#job h2 a").click()
    expect(count_of(tab, "Added")).to_have_text("3")
    expect(chart).to_be_visible()

    expect(waiting.locator("#speed figcaption")).to_contain_text(re.compile("peak (?!0,)"))
    expect(waiting.locator("#attention")).to_contain_text("A browser is needed for 3 of 3 pages")
    press(waiting, "Edit the config")
    expect(waiting.get_by_label("Config, as JSON")).to_have_value(re.compile(other_site.url))


def test_jobs_say_what_they_wait_for_and_cancel_names_its_job(server, tab, site, other_site):
    def cancel(job):
        press(tab, "Cancel…")
        expect(tab.locator("#confirm-job")).to_contain_text(job[:8])
        press(tab, "Cancel the job")
        expect_status(tab, "Cancelled")
        assert server.status(job)["status"] == "cancelled"
        expect(tab.get_by_role("button", name=re.compile("Pause|Resume|Cancel"))).to_have_count(0)

    site.pages, other_site.pages = flat(600), flat(1)
    config = config_for(site, max_pages=60, rate_limit={"requests_per_second": 1})
    running = server.post("/crawl", config)["job_id"]
    waiting = server.post("/crawl", config_for(other_site))["job_id"]
    tab.clock.install()
    open_console(tab, server, job=running)
    expect_status(tab, "Running")
    press(tab, "Pause")
    expect_status(tab, "Paused")

    held = []
    tab.route(f"**/job/{waiting}/status*", lambda route: held.append(route), times=1)
    with tab.expect_request(f"**/job/{waiting}/status*"):
        tab.evaluate("job => location.hash = `job=${job}`", waiting)
    expect(tab.get_by_role("button", name="Cancel…")).to_have_count(0)
    tab.clock.fast_forward(5000)
    expect(tab.locator("#server-error")).to_contain_text("The server is not answering")
    held[0].continue_()
    expect(tab.locator("#server-error")).to_be_empty()
    expect(tab.locator("#job-wait")).to_contain_text("SCRAPIX_RUNNING_JOBS allows 1 at once")
    expect(tab.locator("#job")).to_contain_text(re.compile(f"{running[:8]} of .* is paused"))
    cancel(waiting)
    assert server.status(running)["status"] == "paused"

    open_console(tab, server, job=running)
    press(tab, "Resume")
    expect_status(tab, "Running")
    assert server.status(running)["status"] == "running"
    # The 600 URLs that are queued would take ten minutes or more.
    expect(tab.locator("#job-left")).to_contain_text(re.compile(r"about ([12] min )?\d+ s left"))
    cancel(running)
    follow(tab, "Broken links")
    expect(tab.locator("#links")).to_have_text("Broken links are listed after a whole crawl.")


def test_the_guards_pages_are_confirmed_and_rolled_back(server, tab, site):
    site.pages = flat(30)
    first = server.post("/crawl/sync", config_for(site))
    for number in range(12):
        del site.pages[f"/p{number}"]

    def documents():
        return server.get("/owners", index_uid=first["index_uid"])[0]["documents"]

    open_console(tab, server, site=first["site_id"])
    press(tab, "Run now")
    expect_status(tab, "Changes held")
    follow(tab, "Overview")
    follow(tab, "Review the pages")
    expect(tab.locator("#unconfirmed li")).to_contain_text(["HTTP 404Would be removed"] * 12)
    expect(tab.locator("main")).not_to_contain_text("--force")
    assert documents() == 31
    guarded = tab.url
    open_console(tab, server, site=first["site_id"], tab="inspect", url="/p0")
    expect(tab.locator("#outcome")).to_contain_text("that much, confirm it on the job's page")
    tab.goto(guarded)
    press(tab, "Confirm…")
    press(tab, "Confirm 12 changes")
    expect_status(tab, "Completed")
    expect(count_of(tab, "Removed")).to_have_text("12")
    assert documents() == 19

    press(tab, "Roll back…")
    press(tab, "Roll back")
    expect(tab.locator("#job")).to_contain_text("12 documents restored")
    assert documents() == 31
    expect(tab.locator("#pages li")).to_have_count(10)
    expect(tab.locator("#pages li").first).to_contain_text(re.compile(f"^/p0.*{prose('Page 0')}"))
    tab.goto(guarded)
    expect(tab.locator("#job")).to_contain_text("has undone what this job changed")
    expect(tab.get_by_role("button", name="Roll back…")).to_have_count(0)
    follow(tab, "Broken links")
    expect(tab.locator("#links")).to_contain_text("That crawl was rolled back")
    follow(tab, "Overview")
    expect(tab.locator("#history li")).to_contain_text(["Rollback", "rolled back", "31 added"])

    for _ in range(3):
        server.post(f"/job/{server.get('/jobs', limit=1)[0]['job_id']}/rollback")
    follow(tab, "31 added")
    expect(tab.locator("#pages")).to_contain_text("list of URLs is no longer kept")


def test_failed_pages_are_retried_and_a_schedule_is_set(server, tab, site):
    site.pages = flat(9) | {f"/p{number}": Reply("no", 500) for number in range(4)}
    first = server.post("/crawl/sync", config_for(site))
    open_console(tab, server, site=first["site_id"])
    expect_status(tab, "Many failures")
    site.pages, site.hits = flat(9), []
    press(tab, "Retry them")
    expect_status(tab, "Completed")
    expect(count_of(tab, "Added")).to_have_text("10")
    expect(tab.locator("#attention")).to_have_count(0)
    assert sorted(site.asked) == ["/p0", "/p1", "/p2", "/p3"]

    follow(tab, "Overview")
    press(tab, "Set a schedule")
    tab.get_by_label("Cron expression").fill("often")
    press(tab, "Save")
    expect(tab.locator("#schedule-form .error")).to_contain_text("cron_expression")
    tab.get_by_label("Cron expression").fill("0 0 29 2 *")
    expect(tab.locator("#schedule-form .error")).to_be_empty()
    press(tab, "Save")
    expect(tab.locator("#schedule")).to_contain_text(re.compile(r"0 0 29 2 \*Next in"))
    press(tab, "Config")
    field = tab.get_by_label("Config, as JSON")
    field.fill(json.dumps(json.loads(field.input_value()) | {"max_pages": 3}))
    press(tab, "Save")
    expect(tab.locator("#details")).to_contain_text("Max pages3")
    press(tab, "Change the schedule")
    tab.get_by_role("combobox").select_option("Only when I ask")
    press(tab, "Save")
    expect(tab.locator("#schedule")).to_contain_text("No schedule")
    [saved] = server.get(f"/sites/{first['site_id']}")["saved_configs"]
    assert (saved["cron_enabled"], saved["config"]["max_pages"]) == (False, 3)
    press(tab, "Run now")
    expect(tab.locator("#attention")).to_contain_text("Stopped at max_pages, with 7 URLs left")
    press(tab, "Continue")
    expect(tab.locator("#attention")).to_contain_text("Stopped at max_pages, with 4 URLs left")
    follow(tab, "Broken links")
    expect(tab.locator("#links")).to_contain_text("4 URLs left, which it did not check")


def test_a_wrong_address_or_config_says_what_is_wrong(server, tab, private_site):
    open_console(tab, server)
    add_site(tab, "   ")
    expect(tab.locator("#start .error")).to_have_text("Give the address of a site")
    assert not any(url.endswith("/crawl") for url in tab.asked)
    tab.get_by_label("Start URL").fill(private_site.url)
    expect(tab.locator("#start .error")).to_be_empty()
    press(tab, "Crawl")
    expect(tab.locator("#start .error")).to_contain_text("not a public address")

    press(tab, "Use a config")
    field, error = tab.get_by_label("Config, as JSON"), tab.locator("#config-form .error")
    field.fill('{"start_urls": 1}')
    press(tab, "Start")
    expect(error).to_contain_text("start_urls")
    field.fill('{\n  "source": "é",\n  "start_urls": [oops]\n}')
    press(tab, "Start")
    expect(error).to_contain_text("line 3, column 18")
    assert field.evaluate("it => it.value.slice(it.selectionStart, it.selectionEnd)") == "o"


def test_the_key_is_asked_for_and_an_outage_is_shown(tmp_path, tab):
    with ApiServer(tmp_path, SCRAPIX_API_KEY="the-operators-kéy") as server:
        tab.goto(server.url)
        tab.get_by_label("API key").fill("wrong")
        press(tab, "Connect")
        expect(tab.locator("#key-error")).to_have_text("that is not the server's API key")
        tab.get_by_label("API key").fill("the-operators-kéy")
        press(tab, "Connect")
        expect(tab.get_by_text("No sites yet")).to_be_visible()
        tab.reload()
        expect(tab.get_by_text("No sites yet")).to_be_visible()
        assert tab.evaluate("localStorage.length + document.cookie.length") == 0
        assert "the-operators" not in server.log.read_text()

        server.kill()
        expect(tab.locator("#server-error")).to_contain_text("not answering")
        server.start()
        expect(tab.locator("#server-error")).to_be_empty()
        tab.goto(f"{server.url}/#job=missing")
        expect(tab.locator("main .error")).to_have_text("There is no job 'missing'")
        follow(tab, "Sites")
        expect(tab.locator("main .error")).to_have_count(0)


def test_the_printed_link_opens_the_console(tmp_path, tab):
    with ApiServer(tmp_path, SCRAPIX_API_KEY="") as server:
        tab.goto(wait_until(lambda: re.search(r"http\S+#key=\S+", server.log.read_text()))[0])
        expect(tab.get_by_text("No sites yet")).to_be_visible()
        assert tab.url == server.url + "/"
