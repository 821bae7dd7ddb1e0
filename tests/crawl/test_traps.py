"""Sites that make URLs without end, and honest ones that resemble them."""

import calendar
import random
import re
import secrets
from collections import deque
from urllib.parse import urljoin

import pytest

from scrapix_scrapy.urls.globs import matches_any
from scrapix_scrapy.urls.patterns import without_session_id
from scrapix_scrapy.worker.fetch.traps import Traps
from tests.support.fleet import Fleet, hold
from tests.support.running import ask, config_for, crawl, wait_until
from tests.support.site import Reply, html, prose, redirect
from tests.support.summary import summary_of

HOST = "http://site.test"


def walk(page_at, start, workers):
    """Breadth-first, with the pages dealt to the workers. Gives those read, and the links left."""
    judges, queue, seen, left = [Traps() for _ in range(workers)], deque([(start, 1)]), {start}, {}
    read, pick = 0, random.Random(0)
    while queue:
        path, depth = queue.popleft()
        read += 1
        assert read < 3000, "it does not end"
        text, links = page_at(path)
        links = [urljoin(HOST + path, link) for link in links]
        stopped = pick.choice(judges).among(links, HOST + path, depth, text)
        left |= stopped
        for link in (each.removeprefix(HOST) for each in links if each not in stopped):
            if link not in seen:
                seen.add(link)
                queue.append((link, depth + 1))
    return seen, left


def number(path):
    return int(re.findall(r"\d+", path)[-1])


def pager(path):
    return f"Page {number(path)}. No results.", ["/", f"?page={number(path) + 1}"]


def last_page_again(path):
    return f"Page {number(path)} {prose('last')}", [f"/list/{number(path) + 1}"]


def months(path):
    year, month = map(int, path.split("/")[2:4])
    at = 12 * year + month - 1
    days = range(1, calendar.monthrange(year, month)[1] + 1)
    text = f"{calendar.month_name[month]} {year} {' '.join(map(str, days))} No events"
    links = [f"/cal/{n // 12}/{n % 12 + 1:02}" for n in (at - 1, at + 1)]
    return f"{text} Request {secrets.token_hex(8)}7", links


def months_by_offset(path):
    at = number(path)
    return f"{calendar.month_name[at % 12 + 1]} {2000 + at // 12}", [f"?m={at + 1}"]


def unknown_session_id(path):
    links = [f"/s/{secrets.token_hex(12)}0/{name}" for name in "abc"]
    return prose(path[-1]), links


def home_everywhere(*names):
    return lambda _: (prose("home"), names)


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize(
    ("page_at", "start", "most"),
    [
        (pager, "/list?page=1", 60),
        (last_page_again, "/list/1", 60),
        (months, "/cal/2026/01", 250),
        (months_by_offset, "/cal?m=1", 100),
        (unknown_session_id, "/s/0123456789/a", 2500),
        (home_everywhere("a/", "b/"), "/", 70),
        (home_everywhere(*(f"{name}/x" for name in "abcdefghij")), "/", 400),
        (lambda path: (prose(path), ["a/", "b/"]), "/", 70),
    ],
)
def test_a_trap_ends_and_each_link_left_has_a_glob_for_it(page_at, start, most, workers):
    seen, left = walk(
        lambda path: page_at(path) if path != "/" or start == "/" else ("", []), start, workers
    )
    assert len(seen) <= most
    assert left
    assert all(matches_any([glob], link) for link, glob in left.items())


def catalogue(path):
    at = number(path)
    if path.startswith("/item"):
        return f"Item {at}", [f"/item/{min(at + 1, 999)}"]
    items = [f"/item/{10 * at + n}" for n in range(10)]
    return "Our items", [*items, f"/list?page={min(at + 1, 99)}"]


def look_alike_tree(path):
    at = number(path)
    return f"Part {at} {prose('same')}", [f"/p{n}" for n in (2 * at + 1, 2 * at + 2) if n < 1000]


def daily_figures(path):
    at = number(path)
    return f"Rates: {at * 7919} {at * 104729} {at * 1299}", [f"/day/{min(at + 1, 299)}"]


