"""`--only`: refreshing a few pages, alone and beside a crawl."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from scrapix_scrapy.stores.index.sqlite.index import SqliteIndex
from tests.support.running import (
    Crawled,
    ask,
    config_for,
    crawl,
    indexed,
    path_of,
    save,
    scrapix,
    wait_until,
)
from tests.support.site import Reply, html, prose, redirect, tree


def edited(title, *links, edit="edited"):
    return html(title, *links, text=f"{prose(title)} {edit}")


def last_words(config):
    return {path_of(it["url"]): it["content"].split()[-1] for it in indexed(config)}


def test_just_those_pages_are_written_or_removed(site, config):
    site.pages = tree(8)
    config |= {"index_strategy": "replace"}
    first = crawl(config)
    site.pages |= {
        "/p1": edited("Page 1", "/unasked"),
        "/p2": edited("Page 2"),
        "/new": html("New"),
    }
    site.pages |= {"/p4": redirect("/moved"), "/moved": site.pages["/p4"]}
    del site.pages["/p3"]
    site.hits = []
    refreshed = crawl(config, only=[site / "/p1", "/p3", "/p4", "/new#top", "/never"])
    assert set(site.asked) >= {"/p1", "/p3", "/p4", "/moved", "/new", "/never"}
    assert not {"/", "/p2", "/p5", "/unasked"} & set(site.asked)
    assert refreshed.paths == first.paths - {"/p3", "/p4"} | {"/new", "/moved"}
    assert [path for path, word in last_words(config).items() if word == "edited"] == ["/p1"]
    assert refreshed.counts == {"new": 2, "changed": 1, "removed": 2, "failed": 1}


@pytest.mark.parametrize(
    ("only", "error"),
    [
        ([], "from 1 to 1,000 URLs"),
        (["docs/a"], "is no http(s) URL"),
        (["/blog/post"], "outside the start URL's directory"),
        (["/docs/", "/docs/broken"], "/docs/broken (HTTP 500)"),
    ],
)
def test_a_page_that_is_not_refreshed_is_an_error(site, only, error):
    site.pages = {"/docs/": html("Docs"), "/docs/broken": Reply(status=500)}
    assert error in Crawled(config_for(site, "/docs/"), only=only).error
    assert "/blog/post" not in site.asked


def test_the_outage_rule_and_the_guard_hold(site):
    site.pages, config = tree(30), config_for(site)
    before = crawl(config).documents
    site.pages, site.fallback = {}, Reply(html("Down", text="Back in a moment"))
    # A hook that is sent twice is no second sighting.
    for only in (["/p1"], ["/p1"], ["/p2", "/p3", "/p4"]):
        assert "held back" in Crawled(config, only=only).error
    site.fallback = Reply(status=404)
    guarded = Crawled(config, only=[f"/p{n}" for n in range(10, 22)])
    assert "12 of the 30 indexed pages would be removed" in guarded.error
    assert guarded.documents == before


def test_the_command_works_with_no_saved_state(site, in_meilisearch, state_dir, tmp_path):
    site.pages, config = tree(3), config_for(site, **in_meilisearch)
    crawl(config)
    shutil.rmtree(state_dir)
    del site.pages["/p1"]
    done = scrapix("crawl", "-f", save(tmp_path, config), "--only", site / "/p1")
    assert done.returncode == 0, done.stderr
    assert set(last_words(config)) == {"/", "/p2"}


def test_refreshes_do_not_push_a_crawl_off_the_record(site, monkeypatch):
    monkeypatch.setattr("scrapix_scrapy.jobs.state.JOBS_WITH_DETAILS", 1)
    site.pages = tree(2)
    first = crawl(config_for(site))
    crawl(config_for(site), only="/p1")
    assert first.report["/p1"]["outcome"] == "new"


class Stall:
    """Stops the first caller until the `with` block of `crawling` ends."""

    def __init__(self):
        self.reached, self._released = threading.Event(), threading.Event()

    def wait(self):
        if not self.reached.is_set():
            self.reached.set()
            self._released.wait(60)

    def before(self, page):
        return lambda _: self.wait() or page

    @contextmanager
    def crawling(self, config):
        with ThreadPoolExecutor(1) as thread:
            crawled = thread.submit(crawl, config)
            try:
                assert self.reached.wait(60)
                yield
            finally:
                self._released.set()
            self.crawled = crawled.result()


@pytest.mark.parametrize(
    "now", [edited("Page 1", edit="newer"), Reply(status=404)], ids=["edit", "404"]
)
def test_a_crawl_that_fetched_the_page_first_does_not_undo_it(site, back_end, now):
    site.pages, config, stall = tree(3), config_for(site), Stall()
    crawl(config)
    site.pages["/p1"] = stall.before(edited("Page 1", edit="older"))
    with stall.crawling(config):
        site.pages["/p1"] = now
        crawl(config, only="/p1")
        refreshed = last_words(config)
    assert refreshed.get("/p1") == (None if isinstance(now, Reply) else "newer")
    assert last_words(config) == refreshed


def test_nor_does_one_whose_write_was_under_way(site, monkeypatch):
    site.pages, config, stall, write = tree(3), config_for(site), Stall(), SqliteIndex.write
    crawl(config)
    monkeypatch.setattr(SqliteIndex, "write", lambda *given: stall.wait() or write(*given))
    site.pages["/p1"] = edited("Page 1", edit="older")
    with stall.crawling(config):
        site.pages["/p1"] = edited("Page 1", edit="newer")
        crawl(config, only="/p1")
    assert last_words(config)["/p1"] == "newer"


def test_nor_does_the_end_of_a_crawl(site, back_end, tmp_path):
    """It has seen one page gone and holds another, and no link leads it to a third."""
    config, stall = config_for(site, index_strategy="replace"), Stall()
    site.pages = tree(7)
    crawl(config)
    del site.pages["/p2"]
    site.pages["/p3"] = html("Page 3", text=f"{prose('rewritten')} older")
    site.pages["/p6"] = stall.before(edited("Page 6"))
    with stall.crawling(config):
        [running] = ask("jobs", "--status", "running")
        wait_until(lambda: len(ask("report", running["job_id"])["urls"]) >= 7)
        site.pages |= {path: edited(path, edit="newer") for path in ("/p2", "/p3", "/unlinked")}
        refresh = crawl(config, only=["/p2", "/p3", "/unlinked"]).status["job_id"]
    words = last_words(config)
    assert [words[path] for path in ("/p2", "/p3", "/unlinked")] == ["newer"] * 3
    feed = tmp_path / "changes.jsonl"
    ask("export", "-f", save(tmp_path, config), "--since", refresh, "--output", feed)
    assert site / "/p6" in feed.read_text()
