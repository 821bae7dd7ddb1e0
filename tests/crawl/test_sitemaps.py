import gzip
import shutil

import pytest

from scrapix_scrapy.content.sitemaps import MAX_SITEMAP_BYTES, read_sitemap
from scrapix_scrapy.errors import PageRefusedError
from tests.support.running import config_for, crawl
from tests.support.site import Reply, html, in_turn, redirect
from tests.support.summary import summary_of

NAMESPACE = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'


def urlset(*urls):
    entries = "".join(f"<url><loc>{url}</loc></url>" for url in urls)
    return f'<?xml version="1.0"?><urlset {NAMESPACE}>{entries}</urlset>'.encode()


def index_of(*urls):
    entries = "".join(f"<sitemap><loc>{url}</loc></sitemap>" for url in urls)
    return f"<sitemapindex {NAMESPACE}>{entries}</sitemapindex>"


def with_pages(site, *names):
    site.pages = {"/": html("Home")} | {f"/{name}": html(name) for name in names}


def test_children_are_read_however_they_are_gzipped_and_a_bad_one_stops_no_other(site):
    with_pages(site, "once", "twice", "never", "sent")
    children = {
        "/1.xml.gz": Reply(gzip.compress(urlset(site / "once"))),
        "/2.xml.gz": Reply(gzip.compress(gzip.compress(urlset(site / "twice")))),
        "/3.xml.gz": Reply(urlset(site / "never")),
        "/4.xml": Reply(gzip.compress(urlset(site / "sent")), headers={"Content-Encoding": "gzip"}),
        "/bad.xml.gz": Reply(b"\x1f\x8b not gzip"),
    }
    site.pages |= children | {
        "/robots.txt": f"Sitemap: {site / 'index.xml'}",
        "/index.xml": index_of(site / "index.xml", *(site / path for path in children)),
    }
    crawled = crawl(config_for(site))
    assert crawled.paths == {"/", "/once", "/twice", "/never", "/sent"}
    assert "gzip" in crawled.report["/bad.xml.gz"]["reason"]


def test_locations_are_trimmed_and_invalid_ones_are_counted(site):
    with_pages(site, "a")
    site.pages["/sitemap.xml"] = urlset(f"\n   {site / 'a'}\n ", "no address", "file:///x", "")
    crawled = crawl(config_for(site))
    assert crawled.paths == {"/", "/a"}
    assert crawled.report["/sitemap.xml"]["reason"] == "1 entries, 3 invalid"


@pytest.mark.parametrize(
    "body",
    [
        urlset("http://h/a"),
        b"\xef\xbb\xbf\r\n" + urlset("http://h/a"),
        urlset("http://h/a").decode().encode("utf-16"),
        b"<urlset><url><loc><![CDATA[http://h/a]]></loc></url></urlset>",
        b'<urlset xmlns="http://www.google.com/schemas/sitemap/0.84"><url><loc>http://h/a</loc>'
        b"</url></urlset>",
        b'<s:urlset xmlns:s="x" xmlns:i="y"><s:url><i:image><i:loc>http://h/i.png</i:loc></i:image>'
        b"<s:loc>http://h/a</s:loc></s:url></s:urlset>",
        b"\xef\xbb\xbfhttp://h/a\r\n\r\n",
    ],
)
def test_every_way_of_writing_a_sitemap_gives_the_same_pages(body):
    assert [(each.text, each.is_sitemap) for each in read_sitemap(body)] == [("http://h/a", False)]


