"""What `read_page`, `extract` and `view_page` make of a page."""

import json
import pickle
import subprocess
import sys
import uuid

import orjson
import pytest

from scrapix_scrapy import extract
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.content.documents import base_document
from scrapix_scrapy.content.formats import FORMATS, view_page
from scrapix_scrapy.content.page import read_page
from scrapix_scrapy.errors import ConfigError, PageRefusedError
from scrapix_scrapy.jobs.pages import as_result

URL = "https://example.com/a/b"


def configured(**keys):
    return CrawlConfig.model_validate({"start_urls": [URL]} | keys)


def document(html, media_type="text/html", **features):
    [only] = read_page(html, URL, configured(features=features or None), media_type).documents
    return only


def test_the_default_document():
    html = """<html lang=en-GB><title> The\n title </title><meta name=Description content=Plain>
        <meta property=og:description content=Open><meta property=og:site_name content=Site>
        <meta name=twitter:title content=Bird><meta name=twitter:card content=summary>
        <meta name=csrf-token content=abc><meta name=csp-nonce content=def><h1>Hi</h1><p>there"""
    assert document(html) == {
        "uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, URL)),
        "url": URL,
        "domain": "example.com",
        "source": "example.com",
        "urls_tags": ["/a", "/a/b"],
        "title": "The title",
        "language": "en",
        "content": "Hi there",
        "markdown": "# Hi\n\nthere",
        "metadata": {
            "description": "Plain",
            "site_name": "Site",
            "twitter_title": "Bird",
            "twitter:card": "summary",
        },
    }


@pytest.mark.parametrize(
    ("html", "title"),
    [
        ("<meta property=og:title content=Open><h1>Head</h1>", "Open"),
        ("<svg><title>Icon</title></svg><h1>Head</h1>", "Head"),
        ("<p>text", ""),
    ],
)
def test_title(html, title):
    assert extract(html, URL).title == title


def test_what_the_crawler_needs():
    html = """<base href=/v2/><link rel=canonical href=c><meta name=ROBOTS content="None, x: 1">
        <meta http-equiv=Refresh content="0; URL='next'"><a href=x#1>1</a><a href=x#2>2</a>
        <a href=y rel="external NoFollow">y</a><a href=mailto:a@b.c>m</a><input type=PASSWORD>"""
    page = read_page(html, URL, configured())
    assert page.links == ["https://example.com/v2/x"]
    assert page.canonical == "https://example.com/v2/c"
    assert page.refresh == "https://example.com/v2/next"
    assert page.robots == {"none", "noindex", "nofollow", "x:1"}
    assert page.asks_password
    assert pickle.loads(pickle.dumps(page)) == page


@pytest.mark.parametrize("value", ["30; url=next", "0", "0; url=javascript:go()"])
def test_a_refresh_that_is_not_a_redirect(value):
    html = f'<meta http-equiv=refresh content="{value}">'
    assert read_page(html, URL, configured()).refresh is None


@pytest.mark.parametrize("html", ["", " ", "<title>T</title>", "<frameset><frame src=x>"])
def test_no_text_gives_no_document(html):
    assert read_page(html, URL, configured()).documents == []


def test_documents_are_public_and_links_are_not():
    config = configured(url_rewrite={"from": "http://localhost:8000/", "to": "https://x.org/d/"})
    page = read_page('<a href="/n#s">n</a>', "http://localhost:8000/p?utm_source=1", config)
    assert page.links == ["http://localhost:8000/n"]
    [only] = page.documents
    assert (only["url"], only["domain"]) == ("https://x.org/d/p", "x.org")
    assert only["markdown"] == "[n](https://x.org/d/n#s)"


def test_a_key_enters_the_uid():
    assert len({base_document(URL, configured(), key)["uid"] for key in (None, "", "a")}) == 3


def test_language_is_detected_when_not_declared():
    french = "Nous cherchons une maison près de la mer\x01 pour passer les vacances en famille."
    assert document(french)["language"] == "fr"
    assert document(f"<html lang=de>{french}")["language"] == "de"
    assert "language" not in document("42")


def json_ld(*scripts):
    return "".join(f"<script type=application/ld+json>{text}</script>" for text in scripts) + "x"


@pytest.mark.parametrize(
    "script",
    [
        '{"@type": "A", "tags": ["b"]}',
        '{"@type": "A", "tags": ["b",],};',
        '//<![CDATA[\n{"@type": "A", "tags": ["b"]}\n//]]>',
        "<!-- {'@type': 'A', /* why */ 'tags': ['b']} -->",
    ],
)
def test_broken_json_ld_is_mended(script):
    assert document(json_ld(script), schema={})["schema"] == {"@type": "A", "tags": ["b"]}


def test_schema_is_plain_json_whatever_the_page_holds():
    odd = '{"a": NaN, "b": 1e999, "c": "\\ud800", "d": 99999999999999999999999}'
    found = document(json_ld(odd, "[" * 5000, "[" * 200 + "1" + "]" * 200, "oops"), schema={})
    assert found["schema"][0] == {"a": None, "b": None, "c": "?", "d": "9" * 23}
    assert orjson.loads(orjson.dumps(found)) == found


def test_only_types_dates_and_microdata():
    graph = [{"@type": "WebSite"}, {"@type": ["Article"], "datePublished": "1970-01-02"}]
    html = json_ld(json.dumps({"@graph": graph}))
    html += """<div itemscope itemtype=https://schema.org/Product><b itemprop=name>Pot</b>
        <a itemprop=url href=/pot>x</a><p itemprop=offers itemscope><meta itemprop=price content=3>
        <time itemprop=endDate datetime=1970-01-01T02:00+01:00>soon</time></div>"""
    options = {"only_types": ["Article", "Product"], "convert_dates": True}
    assert document(html, schema=options)["schema"] == [
        {"@type": ["Article"], "datePublished": 86400},
        {
            "@type": "Product",
            "name": "Pot",
            "url": "https://example.com/pot",
            "offers": {"price": "3", "endDate": 3600},
        },
    ]


