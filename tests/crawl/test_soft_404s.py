"""Sites that answer for pages which do not exist."""

import secrets

import pytest

from scrapix_scrapy.worker.fetch.soft404 import Signature
from tests.support.running import Crawled, config_for, crawl
from tests.support.site import Reply, html, prose, redirect
from tests.support.summary import summary_of

NO_SITEMAP = {"sitemap": {"enabled": False}}


def not_found(hit):
    return html("Oh", text=f"There is nothing at {hit.path}. Request {secrets.token_hex(8)}1")


def probes(site):
    return [path for path in site.asked if "scrapix404check" in path]


def pages(count, *more_links):
    paths = [f"/p{n}" for n in range(count)]
    return {"/": html("Home", *paths, *more_links)} | {path: html(path) for path in paths}


@pytest.mark.parametrize(
    ("template", "path", "shown"),
    [
        ("No page at {}, sorry", "/page", "/page"),
        ("Pas de page « {} » (ref 4f9a0c77e1, 12:03)", "/a/caf%C3%A9?x=1", "/a/café?x=1"),
        ("找不到{}页面", "/docs/old/", "/docs/old/"),
        ("Nothing is called {}", "/docs/widgets", "widgets"),
    ],
)
def test_a_page_matches_a_probe_however_it_names_its_path(template, path, shown):
    made_up = "/scrapix404check0a1b2c3d"
    probe = Signature.of(template.format(made_up).replace("03", "59"), f"http://h{made_up}")
    assert probe.loose[-1] in Signature.of(template.format(shown), f"http://h{path}").loose
    other = Signature.of(template.format(shown) + " Gadgets", f"http://h{path}")
    assert probe.loose[-1] not in other.loose


def test_a_first_crawl_indexes_none_not_even_the_one_read_before_the_evidence(site, back_end):
    missing = [f"/gone{n}" for n in range(12)]
    site.pages, site.fallback = pages(2, *missing), not_found
    crawled = crawl(config_for(site, **NO_SITEMAP))
    assert crawled.paths == site.pages.keys()
    assert crawled.counts == {"new": 3, "failed": 12}
    assert crawled.status["broken_links"] == 12
    assert len(probes(site)) == 1
    assert "Soft 404s: 12 URLs" in summary_of(crawled)


def test_one_is_enough_if_the_guessed_sitemap_got_the_same_page(site):
    site.pages, site.fallback = pages(2, "/gone"), not_found
    assert crawl(config_for(site)).paths == site.pages.keys()


def test_the_home_page_at_every_path_stays_once_and_is_named_as_a_trap(site, stores):
    site.fallback = html("Home", "a/", "b/", text=prose("home"))
    crawled = crawl(config_for(site, **stores))
    assert crawled.paths == {"/"}
    assert len(site.asked) < 10
    assert '"/a/**" in url_patterns.exclude' in summary_of(crawled)


@pytest.mark.parametrize("answer", [not_found, redirect("/", 302)], ids=["page", "redirect"])
def test_deleted_pages_are_removed_while_their_siblings_answer(site, stores, answer):
    site.pages = pages(12)
    config = config_for(site, **stores)
    crawl(config)
    site.fallback = answer
    for n in range(4):
        del site.pages[f"/p{n}"]
    assert crawl(config).paths == site.pages.keys()


def test_a_wall_that_rises_during_a_crawl_removes_nothing(site):
    site.pages = pages(8)
    config = config_for(site, concurrency={"max_concurrent_requests": 1}, **NO_SITEMAP)
    before = crawl(config)
    good, site.pages, site.hits = site.pages, {"/robots.txt": Reply(status=404)}, []
    site.fallback = lambda hit: good[hit.path] if len(site.asked) <= 5 else not_found(hit)
    after = Crawled(config)
    assert probes(site)
    assert after.paths == before.paths


def test_no_probe_is_made_where_robots_txt_forbids_it(site):
    site.pages, site.fallback = pages(0, "/gone1", "/gone2"), not_found
    site.pages["/robots.txt"] = Reply("User-agent: *\nDisallow: /s", content_type="text/plain")
    crawl(config_for(site))
    assert not probes(site)
