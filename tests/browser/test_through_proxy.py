"""The browser's requests take the crawl's proxies and certificate checks."""

from tests.support.apps import app, data, running, showing
from tests.support.proxy import Tinyproxy
from tests.support.running import config_for, crawl
from tests.support.servers import make_certificate
from tests.support.site import Site, prose

QUICK = {"crawler_type": "browser", "browser": {"settle_ms": 100}}


def test_all_that_a_page_asks_for_goes_through_the_proxy_and_is_verified(site, tmp_path):
    with (
        Tinyproxy(tmp_path, login=("user", "secret")) as proxy,
        Site(certificate=make_certificate(tmp_path)) as untrusted,
    ):
        site.pages = app({"/": data("Home")})
        site.pages["/"] += f'<script src="{untrusted.url}/other.js"></script>'
        urls = [proxy.url.replace("//", "//user:secret@")]
        crawled = crawl(config_for(site, proxy={"urls": urls}, **QUICK))
    assert [each["title"] for each in crawled.documents] == ["Home"]
    assert site.asked == ["/", "/app.js", "/data/"]
    assert {hit.client for hit in site.hits} == {proxy.source}
    assert f"CONNECT {untrusted.url.removeprefix('https://')}" in proxy.requests
    assert untrusted.hits == []


def test_a_public_page_cannot_have_the_crawler_ask_a_private_address(site, other_site):
    # Standing in as the proxy, the site answers for a public name, and sees all that is asked.
    source = f"fetch('{other_site.url}/admin', {{mode: 'no-cors'}});" + showing(repr(prose("x")))
    site.pages = {"http://docs.test/": running(source)}
    crawled = crawl({"start_urls": ["http://docs.test/"], "proxy": {"urls": [site.url]}, **QUICK})
    assert crawled.counts == {"new": 1}
    assert all(hit.path.startswith("http://docs.test/") for hit in site.hits)
    assert other_site.hits == []
