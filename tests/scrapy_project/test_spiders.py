import json

from tests.support.running import ask, config_for, indexed, path_of, run
from tests.support.site import Reply, html, redirect, tree


def reasons():
    rows = ask("report", ask("jobs")[0]["job_id"])["urls"]
    return {path_of(row["url"]): row.get("reason", "") for row in rows}


def test_what_cannot_be_queued_or_indexed_fails_its_page_with_the_cause(site, project):
    crawl = project(
        """
        import asyncio, datetime

        class Own(ScrapixSpider):
            name = "own"

            @page("/object")
            def carries(self, response):
                yield response.follow("/x", cb_kwargs={"when": datetime.date.today})

            @page("/lambda")
            def anonymous(self, response):
                yield response.follow("/x", lambda response: None)

            @page("/file")
            def local(self, response):
                yield scrapy.Request("file:///etc/hostname")

            @page("/raises")
            def raises(self, response):
                yield {"title": "half done"}
                raise KeyError("price")

            @page("/twice")
            def twice(self, response):
                return [{"title": "one"}, {"title": "two"}]

            @page("/bytes")
            def binary(self, response):
                return {"title": b"raw"}

            @page("/hangs")
            async def hangs(self, response):
                await asyncio.sleep(1000)
        """,
        SCRAPIX_PAGE_SECONDS=3,
    )
    causes = {
        "/object": "cb_kwargs['when'], a builtin_function",
        "/lambda": "must be methods of the spider",
        "/file": "only http and https",
        "/raises": "KeyError: 'price'",
        "/twice": "give each a `key`",
        "/bytes": "not JSON",
        "/hangs": "took over 3 s",
    }
    site.pages = {"/": html("Home", *causes)} | {path: html(path) for path in causes}
    result = crawl("own", f"-aurl={site.url}")
    assert result.returncode == 1 and "7 of 8 pages failed" in result.stderr
    found = reasons()
    assert {path: found[path] for path, cause in causes.items() if cause not in found[path]} == {}
    assert [each["title"] for each in indexed(config_for(site))] == ["Home"]


def test_own_start_requests_headers_xml_item_classes_and_errbacks(site, other_site, project):
    crawl = project(
        f"""
        import dataclasses

        @dataclasses.dataclass
        class Entry:
            key: str
            title: str

        class Own(ScrapixSpider):
            name = "own"
            config = {config_for(site)!r}

            async def start(self):
                yield scrapy.FormRequest({site / "login"!r}, self.entered, formdata={{"a": "1"}})

            def entered(self, response):
                yield response.follow("/gone", errback=self.fall_back)
                yield response.follow({other_site / "x"!r})

            def fall_back(self, failure):
                carried = {{"meta": {{"from": failure.request.url}}, "headers": {{"X-Key": "k"}}}}
                yield scrapy.Request({site / "old"!r}, self.feed, **carried)

            def feed(self, response):
                for title in response.xpath("//entry/text()").getall():
                    yield Entry(title, title + " " + response.meta["from"])
        """
    )
    site.pages = {
        "/login": html("In"),
        "/old": redirect("/feed"),
        "/feed": Reply("<feed><entry>a</entry><entry>b</entry></feed>", content_type="text/xml"),
    }
    assert crawl("own").returncode == 0
    titles = sorted(each["title"] for each in indexed(config_for(site)))
    assert titles == [f"{name} {site / 'gone'}" for name in "ab"]
    assert (site.page_hits[0].method, site.page_hits[0].body) == ("POST", b"a=1")
    assert site.page_hits[-1].headers["X-Key"] == "k"
    assert other_site.hits == []


def test_a_spider_can_subclass_the_converter_and_a_parser_crash_costs_one_page(site, project):
    crawl = project(
        """
        import os, time

        class Shouting(MarkdownConverter):
            def convert_b(self, el, text, parent_tags):
                if text == "crash":
                    os._exit(1)
                if text == "hang":
                    time.sleep(1000)
                return text.upper()

        class Own(ScrapixSpider):
            name = "own"
            markdown_converter = Shouting
        """,
        SCRAPIX_PAGE_SECONDS=3,
    )
    site.pages = {f"/{word}": html(word, text=f"<b>{word}</b>") for word in ("crash", "hang", "ok")}
    site.pages["/"] = html("Home", *site.pages, text="a <b>word</b>")
    assert crawl("own", f"-aurl={site.url}").returncode == 0
    assert [each["markdown"].strip() for each in indexed(config_for(site))] == ["a WORD", "OK"]
    assert reasons()["/crash"] == "crashed the parser"
    assert reasons()["/hang"] == "took over 3 s to parse"


def test_the_users_settings_and_pipelines_win(site, project, state_dir):
    crawl = project(
        """
        class Tagging:
            def process_item(self, item):
                if item["title"] == "Page 1":
                    raise scrapy.exceptions.DropItem("not wanted")
                return {**item, "tag": "ours"}
        """,
        ITEM_PIPELINES={"own.Tagging": 300, "scrapix_scrapy.pipelines.ArchivePipeline": None},
        USER_AGENT="Mine/1",
        ROBOTSTXT_OBEY=True,
        SCHEDULER="scrapy_redis.scheduler.Scheduler",
    )
    site.pages = tree(3)
    result = crawl("site", f"-aurl={site.url}")
    assert result.returncode == 0
    assert "Warning" not in result.stderr
    assert [each["tag"] for each in indexed(config_for(site))] == ["ours"] * 2
    assert {hit.headers["User-Agent"] for hit in site.hits} == {"Mine/1"}
    assert not list(state_dir.rglob("*.warc.gz"))


def test_this_project_opens_no_listener_and_its_exit_code_tells_how_the_job_went(site):
    site.pages = tree(1)
    result = run("scrapy", "crawl", "site", "-a", f"config={json.dumps(config_for(site))}")
    assert result.returncode == 0
    assert "listening" not in result.stderr.lower()
    for arguments, code, cause in [
        ([f"-aurl={site / 'missing/'}"], 1, "no start URL could be fetched"),
        ([], 3, "-a config=FILE"),
        ([f"-aurl={site.url}", "-afresh=maybe"], 3, "fresh:"),
        ([f"-aurl={site.url}", "-amax_pages=0"], 3, "max_pages:"),
    ]:
        result = run("scrapy", "crawl", "site", *arguments)
        assert result.returncode == code
        [error] = [line for line in result.stderr.splitlines() if "ERROR:" in line]
        assert cause in error
        assert "Traceback" not in result.stderr
