"""Crawls that learn a site's template, keep it, and learn it again."""

import asyncio
from collections import Counter

import pytest

import scrapix_scrapy
from tests.content.test_main_content import NEWS
from tests.support.fleet import Fleet, exit_code, hold, kill
from tests.support.running import (
    Crawled,
    config_for,
    crawl,
    indexed,
    path_of,
    save,
    scrapix,
    wait_until,
)
from tests.support.site import Reply
from tests.support.themes import BANNER, WARNING, article, blog, sentences, text, texts, themed

ALONE = {"content": {"learn_template": False}}


def contents(documents):
    return {path_of(each["url"]): each["content"] for each in documents}


@pytest.mark.parametrize(
    ("back_end", "count", "has_archive"),
    [("sqlite", 12, False), ("redis", 80, True)],
    indirect=["back_end"],
)
def test_each_page_is_fetched_once_and_then_nothing_is_written(site, back_end, count, has_archive):
    site.pages, config = blog(count), config_for(site, archive={"enabled": has_archive})
    first = crawl(config)
    assert contents(first.documents) == texts(count)
    assert first.counts == {"new": count} and first.status["pages_crawled"] == count
    assert set(Counter(hit.path for hit in site.page_hits).values()) == {1}

    site.etags = has_archive
    again = crawl(config)
    assert again.counts == {"unchanged": count} and again.status["documents_sent"] == 0


def test_the_order_of_arrival_does_not_matter_and_items_come_once(site):
    async def items(config):
        return [each async for each in scrapix_scrapy.crawl_documents(config)]

    found = []
    for is_reversed in (False, True):
        # The first pages of one order have a design that those of the other have not.
        site.pages = blog(100, is_reversed=is_reversed)
        site.pages |= {f"/{n}": themed(n, theme="b") for n in range(55, 100)}
        config = config_for(
            site, index_uid=f"order-{is_reversed}", archive={"enabled": is_reversed}
        )
        site.hits.clear()
        assert sorted(path_of(each["url"]) for each in asyncio.run(items(config))) == sorted(
            texts(100)
        )
        found.append(contents(indexed(config)))
        assert len(site.page_hits) == 100
    assert found == [texts(100)] * 2


def test_workers_share_one_template(site, back_end, tmp_path):
    site.pages = blog(90)
    config = config_for(site, concurrency={"max_concurrent_requests": 2})
    first = hold(site, "/1")
    for path in site.pages.keys() - {"/", "/1"}:
        site.pages[path] = Reply(site.pages[path], wait=0.05)
    with Fleet(tmp_path) as fleet:
        workers = [fleet.in_thread(config), fleet.in_thread(config)]
        wait_until(lambda: len(site.page_hits) >= 90)
        first.release()
        done = [worker.result(120) for worker in workers]
    assert len({each.status["job_id"] for each in done}) == 1
    assert contents(indexed(config)) == texts(90) and len(site.page_hits) == 90


def test_a_crawl_that_a_limit_ends_indexes_its_deferred_pages(site):
    site.pages = blog(30)
    found = contents(crawl(config_for(site, max_pages=10)).documents)
    assert len(found) == len(site.page_hits) == 10 and found.items() <= texts(30).items()


def test_deferred_pages_are_indexed_before_the_job_ends(site, back_end, tmp_path):
    site.pages = blog(80)
    config = config_for(site, concurrency={"max_concurrent_requests": 2})
    for number in range(40, 79):
        site.pages[f"/{number}"] = Reply(themed(number), wait=0.05)
    last = hold(site, "/79")
    with Fleet(tmp_path) as fleet:
        worker = fleet.scrapy(config, {"SCRAPIX_FLUSH_SECONDS": 0.1})
        last.wait_until_asked()
        wait_until(lambda: len(indexed(config)) == 79)
        last.release()
        assert exit_code(worker) == 0
    assert contents(indexed(config)) == texts(80) and len(site.page_hits) == 80


def test_a_deferred_page_keeps_its_headers(site):
    site.pages = blog(12)
    site.pages["/3"] = Reply(themed(4), headers={"Link": '</4>; rel="canonical"'})
    done = crawl(config_for(site, features={"dedup": {"enabled": False}}))
    assert "its canonical URL" in done.report["/3"]["reason"]


def test_reextraction_and_new_pages_use_the_stored_template(site, tmp_path):
    site.pages, config = blog(12), config_for(site)
    crawl(config)
    site.pages = blog(13)
    assert crawl(config).counts == {"new": 1, "unchanged": 12}
    site.hits.clear()
    config |= {"features": {"markdown": {"enabled": False}}}
    assert scrapix("reextract", "-f", save(tmp_path, config)).returncode == 0
    assert contents(indexed(config)) == texts(13) and not site.hits


