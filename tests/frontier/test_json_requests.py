import enum
import json
import math
import sys
from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import attrs
import pydantic
import pytest
import scrapy
from scrapy import Request
from scrapy.http import JsonRequest, XmlRpcRequest
from scrapy.link import Link
from scrapy.utils.request import request_from_dict
from scrapy_playwright.page import PageMethod

from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.frontier.json_requests import dumps, loads

URL = "http://127.0.0.1/"
EVERYTHING = ("dont_filter", "priority", "url", "_class")


class Product(scrapy.Item):
    name = scrapy.Field()
    price = scrapy.Field()


@dataclass
class Offer:
    price: object
    tags: list = field(default_factory=list)

    def __post_init__(self):
        self.tags.append("made")


@dataclass(frozen=True, slots=True)
class Point:
    x: int


@attrs.define
class Stock:
    _count: int = attrs.field(converter=lambda n: n * 2)


class Review(pydantic.BaseModel, extra="allow"):
    url: pydantic.HttpUrl
    day: date | None = pydantic.Field(None, alias="Day")


class Colour(enum.StrEnum):
    RED = "red"


class Access(enum.Flag):
    READ = 1
    WRITE = 2


def stored(value):
    return dumps(Request(URL, meta={"v": value}).to_dict(), keep=())


@pytest.mark.parametrize(
    "value",
    [
        Product(name="half"),
        Offer(Product(price=Decimal("1.10"))),
        {Point(1)},
        Stock(2),
        Review(url=URL, stars=(4, 5)),
        Review.model_construct(Day=date(2024, 2, 29)),
        [datetime(2024, 1, 2, 3, 4, 5, 6), datetime(2024, 1, 2, tzinfo=UTC), time(1, 2)],
        datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
        [timedelta(-1, 2, 3), UUID(int=7), b"\xff\x00", (), frozenset({1}), math.inf],
        {2: "b", (1, None): {b"k": 1}, Colour.RED: True},
        [Colour.RED, Access.READ | Access.WRITE, Access(0)],
        Link(URL, "text", "top", nofollow=True),
        [OrderedDict(b=1, a=2), Counter("aab"), defaultdict(list, a=[1])],
        {"z": 1, "a": {"y": 1, "b": 2}},
        {"$": ["date", "2024-01-01"]},
        [{"$": ["date", "2024-01-01"]}, date(2024, 1, 1)],
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_comes_back_equal_and_of_the_same_types(value):
    request = Request(URL, meta={"v": value}, cb_kwargs={"v": value}, cookies={"v": value})
    back = loads(dumps(request.to_dict(), keep=()))
    for part in ("meta", "cb_kwargs", "cookies"):
        assert back[part] == {"v": value}
        assert repr(back[part]["v"]) == repr(value)


def test_values_that_have_no_equality_come_back():
    nan, method = loads(stored([math.nan, PageMethod("click", "a", timeout=5)]))["meta"]["v"]
    assert math.isnan(nan)
    assert (type(method), vars(method)) == (PageMethod, vars(PageMethod("click", "a", timeout=5)))


def test_a_subclass_of_a_json_type_that_cannot_be_rebuilt_comes_back_as_that_type():
    class Text(str):
        pass

    back = loads(stored([Text("a"), defaultdict(lambda: 1, a=2)]))["meta"]["v"]
    assert repr(back) == "['a', {'a': 2}]"


def test_equal_sets_give_the_same_text():
    assert list({0, 8}) != list({8, 0})
    assert stored({0, 8}) == stored({8, 0})


def test_plain_data_is_written_and_read_as_in_the_first_release():
    meta = {"z": {"$": ["date", "2024-01-01"]}, "a": 1}
    request = JsonRequest(URL, meta=meta, priority=3, dont_filter=True)
    request.headers.clear()
    text = '{"meta": {"a": 1, "z": {"$": ["date", "2024-01-01"]}}}'
    assert dumps(request.to_dict()) == text
    assert loads(text) == {"meta": meta, "body": b"", "headers": {}}


@pytest.mark.parametrize(
    "request_",
    [
        JsonRequest(URL, data={"a": 1}, dumps_kwargs={"separators": (",", ":")}, priority=-2),
        XmlRpcRequest(URL, method="GET"),
        Request(URL, dont_filter=True),
    ],
)
def test_a_whole_request_is_carried_when_asked(request_):
    text = dumps(request_.to_dict(), keep=EVERYTHING)
    assert request_from_dict(loads(text)).to_dict() == request_.to_dict()
    assert dumps(loads(text), keep=EVERYTHING) == text


def test_what_cannot_be_carried_is_refused_by_path_and_type():
    @dataclass
    class Local:
        pass

    endless = []
    endless.append(endless)
    for value, message in [
        ([Product(name=Offer(object()))], "meta['v'][0]['name'].price, a object"),
        (PageMethod(lambda page: page), "meta['v'].method, a function"),
        (Local(), "meta['v'], a Local"),
        (endless, "contains itself"),
    ]:
        with pytest.raises(PageRefusedError) as refusal:
            stored(value)
        assert message in str(refusal.value)


@pytest.mark.parametrize("name", [f"{__name__}:Renamed", "this:Offer", "pathlib:Path"])
def test_a_class_that_is_gone_or_of_another_kind_is_refused_without_an_import(name):
    texts = [stored(Offer(1)), stored(Colour.RED), json.dumps({"_class": f"{__name__}:Offer"})]
    for text in texts:
        with pytest.raises(PageRefusedError, match=name):
            loads(text.replace(f"{__name__}:Offer", name).replace(f"{__name__}:Colour", name))
    assert "this" not in sys.modules
