"""What is particular to Meilisearch: settings, keys, tasks and outages."""

import threading
import uuid
from contextlib import closing

import meilisearch
import pytest

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.errors import ConfigError, NotAuthorisedError, ScrapixError, UnavailableError
from scrapix_scrapy.search.hits import SearchRequest
from scrapix_scrapy.stores.index import open_index
from scrapix_scrapy.stores.index.meilisearch import index as meili
from scrapix_scrapy.stores.index.meilisearch.server import Server
from tests.support.servers import MeilisearchServer, NginxServer
from tests.support.site import Reply


@pytest.fixture
def uid():
    return f"t{uuid.uuid4().hex}"


@pytest.fixture
def client(meilisearch_server):
    return meilisearch.Client(meilisearch_server.url, meilisearch_server.key)


@pytest.fixture
def opener(meilisearch_server, uid, state_dir):
    def open_with(features=None, **keys):
        server = {"url": meilisearch_server.url, "api_key": meilisearch_server.key} | keys
        config = {"start_urls": ["https://example.com/"], "index_uid": uid, "features": features}
        return open_index(CrawlConfig.model_validate(config | {"meilisearch": server}), state_dir)

    return open_with


def done(client, task):
    assert client.wait_for_task(task.task_uid, 60_000, 10).status == "succeeded"


def tasks(client, uid, kind):
    return client.get_tasks({"indexUids": [uid], "types": [kind]}).results


def test_default_settings(opener, client, uid):
    opener().prepare()
    settings = client.index(uid).get_settings()
    assert client.get_index(uid).primary_key == "uid"
    assert settings["searchableAttributes"] == [
        *("_search.title", "title", "_search.headings", "h1", "h2", "h3"),
        *("content", "content_overflow", "_search.stems"),
    ]
    assert set(settings["filterableAttributes"]) == {
        *("domain", "source", "urls_tags", "language", "crawled_at", "_crawl_job_id"),
        *("_owner", "uid"),
    }
    assert settings["sortableAttributes"] == ["crawled_at"]
    assert settings["pagination"] == {"maxTotalHits": 10_000}
    assert settings["distinctAttribute"] is None


@pytest.mark.parametrize("others", [{}, {"chunks": {}}])
def test_docsearch_settings(opener, client, uid, others):
    opener({"docsearch": {}} | others).prepare()
    settings = client.index(uid).get_settings()
    assert settings["distinctAttribute"] == "url"
    assert settings["rankingRules"][-2:] == ["level:desc", "position:asc"]
    assert settings["searchableAttributes"][0] == "hierarchy_radio_lvl1"
    assert settings["searchableAttributes"][-4:-2] == ["hierarchy_lvl0", "content"]


def test_configs_that_share_an_index_do_not_fight(opener, client, uid):
    shop = {"custom_selectors": {"selectors": {"price": ".price"}}, "schema": {}}
    docs = {"block_split": {}, "ai_summary": {}}
    for features in (shop, docs, shop, docs, None):
        opener(features).prepare()
    settings = client.index(uid).get_settings()
    assert {"custom.price", "h6", "ai_summary"} <= set(settings["searchableAttributes"])
    assert {"custom.price", "schema", "page_block"} <= set(settings["filterableAttributes"])
    assert settings["distinctAttribute"] == "parent_document_id"
    assert len(tasks(client, uid, "settingsUpdate")) == 2


def test_named_settings_replace_and_others_are_kept(opener, client, uid):
    theirs = {"sortableAttributes": ["price"], "filterableAttributes": ["brand"]}
    done(client, client.index(uid).update_settings(theirs | {"distinctAttribute": "sku"}))
    named = {
        "filterable_attributes": ["url", "domain"],
        "searchable_attributes": ["content", "title"],
        "stop_words": ["the", "A", "Été"],
        "synonyms": {"Laptop": ["Note Book", "computer"]},
        "ranking_rules": ["words", "crawled_at:desc"],
    }
    for _ in range(2):
        opener({"block_split": {}}, settings=named).prepare()
    settings = client.index(uid).get_settings()
    assert settings["filterableAttributes"] == ["domain", "url"]
    assert settings["searchableAttributes"] == ["content", "title"]
    assert settings["rankingRules"] == named["ranking_rules"]
    assert settings["sortableAttributes"] == ["crawled_at", "page_block", "price"]
    assert settings["distinctAttribute"] == "sku"
    assert len(tasks(client, uid, "settingsUpdate")) == 2


