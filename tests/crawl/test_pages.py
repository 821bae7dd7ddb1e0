import gzip
import uuid
from datetime import datetime

import pytest

import scrapix_scrapy
from tests.support.running import Crawled, config_for, crawl
from tests.support.servers import make_certificate
from tests.support.site import Reply, Site, html, prose, redirect, tree


def test_a_document_has_the_originals_shape(site):
    page = html("Guide", head='<meta name="description" content="How to">')
    site.pages = {"/a/b": page}
    crawled = crawl(config_for(site, "/a/b", source="docs"))
    [document] = crawled.documents
    extracted = scrapix_scrapy.extract(page, site / "a/b")
    assert datetime.fromisoformat(document.pop("crawled_at")).tzname() == "UTC"
    document.pop("language", None)
    assert document == {
        "uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, site / "a/b")),
        "url": site / "a/b",
        "domain": "127.0.0.1",
        "source": "docs",
        "title": "Guide",
        "urls_tags": ["/a", "/a/b"],
        "content": extracted.content,
        "markdown": extracted.markdown,
        "metadata": {"description": "How to"},
        "_owner": "docs",
        "_spider": "site",
        "_crawl_job_id": crawled.status["job_id"],
    }


def test_any_declared_encoding_is_read(site):
    def page(text, encoding, head=""):
        return html("T", text=text, head=head).encode(encoding)

    texts = {"/1": "Привет мир", "/2": "日本語の文章", "/3": "café “quoted”", "/4": "Grüße"}
    site.pages = {
        "/": html("Home", *texts),
        "/1": Reply(page(texts["/1"], "koi8-r"), content_type="text/html; charset=KOI8-R"),
        "/2": Reply(
            page(texts["/2"], "shift_jis", "<meta charset=shift_jis>"), content_type="text/html"
        ),
        "/3": Reply(page(texts["/3"], "cp1252"), content_type="text/html; charset=iso-8859-1"),
        "/4": Reply(page(texts["/4"], "utf-16"), content_type="text/html"),
    }
    assert [each["content"] for each in crawl(config_for(site)).documents[1:]] == [*texts.values()]


def test_text_and_markdown_are_indexed_and_other_types_are_reported(site):
    site.pages = {
        "/": html("Home", "/a.txt", "/b.md", "/data", "/logo.png", "/empty", "/bare"),
        "/a.txt": Reply("plain <b>words</b>", content_type="text/plain"),
        "/b.md": Reply("# Title\n\n*words*", content_type="application/octet-stream"),
        "/data": Reply('{"a": 1}', content_type="application/json"),
        "/empty": "<html><body><div id=app></div></body></html>",
        "/bare": Reply(html("Bare"), content_type=None),
    }
    crawled = crawl(config_for(site))
    assert crawled.paths == {"/", "/a.txt", "/b.md", "/bare"}
    assert crawled.documents[1]["content"] == "plain <b>words</b>"
    assert crawled.documents[2]["markdown"].strip() == "# Title\n\n*words*"
    reasons = {path: row.get("reason") for path, row in crawled.report.items()}
    assert reasons["/data"] == "not a page: application/json"
    assert reasons["/logo.png"] == "not a page: .png file"
    assert reasons["/empty"] == "no text"


def test_a_response_filter_replaces_the_choice_of_responses(site):
    site.pages = {
        "/": html("Home", "/data.json", "/tagged", "/missing"),
        "/data.json": Reply('{"word": 1}', content_type="application/json"),
        "/tagged": Reply(html("Tagged"), headers={"X-Index": "yes"}),
    }
    expression = "content_type == 'application/json' || headers.\"x-index\" == 'yes'"
    crawled = crawl(config_for(site, response_filter=expression))
    assert crawled.paths == {"/data.json", "/tagged"}
    assert "response_filter" in crawled.report["/"]["reason"]


def test_one_bad_page_never_stops_a_crawl(site, monkeypatch):
    monkeypatch.setenv("MAX_BODY_SIZE_MB", "1")
    monkeypatch.setenv("MAX_RETRIES", "0")
    monkeypatch.setenv("REQUEST_TIMEOUT", "3")
    packed = {"Content-Encoding": "gzip"}
    bad = {
        "/huge": "x" * 2**21,
        "/bomb": Reply(gzip.compress(b"x" * 2**24), headers=packed),
        "/not-gzip": Reply("plain", headers=packed),
        "/cut": Reply("short", headers={"Content-Length": "999", "Connection": "close"}),
        "/hangs": Reply("late", wait=6),
        "/nowhere": Reply(status=302),
        "/unasked": Reply(status=304),
    }
    odd_links = "http://[bad", "/" + "x" * 9000, "/sp ace/é\x7f", "//", "javascript:x"
    site.pages = bad | {"/": html("Home", *bad, *odd_links, "/good"), "/good": html("Good")}
    crawled = crawl(config_for(site, max_failed_fraction=1))
    assert crawled.paths == {"/", "/good"}
    report = crawled.report
    assert {report[path]["outcome"] for path in bad} == {"failed"}
    assert all("too large" in report[path]["reason"] for path in ("/huge", "/bomb"))


