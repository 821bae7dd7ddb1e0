"""Crawls whose config has `sections`."""

import meilisearch

from tests.support.running import config_for, crawl, path_of
from tests.support.site import html, prose

VERSIONS = [{"match": f"/v{number}/**", "fields": {"version": str(number)}} for number in (1, 2)]


def test_pages_with_different_fields_are_not_duplicates(site, back_end):
    def install(command, head=""):
        return html("Install", text=f"{prose('install', 300)} {command}", head=head)

    pages = {
        "/v1/install": install("pip install tea==1"),
        "/v2/install": install("pip install tea==2"),
        "/v1/same": html("Same", head='<link rel="canonical" href="/v2/same">'),
        "/v2/same": html("Same"),
        "/v2/same-again": html("Same"),
    }
    site.pages = pages | {"/": html("Home", *pages)}
    assert crawl(config_for(site)).counts == {"new": 3, "duplicate": 3}

    crawled = crawl(config_for(site, sections=VERSIONS))

    kept = [(path_of(each["url"])[:8], each.get("version")) for each in crawled.documents]
    assert kept == [
        ("/", None),
        *(("/v1/inst", "1"), ("/v1/same", "1")),
        *(("/v2/inst", "2"), ("/v2/same", "2")),
    ]


def test_a_docs_scraper_config_gives_records_that_meilisearch_filters_and_ranks(
    site, in_meilisearch
):
    paths = ["/v1/a", "/v2/a", "/v2/old/a", "/blog/a"]
    site.pages = {path: html("Kettles", text="All about kettles.") for path in paths}
    site.pages |= {f"/v{number}/": html("Start", *paths) for number in (1, 2)}
    starts = [
        {"url": site / f"/v{number}/", "extra_attributes": {"version": number}, "page_rank": number}
        for number in (1, 2)
    ]
    given = {"start_urls": starts, "stop_urls": ["/old/"], "scrape_start_urls": False}
    selectors = {"lvl0": "h1", "lvl1": "h2", "text": "main p"}

    assert crawl(given | {"selectors": selectors} | in_meilisearch).paths == {"/v1/a", "/v2/a"}

    server = in_meilisearch["meilisearch"]
    index = meilisearch.Client(server["url"], server["api_key"]).index(in_meilisearch["index_uid"])

    def found(**options):
        return [path_of(hit["url"]) for hit in index.search("kettles", options)["hits"]]

    assert found() == ["/v2/a", "/v1/a"]
    assert found(filter="version = 1") == ["/v1/a"]
