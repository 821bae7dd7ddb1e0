"""Starting and controlling jobs in the console, in a real Chromium, on both set-ups."""

import json
import re

import pytest

from tests.support.api import ApiServer
from tests.support.console import count_of, expect, flat, follow, open_console, press
from tests.support.running import config_for, wait_until
from tests.support.site import Reply, html, prose


@pytest.fixture(scope="module")
def server(own_server):
    with own_server(SCRAPIX_RUNNING_JOBS="1") as started:
        yield started


def add_site(tab, url):
    press(tab, "Add a site")
    tab.get_by_label("Start URL").fill(url)
    tab.keyboard.press("Enter")


def expect_status(tab, status):
    expect(tab.locator("#job-status")).to_have_text(status)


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