def test_a_sitemap_that_unpacks_past_the_limit_is_refused():
    bomb = gzip.compress(b" " * 2**20) * (MAX_SITEMAP_BYTES // 2**20 + 1)
    with pytest.raises(PageRefusedError, match="too large"):
        list(read_sitemap(bomb))


def test_a_truncated_sitemap_gives_what_it_can_and_then_says_so():
    locations = read_sitemap(urlset("http://h/a", "http://h/b")[:-30])
    assert next(locations).text == "http://h/a"
    with pytest.raises(PageRefusedError, match="not valid XML"):
        list(locations)


def test_a_page_in_the_place_of_the_usual_sitemap_is_no_error(site):
    site.fallback = html("The app")
    assert crawl(config_for(site)).counts == {"new": 1}


@pytest.mark.parametrize(
    ("keys", "is_read"),
    [
        ({}, True),
        ({"max_depth": 3}, False),
        ({"max_depth": 3, "sitemap": {"enabled": True}}, True),
        ({"sitemap": {"enabled": False}}, False),
        ({"rate_limit": {"respect_robots_txt": False}}, True),
    ],
)
def test_when_sitemaps_are_read(site, keys, is_read):
    with_pages(site, "listed")
    site.pages["/sitemap.xml"] = urlset(site / "listed")
    assert ("/listed" in crawl(config_for(site, **keys)).paths) == is_read


def test_named_sitemaps_replace_discovery_and_stay_within_scope(site, other_site):
    with_pages(site, "named", "usual")
    site.pages["/sitemap.xml"] = urlset(site / "usual")
    site.pages["/map.txt"] = f"{site / 'named'}\n{other_site / 'x'}\n"
    config = config_for(site, sitemap={"enabled": True, "urls": [site / "map.txt"]})
    assert crawl(config).paths == {"/", "/named"}
    assert other_site.hits == []


def test_a_sitemap_that_was_read_last_time_and_is_not_now_removes_nothing(site, stores):
    with_pages(site, "listed")
    site.pages["/sitemap.xml"] = urlset(site / "listed")
    site.pages["/robots.txt"] = in_turn(f"Sitemap: {site / 'sitemap.xml'}", Reply(status=403))
    config = config_for(site, index_strategy="replace", **stores)
    crawl(config)
    site.pages["/check"] = html("Are you a person?")
    for answer in (Reply(status=403), html("Are you a person?"), redirect("/check", 302), ""):
        site.pages["/sitemap.xml"] = answer
        crawled = crawl(config)
        assert crawled.paths == {"/", "/listed"}
        assert f"Could not read the sitemap {site.url}" in summary_of(crawled)
        assert "`replace` acted as `update`" in summary_of(crawled)
    del site.pages["/sitemap.xml"]
    assert crawl(config, force=True).paths == {"/"}
    assert "sitemap" not in summary_of(crawl(config))


def test_a_sitemap_is_still_read_when_the_robots_txt_that_listed_it_is_refused(site):
    with_pages(site, "listed")
    site.pages["/pages.xml"] = urlset(site / "listed")
    site.pages["/robots.txt"] = in_turn(f"Sitemap: {site / 'pages.xml'}", Reply(status=403))
    config = config_for(site, index_strategy="replace")
    crawl(config)
    assert crawl(config).paths == {"/", "/listed"}


def test_with_no_saved_state_only_a_404_shows_that_there_is_no_sitemap(
    site, other_site, in_meilisearch, state_dir
):
    def crawl_anew(answer):
        shutil.rmtree(state_dir)
        site.pages["/sitemap.xml"] = answer
        return crawl(config)

    with_pages(site, "listed")
    site.pages["/sitemap.xml"] = urlset(site / "listed")
    config = config_for(site, index_strategy="replace", **in_meilisearch)
    crawl(config)
    other_site.pages["/sso"] = html("Sign in")
    for answer in (Reply(status=403), html("A person?"), redirect(other_site / "sso", 302)):
        crawled = crawl_anew(answer)
        assert crawled.paths == {"/", "/listed"}
        assert "no saved state says whether it was read before" in summary_of(crawled)
    assert crawl_anew(Reply(status=404)).paths == {"/"}


def test_max_pages_does_not_wait_for_all_the_sitemaps_of_an_index(site, stores):
    def child(hit):
        name = hit.path.removesuffix(".xml")
        return urlset(site / name) if name != hit.path else html(name)

    site.fallback = child
    site.pages["/sitemap.xml"] = index_of(*(site / f"{n}.xml" for n in range(1000)))
    crawled = crawl(config_for(site, max_pages=40, **stores))
    assert len(crawled.paths) == 40
    assert len(site.asked) < 200
    assert "Stopped at max_pages" in summary_of(crawled)
