"""What a request carries, which requests are duplicates, and their order."""

import datetime
from decimal import Decimal

from scrapy import FormRequest, Request
from scrapy.http import JsonRequest
from scrapy_playwright.page import PageMethod

from tests.habits.habit import FollowsLinks, Habit, linked, path_of
from tests.support.site import Reply, html


class Methods(Habit):
    pages = staticmethod(lambda: linked("/form", "/form?q=%C3%A9", "/json", "/put"))
    expected_items = 4
    evidence = "PUT /put"

    def parse(self, response):
        form = self.site + "/form"
        yield FormRequest(form, self.kind, formdata={"a": "1", "b": ["2", "3"]})
        yield FormRequest(form, self.kind, method="GET", formdata={"q": "é"})
        yield JsonRequest(self.site + "/json", self.kind, data={"a": [1]})
        yield Request(self.site + "/put", self.kind, method="PUT", body=b"\x00\xff")

    def kind(self, response):
        yield self.record(response, kind=type(response.request).__name__)


class CursorPosts(Habit):
    expected_items = 3

    async def start(self):
        yield self.page_at(0)

    def page_at(self, cursor):
        return JsonRequest(self.site + "/a", data={"cursor": cursor}, cb_kwargs={"cursor": cursor})

    def parse(self, response, cursor):
        yield self.record(response, key=str(cursor))
        if cursor < 2:
            yield self.page_at(cursor + 1)


class RequestAttributes(Habit):
    expected_items = 1
    evidence = "X-Twice: 2"

    def parse(self, response):
        headers = {"X-Twice": ["1", "2"], "User-Agent": "own", "Accept-Language": None}
        options = {"flags": ["flag"], "priority": 7, "encoding": "latin-1"}
        yield response.follow("/a", self.show, headers=headers, **options)

    def show(self, response):
        request = response.request
        shown = request.flags, request.priority, request.encoding, request.callback.__name__
        yield self.record(response, shown=repr(shown))


class CarriedValues(Habit):
    expected_items = 1
    evidence = "Decimal('1.10')"

    def parse(self, response):
        values = {
            "date": datetime.date(2020, 1, 2),
            "time": datetime.datetime(2020, 1, 2, 3, 4, tzinfo=datetime.UTC),
            "decimal": Decimal("1.10"),
            "set": {1, 2},
            "bytes": b"\xff",
            "tuple": (1, ("a", None)),
            "keys": {1: "one"},
            "large": 2**70,
        }
        yield response.follow("/a", self.show, cb_kwargs=values, meta={"values": values})

    def show(self, response, **values):
        yield self.record(response, arguments=repr(values), meta=repr(response.meta["values"]))


class PageMethodInMeta(Habit):
    expected_items = 1
    evidence = "wait_for_selector"

    def parse(self, response):
        methods = [PageMethod("wait_for_selector", "p", timeout=5)]
        yield response.follow("/a", self.show, meta={"playwright_page_methods": methods})

    def show(self, response):
        [it] = response.meta["playwright_page_methods"]
        yield self.record(response, shown=repr((type(it), it.method, it.args, it.kwargs)))


class MetaKeys(Habit):
    expected_items = 2
    evidence = "is_start_request"

    def parse(self, response):
        yield self.record(response, names=sorted(response.meta))
        yield response.follow("/a", meta={"own": 1})


class MetaPassedOn(Habit):
    expected_items = 1
    evidence = "kept"

    def parse(self, response):
        yield response.follow("/a", self.middle, meta={"own": "kept"})

    def middle(self, response):
        yield response.follow("/b", self.last, meta=response.meta)

    def last(self, response):
        yield self.record(response, own=response.meta["own"], level=response.meta["depth"])


class RequestReplaced(Habit):
    expected_items = 1

    def parse(self, response):
        yield response.request.replace(url=self.site + "/a", callback=self.leaf)


