"""Spiders that know nothing of Scrapix, over several runs. tests/habits compares single runs."""

import json
from collections import Counter

import pytest

from tests.support.running import ask, indexed, path_of, start, wait_until
from tests.support.site import Reply, html, redirect, tree

SCHEDULER = {"SCHEDULER": "scrapix_scrapy.scheduler.FrontierScheduler", "LOG_LEVEL": "INFO"}
TITLES = """
    class Titles(scrapy.Spider):
        name = "own"
        start_urls = [{url!r}]

        def parse(self, response):
            print(response.url, flush=True)
            yield {{"link": response.url, "title": response.css("title::text").get()}}
            yield from response.follow_all(css="a")
"""


def printed(result):
    assert result.returncode == 0, result.stderr
    return sorted(map(path_of, result.stdout.split()))


def test_a_killed_spider_goes_on_with_its_session_and_its_feed(site, project, tmp_path, back_end):
    code = f"""
        from scrapy.linkextractors import LinkExtractor
        from scrapy.spiders import CrawlSpider, Rule

        class Own(CrawlSpider):
            name = "own"
            rules = [Rule(LinkExtractor(), "product", follow=True)]

            async def start(self):
                yield scrapy.Request({site / "login"!r}, method="POST", dont_filter=True)

            def product(self, response):
                yield {{"url": response.url}}
    """
    crawl = project(code, **SCHEDULER, CONCURRENT_REQUESTS=2, SCRAPIX_FLUSH_SECONDS=0.01)
    pages = tree(60)

    def members_only(hit):
        return Reply(pages[hit.path], wait=0.03) if hit.headers["Cookie"] else Reply(status=403)

    site.pages = dict.fromkeys(pages, members_only)
    site.pages["/login"] = Reply(status=302, headers={"Location": "/", "Set-Cookie": "s=1"})
    with start("scrapy", "crawl", "own", "-o", "items.jsonl", cwd=tmp_path) as process:
        wait_until(lambda: len(site.hits) > 25 and ask("jobs")[0]["pages"]["redirected"])
        process.kill()
    resumed = crawl("own", "-o", "items.jsonl")
    assert resumed.returncode == 0 and "Resuming job" in resumed.stderr
    rows = map(json.loads, (tmp_path / "items.jsonl").read_text().splitlines())
    assert {path_of(row["url"]) for row in rows} == pages.keys() - {"/"}
    assert Counter(site.asked)["/login"] == 1
    assert [job["status"] for job in ask("jobs")] == ["completed"]


def test_a_spider_with_no_config_is_archived_and_can_be_read_again(site, project, state_dir):
    site.pages = tree(4) | {"/p1": redirect("/moved"), "/moved": html("Moved")}
    crawl = project(TITLES.format(url=site / "/"), **SCHEDULER)
    result = crawl("own")
    first = printed(result)
    assert "Resuming job" not in result.stderr
    assert first == ["/", "/moved", "/p2", "/p3"] and not list(state_dir.glob("indexes/*"))
    site.hits.clear()
    assert printed(crawl("own", "-areextract=1")) == first and not site.hits


def test_with_a_config_its_items_are_indexed_and_kept_in_step(site, project):
    config = {"start_urls": [site.url], "index_uid": "shop"}
    crawl = project(TITLES.format(url=site / "/"), **SCHEDULER, SCRAPIX_CONFIG=config)
    site.pages = tree(4)
    printed(crawl("own"))
    site.pages = {"/": html("Home", "/p1"), "/p1": html("Edited"), "/p2": html("Unlinked")}
    assert printed(crawl("own")) == ["/", "/p1"]
    titles = {path_of(each["url"]): each["title"] for each in indexed(config)}
    assert titles == {"/": "Home", "/p1": "Edited", "/p2": "Page 2"}


@pytest.mark.parametrize("path", ["/gone", "/long"], ids=["HTTP error", "download error"])
def test_an_item_from_an_errback_is_not_indexed_and_a_warning_says_so(site, project, path):
    code = f"""
        class Own(scrapy.Spider):
            name = "own"
            start_urls = [{site.url!r}]

            def parse(self, response):
                small, any_status = {{"download_maxsize": 500}}, {{"handle_httpstatus_all": True}}
                yield response.follow({path!r}, errback=self.failed, meta=small)
                yield response.follow("/allowed", self.row, errback=self.failed, meta=any_status)

            def row(self, response):
                yield {{"title": "From a callback"}}

            def failed(self, failure):
                yield {{"title": "From an errback"}}
    """
    site.pages = {"/": html("Home"), "/long": "word " * 1000}
    config = {"start_urls": [site.url]}
    result = project(code, **SCHEDULER, SCRAPIX_CONFIG=config, RETRY_TIMES=0)("own")
    assert result.stderr.count("An item from the errback of") == 1
    assert f"errback of {site / path[1:]} is not indexed" in result.stderr
    assert [each["title"] for each in indexed(config)] == ["From a callback"]


