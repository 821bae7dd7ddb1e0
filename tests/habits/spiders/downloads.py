"""The settings and meta keys of Scrapy's own middlewares."""

import gzip

from scrapy import Request
from scrapy.downloadermiddlewares.retry import get_retry_request

from scrapix_scrapy.config.environment import Environment
from tests.habits.habit import FollowsLinks, Habit, chain, linked
from tests.support.site import Reply, html, in_turn, redirect


def home_and(reply, **others):
    """The home page links to /a, which gives `reply`."""
    return staticmethod(lambda: linked("/a") | {"/a": reply, "/b": html("B"), **others})


class NotFound(FollowsLinks):
    pages = home_and(Reply("gone", 404))
    expected_items = 1
    evidence = "HttpError"


class NotFoundWithoutErrback(NotFound):
    failed = None
    expected_items = 1
    evidence = "httperror/response_ignored_status_count/404"


class StatusListAttribute(NotFound):
    handle_httpstatus_list = [404]
    expected_items = 2
    evidence = ""


class StatusListMeta(NotFound):
    link_meta = {"handle_httpstatus_list": [404]}
    expected_items = 2
    evidence = ""


class AllowedCodes(NotFound):
    custom_settings = {"HTTPERROR_ALLOWED_CODES": [404]}
    expected_items = 2
    evidence = ""


class StatusAllMeta(FollowsLinks):
    pages = home_and(redirect("/b"))
    link_meta = {"handle_httpstatus_all": True}
    expected_items = 2
    evidence = '"status": "301"'


class Redirects(FollowsLinks):
    pages = home_and(redirect("/c"), **{"/c": redirect("/b", 302)})
    shown_meta = ("redirect_urls", "redirect_reasons", "redirect_times", "depth")
    expected_items = 2
    evidence = "[301, 302]"


class DontRedirect(FollowsLinks):
    pages = home_and(redirect("/b"))
    link_meta = {"dont_redirect": True}
    expected_items = 1
    evidence = "HttpError"


class RedirectsDisabled(DontRedirect):
    link_meta = {}
    custom_settings = {"REDIRECT_ENABLED": False}
    expected_items = 1


class RedirectLimit(FollowsLinks):
    pages = home_and(redirect("/c"), **{"/c": redirect("/b")})
    custom_settings = {"REDIRECT_MAX_TIMES": 1}
    expected_items = 1
    evidence = "IgnoreRequest"


class RedirectToSeenPage(Habit):
    pages = home_and(redirect("/b"))
    expected_items = 1
    evidence = "dupefilter/filtered"

    def parse(self, response):
        yield response.follow("/b", self.then)

    def then(self, response):
        yield self.record(response)
        yield response.follow("/a", self.leaf)


class RedirectKeepsPost(Habit):
    pages = home_and(redirect("/b", 307))
    expected_items = 1
    evidence = "POST /b"

    def parse(self, response):
        yield response.follow("/a", self.leaf, method="POST", body="sent")


class MetaRefresh(FollowsLinks):
    pages = home_and(html("A", head='<meta http-equiv="refresh" content="0; url=/b">'))
    shown_meta = ("redirect_reasons",)
    expected_items = 2
    evidence = "meta refresh"


class RetrySucceeds(FollowsLinks):
    pages = staticmethod(lambda: linked("/a") | {"/a": in_turn(Reply(status=503), html("A"))})
    shown_meta = ("retry_times",)
    expected_items = 2
    evidence = '"retry/count": 1'


class RetriesRunOut(FollowsLinks):
    pages = home_and(Reply(status=500))
    custom_settings = {"RETRY_TIMES": 1}
    expected_items = 1
    evidence = "retry/max_reached"


class DefaultRetries(RetriesRunOut):
    custom_settings = {}
    unset = ("RETRY_TIMES",)
    expected_items = 1


class OurRetryCount(RetriesRunOut):
    custom_settings = {"RETRY_TIMES": Environment().max_retries}
    expected_items = 1


class MaxRetryTimes(RetriesRunOut):
    custom_settings = {"RETRY_TIMES": 0}
    link_meta = {"max_retry_times": 1}
    expected_items = 1
    evidence = '"retry/count": 1'


class DontRetry(RetriesRunOut):
    link_meta = {"dont_retry": True}
    expected_items = 1
    evidence = '"downloader/response_status_count/500": 1'


class RetriesDisabled(DontRetry):
    link_meta = {}
    custom_settings = {"RETRY_ENABLED": False}
    expected_items = 1


class RetryHttpCodes(FollowsLinks):
    custom_settings = {"RETRY_HTTP_CODES": [403], "RETRY_TIMES": 1}
    expected_items = 1
    evidence = "retry/reason_count/403"

    @staticmethod
    def pages():
        return linked("/a", "/b") | {"/a": Reply(status=403), "/b": Reply(status=503)}


class RetryFromCallback(Habit):
    expected_items = 1
    evidence = "retry/reason_count/empty"

    def parse(self, response):
        again = get_retry_request(response.request, spider=self, reason="empty")
        yield again or self.record(response, tries=response.meta["retry_times"])