def test_custom_selectors_see_the_whole_page():
    html = "<meta name=by content=Ann><nav><b> Up\n here </b></nav><main><img src=p.png>x</main>"
    selectors = {"by": "meta[name=by]", "nav": [".no", "nav b"], "pic": "img", "none": ".no"}
    assert document(html, custom_selectors={"selectors": selectors})["custom"] == {
        "by": "Ann",
        "nav": "Up here",
        "pic": "https://example.com/a/p.png",
    }


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"include_pages": ["/a/**"]}, True),
        ({"include_pages": ["/z/**"]}, False),
        ({"include_pages": ["/a/**"], "exclude_pages": ["**/b"]}, False),
        ({"enabled": False}, False),
    ],
)
def test_features_apply_to_chosen_pages(options, expected):
    found = document("<meta name=a content=b>x", markdown=options, metadata=options, chunks=options)
    assert ["markdown" in found, "metadata" in found, "page_block" in found] == [expected] * 3


@pytest.mark.parametrize(
    ("media_type", "title"), [("text/markdown", "Hi"), ("text/plain", "b"), ("text/csv", "b")]
)
def test_text_is_indexed_as_it_is(media_type, title):
    found = document("\ufeff# Hi\r\n\r\n<b>a_b</b>\r\n", media_type)
    assert found["markdown"] == "# Hi\n\n<b>a_b</b>\n"
    assert (found["title"], found["content"]) == (title, "# Hi <b>a_b</b>")


@pytest.mark.parametrize("converter", ["fast", "markdownify"])
@pytest.mark.parametrize(
    "opening",
    ["<div>", "<span>", "<b>", "<ul><li>", "<blockquote>", "<table><tr><td>", "<pre>", "<code>"],
)
def test_five_thousand_nested_elements_give_their_text(opening, converter):
    html = f"<p>first</p>{opening * (5000 // opening.count('<'))}deepest"
    found = document(html, markdown={"converter": converter}, schema={})
    assert "deepest" in found["content"]
    assert "deepest" in found["markdown"]


def test_endless_nesting_is_refused():
    with pytest.raises(PageRefusedError, match="nested more than 10,000"):
        extract("<div>" * 1_000_000, URL)


@pytest.mark.parametrize("unit", ["<p><span>unclosed</p>", "<h2>unclosed"])
def test_missing_end_tags_are_not_nesting(unit):
    assert extract(f"<main>{unit * 11_000}", URL).content.count("unclosed") == 11_000


MICRODATA = "<p itemscope itemtype=https://schema.org/B><b itemprop=name>Tea</b></p>"


@pytest.mark.parametrize("microdata", ["", MICRODATA], ids=len)
@pytest.mark.parametrize(
    "scripts",
    [
        ['{"@type": "A"}'],
        ['[{"@type": "A"}]'],
        ['[{"@type": "A"}, {"@type": "C"}]'],
        ['{"@graph": [{"@type": "A"}, {"@type": "C"}]}', '[{"@type": "D"}]'],
        [],
    ],
    ids=str,
)
def test_a_crawls_result_has_the_schema_that_scrape_gives(scripts, microdata):
    html = json_ld(*scripts) + microdata
    scraped = view_page(html, URL, configured(), ["schema"])["schema"]
    result = as_result([document(html, schema={})])
    assert result.get("schema") == (scraped if scripts or microdata else None)


def test_every_format():
    html = json_ld('{"@type": "A"}').removesuffix("x") + (
        "<html lang=en><title>T</title><meta name=keywords content='a, b'>"
        "<meta property=og:type content=site><main><h2 id=h>H</h2>"
        "<p><a rel=nofollow href=/l>L</a><img src=/i.png></p></main>"
    )
    view = view_page(html, URL, configured(), FORMATS)
    assert view.pop("html").startswith("<main><h2")
    assert view == {
        "markdown": "## H\n\n[L](https://example.com/l)![](https://example.com/i.png)",
        "content": "H L",
        "raw_html": html,
        "links": ["https://example.com/l"],
        "images": ["https://example.com/i.png"],
        "language": "en",
        "metadata": {
            "title": "T",
            "description": None,
            "author": None,
            "keywords": ["a", "b"],
            "open_graph": {"type": "site"},
        },
        "schema": {
            "json_ld": [{"@type": "A"}],
            "items": [{"@type": "A"}],
            "json_ld_count": 1,
            "microdata_count": 0,
        },
        "blocks": [
            {
                "index": 0,
                "content": "L",
                "h2": "H",
                "anchor": "h",
                "heading": "H",
                "heading_level": 2,
            }
        ],
    }


def test_a_page_with_no_address_keeps_its_absolute_links():
    html = "<a href=/a>near</a> <a href=https://x.org/>far</a>"
    assert extract(html, "").markdown == "near [far](https://x.org/)"


def test_text_that_only_a_drawing_holds_is_still_chunked():
    assert document("<svg><text>Sales</text></svg>", chunks={})["markdown"] == "Sales"


def test_wrong_arguments_are_named():
    with pytest.raises(ConfigError, match="'pdf' is not a format"):
        view_page("x", URL, configured(), ["pdf"])
    with pytest.raises(ConfigError, match="not a whole URL"):
        extract("x", "example.com")


def test_libraries_load_only_when_needed():
    script = """import sys, scrapix_scrapy
assert "pydantic" not in sys.modules
scrapix_scrapy.extract("<main><p>x</p></main>", "https://example.com/")
assert not {"bs4", "markdown_it", "scrapy"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)
