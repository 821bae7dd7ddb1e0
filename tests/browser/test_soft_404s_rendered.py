"""An application that sends one shell for every path."""

from tests.support.running import config_for, crawl
from tests.support.site import prose

SCRIPT = f"""
const texts = {{"/": "{prose(0)}", "/a": "{prose(1)}", "/b": "{prose(2)}"}};
const links = ["/a", "/b", "/x", "/y"].map(path => `<a href="${{path}}">link</a>`).join(" ");
const text = texts[location.pathname] || `There is nothing at ${{location.pathname}}`;
document.getElementById("root").innerHTML = `<nav>${{links}}</nav><main><p>${{text}}</p></main>`;
"""


def test_its_pages_are_indexed_and_its_not_found_view_is_not(site):
    site.fallback = f'<title>App</title><div id="root">Loading</div><script>{SCRIPT}</script>'
    crawled = crawl(config_for(site, crawler_type="auto", browser={"settle_ms": 150}))
    assert crawled.paths == {"/", "/a", "/b"}
    assert crawled.status["broken_links"] == 2