class DuplicateRequests(Habit):
    pages = staticmethod(lambda: linked("/a", "/q?x=1&y=2", "/q?y=2&x=1"))
    expected_items = 2
    evidence = '"dupefilter/filtered": 3'

    def parse(self, response):
        for link in ("/a", "/a", "/a", "/q?x=1&y=2", "/q?x=1&y=2#part"):
            yield Request(self.site + link, self.named)

    def named(self, response):
        yield {"url": response.url.partition("#")[0]}


class StartUrlLinkedAgain(Habit):
    expected_items = 2

    def parse(self, response):
        yield self.record(response, key=str(response.meta["depth"]))
        yield response.follow("/")


class SimilarUrlsAreDistinct(Habit):
    links = ("/a", "/a/", "/a?utm_source=x", "/a?sessionid=1", "/a/index.html", "/A", "/a.zip")
    expected_items = 7

    @classmethod
    def pages(cls):
        return linked(*cls.links)

    def parse(self, response):
        yield from response.follow_all(self.links, self.leaf)


class DontFilter(Habit):
    expected_items = 3

    def parse(self, response):
        for key in "123":
            yield response.follow("/a", self.leaf, dont_filter=True, cb_kwargs={"key": key})


class IdenticalStartRequests(Habit):
    expected_items = 0
    evidence = '"response_received_count": 3'

    async def start(self):
        for _ in range(3):
            yield Request(self.site + "/", dont_filter=True)

    def parse(self, response):
        self.note("parsed")


class Polling(Habit):
    expected_items = 1
    evidence = '"response_received_count": 3'
    polls = 0

    def parse(self, response):
        self.polls += 1
        if self.polls < 3:
            yield Request(response.url, dont_filter=True)
        else:
            yield self.record(response)


class PathFingerprinter:
    def fingerprint(self, request):
        return path_of(request.url).partition("?")[0].encode()


class OwnFingerprinter(Habit):
    pages = staticmethod(lambda: linked("/a?v=1", "/a?v=2"))
    custom_settings = {"REQUEST_FINGERPRINTER_CLASS": PathFingerprinter}
    expected_items = 1
    evidence = "dupefilter/filtered"

    def parse(self, response):
        yield response.follow("/a?v=1", self.again)

    def again(self, response):
        yield self.record(response)
        yield response.follow("/a?v=2", self.leaf)


class NoDupeFilter(Habit):
    custom_settings = {"DUPEFILTER_CLASS": "scrapy.dupefilters.BaseDupeFilter"}
    expected_items = 2

    def parse(self, response):
        for key in "12":
            yield response.follow("/a", self.leaf, cb_kwargs={"key": key})


class DataUri(Habit):
    expected_items = 1

    def parse(self, response):
        yield Request("data:,words", self.show)

    def show(self, response):
        yield {"url": self.site + "/", "text": response.text}


class LongUrl(FollowsLinks):
    pages = staticmethod(lambda: linked("/a", "/" + "x" * 80))
    custom_settings = {"URLLENGTH_LIMIT": 60}
    expected_items = 2
    evidence = "urllength/request_ignored_count"


class Ordered(Habit):
    """The slow page holds the only slot until all the other requests are queued."""

    custom_settings = {"CONCURRENT_REQUESTS": 1}
    is_ordered = True
    priorities = (0, 0, 0)

    @staticmethod
    def pages():
        return linked("/0", "/1", "/2") | {"/slow": Reply(html("Slow"), wait=1)}

    def parse(self, response):
        yield response.follow("/slow", self.leaf, priority=100)
        for number, priority in enumerate(self.priorities):
            yield response.follow(f"/{number}", self.leaf, priority=priority)


class Priorities(Ordered):
    priorities = (1, -5, 9)
    expected_items = 4


class DefaultOrder(Ordered):
    expected_items = 4


class FifoOrder(Ordered):
    custom_settings = Ordered.custom_settings | {
        "DEPTH_PRIORITY": 1,
        "SCHEDULER_DISK_QUEUE": "scrapy.squeues.PickleFifoDiskQueue",
        "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
    }
    expected_items = 4
