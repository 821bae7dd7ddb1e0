"""DocSearch records that a release left in Meilisearch."""

import json
import tarfile

import meilisearch

from tests.release import sites
from tests.release.conftest import PINNED
from tests.support.running import crawl, indexed

TEXT = "Gives Promise<Widget>, not &lt;b&gt;."


def test_the_next_crawl_escapes_the_records_of_0_1_0(meilisearch_server, tmp_path, monkeypatch):
    with tarfile.open(PINNED / "0.1.0/docsearch.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.setenv("SCRAPIX_STATE_DIR", str(tmp_path / "state"))
    url, key = meilisearch_server.url, meilisearch_server.key
    config = sites.DOCSEARCH | {"meilisearch": {"url": url, "api_key": key}}
    index = meilisearch.Client(url, key).index(config["index_uid"])
    records = list(map(json.loads, (tmp_path / "records.jsonl").read_text().splitlines()))
    index.wait_for_task(index.add_documents(records, "uid").task_uid, 30_000)

    def texts(documents):
        return [each["content"] for each in documents if each["content"]]

    assert texts(indexed(config)) == [TEXT]

    with sites.served(sites.DOCSEARCH_PAGES):
        crawled = crawl(config)
        assert crawl(config).status["documents_sent"] == 0

    assert texts(crawled.documents) == [TEXT]
    assert texts(map(dict, index.get_documents().results)) == [
        "Gives Promise&lt;Widget&gt;, not &amp;lt;b&amp;gt;."
    ]
