import json

import pytest
from warcio.archiveiterator import ArchiveIterator

from tests.support.running import ask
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