def few_words(path):
    at = number(path)
    words = [
        calendar.month_name[int(word[1:]) % 12 + 1] + "abcdefg"[int(word[1:]) % 7]
        for word in prose(at, 20).split()
    ]
    return " ".join(words), [f"/post/{min(at + 1, 299)}"]


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize(
    ("page_at", "start", "size"),
    [
        (catalogue, "/list?page=0", 1100),
        (look_alike_tree, "/p0", 1000),
        (daily_figures, "/day/0", 300),
        (few_words, "/post/0", 300),
    ],
)
def test_an_honest_site_of_similar_pages_loses_none(page_at, start, size, workers):
    assert len(walk(page_at, start, workers)[0]) == size


@pytest.mark.parametrize(
    ("given", "clean"),
    [
        ("/a;jsessionid=1A2B.node1?x=1#/r", "/a?x=1#/r"),
        ("/a;JSESSIONID=1/b", "/a/b"),
        ("/(S(lit3py55t21z5v55vlm25s55))/a.aspx", "/a.aspx"),
        ("/a?PHPSESSID=9f", "/a"),
        (f"/a?t=2&sid={'0f' * 16}", "/a?t=2"),
        *((same, same) for same in ("/a?sid=7", "/a;v=2", "/a?", "/a?b=&&c", "/(a(b))/c")),
    ],
)
def test_session_ids_are_dropped_and_nothing_else(given, clean):
    assert without_session_id(HOST + given) == HOST + clean


def test_a_new_session_id_in_every_link_gives_clean_urls(site, stores):
    def page(hit):
        if hit.path == "/" and not hit.headers["Cookie"]:
            moved = redirect("/;jsessionid=1", 302)
            moved.headers["Set-Cookie"] = "JSESSIONID=1"
            return moved
        links = (f"/p{n};jsessionid={secrets.token_hex(16)}" for n in range(9))
        return html(hit.path.partition(";")[0], *links)

    site.fallback = page
    crawled = crawl(config_for(site, sitemap={"enabled": False}, **stores))
    assert crawled.paths == {"/", *(f"/p{n}" for n in range(9))}


def test_an_endless_pager_is_stopped_in_every_crawl_and_removes_only_what_is_gone(site, stores):
    def page(hit):
        if not hit.path.startswith("/list"):
            return Reply(status=404)
        text, links = pager(hit.path)
        return html("List", *links, text=text)

    site.fallback = page
    site.pages = {"/": html("Home", "/list?page=1", "/a", "/b"), "/a": html("A"), "/b": html("B")}
    config = config_for(site, index_strategy="replace", **stores)
    first = crawl(config)
    assert len(first.paths) < 60
    site.pages["/"] = html("Home", "/list?page=1")
    del site.pages["/a"]
    again = crawl(config)
    assert again.paths == first.paths - {"/a"}
    for crawled in (first, again):
        assert '"/list?**" in url_patterns.exclude' in summary_of(crawled)


def test_the_summary_names_the_limits_and_their_places(site):
    site.pages = {"/": html("Home", "/q?n=1", "/q?n=2", "/a"), "/a": html("A", "/deep/7", "/")}
    summary = summary_of(crawl(config_for(site, max_depth=1, max_query_variants=1)))
    assert "deeper than max_depth 1: 1 URL at /deep/*\n" in summary
    assert f"past max_query_variants: 1 URL at {site / 'q'}" in summary


def test_two_workers_end_a_calendar_and_index_no_soft_404(site, on_redis, tmp_path):
    def page(hit):
        if not hit.path.startswith("/cal/2") or "scrapix" in hit.path:
            return html("Oh", text=f"There is nothing at {hit.path}")
        text, links = months(hit.path)
        return html("Events", *links, text=text)

    site.fallback = page
    site.pages = {"/": html("Home", "/cal/2026/01", *(f"/gone{n}" for n in range(20)))}
    first_request = hold(site, "/")
    with Fleet(tmp_path) as fleet:
        workers = [fleet.in_thread(config_for(site)) for _ in range(2)]
        wait_until(lambda: [job["workers"] for job in ask("jobs")] == [2])
        first_request.release()
        crawled, _ = (worker.result(120) for worker in workers)
    assert crawled.error is None
    assert not any(path.startswith("/gone") for path in crawled.paths)
    assert sum("scrapix" in path for path in site.asked) == 1
    assert '"/cal/*/*" in url_patterns.exclude' in summary_of(crawled)