def test_a_wall_is_not_learnt_and_a_redesign_is(site):
    site.pages, config = blog(20), config_for(site)
    crawl(config)
    wall = "<div class='x'><h1>Checking your browser</h1><p>Ray {}. " + sentences("wall")
    site.pages = {path: wall.format(n) for n, path in enumerate(site.pages)}
    night = Crawled(config)
    assert night.error and contents(night.documents) == texts(20)
    site.pages = blog(20)
    assert crawl(config).status["documents_sent"] == 0

    site.pages = blog(20, theme="z", banner=sentences("banner", 2))
    redesigned = crawl(config)
    assert contents(redesigned.documents) == texts(20) and "removed" not in redesigned.counts


def test_a_notice_that_every_page_gains_writes_nothing(site):
    site.pages, config = blog(45), config_for(site)
    crawl(config)
    site.pages = blog(45, banner=f"{BANNER}</p><p>{WARNING}")
    again = crawl(config)
    assert contents(again.documents) == texts(45) and again.status["documents_sent"] == 0


def test_an_adaptive_recrawl_notices_a_redesign(site, monkeypatch):
    monkeypatch.setattr("scrapix_scrapy.worker.leader.due.MIN_SAMPLE", 3)
    monkeypatch.setattr("scrapix_scrapy.worker.leader.due._MOST_CHANGED", 2)
    site.pages, config = blog(60), config_for(site, recrawl={"strategy": "adaptive"})
    crawl(config)
    site.hits.clear()
    assert crawl(config).status["documents_sent"] == 0 and len(site.page_hits) < 10

    site.pages = blog(60, theme="z", banner=sentences("banner", 2))
    site.hits.clear()
    assert contents(crawl(config).documents) == texts(60)
    assert Counter(hit.path for hit in site.page_hits) == dict.fromkeys(site.pages, 1)
    site.hits.clear()
    assert crawl(config).status["documents_sent"] == 0 and len(site.page_hits) < 10


def test_a_refresh_uses_the_stored_template(site, tmp_path):
    site.pages, config = blog(12), config_for(site)
    crawl(config)
    site.pages["/3"] = themed(3, article(3) + f"<p>{WARNING}</p>")
    assert scrapix("crawl", "-f", save(tmp_path, config), "--only", site / "/3").returncode == 0
    assert contents(indexed(config)) == texts(12) | {"/3": f"{text(3)} {WARNING}"}


def test_a_section_may_have_a_selector_or_no_template(site):
    site.pages = blog(12)
    sections = [
        {"match": [site / "/3"], "content": {"selector": ".at p"}},
        {"match": [site / "/4"], **ALONE},
    ]
    found = contents(crawl(config_for(site, sections=sections)).documents)
    assert BANNER in found["/4"]
    assert found == texts(12) | {"/3": BANNER, "/4": found["/4"]}


def test_the_first_template_removes_nothing_from_an_index(site):
    # These differ only in what the template removes.
    twins = {f"/{n}": themed(5, banner=f"{BANNER}</p><p>{n}") for n in range(30, 45)}
    site.pages = blog(45) | twins
    keys = {"features": {"dedup": {"enabled": False}}}
    before = crawl(config_for(site, **ALONE, **keys))
    assert all(BANNER in each["content"] for each in before.documents)
    after = crawl(config_for(site))
    assert after.counts == {"changed": 45}
    assert not any(BANNER in each["content"] for each in after.documents)


def test_a_killed_worker_loses_no_deferred_page(site, tmp_path):
    site.pages, config = blog(12), config_for(site)
    last = hold(site, "/11")
    with Fleet(tmp_path) as fleet:
        worker = fleet.scrapy(config, {"SCRAPIX_FLUSH_SECONDS": 0.1})
        last.wait_until_asked()
        wait_until(lambda: len(site.page_hits) >= 12)
        kill(worker)
    last.release()
    assert contents(crawl(config).documents) == texts(12)


def test_a_soft_404_is_known_with_and_without_the_template(site):
    missing = [f"/missing-{n}" for n in range(4)]
    site.pages = blog(60) | {
        "/1": themed(1, links=missing[:2]),
        "/59": themed(59, links=missing[2:]),
    }
    site.fallback = Reply(themed(1000, "<p>There is no such page.</p>"))
    assert contents(crawl(config_for(site)).documents) == texts(60)


def test_the_report_names_a_page_that_is_cut_heavily(site):
    terms = "".join(f"<p>We use cookies. {sentences(n, 2)}</p>" for n in range(25))
    site.pages = {"/": NEWS.replace("</body>", f"<div class='cookie-consent modal'>{terms}</div>")}
    done = crawl(config_for(site, max_depth=0))
    assert done.report["/"]["reason"].startswith("kept only ")
    assert "Cut heavily (1)" in scrapix("report", done.status["job_id"]).stdout
