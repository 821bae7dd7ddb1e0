import json
import textwrap

import pytest
from warcio.archiveiterator import ArchiveIterator

from tests.support.running import ask, config_for, indexed
from tests.support.site import html, prose

PLAIN_SPIDER = """
import attrs, dataclasses, pydantic

class AsItem(scrapy.Item):
    url, title, html, content, markdown = (scrapy.Field() for _ in range(5))

@dataclasses.dataclass
class AsDataclass:
    url: str
    title: str
    html: str
    content: str
    markdown: str = ""

@attrs.define
class AsAttrs:
    url: str
    title: str
    html: str
    content: str
    markdown: str = ""

class AsModel(pydantic.BaseModel):
    url: str
    title: str
    html: str
    content: str
    markdown: str = ""

class Plain(scrapy.Spider):
    name = "plain"

    async def start(self):
        yield scrapy.Request(self.url)

    def parse(self, response):
        for kind in (dict, AsItem, AsDataclass, AsAttrs, AsModel):
            for copy in ("first", "second"):
                url = f"{response.url}/{kind.__name__}/{copy}"
                yield kind(url=url, title=copy, html="<a href='x'>link</a>", content=kind.__name__)
"""


@pytest.fixture
def run_plain(site, project, tmp_path):
    site.pages = {"/": html("Home", text=prose(1))}

    def run(*pipelines, **settings):
        order = {f"scrapix_scrapy.pipelines.{name}": at for at, name in enumerate(pipelines)}
        crawl = project(
            PLAIN_SPIDER, ITEM_PIPELINES=order, CONCURRENT_ITEMS=1, **{"ADDONS": {}} | settings
        )
        result = crawl("plain", f"-aurl={site.url}", "-O", "out.jsonl")
        assert "Traceback" not in result.stderr
        lines = (tmp_path / "out.jsonl").read_text().splitlines()
        return result, [json.loads(line) for line in lines]

    return run


def test_markdown(run_plain):
    _, items = run_plain("MarkdownPipeline")
    assert len(items) == 10
    assert all(item["markdown"] == f"[link]({item['url'].rpartition('/')[0]}/x)" for item in items)


def test_dedup(run_plain):
    _, items = run_plain("DedupPipeline")
    assert [item["title"] for item in items] == ["first"] * 5


def test_index(run_plain, in_meilisearch, tmp_path):
    run_plain("IndexPipeline", SCRAPIX_CONFIG=in_meilisearch)
    config = tmp_path / "config.json"
    config.write_text(json.dumps(in_meilisearch | {"start_urls": ["http://localhost/"]}))
    hits = ask("search", "second", "-f", config)["hits"]
    assert len(hits) == 5
    assert {hit["_owner"] for hit in hits} == {"plain"}


def test_archive(run_plain, site, tmp_path):
    run_plain("ArchivePipeline", SCRAPIX_CONFIG={"archive": {"url": str(tmp_path / "warcs")}})
    [segment] = (tmp_path / "warcs").rglob("*.warc.gz")
    with segment.open("rb") as file:
        bodies = [
            r.content_stream().read() for r in ArchiveIterator(file) if r.rec_type == "response"
        ]
    assert bodies == [site.pages["/"].encode()]


def test_a_wrong_key_stops_the_spider_before_any_request(run_plain, site, in_meilisearch):
    in_meilisearch["meilisearch"]["api_key"] = "wrong"
    result, _ = run_plain("IndexPipeline", SCRAPIX_CONFIG=in_meilisearch)
    assert result.returncode == 2
    assert site.hits == []


def test_the_addon_touches_other_spiders_only_when_there_is_a_config(run_plain, state_dir):
    addons = {"scrapix_scrapy.Addon": 100}
    assert len(run_plain(ADDONS=addons)[1]) == 10
    assert list(state_dir.iterdir()) == []
    assert len(run_plain(ADDONS=addons, SCRAPIX_CONFIG={"index_uid": "mine"})[1]) == 5
    assert len(ask("search", "first", "--index-uid", "mine")["hits"]) == 5


