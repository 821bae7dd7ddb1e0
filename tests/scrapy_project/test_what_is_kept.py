"""What the archive and the state keep of a spider's pages, and what re-extraction makes of it."""

import gzip
import json

import pytest

from scrapix_scrapy.stores.ledger import Ledger
from scrapix_scrapy.worker.fetch.credentials import hide_passwords
from tests.scrapy_project.test_any_spider import SCHEDULER, TITLES, printed
from tests.support.fleet import open_state
from tests.support.running import ask, indexed
from tests.support.site import Reply, html, tree


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        ("user=ann&password=p%26w&passengers=2", "user=ann&password=***&passengers=2"),
        ("user%5Bpassword%5D=a&pw=b&ski_pass=c", "user%5Bpassword%5D=***&pw=***&ski_pass=c"),
        ('{"a": {"newPassword" : "x\\"y"}, "b": "c"}', '{"a": {"newPassword" : "***"}, "b": "c"}'),
        ('["password", "q"]', '["password", "q"]'),
        ("q=password&password=", "q=password&password="),
    ],
)
def test_passwords_are_known_by_the_names_of_their_fields(body, kept):
    assert hide_passwords(body) == kept


def test_cookies_and_passwords_do_not_outlive_the_job(site, project, state_dir):
    code = f"""
        class Signing:
            def process_request(self, request):
                request.headers["X-Api-Key"] = "s3cret-key"

        class Own(scrapy.Spider):
            name = "own"
            custom_settings = {{"DOWNLOADER_MIDDLEWARES": {{Signing: 1}}, "RETRY_ENABLED": False}}

            async def start(self):
                for url in ({site / "good"!r}, {site / "bad"!r}):
                    yield scrapy.FormRequest(url, formdata={{"password": "s3cret-password"}})
                    yield scrapy.Request(url, cookies={{"id": "s3cret-cookie"}})
                proxy = {site.url!r}.replace("//", "//ann:s3cret-proxy@")
                meta = {{"proxy": proxy, "http_user": "ann", "http_pass": "s3cret-basic"}}
                yield scrapy.Request({site / "proxied"!r}, meta=meta)

            def parse(self, response):
                print(response.url)
                yield {{}}
    """
    site.pages = {"/good": html("Good"), "/bad": Reply(status=503)}
    crawl = project(code, **SCHEDULER, HTTPERROR_ALLOWED_CODES=[404])
    assert printed(crawl("own")) == ["/good", "/good", "/proxied"]
    archived = b"".join(gzip.decompress(it.read_bytes()) for it in state_dir.rglob("*.warc.gz"))
    assert archived.count(b"WARC-Type: response") == 3 and b"s3cret" not in archived
    with open_state() as state:
        (job,) = state.jobs()
        kept = repr([*job.frontier.outcomes(), *Ledger(state.store, job.record.site).scan()])
    assert kept.count("password=***") == 2
    assert "s3cret-password" not in kept and "s3cret-cookie" not in kept
    assert "s3cret" not in json.dumps([ask("report", job.id, "--all"), ask("status", job.id)])

    site.hits.clear()
    site.pages["/bad"] = html("Back")
    result = crawl("own", "-aretry_failed=1")
    assert [(hit.method, hit.path) for hit in site.hits] == [("GET", "/bad")]
    assert "its password was not kept" in result.stderr


@pytest.mark.parametrize(
    ("base", "mark", "method"),
    [("scrapy.Spider", "", "parse"), ("ScrapixSpider", "@page('/*')", "product")],
)
def test_a_page_whose_callback_raised_is_re_extracted_once_that_is_corrected(
    site, project, base, mark, method
):
    code = f"""
        class Own({base}):
            name = "own"
            start_urls = [{site / "p1"!r}]
            config = {{"start_urls": start_urls}}

            {mark}
            def {method}(self, response):
                yield {{"title": response.css("SELECTOR::text")[0].get()}}
    """
    site.pages = {"/p1": html("One")}
    assert project(code.replace("SELECTOR", "blink"), **SCHEDULER)("own").returncode == 1
    site.hits.clear()
    result = project(code.replace("SELECTOR", "head title"), **SCHEDULER)("own", "-areextract=1")
    assert result.returncode == 0 and not site.hits, result.stderr
    assert [each["title"] for each in indexed({"start_urls": [site / "p1"]})] == ["One"]


def test_re_extraction_keeps_the_documents_of_requests_that_could_not_be_stored(site, project):
    code = f"""
        class Own(scrapy.Spider):
            name = "own"
            start_urls = [{site / "p1"!r}, {site / "p2"!r}]
            config = {{"start_urls": [{site.url!r}]}}

            def parse(self, response):
                if response.url.endswith("p1"):
                    yield response.follow("/p3", lambda page: {{"url": page.url, "title": "Far"}})
                else:
                    yield {{"title": "Near"}}
    """
    site.pages = tree(4)
    crawl = project(code, **SCHEDULER)
    assert crawl("own").returncode == 0
    assert "missing from this re-extraction" in crawl("own", "-areextract=1").stderr
    assert sorted(each["title"] for each in indexed({"start_urls": [site.url]})) == ["Far", "Near"]


def test_a_page_goes_to_its_own_rule_after_another_was_put_before_it(site, project):
    code = f"""
        from scrapy.linkextractors import LinkExtractor
        from scrapy.spiders import CrawlSpider, Rule

        class Own(CrawlSpider):
            name = "own"
            start_urls = [{site / "/"!r}]
            rules = [ADDED Rule(LinkExtractor(), "product")]

            def product(self, response):
                print(response.url)
    """
    site.pages = tree(2)
    assert printed(project(code.replace("ADDED", ""), **SCHEDULER)("own")) == ["/p1"]
    edited = project(code.replace("ADDED", 'Rule(LinkExtractor("/list")),'), **SCHEDULER)
    assert printed(edited("own", "-areextract=1")) == ["/p1"]


def test_a_run_says_that_the_archive_has_pages_of_earlier_runs(site, project):
    crawl = project(TITLES.format(url=site / "/"), **SCHEDULER)
    site.pages = tree(3)
    assert "did not ask for" not in crawl("own").stderr
    site.pages["/"] = html("Home", "/p1")
    assert "Archived pages that this run did not ask for: 1." in crawl("own").stderr


def test_a_redis_spider_is_re_extracted_with_no_wait_for_its_key(
    site, project, on_redis, redis_server
):
    code = """
        from scrapy_redis.spiders import RedisSpider

        class Own(RedisSpider):
            name = "own"

            def parse(self, response):
                print(response.url)
                yield {}
    """
    site.pages = tree(3)
    crawl = project(code, **SCHEDULER, REDIS_PARAMS={"url": redis_server.url})
    on_redis.rpush("own:start_urls", site / "p1")
    first = crawl("own", "-sMAX_IDLE_TIME_BEFORE_CLOSE=1")
    assert printed(first) == ["/p1"] and "does not read the variable REDIS_URL" in first.stderr
    on_redis.rpush("own:start_urls", site / "p2")
    assert printed(crawl("own", "-areextract=1")) == ["/p1"]
    assert on_redis.llen("own:start_urls") == 1