def test_a_project_names_an_index_class_of_its_own(site, project):
    code = """
    from scrapix_scrapy.stores.index.sqlite.index import SqliteIndex

    class Printing(SqliteIndex):
        def write(self, documents):
            print(*(each["url"] for each in documents), flush=True)
            return super().write(documents)
    """
    site.pages = tree(3)
    config = {"start_urls": [site.url], "index_backend": {"name": "printing"}}
    titles = TITLES.format(url=site / "/").replace("print(response.url, flush=True)", "")
    indexes = {"printing": "own.Printing"}
    crawl = project(code + titles, **SCHEDULER, SCRAPIX_CONFIG=config, SCRAPIX_INDEXES=indexes)
    assert printed(crawl("own")) == ["/", "/p1", "/p2"]


def test_a_post_of_the_last_run_is_not_made_again_and_start_items_are_indexed(site, project):
    code = f"""
        class Own(ScrapixSpider):
            name = "own"
            config = {{"start_urls": [{site.url!r}]}}

            async def start(self):
                yield {{"url": {site / "about"!r}, "title": "From start"}}
                yield scrapy.Request({site / "cursor"!r}, self.ask)

            def ask(self, response):
                yield response.follow("/api", self.rows, method="POST", body=response.text)

            def rows(self, response):
                yield {{"key": "1", "title": "Row"}}
    """
    crawl = project(code)
    for cursor in "ab":
        site.pages = {"/cursor": cursor, "/api": "rows"}
        assert crawl("own").returncode == 0
    assert [hit.body for hit in site.hits if hit.method == "POST"] == [b"a", b"b"]
    assert [each["title"] for each in indexed({"start_urls": [site.url]})] == ["From start", "Row"]


@pytest.mark.parametrize(
    ("settings", "code", "status"),
    [({}, 0, "completed"), ({"SCHEDULER_PERSIST": True}, 1, "interrupted")],
)
def test_closing_early_ends_the_job_unless_the_queue_persists(
    site, project, settings, code, status
):
    site.pages = tree(200)
    limits = {"CLOSESPIDER_ITEMCOUNT": 3, "CONCURRENT_REQUESTS": 1}
    result = project(TITLES.format(url=site / "/"), **SCHEDULER, **limits, **settings)("own")
    assert (result.returncode, ask("jobs")[0]["status"]) == (code, status)


def test_flush_on_start_drops_the_unfinished_job(site, project):
    site.pages = tree(30)
    crawl = project(TITLES.format(url=site / "/"), **SCHEDULER, SCHEDULER_PERSIST=True)
    crawl("own", "-sCLOSESPIDER_ITEMCOUNT=2", "-sCONCURRENT_REQUESTS=1")
    assert printed(crawl("own", "-sSCHEDULER_FLUSH_ON_START=1")) == sorted(site.pages)


def test_a_redis_spider_makes_each_pushed_entry_once_on_two_nodes(
    site, project, tmp_path, on_redis, redis_server
):
    code = f"""
        from scrapy_redis.spiders import RedisSpider

        class Own(RedisSpider):
            name = "own"
            redis_key = "todo"

            def make_request_from_data(self, data):
                return scrapy.Request({site / "p"!r} + str(int(data)), dont_filter=True)

            def parse(self, response):
                yield {{"url": response.url}}
    """
    project(code, **SCHEDULER, REDIS_URL=redis_server.url, MAX_IDLE_TIME_BEFORE_CLOSE=0)
    site.pages = tree(41)
    nodes = [start("scrapy", "crawl", "own", cwd=tmp_path) for _ in range(2)]
    try:
        wait_until(lambda: any(job["workers"] == 2 for job in ask("jobs")))
        on_redis.rpush("todo", "not a number", *range(1, 41))
        wait_until(lambda: ask("jobs")[0]["pages_crawled"] == 40)
        on_redis.rpush("todo", 1)
        wait_until(lambda: ask("jobs")[0]["pages_crawled"] == 41)
    finally:
        for node in nodes:
            node.terminate()
        logs = "".join(node.communicate()[1] for node in nodes)
    assert Counter(site.asked) == Counter(["/p1", *(f"/p{n}" for n in range(1, 41))])
    assert not on_redis.exists("todo") and logs.count("Dropped b'not a number'") == 1


def test_settings_that_a_job_cannot_honour_are_named_at_start_up(site, project, tmp_path):
    site.pages = tree(1)
    unused = {"JOBDIR": str(tmp_path / "job"), "SCHEDULER_SERIALIZER": "json"}
    config = {"url_patterns": {"exclude": ["/p1"]}}
    crawl = project(TITLES.format(url=site / "/"), **SCHEDULER, **unused, SCRAPIX_CONFIG=config)
    warnings = [line for line in crawl("own").stderr.splitlines() if "WARNING" in line]
    assert [sum(name in line for line in warnings) for name in (*unused, *config)] == [1, 1, 1]