NARROW_ITEMS = """
import attrs, dataclasses, pydantic
import copy
from scrapy.loader import ItemLoader

class AsItem(scrapy.Item):
    link, title, body, sku = (scrapy.Field() for _ in range(4))

@dataclasses.dataclass(frozen=True)
class AsDataclass:
    link: str
    title: str
    body: str
    sku: str | None = None
    markdown: str = ""

@attrs.define
class AsAttrs:
    link: str
    title: str
    body: bytes = attrs.field(converter=str.encode)
    sku: str | None = None

class AsModel(pydantic.BaseModel):
    link: pydantic.HttpUrl
    title: str
    body: str
    sku: str | None = None

def loaded(**fields):
    loader = ItemLoader(AsItem())
    loader.add_value(None, fields)
    return loader.load_item()

KINDS = (dict, AsItem, AsDataclass, AsAttrs, AsModel, loaded)

class Copying:
    def process_item(self, item):
        print(type(item).__name__)
        return copy.copy(item)

"""
NAMES = {"url": "link", "html": "body", "key": "sku"}
WITH_AI = {"features": {"ai_summary": {}, "embeddings": {}}}
ANY_URL = {"start_urls": ["http://localhost/"], "index_uid": "own", "source": "own"}


@pytest.fixture
def run_items(project, tmp_path):
    """Runs a plain spider whose `start` has this body, through all the add-on's pipelines."""

    def run(body, **settings):
        spider = "class Own(scrapy.Spider):\n    name = 'own'\n    async def start(self):\n"
        code = NARROW_ITEMS + spider + textwrap.indent(textwrap.dedent(body), " " * 8)
        settings = {"SCRAPIX_CONFIG": {}, "SCRAPIX_PARSERS": 1, "LOG_LEVEL": "INFO"} | settings
        result = project(code, **settings)("own", "-O", "out.jsonl")
        assert "Traceback" not in result.stderr
        lines = (tmp_path / "out.jsonl").read_text().splitlines()
        return result, [json.loads(line) for line in lines]

    return run


def assert_complete(documents):
    assert len(documents) == 6
    for each in documents:
        title = each["title"]
        assert (each["markdown"], each["content"]) == (f"**{title}**", title)
        assert (each["ai_summary"], len(each["_vectors"]["default"])) == (f"About {title}", 8)
        assert "body" not in each


def test_the_index_gets_the_fields_that_an_item_class_lacks(run_items, openai):
    result, _ = run_items(
        """
        for kind in KINDS:
            name = kind.__name__
            for n in range(3):
                yield kind(link=f"http://localhost/{name}/{n}", title=name, body=f"<b>{name}</b>")
        """,
        SCRAPIX_CONFIG=WITH_AI,
        SCRAPIX_ITEM_FIELDS=NAMES,
        ITEM_PIPELINES={"own.Copying": 850},
        FEED_EXPORT_FIELDS=["title"],
    )
    assert result.returncode == 0
    assert sorted(result.stdout.split()) == sorted(
        ["dict", "AsItem", "AsDataclass", "AsAttrs", "AsModel", "AsItem"]
    )
    assert "Dropped 12 item(s)" in result.stderr
    assert_complete(indexed(ANY_URL | WITH_AI))


def test_so_does_the_index_of_a_job(site, project, openai):
    site.pages = {"/": html("Home")}
    spider = """
class Own(scrapy.Spider):
    name = "own"

    async def start(self):
        yield scrapy.Request(self.settings["SCRAPIX_CONFIG"]["start_urls"][0])

    def parse(self, response):
        for kind in KINDS:
            name = kind.__name__
            link = response.url if kind is AsModel else "/"
            yield kind(link=link, sku=name, title=name, body=f"<b>{name}</b>")
"""
    config = config_for(site, **WITH_AI)
    result = project(
        NARROW_ITEMS + spider,
        SCHEDULER="scrapix_scrapy.scheduler.FrontierScheduler",
        SCRAPIX_CONFIG=config,
        SCRAPIX_ITEM_FIELDS=NAMES,
        SCRAPIX_PARSERS=1,
        ITEM_PIPELINES={"own.Copying": 850},
    )("own")
    assert result.returncode == 0, result.stderr
    assert set(result.stdout.split()) == {"dict", "AsItem", "AsDataclass", "AsAttrs", "AsModel"}
    assert_complete(indexed(config))


