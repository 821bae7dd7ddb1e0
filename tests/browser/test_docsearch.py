"""The real meilisearch-docsearch search box, in Chromium, over an index that a crawl made."""

import json
from html import escape

import pytest

from tests.support.running import config_for, crawl
from tests.support.servers import LOCAL_PROGRAMS, MissingProgramError, find_program
from tests.support.site import Reply, prose

playwright = pytest.importorskip("playwright.sync_api")

FRONT_END = LOCAL_PROGRAMS.parent / "npm/node_modules/meilisearch-docsearch/dist"


def manual_page(title, sections, search_box):
    body = "".join(
        f'<h2 id="{anchor}">{heading}</h2><p style="min-height: 150vh">{text}</p>'
        for anchor, heading, text in sections
    )
    return f"""<!doctype html><title>{title}</title><link rel="stylesheet" href="/docsearch.css">
        <nav><a href="/guide/backups">Backups</a><div id="search"></div></nav>
        <main><h1>{title}</h1>{body}</main>
        <script type="module">
            import {{ docsearch }} from "/docsearch.js";
            docsearch({json.dumps(search_box)});
        </script>"""


@pytest.fixture
def page():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=find_program("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        yield browser.new_page()
        browser.close()


@pytest.fixture
def search_box(site, in_meilisearch):
    """The front end's options. The site serves its files."""
    if not FRONT_END.is_dir():
        raise MissingProgramError("meilisearch-docsearch is not in .servers: run `make servers`")
    site.pages = {
        "/docsearch.js": Reply(
            (FRONT_END / "index.bundled.esm.js").read_bytes(), content_type="text/javascript"
        ),
        "/docsearch.css": Reply((FRONT_END / "index.css").read_bytes(), content_type="text/css"),
    }
    server = in_meilisearch["meilisearch"]
    return {
        "container": "#search",
        "host": server["url"],
        "apiKey": server["api_key"],
        "indexUid": in_meilisearch["index_uid"],
    }


def test_the_search_box_finds_a_section_and_its_link_lands_on_the_heading(
    site, in_meilisearch, search_box, page, tmp_path
):
    backups = [
        ("schedule", "Setting a schedule", prose("schedule")),
        ("restore", "Restoring a snapshot", "Stop the server, then unpack the tarball in place."),
        ("prune", "Pruning old snapshots", prose("prune")),
    ]
    site.pages |= {
        "/": manual_page("Welcome", [("start", "Getting started", prose("start"))], search_box),
        "/guide/backups": manual_page("Backups", backups, search_box),
    }
    crawl(config_for(site, features={"docsearch": {"enabled": True}}, **in_meilisearch))
    asked = []
    page.on("request", lambda request: asked.append(request.url))

    page.goto(site / "/")
    page.click(".docsearch-btn")
    page.fill(".docsearch-modal-search-input", "unpack tarbal")
    hit = page.locator(".docsearch-modal-search-hits-item a")
    playwright.expect(hit).to_have_count(1)
    playwright.expect(hit).to_contain_text("Restoring a snapshot")
    playwright.expect(hit).to_contain_text("unpack the tarball")
    page.screenshot(path=tmp_path / "search.png")
    hit.click()

    page.wait_for_url(site / "/guide/backups#restore")
    playwright.expect(page.locator("h2:target")).to_have_text("Restoring a snapshot")
    playwright.expect(page.locator("h2:target")).to_be_in_viewport()
    playwright.expect(page.locator("h1")).not_to_be_in_viewport()
    assert all(url.startswith((site.url, search_box["host"])) for url in asked)


def test_the_search_box_shows_markup_as_text(site, in_meilisearch, search_box, page):
    title, heading = "Vec<T> & <i>more</i>", "<img src=x onerror=window.ran=1> Loading"
    sample = "Walrus gives Promise<Widget> && &lt;b&gt; &copy <img src=x onerror=window.ran=2>."
    sections = [("load", escape(heading), f"<code>{escape(sample)}</code>")]
    site.pages["/"] = manual_page("Welcome", [("start", "Start", prose("start"))], search_box)
    site.pages["/guide/backups"] = manual_page(escape(title), sections, search_box)
    crawl(config_for(site, features={"docsearch": {}}, **in_meilisearch))

    page.goto(site / "/")
    page.click(".docsearch-btn")
    page.fill(".docsearch-modal-search-input", "walrus widget")

    hit = page.locator(".docsearch-modal-search-hits-item a")
    playwright.expect(hit.locator("p")).to_have_text([f"{title} | {heading}", sample])
    playwright.expect(hit.locator("[class$=highlight]")).to_have_text(["Walrus", "Widget"])
    assert hit.locator("img, i, b").count() == 0
    assert page.evaluate("window.ran") is None
