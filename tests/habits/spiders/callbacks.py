"""Start requests, callbacks and errbacks."""

import asyncio

from scrapy import Request
from scrapy.exceptions import CloseSpider
from scrapy.spidermiddlewares.httperror import HttpError

from tests.habits.habit import FollowsLinks, Habit, chain, linked
from tests.support.site import Reply, html


class ParseOnly(Habit):
    expected_items = 1

    def parse(self, response):
        yield self.record(response)


class NoCallback(FollowsLinks):
    expected_items = 3


class SeveralStartUrls(ParseOnly):
    start_paths = ("/a", "/b")
    expected_items = 2


class ReturnedValues(Habit):
    expected_items = 1

    def parse(self, response):
        return [response.follow("/a", self.one), response.follow("/b", self.nothing)]

    def one(self, response):
        return self.record(response)

    def nothing(self, response):
        self.note("nothing")


class AsyncCallbacks(Habit):
    expected_items = 2

    async def parse(self, response):
        await asyncio.sleep(0.01)
        yield self.record(response)
        yield response.follow("/a", self.coroutine)

    async def coroutine(self, response):
        await asyncio.sleep(0.01)
        return [self.record(response)]


class InlineDownload(Habit):
    expected_items = 1
    evidence = "GET /a"

    async def parse(self, response):
        extra = await self.crawler.engine.download_async(Request(self.site + "/a"))
        yield self.record(response, extra=extra.css("title::text").get())


class EngineCrawl(Habit):
    expected_items = 1

    def parse(self, response):
        self.crawler.engine.crawl(Request(self.site + "/a", self.leaf))


class StartWithoutStartUrls(Habit):
    start_paths = ()
    expected_items = 2

    async def start(self):
        for path in ("/a", "/b"):
            yield Request(self.site + path, self.leaf, cb_kwargs={"path": path})


class ItemFromStart(ParseOnly):
    expected_items = 2

    async def start(self):
        yield {"url": self.site + "/unfetched", "from": "start"}
        yield Request(self.site + "/")


class StartRaises(ParseOnly):
    expected_items = 1

    async def start(self):
        yield Request(self.site + "/")
        raise KeyError("seed")


class SpiderArguments(Habit):
    arguments = {"category": "shoes"}
    expected_items = 1
    evidence = "shoes"

    def __init__(self, category=None, **kwargs):
        super().__init__(**kwargs)
        self.wanted = category

    def parse(self, response):
        yield self.record(response, category=self.wanted)


class ClosedMethod(ParseOnly):
    expected_items = 1
    evidence = "('closed', 'finished')"

    def closed(self, reason):
        self.note("closed", reason)


class LambdaCallback(Habit):
    expected_items = 1

    def parse(self, response):
        yield response.follow("/a", lambda page: self.leaf(page, through="lambda"))


class HttpErrorErrback(Habit):
    expected_items = 2
    evidence = "HttpError"

    def parse(self, response):
        yield response.follow("/missing", self.leaf, errback=self.recover, cb_kwargs={"n": 1})

    def recover(self, failure):
        assert failure.check(HttpError)
        yield self.record(failure.value.response, error="HttpError", **failure.request.cb_kwargs)
        yield Request(self.site + "/a", self.leaf)


class ConnectionErrback(Habit):
    custom_settings = {"RETRY_TIMES": 1}
    expected_items = 2
    evidence = "retry/max_reached"

    def parse(self, response):
        yield self.record(response)
        yield Request(self.closed_port, self.leaf, errback=self.recover)

    async def recover(self, failure):
        yield {"url": failure.request.url, "error": failure.type.__name__}


class ErrbackRaises(Habit):
    expected_items = 1
    evidence = "spider_exceptions/KeyError"

    def parse(self, response):
        yield self.record(response)
        yield response.follow("/missing", self.leaf, errback=self.raises)

    def raises(self, failure):
        raise KeyError("errback")


class OneCallbackRaises(Habit):
    expected_items = 2
    evidence = "spider_exceptions/KeyError"

    def parse(self, response):
        yield self.record(response)
        yield response.follow("/a", self.raises)
        yield response.follow("/b", self.leaf)

    def raises(self, response):
        raise KeyError("price")


class RaisesAfterYielding(Habit):
    expected_items = 2
    evidence = "spider_exceptions/KeyError"

    def parse(self, response):
        yield self.record(response)
        yield response.follow("/a", self.leaf)
        raise KeyError("price")


class EveryCallbackRaises(Habit):
    start_paths = ("/a", "/b")
    expected_items = 0
    evidence = '"spider_exceptions/KeyError": 2'

    def parse(self, response):
        raise KeyError("price")


class NoItems(Habit):
    expected_items = 0
    evidence = "GET /b"

    def parse(self, response):
        yield from response.follow_all(css="a")


class CloseSpiderRaised(Habit):
    expected_items = 1
    evidence = '"finish_reason": "enough"'

    def parse(self, response):
        yield self.record(response)
        yield response.follow("/a", self.stop)

    def stop(self, response):
        raise CloseSpider("enough")


class ResponseTypes(Habit):
    start_paths = ("/api", "/text", "/binary", "/latin")
    expected_items = 4
    evidence = "JsonResponse"

    @staticmethod
    def pages():
        return {
            "/api": Reply('{"a": 1}', content_type="application/json"),
            "/text": Reply("words", content_type="text/plain"),
            "/binary": Reply(b"\x00\x01\xff", content_type="application/octet-stream"),
            "/latin": Reply(
                "<p>é</p>".encode("latin-1"), content_type="text/html; charset=latin-1"
            ),
        }

    def parse(self, response):
        yield self.record(
            response,
            kind=type(response).__name__,
            sent=response.body.hex(),
            charset=getattr(response, "encoding", None),
            protocol=response.protocol,
            address=str(response.ip_address),
        )


class RobotsMetaTagsAreIgnored(FollowsLinks):
    expected_items = 3

    @staticmethod
    def pages():
        return linked("/a", "/b") | {
            "/": html("Home", "/a", "/b", head='<meta name="robots" content="noindex, nofollow">'),
            "/a": html("A", head='<link rel="canonical" href="/b">'),
        }


class SpiderState(Habit):
    pages = staticmethod(lambda: chain(4))
    expected_items = 4
    evidence = '"own/pages": 4'
    count = 0

    def parse(self, response):
        self.count += 1
        self.crawler.stats.inc_value("own/pages")
        yield self.record(response, number=self.count)
        yield from response.follow_all(css="a")