def test_duplicates_are_dropped_and_product_variants_are_not(site, back_end):
    text = prose("long", 400)
    site.pages = {
        "/": html("Home", "/a", "/copy", "/near", "/variant", "/short1", "/short2"),
        "/a": html("A", text=text),
        "/copy": Reply(html("Another title", text=text), wait=0.5),
        "/near": Reply(html("A", text=f"{text} printed today"), wait=0.5),
        "/variant": html("A in blue", text=f"{text} blue"),
        "/short1": html("S", text=prose("short", 45) + " one"),
        "/short2": html("S", text=prose("short", 45) + " two"),
    }
    crawled = crawl(config_for(site))
    assert len(crawled.paths & {"/a", "/copy", "/near"}) == 1
    assert crawled.counts == {"new": 5, "duplicate": 2}
    assert len(crawl(config_for(site, features={"dedup": {"enabled": False}})).paths) == 7


def test_user_agents_take_turns(site):
    site.pages = tree(4)
    crawl(config_for(site, user_agents=["One/1", "Two/2"]))
    assert {hit.headers["User-Agent"] for hit in site.page_hits} == {"One/1", "Two/2"}


@pytest.mark.parametrize(
    ("auth", "header", "value"),
    [
        (
            {"basic": {"username": "me", "password": "s3cret"}},
            "Authorization",
            "Basic bWU6czNjcmV0",
        ),
        ({"bearer": "s3cret"}, "Authorization", "Bearer s3cret"),
        ({"headers": {"X-Key": "s3cret"}}, "X-Key", "s3cret"),
        ({"cookies": {"id": "s3cret", "b": "2"}}, "Cookie", "id=s3cret; b=2"),
    ],
)
def test_credentials_reach_only_their_host_and_are_never_stored(
    site, other_site, state_dir, caplog, auth, header, value
):
    caplog.set_level("DEBUG")
    site.pages = {
        "/robots.txt": redirect(other_site / "robots.txt"),
        "/": html("Home"),
        "/moved/": redirect(other_site / "landing"),
    }
    other_site.pages = {"/landing": html("Landing")}
    config = {
        "start_urls": [site / "", site / "moved/"],
        "auth": auth,
        "headers": {"X-Team": "s3cret"},
    }
    crawled = crawl(config)
    assert crawled.paths == {"/", "/landing"}
    assert {(hit.headers[header], hit.headers["X-Team"]) for hit in site.hits} == {
        (value, "s3cret")
    }
    assert {(hit.headers[header], hit.headers["X-Team"]) for hit in other_site.hits} == {
        (None, None)
    }
    stored = [path.read_bytes() for path in state_dir.rglob("*") if path.is_file()]
    stored += [gzip.decompress(path.read_bytes()) for path in state_dir.rglob("*.warc.gz")]
    for text in (*stored, str(crawled.status).encode(), caplog.text.encode()):
        assert b"s3cret" not in text
        assert b"bWU6czNjcmV0" not in text


def test_a_certificate_that_cannot_be_verified_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("MAX_RETRIES", "0")
    with Site({"/": html("Home")}, certificate=make_certificate(tmp_path)) as site:
        assert "certificate could not be verified" in Crawled(config_for(site)).error
        assert site.hits == []


def test_a_local_build_is_indexed_under_its_production_urls(site):
    live = "https://docs.example.com/v1/"
    site.pages = {
        "/": html("Home", "/a.html", live + "b", text=f'<a href="/b">b</a> {prose(1)}'),
        "/a.html": html("Alias", text=prose("A"), head=f'<link rel="canonical" href="{live}a">'),
        "/a": html("A", head=f'<link rel="canonical" href="{live}a">'),
        "/b": html("B"),
        "/listed": html("Listed"),
        "/robots.txt": f"Sitemap: {live}map.txt",
        "/map.txt": live + "listed",
    }
    crawled = crawl(config_for(site, url_rewrite={"from": site.url, "to": live}))
    assert [each["url"] for each in crawled.documents] == [
        live + x for x in ("", "a", "b", "listed")
    ]
    assert f"({live}b)" in crawled.documents[0]["markdown"]
    assert {each["_owner"] for each in crawled.documents} == {"docs.example.com/v1"}
    assert crawled.status["index_uid"] == "docs-example-com-v1"
