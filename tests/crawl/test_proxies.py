"""Crawling through real forward proxies."""

import base64
import gzip
from collections import Counter

import pytest

from scrapix_scrapy import ConfigError
from scrapix_scrapy.config.loading import load_config
from tests.support.proxy import Tinyproxy
from tests.support.running import Crawled, config_for, crawl, indexed, run, save, scrapix
from tests.support.servers import free_port, make_certificate
from tests.support.site import Reply, Site, html, redirect, tree

PASSWORD = "pa55-w0rd"


@pytest.fixture
def first(tmp_path):
    with Tinyproxy(tmp_path / "first", source="127.0.0.2") as proxy:
        yield proxy


@pytest.fixture
def second(tmp_path):
    with Tinyproxy(tmp_path / "second", source="127.0.0.3") as proxy:
        yield proxy


@pytest.fixture
def guarded(tmp_path):
    with Tinyproxy(tmp_path / "guarded", login=("user", PASSWORD), source="127.0.0.4") as proxy:
        yield proxy


def with_login(proxy, password=PASSWORD):
    return proxy.url.replace("//", f"//user:{password}@")


def dead():
    return f"http://user:{PASSWORD}@127.0.0.1:{free_port()}"


def clients(site):
    return Counter(hit.client for hit in site.hits)


@pytest.mark.parametrize(
    ("rotation", "spread"), [("round_robin", 1), ("least_used", 1), ("random", 40)]
)
def test_every_request_is_shared_among_the_proxies(
    site, first, second, monkeypatch, rotation, spread
):
    monkeypatch.setenv("NO_PROXY", "*")
    site.pages = tree(40) | {"/robots.txt": redirect("/rules.txt")}
    crawled = crawl(config_for(site, proxy={"urls": [first.url, second.url], "rotation": rotation}))
    assert crawled.counts == {"new": 40}
    assert {"/robots.txt", "/rules.txt", "/sitemap.xml"} <= {hit.path for hit in site.hits}
    counts = clients(site)
    assert counts.keys() == {first.source, second.source}
    assert abs(counts[first.source] - counts[second.source]) <= spread


def test_https_is_tunnelled_and_the_password_is_kept_nowhere(guarded, tmp_path, state_dir):
    certificate = make_certificate(tmp_path)
    with Site(tree(3), certificate=certificate) as site:
        escaped = with_login(guarded, PASSWORD.replace("-", "%2D"))
        config = config_for(site, proxy={"urls": [dead(), escaped]})
        arguments = "crawl", "site", "-L", "DEBUG", "-a", f"config={save(tmp_path, config)}"
        done = run("scrapy", *arguments, env={"SSL_CERT_FILE": str(certificate[0])})
    assert len(indexed(config)) == 3, done.stderr
    assert clients(site).keys() == {guarded.source}
    assert set(guarded.requests) == {f"CONNECT {site.url.removeprefix('https://')}"}
    assert not any(hit.headers["Proxy-Authorization"] for hit in site.hits)
    kept = done.stderr.encode() + b"".join(
        gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        for file in state_dir.rglob("*")
        if file.is_file()
    )
    assert b"w0rd" not in kept
    assert base64.b64encode(f"user:{PASSWORD}".encode()) not in kept


def test_failing_proxies_rest_and_the_next_tier_takes_over(
    site, first, second, guarded, monkeypatch
):
    monkeypatch.setenv("MAX_RETRIES", "0")
    site.pages = tree(12)
    tiers = [[dead(), with_login(guarded, "wrong")], [first.url], [second.url]]
    assert crawl(config_for(site, proxy={"tiered": tiers})).counts == {"new": 12}
    assert clients(site).keys() == {first.source}
    assert len(guarded.requests) == 1


def test_a_proxy_is_used_again_after_its_rest(site, first, second, tmp_path):
    def revive(_):
        first.start()
        return Reply(html("Home", "/next"), wait=0.3)

    first.stop()
    site.pages = {"/": revive, "/next": html("Next")}
    file = save(tmp_path, config_for(site, proxy={"urls": [first.url], "tiered": [[second.url]]}))
    run("scrapy", "crawl", "site", "-a", f"config={file}", "-s", "SCRAPIX_PROXY_REST_SECONDS=0.2")
    assert [hit.client for hit in site.page_hits] == [second.source, first.source]


def test_a_page_that_refuses_one_tier_is_tried_on_the_next(site, first, second):
    site.pages = {
        "/": html("Home", "/picky", "/closed"),
        "/picky": lambda hit: html("Picky") if hit.client == second.source else Reply(status=403),
        "/closed": Reply(status=403),
    }
    crawled = crawl(config_for(site, proxy={"urls": [first.url], "tiered": [[second.url]]}))
    assert crawled.paths == {"/", "/picky"}
    assert crawled.report["/closed"]["reason"] == "HTTP 403 after 2 tries"


def test_with_no_working_proxy_nothing_goes_out_directly(site, guarded, monkeypatch):
    monkeypatch.setenv("MAX_RETRIES", "0")
    site.pages = tree(2)
    error = Crawled(config_for(site, proxy={"urls": [dead(), with_login(guarded, "wrong")]})).error
    assert f"no proxy works; the last was {guarded.url}: it refused the credentials" in error
    assert "wrong" not in error
    assert site.hits == []


def test_scrape_takes_the_proxy_of_its_config(site, guarded, tmp_path):
    site.pages = {"/": redirect("/page"), "/page": html("Page", text="Through it")}
    file = save(tmp_path, config_for(site, proxy={"urls": [dead(), with_login(guarded)]}))
    assert scrapix("scrape", site.url, "-f", file).stdout.strip() == "Through it"
    assert clients(site) == {guarded.source: 2}


@pytest.mark.parametrize(
    ("proxy", "message"),
    [
        ({"urls": ["socks5://user:w0rd@proxy.test:1080"]}, r"proxy\.urls\[0\]: SOCKS.*Privoxy"),
        ({"tiered": [["http://a.test", "b.test:80"]]}, r"proxy\.tiered\[0\]\[1\]: must start with"),
        ({"urls": ["http://user:w0rd#1@proxy.test"]}, r"proxy\.urls\[0\]: .*percent-encoded"),
        ({"urls": ["http://user:1/w0rd@proxy.test"]}, r"proxy\.urls\[0\]: .*percent-encoded"),
        ({"urls": [], "tiered": [[]]}, "proxy: names no proxy"),
    ],
)
def test_a_wrong_proxy_is_named_by_its_path_and_never_quoted(proxy, message):
    with pytest.raises(ConfigError, match=message) as raised:
        load_config({"start_urls": ["http://site.test/"], "proxy": proxy})
    assert "w0rd" not in str(raised.value)
