"""Search keys, and the search box, the Pagefind bundle and `/docs` in a real Chromium."""

import mimetypes
from contextlib import closing

import pytest

from scrapix_scrapy.api.settings import Settings
from scrapix_scrapy.cli import main
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.stores.index import open_index
from tests.support.api import ApiServer
from tests.support.site import Reply, Site

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)

MARKUP = "<img src=/planted onerror=alert(1)>"
ESCAPED = MARKUP.replace("<", "&lt;")
PAGES = {
    "/": ("Home", "<a href=/kettle>Kettle</a> <a href='/toaster?v=2'>Toaster</a>"),
    "/kettle": (
        f"Kettle {ESCAPED}",
        "<p>It boils water.</p><h2 id='care'>Cleaning</h2>"
        f"<p>Vinegar removes limescale. {ESCAPED} Promise&lt;Widget&gt; &amp;lt;</p>",
    ),
    "/toaster?v=2": ("Toaster", "<p>Keep it away from water, and empty the crumbs.</p>"),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("box"), SCRAPIX_SEARCH_KEYS="open=docs, more") as api:
        yield api


@pytest.fixture(scope="module")
def manual(server):
    """A crawled site on another origin, with the box on each page, under a strict policy."""
    tag = f'<script src="{server.url}/search-box.js" data-index=docs data-key=open defer></script>'
    policy = f"default-src 'none'; script-src {server.url}; connect-src {server.url}"
    headers = {"Content-Security-Policy": f"{policy}; require-trusted-types-for 'script'"}
    pages = {
        path: Reply(
            f"<!doctype html><html lang=en><title>{title}</title>{tag}"
            f"<input aria-label=Note><main><h1>{title}</h1>{body}</main>",
            headers=headers,
        )
        for path, (title, body) in PAGES.items()
    }
    with Site(pages) as site:
        sections = [{"match": "/kettle", "fields": {"kind": "wet"}}]
        config = {"start_urls": [site / "/"], "index_uid": "docs", "sections": sections}
        site.job = server.post("/crawl/sync", config)["job_id"]
        yield site


@pytest.fixture
def tab(browser):
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.asked = []
        page.on("request", lambda request: page.asked.append(request.url))
        page.on("pageerror", lambda fault: faults.append(fault))
        page.on("console", lambda said: "Policy" in said.text and faults.append(said.text))
        yield page
        assert not faults
        assert not [url for url in page.asked if "planted" in url]


def test_a_search_key_only_searches_its_own_indexes(server, manual):
    def status(method, path, body=None):
        return server.request(method, path, body, headers={"X-API-Key": "open"}).status_code

    asked = {"q": "water", "index_uid": "docs"}
    assert status("POST", "/search", asked) == 200
    for other in (
        {"index_uid": "private"},
        {"index_uid": None, "url": manual.url},
        {"job_id": manual.job},
        {"hybrid": True},
        {"limit": 51},
        {"q": "a" * 501},
    ):
        assert status("POST", "/search", asked | other) == 403, other
    assert status("POST", "/search", asked | {"filter": "a" * 9000}) == 413
    for path, operations in server.get("/openapi.json")["paths"].items():
        for method in operations if path not in ("/search", "/health", "/metrics") else ():
            assert status(method, path) == 401, path


def test_other_origins_may_call_search_and_nothing_else(server):
    preflight = {"Origin": "https://a.test", "Access-Control-Request-Method": "POST"}
    for path, allowed in (("/search", "*"), ("/crawl", None)):
        reply = server.request("OPTIONS", path, headers=preflight)
        assert reply.headers.get("Access-Control-Allow-Origin") == allowed


@pytest.mark.parametrize("keys", ["docs", "open=", "open=a;b", "secret=docs"])
def test_a_wrong_search_key_setting_is_refused(keys):
    with pytest.raises(ConfigError, match="SCRAPIX_SEARCH_KEYS") as refusal:
        Settings.read({"SCRAPIX_API_KEY": "secret", "SCRAPIX_SEARCH_KEYS": keys})
    assert "secret" not in str(refusal.value)


def test_the_box_with_the_keyboard_alone(tab, manual):
    tab.goto(manual.url)
    button, dialog = tab.get_by_role("button", name="Search"), tab.get_by_role("dialog")
    tab.get_by_label("Note").press("/")
    expect(dialog).to_be_hidden()
    button.focus()
    tab.keyboard.press("/")
    tab.keyboard.type("water")
    hits = tab.get_by_role("option")
    expect(hits).to_have_count(2)
    expect(tab.get_by_role("status")).to_have_text("Results: 2")
    tab.keyboard.press("ArrowUp")
    expect(hits.last).to_have_attribute("aria-selected", "true")
    expect(tab.get_by_role("combobox")).to_have_attribute("aria-activedescendant", "hit-1")
    tab.keyboard.press("Escape")
    expect(button).to_be_focused()
    tab.keyboard.press("Control+k")
    tab.keyboard.type("vinegar\n")  # Enter comes before the hits do.
    expect(tab).to_have_url(manual / "kettle#care")


