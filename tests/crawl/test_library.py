import asyncio
from contextlib import aclosing

import pytest
from scrapy.exceptions import DropItem

from scrapix_scrapy import ConfigError, ScrapixError, crawl, crawl_documents
from tests.support.running import ask, config_for, path_of, run
from tests.support.site import tree


def test_crawl_takes_callbacks_and_works_twice_and_inside_a_loop(site):
    site.pages, seen = tree(3), []
    result = crawl(site.url, extract=lambda html, url: {"size": len(html)}, progress=seen.append)
    assert [each["size"] for each in result.documents()] != []
    assert seen[-1]["status"] == result.status["status"] == "completed"

    async def inside_a_loop():
        return crawl(site.url, extract=lambda html, url: {"from": url})

    documents = list(asyncio.run(inside_a_loop()).documents())
    assert [each["from"] for each in documents] == [each["url"] for each in documents]
    assert not any("size" in each for each in documents)


FORKS_AFTER_A_CRAWL = """
import multiprocessing, sys, scrapix_scrapy
scrapix_scrapy.crawl(sys.argv[1])
fork = multiprocessing.get_context("fork")
child = fork.Process(target=scrapix_scrapy.crawl, args=sys.argv[1:], daemon=True)
child.start()
child.join(60)
print(child.exitcode, scrapix_scrapy.crawl(sys.argv[1]).status["pages"]["unchanged"])
"""


def test_a_process_forked_after_a_crawl_is_told_why_it_cannot_crawl(site):
    site.pages = tree(3)
    done = run("python", "-c", FORKS_AFTER_A_CRAWL, site.url)
    assert done.stdout == "1 3\n"
    assert "ScrapixError: this process was forked after Scrapy had started" in done.stderr


def test_the_iterator_gives_new_and_unchanged_pages_alike(site):
    async def urls(**options):
        return sorted([each["url"] async for each in crawl_documents(config_for(site), **options)])

    site.pages = tree(6)
    assert asyncio.run(urls()) == asyncio.run(urls()) == sorted(site / path for path in site.pages)
    assert asyncio.run(urls(changes_only=True)) == []


def test_a_reader_that_stops_holds_the_crawl_back_and_leaves_it_ready_to_resume(site):
    async def read_one():
        async with aclosing(crawl_documents(site.url)) as documents:
            await anext(documents)
            asked = -1
            while asked < 200 or asked != len(site.hits):
                asked = len(site.hits)
                await asyncio.sleep(1)

    site.pages = tree(600)
    asyncio.run(read_one())
    [job] = ask("jobs")
    assert job["status"] == "interrupted"
    assert crawl(site.url).status["job_id"] == job["job_id"]
    assert sorted(site.asked) == sorted(site.pages)


def test_failures_are_raised(site):
    with pytest.raises(ConfigError, match="max_pages"):
        crawl(config_for(site, max_pages=-1))
    with pytest.raises(ScrapixError, match="HTTP 404"):
        crawl(site.url)


def test_crawl_awaits_async_callbacks(site):
    site.pages, seen = tree(2), []

    async def extract(html, url):
        await asyncio.sleep(0)
        return None if path_of(url) == "/" else {"tag": "ours"}

    async def progress(status):
        await asyncio.sleep(0)
        seen.append(status["status"])

    documents = crawl(site.url, extract=extract, progress=progress).documents()
    assert {path_of(d["url"]): d.get("tag") for d in documents} == {"/": None, "/p1": "ours"}
    assert seen[-1] == "completed"


def test_the_iterator_awaits_async_callbacks_on_the_caller_s_loop(site):
    site.pages, loops = tree(2), []

    async def note_loop(*_):
        loops.append(asyncio.get_running_loop())
        return {"tag": "ours"}

    async def read():
        documents = crawl_documents(site.url, extract=note_loop, progress=note_loop)
        assert [each["tag"] async for each in documents] == ["ours"] * 2
        assert len(loops) > 2 and set(loops) == {asyncio.get_running_loop()}

    asyncio.run(read())


def test_extract_skips_a_page_by_raising_drop_item(site):
    def extract(html, url):
        if path_of(url) == "/":
            raise DropItem("a list of links")

    site.pages = tree(6)
    crawl(site.url)
    result = crawl(site.url, extract=extract)
    assert {path_of(each["url"]) for each in result.documents()} == set(site.pages) - {"/"}
    assert result.status["pages"]["failed"] == 0


@pytest.mark.parametrize(
    ("extract", "cause"),
    [(lambda *_: 1 / 0, "2 raised .* ZeroDivisionError"), (lambda *_: "x", "gave a str")],
)
def test_a_crawl_in_which_every_page_fails_raises(site, extract, cause):
    site.pages = tree(2)
    with pytest.raises(ScrapixError, match=cause):
        crawl(site.url, extract=extract)
