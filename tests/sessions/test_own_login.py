"""Spiders of a project, logged in by their own requests or by `auth.form`."""

import json

import pytest

from tests.sessions.members import Members
from tests.support.fleet import exit_code, hold, kill
from tests.support.site import Reply, html, tree

AS_JOB = ("-s", "SCHEDULER=scrapix_scrapy.scheduler.FrontierScheduler")
each_base = pytest.mark.parametrize("base", ["Spider", "ScrapixSpider"])

SPIDER = """
from scrapy import FormRequest, Request, Spider
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware

from scrapix_scrapy import ScrapixSpider


class Signed(CookiesMiddleware):
    def process_request(self, request):
        super().process_request(request)
        request.headers["X-Signed"] = request.headers.get("Cookie", "none")


class Shop(BASE):
    name = "shop"
    config = {"start_urls": [SITE]}
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {CookiesMiddleware: None, Signed: 700}}

    async def start(self):
        for jar, user in enumerate(("ann", "bob")):
            yield FormRequest(
                SITE + "login", formdata={"user": user}, meta={"cookiejar": jar}, callback=self.home
            )

    def home(self, response):
        jar = response.meta["cookiejar"]
        yield Request(f"{SITE}orders{jar}", meta={"cookiejar": jar}, callback=self.orders)

    def orders(self, response):
        yield {"title": response.url}
"""
FOLLOWER = """
from scrapy import Request, Spider

from scrapix_scrapy import ScrapixSpider


class Follower(BASE):
    name = "follower"
    config = CONFIG
    custom_settings = {"ROBOTSTXT_OBEY": True}

    async def start(self):
        yield Request(CONFIG["start_urls"][0])

    def parse(self, response):
        yield {"url": response.url, "title": response.css("title::text").get()}
        yield from response.follow_all(css="a", errback=self.failed)

    def failed(self, failure):
        yield {"url": failure.request.url, "title": "errback"}
"""


@each_base
def test_each_jar_is_still_logged_in_after_a_kill(site, fleet, tmp_path, stored_cookies, base):
    site.pages = {
        "/login": lambda hit: Reply(html("In"), headers={"Set-Cookie": hit.body.decode()}),
        "/orders0": html("Ann"),
        "/orders1": html("Bob"),
    }
    held = [hold(site, path) for path in ("/orders0", "/orders1")]
    spider = tmp_path / "shop.py"
    spider.write_text(f"SITE = {site / '/'!r}\n{SPIDER.replace('BASE', base)}")
    first = fleet.start("scrapy", "runspider", spider, *AS_JOB)
    for page in held:
        page.wait_until_asked()
    kill(first)
    site.hits.clear()
    site.pages["/login"] = html("In")
    for page in held:
        page.release()
    assert exit_code(fleet.start("scrapy", "runspider", spider, *AS_JOB)) == 0
    sent = {hit.path: hit.headers["X-Signed"] for hit in site.hits if "orders" in hit.path}
    assert sent == {"/orders0": "user=ann", "/orders1": "user=bob"}
    assert stored_cookies() == b""


@each_base
def test_a_spiders_callbacks_see_nothing_of_an_expired_session(site, fleet, tmp_path, base):
    members = Members(site, tree(8))
    members.expire_at = {"/p1"}
    site.pages["/robots.txt"] = Reply("User-agent: *\nDisallow: /login", content_type="text/plain")
    spider, feed = tmp_path / "follower.py", tmp_path / "items.json"
    spider.write_text(f"CONFIG = {members.config()!r}\n{FOLLOWER.replace('BASE', base)}")
    worker = fleet.start("scrapy", "runspider", spider, "-O", feed, *AS_JOB)
    assert exit_code(worker) == 0, worker.log.read_text()
    titles = sorted(item["title"] for item in json.loads(feed.read_text()))
    assert titles == [f"Page {number}" for number in range(8)] and members.logins == 2