def test_a_project_s_field_names_do_not_apply_to_extracted_documents(site, project):
    site.pages = {"/": html("Home", text="1 &lt;b&gt; 2")}
    crawl = project("", SCRAPIX_ITEM_FIELDS={"html": "content", "key": "title"}, SCRAPIX_PARSERS=1)
    assert "no item had" not in crawl("site", f"-aurl={site.url}").stderr
    [document] = indexed(config_for(site))
    assert (document["content"], document.get("key")) == ("1 <b> 2", None)


def test_items_of_one_page_do_not_get_each_other_s_fields(site, project):
    site.pages = {"/": html("Home")}
    spider = """
class Own(scrapy.Spider):
    name = "own"

    async def start(self):
        yield scrapy.Request(self.url)

    def parse(self, response):
        yield AsItem(link=response.url, sku="a", body="<a href='/x'>First</a>")
        yield AsItem(link=response.url, sku="b")
"""
    settings = {"SCRAPIX_CONFIG": {}, "SCRAPIX_ITEM_FIELDS": NAMES, "CONCURRENT_ITEMS": 1}
    project(NARROW_ITEMS + spider, SCRAPIX_PARSERS=1, **settings)("own", f"-aurl={site.url}")
    found = {each["key"]: each.get("markdown") for each in indexed(ANY_URL)}
    assert found == {"a": f"[First]({site / 'x'})", "b": None}


def test_an_item_that_cannot_be_indexed_is_named_fails_the_run_and_reaches_the_feed(run_items):
    result, items = run_items(
        """
        for n in (1, 1, 2, 3):
            yield {"url": "http://localhost/list", "title": str(n)}
        for n in range(2):
            yield {"url": "http://localhost/list", "key": n, "content": "<i>Its</i> HTML"}
        yield {"url": ["http://localhost/a", "http://localhost/b"]}
        yield {"title": "No URL"}
        """,
        SCRAPIX_ITEM_FIELDS={"html": "content", "url": "typo"},
    )
    assert (result.returncode, len(items)) == (1, 8)
    assert [item["content"] for item in items if "key" in item] == ["<i>Its</i> HTML"] * 2
    assert sorted(each.get("content") or each["title"] for each in indexed(ANY_URL)) == [
        *("1", "Its HTML", "Its HTML")
    ]
    assert result.stderr.count("an earlier one has the URL http://localhost/list") == 2
    for text in (
        *("holds 2 values", "needs an http(s)", "'typo', which no item had"),
        *("'scrapix/documents_sent': 3", "'scrapix/documents_refused': 4"),
    ):
        assert text in result.stderr


def test_markdown_that_nothing_can_take_is_one_error(run_items):
    result, items = run_items(
        "for n in range(3): yield AsItem(body='<p>Text</p>')",
        ADDONS={},
        ITEM_PIPELINES={"scrapix_scrapy.pipelines.MarkdownPipeline": 1},
        SCRAPIX_ITEM_FIELDS={"html": "body"},
    )
    assert len(items) == 3
    assert result.stderr.count("ERROR: AsItem has no field `markdown`") == 1


def test_wrong_field_names_stop_the_spider_at_its_start(run_items):
    result, items = run_items("yield {'title': 'One'}", SCRAPIX_ITEM_FIELDS={"link": "url"})
    assert (result.returncode, items) == (3, [])
    assert result.stderr.count("'link' is not url, html or key") == 1
