"""A project's own middlewares and signal handlers, and the extension that closes spiders."""

from scrapy import Request, signals
from scrapy.exceptions import DontCloseSpider, IgnoreRequest, StopDownload
from scrapy.http import HtmlResponse

from tests.habits.habit import FollowsLinks, Habit, chain, linked, path_of
from tests.support.site import Reply


class Sign:
    def process_request(self, request):
        request.headers["X-Signed"] = path_of(request.url)

    def process_response(self, request, response):
        return response.replace(status=203)


class MiddlewareEdits(FollowsLinks):
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {Sign: 543}}
    expected_items = 3
    evidence = "X-Signed: /a"


class AnswerOrIgnore:
    def process_request(self, request):
        if path_of(request.url) == "/a":
            return HtmlResponse(request.url, body=b"<p>made up</p>")
        if path_of(request.url) == "/b":
            raise IgnoreRequest
        return None


class MiddlewareAnswers(FollowsLinks):
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {AnswerOrIgnore: 543}}
    expected_items = 2
    evidence = "IgnoreRequest"


class AddToken:
    def process_response(self, request, response):
        if response.status == 401:
            return request.replace(headers={"X-Token": "new"}, dont_filter=True)
        return response


class MiddlewareResends(FollowsLinks):
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {AddToken: 543}}
    expected_items = 2
    evidence = "X-Token: new"

    @staticmethod
    def pages():
        return linked("/a") | {"/a": lambda hit: "A" if hit.headers["X-Token"] else Reply("", 401)}


class Fallback:
    def process_exception(self, request, exception):
        return Request(request.meta["fallback"], request.callback)


class MiddlewareHandlesException(Habit):
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {Fallback: 560}}
    expected_items = 1

    def parse(self, response):
        yield Request(self.closed_port, self.leaf, meta={"fallback": self.site + "/a"})


class EditOutput:
    async def process_start(self, start):
        async for request in start:
            yield request.replace(headers={"X-Start": "1"})

    async def process_spider_output(self, response, result):
        async for value in result:
            if isinstance(value, dict):
                yield value | {"stamped": True}
            elif path_of(value.url) != "/b":
                yield value


class SpiderMiddlewareEdits(FollowsLinks):
    custom_settings = {"SPIDER_MIDDLEWARES": {EditOutput: 543}}
    expected_items = 2
    evidence = "stamped"


class Recover:
    def process_spider_exception(self, response, exception):
        return [{"url": response.url, "error": type(exception).__name__}]


class SpiderMiddlewareRecovers(Habit):
    custom_settings = {"SPIDER_MIDDLEWARES": {Recover: 543}}
    expected_items = 1
    evidence = "KeyError"

    def parse(self, response):
        raise KeyError("price")


class RejectA:
    def process_spider_input(self, response):
        if path_of(response.url) == "/a":
            raise ValueError("rejected")


class SpiderMiddlewareRejects(FollowsLinks):
    custom_settings = {"SPIDER_MIDDLEWARES": {RejectA: 543}}
    expected_items = 2
    evidence = "ValueError"


class Listens(Habit):
    """Connects `handle` to `signal`."""

    @classmethod
    def from_crawler(cls, crawler, *args, **kwargs):
        spider = super().from_crawler(crawler, *args, **kwargs)
        crawler.signals.connect(spider.handle, cls.signal)
        return spider


class IdleAddsRequests(Listens):
    signal = signals.spider_idle
    expected_items = 3
    remaining = ("/a", "/b")

    def parse(self, response):
        yield self.record(response)

    def handle(self):
        if self.remaining:
            path, *self.remaining = self.remaining
            self.note(path, "after", self.crawler.stats.get_value("item_scraped_count"))
            self.crawler.engine.crawl(Request(self.site + path))
            raise DontCloseSpider


class ScheduledRequestIgnored(Listens, FollowsLinks):
    signal = signals.request_scheduled
    expected_items = 2

    def handle(self, request):
        if path_of(request.url) == "/a":
            raise IgnoreRequest


class StopAtHeaders(Listens, FollowsLinks):
    signal = signals.headers_received
    expected_items = 2

    def handle(self, request):
        if path_of(request.url) != "/":
            raise StopDownload(fail=path_of(request.url) == "/a")


class SettingsInFromCrawler(FollowsLinks):
    pages = staticmethod(lambda: chain(4))
    expected_items = 2

    @classmethod
    def from_crawler(cls, crawler, *args, **kwargs):
        spider = super().from_crawler(crawler, *args, **kwargs)
        spider.settings.set("DEPTH_LIMIT", 1, "spider")
        return spider


class StopsEarly(FollowsLinks):
    pages = staticmethod(lambda: chain(30))
    stops_early = True


class CloseAtItemCount(StopsEarly):
    custom_settings = {"CLOSESPIDER_ITEMCOUNT": 2}
    expected_items = None
    evidence = "closespider_itemcount"


class CloseAtPageCount(StopsEarly):
    custom_settings = {"CLOSESPIDER_PAGECOUNT": 2}
    expected_items = None
    evidence = "closespider_pagecount"


class CloseAtErrorCount(StopsEarly):
    custom_settings = {"CLOSESPIDER_ERRORCOUNT": 2}
    expected_items = None
    evidence = "closespider_errorcount"

    def parse(self, response):
        yield from super().parse(response)
        yield response.follow("/", self.raises, dont_filter=True)

    def raises(self, response):
        raise KeyError("price")


class CloseAtTimeout(StopsEarly):
    custom_settings = {"CLOSESPIDER_TIMEOUT": 1}
    expected_items = None
    evidence = "closespider_timeout"

    @staticmethod
    def pages():
        return {path: Reply(body, wait=0.3) for path, body in chain(30).items()}
