"""Only Meilisearch 1.5 runs in these tests, so this holds the later form to its documentation."""

import json
from unittest.mock import ANY

import pytest

from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.errors import ConfigError, ScrapixError, UnavailableError
from scrapix_scrapy.stores.index import open_index
from tests.support.ai import json_reply

WITH_VECTOR = {"uid": "a", "_vectors": {"default": [0.6, 0.8]}}
NO_VECTORS = "no vectors provided for document `a` and at least 1 other document(s)"
THEIRS = {"images": {"source": "userProvided", "dimensions": 3}}


class Newer:
    """One index, which exists, with the rules that a `userProvided` embedder brings."""

    def __init__(self, version):
        self.version, self.documents, self.searches = version, {}, []
        self.settings, self.experiments = {"searchableAttributes": ["*"]}, {"vectorStore": False}
        self.task = {}
        self.embed = lambda _: None
        """Gives the error of the index's own embedder for a document, if it has one."""

    def __call__(self, hit):
        body = json.loads(hit.body or "{}")
        match hit.method, hit.path.removeprefix("/indexes/i").partition("?")[0]:
            case "GET", "/version":
                return json_reply({"pkgVersion": self.version})
            case _, "/experimental-features":
                self.experiments |= body
                return json_reply(self.experiments)
            case "GET", "":
                return json_reply({"uid": "i", "primaryKey": "uid", "createdAt": "then"})
            case "GET", "/settings":
                return json_reply(self.settings)
            case "GET", "/tasks/1":
                return json_reply(self.task)
            case "POST", "/documents/fetch":
                shown = [self._shown(each, body) for each in self.documents.values()]
                return json_reply({"results": shown, "total": len(shown)})
            case "POST", "/search":
                self.searches.append(body)
                return json_reply({"hits": [{"uid": "a"}]})
            case "PATCH", "/settings":
                embedders = self.settings.get("embedders", {}) | body.get("embedders", {})
                self._run_task(self.settings | body | {"embedders": embedders}, self.documents)
            case method, "/documents":
                kept = self.documents if method == "PUT" else {}
                sent = {each["uid"]: kept.get(each["uid"], {}) | each for each in body}
                self._run_task(self.settings, self.documents | sent)
        return json_reply({"taskUid": 1}, 202)

    def _run_task(self, settings, documents):
        errors = [
            f"While embedding documents for embedder `{name}`: {error}"
            for name, embedder in settings.get("embedders", {}).items()
            for each in documents.values()
            if name not in each.get("_vectors", {})
            if (error := NO_VECTORS if embedder["source"] == "userProvided" else self.embed(each))
        ]
        if errors:
            error = {"message": errors[0], "code": "vector_embedding_error"}
            self.task = {"status": "failed", "error": error}
        else:
            self.task, self.settings, self.documents = {"status": "succeeded"}, settings, documents

    def _shown(self, document, request):
        shown = dict(document)
        vectors = shown.pop("_vectors", {})
        if request.get("retrieveVectors"):
            shown["_vectors"] = {
                name: {"embeddings": list(filter(None, [vectors.get(name)])), "regenerate": False}
                for name in self.settings.get("embedders", {})
            }
        return shown


@pytest.fixture
def server(site):
    site.fallback, site.etags = Newer("1.50.0"), False
    return site.fallback


@pytest.fixture
def index(site, state_dir):
    def opened(keep_settings=False, **features):
        service = {"url": site.url, "keep_settings": keep_settings}
        keys = {"index_uid": "i", "meilisearch": service, "features": features}
        return open_index(load_config({"start_urls": [site.url], **keys}).config, state_dir)

    return opened


@pytest.mark.parametrize(("version", "is_experiment"), [("1.12.8", True), ("1.24.0", False)])
def test_named_vectors_under_a_user_provided_embedder(site, server, index, version, is_experiment):
    server.version = version
    index().write([{"uid": "old", "title": "From before"}])
    assert "/version" not in site.asked

    embedded = index(embeddings={})
    assert embedded.write([WITH_VECTOR, {"uid": "b"}]) == {}
    assert server.experiments == {"vectorStore": is_experiment}
    assert server.settings["embedders"] == {"default": {"source": "userProvided", "dimensions": 2}}
    assert server.documents["a"] == WITH_VECTOR | {"_search": ANY}
    assert list(embedded.scan()) == [
        {"uid": "old", "title": "From before"},
        WITH_VECTOR,
        {"uid": "b"},
    ]

    assert [hit.document for hit in embedded.nearest([1.0, 0.0], 5)] == [{"uid": "a"}]
    hybrid = {"embedder": "default", "semanticRatio": 1.0}
    assert server.searches == [{"vector": [1.0, 0.0], "hybrid": hybrid, "limit": 5}]

    assert index().write([{"uid": "c"}]) == {}
    with pytest.raises(ConfigError, match="another index_uid"):
        index(embeddings={}).write([{"uid": "d", "_vectors": {"default": [1.0, 0.0, 0.0]}}])


@pytest.mark.parametrize("keep_settings", [False, True])
def test_another_user_provided_embedder_is_told_that_there_is_no_vector(
    server, index, keep_settings
):
    server.settings["embedders"] = THEIRS
    assert index(keep_settings).write([{"uid": "b"}]) == {}
    embedded = index(keep_settings, embeddings={})
    assert embedded.write([WITH_VECTOR]) == {}
    assert server.documents["a"]["_vectors"] == {"images": None, "default": [0.6, 0.8]}
    assert list(embedded.scan()) == [{"uid": "b"}, WITH_VECTOR]


def test_a_document_that_the_indexs_own_embedder_refuses_fails_alone(server, index):
    server.settings["embedders"] = {"default": {"source": "openAi"}}
    refusal = "user error: sent a bad request to embedding server\n - `could not reach a limit`"
    server.embed = lambda document: document["uid"] == "long" and refusal
    refused = index().write([{"uid": "a"}, {"uid": "long"}, {"uid": "b"}])
    assert (list(refused), list(server.documents)) == (["long"], ["a", "b"])
    assert "bad request to embedding server" in refused["long"]


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ("runtime error: could not reach embedding server", UnavailableError),
        ("runtime error: sent too many requests to embedding server", UnavailableError),
        ("runtime error: received internal error HTTP 503 from embedding server", UnavailableError),
        ("user error: could not authenticate against OpenAI server", ScrapixError),
    ],
)
def test_a_failing_embedder_fails_no_document(server, index, error, kind):
    server.settings["embedders"], server.embed = {"default": {"source": "rest"}}, lambda _: error
    with pytest.raises(ScrapixError, match=error) as raised:
        index().write([{"uid": "a"}, {"uid": "b"}])
    assert type(raised.value) is kind


@pytest.mark.parametrize("is_in_use", [False, True])
def test_the_newer_default_ranking_rules_are_replaced_only_on_an_empty_index(
    server, index, is_in_use
):
    rules = ["words", "typo", "proximity", "attributeRank", "sort", "wordPosition", "exactness"]
    server.settings["rankingRules"] = rules
    server.documents = {"a": {"uid": "a"}} if is_in_use else {}
    index().prepare()
    ours = ["words", "typo", "attribute", "proximity", "sort", "_search.rank:desc", "exactness"]
    assert server.settings["rankingRules"] == ([*rules, "_search.rank:desc"] if is_in_use else ours)
