import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import meilisearch
import pytest

from tests.support.running import Crawled, ask, config_for, crawl, indexed, save, wait_until
from tests.support.site import Reply, html, prose, redirect, tree

STRATEGIES = pytest.mark.parametrize("strategy", ["update", "replace"])
LOGIN_FORM = "Please sign in <form><input type=password></form>"


def flat(size):
    return tree(size, fan_out=size)


def test_update_removes_what_is_gone_and_keeps_what_is_only_unlinked(site, config):
    site.pages = flat(7)
    crawl(config)
    site.pages |= {
        "/": html("Page 0", "/p1", "/p2"),
        "/p1": Reply(status=410),
        "/p2": html("Page 2", head='<meta name="robots" content="noindex">'),
        "/p3": Reply(status=404),
        "/p4": Reply(status=500),
        "/p5": Reply(status=403),
    }
    assert crawl(config).paths == {"/", "/p4", "/p5", "/p6"}


def test_replace_also_removes_what_was_not_reached(site, config):
    site.pages = flat(4)
    crawl(config)
    site.pages["/"] = html("Page 0", "/p1")
    crawled = crawl(config | {"index_strategy": "replace"})
    assert crawled.paths == {"/", "/p1"}
    assert crawled.report["/p2"] == {
        "url": site / "p2",
        "outcome": "removed",
        "reason": "no longer linked",
    }


def test_a_noindex_header_on_a_304_counts(site):
    site.pages = flat(3)
    crawl(config_for(site))
    site.pages["/p1"] = Reply(site.pages["/p1"], headers={"X-Robots-Tag": "noindex"})
    assert crawl(config_for(site)).paths == {"/", "/p2"}


def test_replace_removes_nothing_unreached_when_a_sitemap_failed(site):
    site.pages = {"/": html("Home"), "/listed": html("Listed"), "/sitemap.xml": site / "listed"}
    config = config_for(site, index_strategy="replace")
    crawl(config)
    site.pages["/sitemap.xml"] = Reply(status=503)
    assert crawl(config).paths == {"/", "/listed"}


@STRATEGIES
def test_a_large_section_that_moves_needs_no_force(site, strategy):
    def publish(folder):
        pages = {f"/{folder}/{n}": html(f"Page {n}") for n in range(12)}
        site.pages = pages | {"/": html("Home", *pages)}

    publish("old")
    config = config_for(site, index_strategy=strategy)
    crawl(config)
    publish("new")
    moves = {f"/old/{n}": redirect(f"/new/{n}") for n in range(12)}
    site.fallback = lambda hit: moves.get(hit.path, Reply(status=404))
    assert crawl(config).paths == site.pages.keys()


@STRATEGIES
def test_a_page_that_moved_leaves_no_old_document(site, strategy):
    site.pages = flat(3)
    config = config_for(site, index_strategy=strategy)
    crawl(config)
    site.pages |= {"/moved": site.pages["/p1"], "/p1": redirect("/moved")}
    assert crawl(config).paths == {"/", "/moved", "/p2"}


@STRATEGIES
def test_a_capped_job_removes_nothing(site, strategy):
    site.pages = flat(6)
    config = config_for(site, index_strategy=strategy)
    before = crawl(config).documents
    del site.pages["/p1"]
    assert crawl(config | {"max_pages": 3}).documents == before


def test_a_cancelled_job_removes_nothing_and_the_index_answers_throughout(site, config, tmp_path):
    site.pages = flat(4)
    before, release = crawl(config).documents, threading.Event()
    del site.pages["/p1"]
    site.pages["/p2"], site.hits = lambda _: release.wait(60) and html("Page 2"), []
    with ThreadPoolExecutor() as threads:
        running = threads.submit(Crawled, config | {"index_strategy": "replace"}, fresh=True)
        wait_until(lambda: {"/p1", "/p2"} <= set(site.asked))
        assert len(ask("search", "Page", "-f", save(tmp_path, config))["hits"]) == 4
        ask("cancel", ask("jobs")[0]["job_id"])
        release.set()
    assert running.result().error == "the job was cancelled"
    assert indexed(config) == before


@pytest.mark.parametrize(
    ("size", "deleted", "fraction", "is_refused"),
    [(30, 10, 0.1, False), (30, 11, 0.1, True), (30, 11, 0.5, False)],
)
def test_the_guard_stops_large_removals(site, size, deleted, fraction, is_refused):
    site.pages = flat(size)
    config = config_for(site, max_removed_fraction=fraction)
    crawl(config)
    for number in range(deleted):
        del site.pages[f"/p{number + 1}"]
    crawled = Crawled(config)
    assert len(crawled.documents) == (size if is_refused else size - deleted)
    if is_refused:
        assert "11 of the 30 indexed pages would be removed (11 HTTP 404)" in crawled.error
        assert "--force" in crawled.error
        assert len(crawl(config, force=True).documents) == size - deleted


