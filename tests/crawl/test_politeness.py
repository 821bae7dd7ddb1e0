import threading
import time
from collections import Counter
from contextlib import ExitStack
from email.utils import formatdate

import pytest

from tests.support.fleet import Fleet
from tests.support.running import Crawled, config_for, crawl, wait_until
from tests.support.site import Reply, Site, html, in_turn, tree

# Delays are checked over a whole run: one request that is held up shortens the gap after it.
SLACK = 0.85


def mean_gap(hits):
    return (hits[-1].at - hits[0].at) / (len(hits) - 1)


def test_robots_txt_is_obeyed_for_our_agent(site):
    site.pages = {
        "/robots.txt": "\ufeffUser-agent: scrapix\r\nDisallow: /no\r\nAllow: /no/yes\r\n\r\n"
        "User-agent: *\r\nDisallow: /",
        "/": html("Home", "/no", "/no/yes"),
        "/no": html("No"),
        "/no/yes": html("Yes"),
    }
    crawled = crawl(config_for(site))
    assert crawled.paths == {"/", "/no/yes"}
    assert "robots.txt" in crawled.report["/no"]["reason"]
    assert all(hit.headers["User-Agent"].startswith("Scrapix/") for hit in site.hits)
    assert "/no" in crawl(config_for(site, rate_limit={"respect_robots_txt": False})).paths


def test_a_start_url_that_robots_txt_forbids_fails_the_job(site):
    site.pages = {"/robots.txt": "User-agent: *\nDisallow: /", "/": html("Home")}
    assert "forbidden by robots.txt" in Crawled(config_for(site)).error
    assert site.asked == []


@pytest.mark.parametrize("status", [401, 404])
def test_rules_in_a_4xx_body_are_no_rules(site, status):
    site.pages = {"/robots.txt": Reply("User-agent: *\nDisallow: /", status), "/": html("Home")}
    assert crawl(config_for(site)).paths == {"/"}


@pytest.mark.parametrize("status", [429, 503])
def test_a_failing_robots_txt_is_retried_and_then_fails_the_job(site, status, monkeypatch):
    monkeypatch.setenv("MAX_RETRIES", "1")
    site.pages = {"/": html("Home")}
    before = crawl(config_for(site)).documents
    site.pages["/robots.txt"], site.hits = Reply(status=status), []
    crawled = Crawled(config_for(site))
    assert f"robots.txt is unavailable: HTTP {status}" in crawled.error
    assert [hit.path for hit in site.hits] == ["/robots.txt"] * 2
    assert crawled.documents == before


def test_a_robots_txt_that_recovers_loses_nothing(site):
    site.pages = tree(3) | {"/robots.txt": in_turn(Reply(status=503), "")}
    assert len(crawl(config_for(site)).documents) == 3


@pytest.mark.parametrize(
    ("robots", "limits"),
    [
        ("User-agent: *\nCrawl-delay: 0.3", {"default_crawl_delay_ms": 1}),
        ("", {"default_crawl_delay_ms": 300}),
        ("", {"per_domain_delay_ms": 300}),
        ("", {"requests_per_minute": 200}),
        ("", {"requests_per_second": 3.3}),
    ],
)
def test_requests_are_spaced(site, robots, limits):
    site.pages = tree(6) | {"/robots.txt": robots}
    assert len(crawl(config_for(site, rate_limit=limits)).documents) == 6
    assert mean_gap(site.page_hits[1:]) >= 0.3 * SLACK


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_pauses_the_host_and_loses_no_page(site, form):
    def not_now(_):
        wait = "2" if form == "seconds" else formatdate(time.time() + 3, usegmt=True)
        site.pages["/p1"] = html("Page 1")
        return Reply(status=429, headers={"Retry-After": wait})

    site.pages = tree(5) | {"/p1": not_now}
    config = config_for(site, concurrency={"max_concurrent_requests": 1})
    assert len(crawl(config).documents) == 5
    refused = next(hit for hit in site.hits if hit.status == 429)
    later = [hit for hit in site.hits if hit.at > refused.at]
    assert later[0].at - refused.at >= 2
    assert mean_gap(later) >= 0.1 * SLACK


def test_passing_failures_back_off_and_lasting_ones_are_recorded(site, monkeypatch):
    monkeypatch.setenv("MAX_RETRIES", "2")
    site.pages = {
        "/": html("Home", "/flaky", "/broken", "/denied"),
        "/flaky": in_turn(Reply(status=502), html("Flaky")),
        "/broken": Reply(status=500),
        "/denied": Reply(status=403),
    }
    crawled = crawl(config_for(site))
    assert crawled.paths == {"/", "/flaky"}
    assert crawled.report["/broken"]["reason"] == "HTTP 500 after 3 tries"
    assert site.asked.count("/denied") == 1
    first, second, third = (hit.at for hit in site.hits if hit.path == "/broken")
    assert second - first >= 0.5
    assert third - second >= 1


def test_noindex_and_nofollow_are_kept_in_tags_and_headers(site):
    def tagged(title, link, content):
        return html(title, link, head=f'<meta name="ROBOTS" content="{content}">')

    def sent(title, link, value):
        return Reply(html(title, link), headers={"X-Robots-Tag": value})

    site.pages = {
        "/": html("Home", "/1", "/2", "/3", "/4", "/5"),
        "/1": tagged("1", "/followed", "NoIndex, follow"),
        "/2": tagged("2", "/never", "nofollow"),
        "/3": sent("3", "/never", "none"),
        "/4": sent("4", "/", "googlebot: noindex, nofollow"),
        "/5": sent("5", "/", "max-snippet: 5, noindex"),
        "/followed": html("Followed"),
    }
    assert crawl(config_for(site)).paths == {"/", "/2", "/4", "/followed"}
    assert "/never" not in site.asked


@pytest.mark.parametrize("limit", [None, 8])
def test_hosts_that_hang_hold_up_no_other_unless_the_user_set_the_limit(site, tmp_path, limit):
    released, waiting = threading.Event(), []

    def hang(hit):
        waiting.append(hit)
        released.wait(60)
        return Reply(status=404)

    def once_the_slots_are_taken(_):
        wait_until(lambda: len(waiting) >= (limit or 50) - 1)
        return html("Home", "/p1")

    site.pages = {"/": once_the_slots_are_taken, "/p1": html("One", "/p2"), "/p2": html("Two")}
    with ExitStack() as stack, Fleet(tmp_path) as fleet:
        slow = [stack.enter_context(Site()) for _ in range(6)]
        stack.callback(released.set)
        for number, each in enumerate(slow):
            links = [f"/{n}" for n in range(20)]
            each.pages = dict.fromkeys(links, hang) | {"/": html(f"Slow {number}", *links)}
        config = {"start_urls": [it.url for it in (site, *slow)], "max_failed_fraction": 1}
        config |= {"concurrency": {"max_concurrent_requests": limit}} if limit else {}
        running = fleet.in_thread(config)
        if limit:
            wait_until(lambda: len(waiting) >= limit)
            time.sleep(2)
            assert len(waiting) == limit
        else:
            wait_until(lambda: "/p2" in site.asked and len(waiting) > 50, 25)
            assert max(Counter(hit.headers["Host"] for hit in waiting).values()) <= 16
        released.set()
        assert running.result().counts["new"] == 9
