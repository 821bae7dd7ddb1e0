"""Meilisearch's limit of positions leaves no text unsearchable."""

import uuid

import meilisearch
import pytest

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.content.page import read_page
from scrapix_scrapy.stores.index import open_index

URL = "https://example.com/"
MARKERS = ["aardvark", "bumblebee", "crocodile", "dromedary", "wolverine"]


@pytest.mark.parametrize(
    ("filler", "features"),
    [
        ("word " * 20_000, {}),
        ("a. " * 4000, {}),
        ("a,b;(c) " * 3000, {}),
        ("a. " * 4000, {"block_split": {}}),
        ("a. " * 4000, {"chunks": {"max_chars": 1_000_000}}),
    ],
    ids=["words", "sentences", "signs", "blocks", "chunks"],
)
def test_every_part_of_a_huge_page_is_found(meilisearch_server, state_dir, filler, features):
    server = {"url": meilisearch_server.url, "api_key": meilisearch_server.key}
    config = CrawlConfig(
        start_urls=[URL], index_uid=uuid.uuid4().hex, meilisearch=server, features=features
    )
    open_index(config, state_dir).prepare()
    documents = read_page("".join(f"{filler}{word} " for word in MARKERS), URL, config).documents
    index = meilisearch.Client(*server.values()).index(config.index)
    assert (
        index.wait_for_task(index.add_documents(documents).task_uid, 60_000).status == "succeeded"
    )
    assert [word for word in MARKERS if index.search(word)["hits"]] == MARKERS