def redirect_to_login(hit):
    if hit.path.startswith(("/login", "/signup")):
        return html(hit.path[:6], "/signup", text=hit.path[:6] + LOGIN_FORM)
    return redirect(f"/login?next={hit.path}", 302)


BAD_NIGHTS = {
    "only 404": (Reply(status=404), "HTTP 404"),
    "only 503": (Reply(status=503), "HTTP 503"),
    "login page": (html("Sign in", text=LOGIN_FORM), "the same text"),
    "login page that names the URL": (
        lambda hit: html("Sign in", text=hit.path + LOGIN_FORM),
        "the same text",
    ),
    "error page": (html("Oops", text=prose("maintenance")), "the same text"),
    "redirect to a login page": (redirect_to_login, "a redirect"),
    "empty shell": ("<html><title>App</title><div id=app></div></html>", "no text"),
}


@STRATEGIES
@pytest.mark.parametrize("night", BAD_NIGHTS)
def test_a_bad_night_leaves_the_index_as_it_was(site, strategy, night):
    good = site.pages = flat(5)
    config = config_for(site, index_strategy=strategy)
    before = crawl(config).documents
    site.pages = {"/robots.txt": "", "/sitemap.xml": Reply(status=404)}
    site.fallback, reason = BAD_NIGHTS[night]
    for _ in range(2):
        crawled = Crawled(config)
        assert reason in crawled.error
        assert crawled.status["status"] == "failed"
        assert crawled.documents == before
    site.pages, site.fallback = good, Reply(status=404)
    assert crawl(config).documents == before


def test_a_site_that_is_rewritten_whole_is_no_bad_night(site):
    site.pages = flat(14)
    crawl(config_for(site))
    # Not named by their paths, which is a sign of a "not found" page and costs a probe.
    site.pages = {path: html(f"New {n}", *site.pages) for n, path in enumerate(site.pages)}
    site.hits = []
    assert crawl(config_for(site)).counts == {"changed": 14}
    assert len(site.asked) == 14


def test_with_its_state_gone_a_crawl_finds_stale_pages_in_the_index(
    site, in_meilisearch, state_dir
):
    twin = html("Twin")
    site.pages = flat(6) | {"/p4": twin, "/p5": Reply(twin, wait=0.5)}
    config = config_for(site, features={"block_split": {"enabled": True}}, **in_meilisearch)
    [kept] = crawl(config).paths & {"/p4", "/p5"}
    shutil.rmtree(state_dir)
    site.pages |= {
        "/": html("Page 0", "/p3", "/p4", "/p5"),
        "/p1": Reply(status=404),
        "/p2": Reply(status=503),
        "/p4": twin,
        "/p5": twin,
        kept: Reply(twin, wait=0.5),
    }
    assert crawl(config).paths == {"/", "/p2", "/p3", kept}


def test_configs_that_share_an_index_never_touch_each_other(site, config):
    site.pages = {"/docs/": html("Docs", "a"), "/docs/a": html("Same"), "/blog/": html("Same")}
    config |= {"index_uid": config.get("index_uid", "both"), "index_strategy": "replace"}
    docs, blog = (config | {"start_urls": [site / path]} for path in ("docs/", "blog/"))
    crawl(docs)
    blog_documents = crawl(blog).documents
    assert len(blog_documents) == 1
    site.pages["/docs/"] = html("Docs")
    assert crawl(docs).paths == {"/docs/"}
    assert indexed(blog) == blog_documents


def test_a_url_that_another_owner_holds_is_skipped_unless_forced(site, config):
    site.pages = flat(2)
    first, second = (config | {"source": name} for name in ("first", "second"))
    held = crawl(first).documents
    crawled = crawl(second)
    assert "held by the owner 'first'" in crawled.report["/p1"]["reason"]
    assert (crawled.documents, indexed(first)) == ([], held)
    assert crawl(second, force=True).paths == {"/", "/p1"}
    del site.pages["/p1"]
    assert crawl(first).documents == []
    assert len(indexed(second)) == 2


def test_documents_of_the_original_are_adopted_only_where_they_are_crawled(site, in_meilisearch):
    server = in_meilisearch["meilisearch"]
    index = meilisearch.Client(server["url"], server["api_key"]).index(in_meilisearch["index_uid"])
    old = [
        {"uid": "block", "url": site / "", "title": "Page 0 - Intro"},
        {"uid": "elsewhere", "url": site / "not-crawled", "title": "Other"},
    ]
    index.wait_for_task(index.add_documents(old, "uid").task_uid, 60_000)
    index.wait_for_task(index.update_stop_words(["the"]).task_uid, 60_000)
    site.pages = flat(2)
    crawled = crawl(config_for(site, index_strategy="replace", **in_meilisearch))
    uids = {document.uid for document in index.get_documents().results}
    assert uids == {"elsewhere", *(each["uid"] for each in crawled.documents)}
    assert index.get_stop_words() == ["the"]