def test_the_box_shows_crawled_text_as_text_and_says_when_it_has_none(tab, manual):
    tab.goto(manual / "kettle")
    tab.get_by_role("button", name="Search").click()
    field, hit = tab.get_by_role("combobox"), tab.get_by_role("option")
    field.fill("xylophone")
    expect(tab.get_by_role("status")).to_have_text("No results")
    tab.route("**/search", lambda route: route.abort(), times=1)
    field.fill("limescale")
    expect(tab.get_by_role("status")).to_contain_text("not available")
    field.fill("limescale ")
    expect(hit).to_contain_text(f"Kettle {MARKUP}")
    expect(hit).to_contain_text("Promise<Widget>")
    expect(hit.locator("mark")).to_have_text("limescale")
    hit.click()
    expect(tab.get_by_role("dialog")).to_be_hidden()


def test_the_box_takes_its_theme_from_the_pages_main_text(tab, manual):
    tab.goto(manual.url)
    dialog = tab.get_by_role("dialog")
    tab.evaluate("document.body.style.color = 'white'")
    for text, theme in (("black", "light"), ("white", "dark")):
        tab.locator("main").evaluate("(main, text) => main.style.color = text", text)
        tab.keyboard.press("Control+k")
        expect(dialog).to_have_css("color-scheme", theme)
        tab.keyboard.press("Escape")


def test_the_pagefind_bundle_in_its_own_front_end(tab, server, manual, tmp_path, monkeypatch):
    pytest.importorskip("pagefind")
    monkeypatch.setenv("SCRAPIX_STATE_DIR", str(server.state_dir))
    bundle = tmp_path / "pagefind"
    assert main(["export", "--index-uid=docs", "--format=pagefind", f"--output={bundle}"]) == 0
    for file in filter(lambda each: each.is_file(), bundle.rglob("*")):
        reply = Reply(file.read_bytes(), content_type=mimetypes.guess_type(file)[0])
        manual.pages[f"/{file.relative_to(tmp_path)}"] = reply
    manual.fallback = lambda hit: manual.pages.get(hit.path.partition("?")[0], Reply(status=404))
    manual.pages["/find"] = (
        "<html lang=en><script src=/pagefind/pagefind-ui.js></script><div id=s></div>"
        "<script>new PagefindUI({element: '#s', showSubResults: true})</script>"
    )
    tab.goto(manual / "find")
    tab.locator("input[type=text]").fill("limescale")
    link = tab.get_by_role("link", name="Cleaning")
    expect(link).to_have_attribute("href", manual / "kettle#care")
    expect(tab.get_by_role("link").first).to_have_text(f"Kettle {MARKUP}")
    expect(tab.locator("#s")).to_contain_text(f"{MARKUP} Promise<Widget>")
    found = tab.evaluate("""async () => {
        const pagefind = await import("/pagefind/pagefind.js");
        const { results } = await pagefind.search("water");
        const pages = await Promise.all(results.map((each) => each.data()));
        return Object.fromEntries(pages.map((page) => [page.url, page.filters]));
    }""")
    assert found == {"/kettle": {"kind": ["wet"]}, "/toaster?v=2": {}}


def test_the_apis_docs_need_no_other_host(tab, server):
    tab.goto(f"{server.url}/docs")
    expect(tab.get_by_text("/crawl/sync", exact=True)).to_be_visible()
    assert [url for url in tab.asked if not url.startswith((server.url, "data:"))] == []


def test_a_search_key_is_not_told_where_meilisearch_is(meilisearch_server, tmp_path):
    backend = {"url": meilisearch_server.url, "api_key": meilisearch_server.key}
    config = CrawlConfig(start_urls=["https://example.com/"], index_uid="box", meilisearch=backend)
    with closing(open_index(config, tmp_path)) as index:
        index.write([{"uid": "a", "content": "water"}])
    settings = {"MEILISEARCH_URL": backend["url"], "MEILISEARCH_API_KEY": backend["api_key"]}
    with ApiServer(tmp_path, SCRAPIX_SEARCH_KEYS="open=box", **settings) as api:
        asked = {"q": "water", "index_uid": "box", "filter": "colour = red"}
        reply = api.request("POST", "/search", asked, headers={"X-API-Key": "open"})
    assert reply.status_code == 400
    assert reply.json()["error"].startswith("Attribute `colour` is not filterable")