class DownloadTimeoutMeta(FollowsLinks):
    pages = home_and(Reply("late", wait=5))
    link_meta = {"download_timeout": 1, "dont_retry": True}
    expected_items = 1
    evidence = "TimeoutError"


class DownloadMaxSize(FollowsLinks):
    pages = home_and("x" * 5000)
    custom_settings = {"DOWNLOAD_MAXSIZE": 4000}
    expected_items = 1
    evidence = "CancelledError"


class Compression(FollowsLinks):
    pages = home_and(
        Reply(gzip.compress(html("A", "/b").encode()), headers={"Content-Encoding": "gzip"})
    )
    expected_items = 3
    evidence = "httpcompression/response_count"


class DepthLimit(FollowsLinks):
    pages = staticmethod(lambda: chain(5))
    custom_settings = {"DEPTH_LIMIT": 2, "DEPTH_STATS_VERBOSE": True}
    shown_meta = ("depth",)
    expected_items = 3


class OtherHost(Habit):
    expected_items = 2

    def parse(self, response):
        yield self.record(response)
        yield Request(self.other_site + "/a", self.leaf, errback=self.failed)


class AllowedDomains(OtherHost):
    allowed_domains = ["127.0.0.1"]
    expected_items = 1
    evidence = "offsite/filtered"


class AllowOffsite(Habit):
    allowed_domains = ["127.0.0.1"]
    expected_items = 2

    def parse(self, response):
        yield Request(self.other_site + "/a", self.leaf, meta={"allow_offsite": True})
        yield Request(self.other_site + "/b", self.leaf, dont_filter=True)


class DefaultRobots(FollowsLinks):
    unset = ("ROBOTSTXT_OBEY",)
    expected_items = 3

    @staticmethod
    def pages():
        rules = Reply("User-agent: *\nDisallow: /a\n", content_type="text/plain")
        return linked("/a", "/b") | {"/robots.txt": rules}


class RobotsIgnored(DefaultRobots):
    custom_settings = {"ROBOTSTXT_OBEY": False}
    expected_items = 3


class RobotsObeyed(DefaultRobots):
    custom_settings = {"ROBOTSTXT_OBEY": True}
    expected_items = 2
    evidence = "robotstxt/forbidden"


class DontObeyRobotsMeta(RobotsObeyed):
    link_meta = {"dont_obey_robotstxt": True}
    expected_items = 3
    evidence = "GET /robots.txt"


class DefaultUserAgent(FollowsLinks):
    unset = ("USER_AGENT",)
    expected_items = 3


class OurUserAgent(FollowsLinks):
    custom_settings = {"USER_AGENT": Environment().user_agent}
    expected_items = 3


class DefaultHeaders(FollowsLinks):
    custom_settings = {"DEFAULT_REQUEST_HEADERS": {"X-Team": "own"}, "COMPRESSION_ENABLED": False}
    expected_items = 3
    evidence = "X-Team: own"


class HttpAuth(OtherHost):
    custom_settings = {"HTTPAUTH_USER": "u", "HTTPAUTH_PASS": "p"}
    expected_items = 2
    evidence = "Authorization: Basic dTpw"

    @classmethod
    def update_settings(cls, settings):
        super().update_settings(settings)
        settings.set("HTTPAUTH_DOMAIN", cls.site.removeprefix("http://"), "spider")


class ReferrerPolicy(FollowsLinks):
    pages = staticmethod(lambda: chain(3))
    custom_settings = {"REFERRER_POLICY": "origin"}
    expected_items = 3


class ProxyMeta(Habit):
    expected_items = 1
    evidence = "other GET http://site/a"

    def parse(self, response):
        meta = {"proxy": self.other_site, "handle_httpstatus_list": [404]}
        yield response.follow("/a", self.leaf, meta=meta)


class DownloadSlot(FollowsLinks):
    link_meta = {"download_slot": "own"}
    shown_meta = ("download_slot", "download_timeout")
    custom_settings = {"DOWNLOAD_TIMEOUT": 33}
    expected_items = 3


class DownloadDelay(FollowsLinks):
    custom_settings = {"DOWNLOAD_DELAY": 0.1, "CONCURRENT_REQUESTS_PER_DOMAIN": 2}
    expected_items = 3
    evidence = "(0.1, 2)"

    def parse(self, response):
        slot = self.crawler.engine.downloader.slots[response.meta["download_slot"]]
        self.note(slot.delay, slot.concurrency)
        yield from super().parse(response)


class HttpCache(Habit):
    expected_items = 1
    evidence = "httpcache/hit"

    @classmethod
    def update_settings(cls, settings):
        super().update_settings(settings)
        cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(cls.folder.with_name("cache"))}
        settings.setdict(cache, "spider")

    def parse(self, response):
        yield Request(response.url, self.again, dont_filter=True)

    def again(self, response):
        yield self.record(response, flags=response.flags)
