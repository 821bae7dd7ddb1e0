"""Item types, pipelines and feeds."""

import asyncio
import dataclasses
import datetime
from decimal import Decimal

import attrs
import pydantic
import scrapy
from scrapy.exceptions import DropItem
from scrapy.loader import ItemLoader
from scrapy.pipelines.files import FilesPipeline

from tests.habits.habit import FollowsLinks, Habit, linked, path_of
from tests.support.site import Reply


class Product(scrapy.Item):
    url = scrapy.Field()
    title = scrapy.Field()
    price = scrapy.Field()


@dataclasses.dataclass
class DataProduct:
    url: str
    title: str = ""


@attrs.define
class AttrsProduct:
    url: str


class ModelProduct(pydantic.BaseModel):
    url: str


class NoteTypes:
    @classmethod
    def from_crawler(cls, crawler):
        pipeline = cls()
        pipeline.spider = crawler.spider
        return pipeline

    def open_spider(self):
        self.spider.note("pipeline opened")

    def process_item(self, item):
        self.spider.note("pipeline got", type(item).__name__)
        return item

    def close_spider(self):
        self.spider.note("pipeline closed")


class ItemTypes(Habit):
    custom_settings = {"ITEM_PIPELINES": {NoteTypes: 300}}
    expected_items = 5
    evidence = "('pipeline got', 'DataProduct')"

    def parse(self, response):
        for kind in (dict, Product, DataProduct, AttrsProduct, ModelProduct):
            yield kind(url=response.urljoin(kind.__name__))


class ItemValues(Habit):
    expected_items = 1

    def parse(self, response):
        part = Product(price=Decimal("1.10"))
        yield self.record(response, day=datetime.date(2020, 1, 2), sizes={1}, part=part)


class BytesInItem(Habit):
    expected_items = 1

    def parse(self, response):
        yield self.record(response, raw=b"\xff")


class ItemsWithoutUrlOrKey(Habit):
    expected_items = 4

    def parse(self, response):
        for number in range(4):
            yield {"quote": f"Quote {number}"}


class HalfFilledItem(Habit):
    expected_items = 2
    evidence = "Home"

    def parse(self, response):
        yield response.follow("/a", self.finish, cb_kwargs={"item": Product(title="Home")})
        yield response.follow("/b", self.from_meta, meta={"item": DataProduct("", "Home")})

    def finish(self, response, item):
        item["url"] = response.url
        yield item

    def from_meta(self, response):
        yield dataclasses.replace(response.meta["item"], url=response.url)


class Loader(Habit):
    expected_items = 1
    evidence = "['Home']"

    def parse(self, response):
        loader = ItemLoader(Product(), response=response)
        loader.add_css("title", "title::text")
        yield loader.load_item()


class Replace:
    async def process_item(self, item):
        await asyncio.sleep(0.01)
        return Product(url=item["url"], title="replaced")


class PipelineReturnsNewItem(FollowsLinks):
    custom_settings = {"ITEM_PIPELINES": {Replace: 300}}
    expected_items = 3
    evidence = "replaced"


class DropA:
    error = DropItem

    def process_item(self, item):
        if path_of(item["url"]) == "/a":
            raise self.error("unwanted")
        return item


class FailOnA(DropA):
    error = ValueError


class PipelineDrops(FollowsLinks):
    custom_settings = {"ITEM_PIPELINES": {DropA: 300}}
    expected_items = 2
    evidence = "item_dropped_count"


class PipelineRaises(FollowsLinks):
    custom_settings = {"ITEM_PIPELINES": {FailOnA: 300}}
    expected_items = 2
    evidence = "item_error"


class Feeds(Habit):
    expected_items = 3
    evidence = "Home,http://site/"
    custom_settings = {
        "FEEDS": {
            "%(folder)s/items.jsonl": {"format": "jsonlines"},
            "%(folder)s/items.csv": {"format": "csv", "fields": ["title", "url"]},
        }
    }

    def parse(self, response):
        yield Product(url=response.url, title=response.css("title::text").get())
        yield from response.follow_all(css="a")


class NamedFiles(FilesPipeline):
    def file_path(self, request, response=None, info=None, *, item=None):
        return path_of(request.url).removeprefix("/")


class FileDownloads(Habit):
    expected_items = 1
    evidence = "file_status_count/downloaded"

    @staticmethod
    def pages():
        return linked() | {"/notes.txt": Reply("words", content_type="text/plain")}

    @classmethod
    def update_settings(cls, settings):
        super().update_settings(settings)
        settings.set("FILES_STORE", str(cls.folder), "spider")
        settings.set("ITEM_PIPELINES", {NamedFiles: 1}, "spider")

    def parse(self, response):
        yield self.record(response, file_urls=[response.urljoin("/notes.txt")])
