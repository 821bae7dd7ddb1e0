"""Reading a crawled site in the console, in a real Chromium, on both set-ups."""

import re
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from tests.content.test_main_content import NEWS
from tests.support.console import count_of, expect, flat, follow, open_console, press
from tests.support.files import sample
from tests.support.running import config_for
from tests.support.servers import make_certificate
from tests.support.site import Reply, Site, html, prose, redirect
from tests.support.themes import sentences

MARKUP = "<img src=/planted onerror=alert(1)><b>Kettle</b>"
ESCAPED = MARKUP.replace("<", "&lt;")
FEATURES = {"pdf": {}, "markdown": {}, "metadata": {}}
ARABIC_PATH, ARABIC = "/دليل", "هذا دليل الاستخدام الكامل لغلاية الماء الكهربائية."


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture(scope="module")
def server(own_server, certificate):
    with own_server(SSL_CERT_FILE=str(certificate[0]), SCRAPIX_RUNNING_JOBS="1") as started:
        yield started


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