@pytest.mark.parametrize("has_documents", [False, True])
def test_searching_every_field_is_kept_once_an_index_is_in_use(opener, client, uid, has_documents):
    done(client, client.create_index(uid))
    if has_documents:
        done(client, client.index(uid).add_documents([{"uid": "a", "name": "kettle"}]))
    opener().prepare()
    assert (client.index(uid).get_searchable_attributes() == ["*"]) == has_documents


def test_keep_settings(opener, client, uid):
    done(client, client.create_index(uid))
    index = opener(keep_settings=True, settings={"stop_words": ["the"]})
    index.prepare()
    documents = [{"uid": "a", "_owner": "me", "id": 1}, {"uid": "b", "_owner": "you"}, {"uid": "c"}]
    assert index.write(documents) == {}
    assert list(index.scan("me")) == documents[:1]
    assert index.get(["c", "unknown", "a"]) == [documents[2], documents[0]]
    assert tasks(client, uid, "settingsUpdate") == []


def test_a_wrong_setting_is_an_error(opener):
    with pytest.raises(ScrapixError, match="nonsense"):
        opener(settings={"ranking_rules": ["nonsense"]}).prepare()
    assert not opener().exists()


def test_another_primary_key_is_an_error(opener, client, uid):
    done(client, client.create_index(uid, {"primaryKey": "id"}))
    index = opener()
    for action in (index.prepare, lambda: index.write([{"uid": "a", "id": 1}])):
        with pytest.raises(ConfigError, match="primary key 'id'"):
            action()


@pytest.mark.parametrize("keep_settings", [False, True])
@pytest.mark.parametrize("when", ["earlier", "just before", "just after"])
def test_a_deleted_index_gets_its_settings_again(
    opener, client, uid, caplog, monkeypatch, keep_settings, when
):
    index = opener(keep_settings=keep_settings)
    index.write([{"uid": "lost"}])
    assert caplog.text == ""
    moments, call = {when}, Server.call

    def delete_once(moment):
        if moment in moments:
            moments.clear()
            done(client, client.delete_index(uid))

    def call_with_a_deletion(server, method, path, *body):
        if "documents?" not in path:
            return call(server, method, path, *body)
        delete_once("just before")
        task = call(server, method, path, *body)
        delete_once("just after")
        return task

    monkeypatch.setattr(Server, "call", call_with_a_deletion)
    delete_once("earlier")
    assert index.write([{"uid": "a"}]) == {}
    assert list(index.scan()) == [{"uid": "a"}]
    assert client.index(uid).get_searchable_attributes()[:2] == ["_search.title", "title"]
    assert "was deleted" in caplog.text


def test_a_document_that_only_the_server_refuses(opener):
    index = opener(settings={"filterable_attributes": ["_geo"]})
    documents = [{"uid": f"p{n}", "_geo": {"lat": 1, "lng": 2}} for n in range(7)]
    documents[4]["_geo"] = {"lat": "north", "lng": 2}
    refused = index.write(documents)
    assert list(refused) == ["p4"]
    assert "latitude" in refused["p4"]
    assert len(list(index.scan())) == 6


def test_requests_are_split_by_count_and_bytes(opener, client, uid, monkeypatch):
    monkeypatch.setattr(meili, "MAX_REQUEST_BYTES", 1000)
    sizes = [1, 1, 1, 1, 600, 600, 2000]
    opener(batch_size=3).write([{"uid": f"p{n}", "x": "x" * size} for n, size in enumerate(sizes)])
    sent = reversed(tasks(client, uid, "documentAdditionOrUpdate"))
    assert [task.details["receivedDocuments"] for task in sent] == [0, 3, 2, 1, 1]


def test_a_key_for_this_index_alone_is_enough(opener, client, uid):
    actions = ["search", "documents.*", "indexes.create", "indexes.get", "settings.*", "tasks.get"]
    key = client.create_key({"actions": actions, "indexes": [uid], "expiresAt": None}).key
    index = opener(api_key=key)
    index.check()
    index.write([{"uid": "a", "content": "walrus", "_owner": "me"}, {"uid": "b"}])
    index.prepare()
    index.delete(["b"])
    assert [hit.document for hit in index.search("walrus")] == list(index.scan("me"))
    assert len(index.get(["a", "b"])) == 1


@pytest.mark.parametrize("key", ["wrong-secret", "secret\u2019", None])
def test_a_wrong_key(opener, key):
    with pytest.raises(NotAuthorisedError, match="API key") as raised:
        opener(api_key=key).check()
    assert "secret" not in str(raised.value)


def test_a_small_payload_limit_and_an_outage(opener, tmp_path):
    options = ["--http-payload-size-limit", "10Kb"]
    with MeilisearchServer(tmp_path, key=None, options=options) as server:
        index = opener(url=server.url, api_key=None)
        sizes = {"a": 6000, "b": 6000, "huge": 20_000}
        refused = index.write([{"uid": uid, "x": "x" * size} for uid, size in sizes.items()])
        assert list(refused) == ["huge"]
        server.kill()
        with pytest.raises(UnavailableError, match=server.url):
            index.write([{"uid": "c"}])
        server.start()
        assert index.write([{"uid": "c"}]) == {}
        assert sorted(each["uid"] for each in index.scan()) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("answer", "kind", "message"),
    [
        ("return 502;", UnavailableError, "HTTP 502"),
        ("return 404;", ScrapixError, "does not seem to be Meilisearch"),
        ("return 200 '<html>';", ScrapixError, "does not seem to be Meilisearch"),
        ("return 200 '{}';", ScrapixError, "does not seem to be Meilisearch"),
    ],
)
def test_something_else_answers(opener, tmp_path, answer, kind, message):
    with NginxServer(tmp_path, tmp_path, directives=answer) as other:
        with pytest.raises(ScrapixError, match=message) as raised:
            opener(url=other.url).check()
        assert type(raised.value) is kind


def test_a_body_that_the_server_left_unread_does_not_stall_the_next_call(meilisearch_server):
    server = Server(meilisearch_server.url, meilisearch_server.key)
    for _ in range(100):
        with pytest.raises(ScrapixError, match="HTTP 404"):
            server.call("post", "no-such-route", {"q": "word"})
        assert server.call("get", "health") == {"status": "available"}


def test_a_call_with_no_body_sends_none(site):
    site.pages["/indexes/docs"] = Reply("{}")
    Server(site.url, None).call("delete", "indexes/docs")
    assert [(hit.method, hit.body) for hit in site.hits] == [("DELETE", b"")]


def test_connections_are_reused_and_one_that_was_closed_is_replaced(opener, site):
    threads, info = [], Reply('{"createdAt": "then"}', headers={"Set-Cookie": "session=1"})

    def answer(_):
        # The site has a thread for each connection.
        threads.append(threading.current_thread())
        if len(threads) == 4:
            raise ConnectionResetError
        return info

    site.fallback = answer
    for _ in range(5):
        with closing(opener(url=site.url)) as index:
            assert index.exists()
    assert threads == [threads[0]] * 4 + [threads[4]] * 2
    assert not any(hit.headers["Cookie"] for hit in site.hits[:4] + site.hits[5:])


def search_key(client, uid):
    return client.create_key({"actions": ["search"], "indexes": [uid], "expiresAt": None}).key


def test_a_search_only_key_finds_what_the_master_key_does(opener, client, uid):
    features, key = {"block_split": {}, "embeddings": {}}, search_key(client, uid)
    admin, reader = opener(features), opener(features, api_key=key)
    assert not reader.exists()
    texts = ["A walrus.", "The tusks of a walrus.", "Tusks.", "A zebra."]
    admin.write(
        [
            {"uid": f"p{n}", "url": f"https://example.com/{n // 2}", "content": text}
            | {"parent_document_id": f"page{n // 2}", "_vectors": {"default": [1.0, n]}}
            for n, text in enumerate(texts)
        ]
    )
    assert reader.exists()
    request = SearchRequest("how walrus tusks", facets=["parent_document_id"])
    assert reader.find(request) == admin.find(request)
    assert reader.find(request).hits[0].document["uid"] == "p1"
    assert [hit.document["uid"] for hit in reader.nearest([1.0, 3.0], 1)] == ["p3"]
    with pytest.raises(NotAuthorisedError):
        reader.check()


@pytest.mark.parametrize(
    "settings", [{"filterable_attributes": []}, {"ranking_rules": ["price:asc", "words"]}]
)
def test_a_search_only_key_gets_the_servers_order_where_it_must(opener, client, uid, settings):
    client.http.patch("experimental-features", {"scoreDetails": True})
    dear = {"uid": "dear", "title": "Kettle", "content": "A kettle.", "price": 9}
    opener(settings=settings).write([dear, {"uid": "cheap", "content": "No kettle.", "price": 1}])
    hits = opener(api_key=search_key(client, uid)).find(SearchRequest("kettle")).hits
    native = client.index(uid).search("kettle")["hits"]
    assert [hit.document["uid"] for hit in hits] == [hit["uid"] for hit in native]
    assert len(hits) == 2
