"""Only Meilisearch 1.5 runs in these tests, so this holds the later form to its documentation."""

import json
from unittest.mock import ANY

import pytest

from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.stores.index import open_index
from tests.support.ai import json_reply

WITH_VECTOR = {"uid": "a", "_vectors": {"default": [0.6, 0.8]}}


class Newer:
    """One index, which exists, with the rules that a `userProvided` embedder brings."""

    def __init__(self, version):
        self.version, self.documents, self.searches = version, {}, []
        self.settings, self.experiments = {"searchableAttributes": ["*"]}, {"vectorStore": False}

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
                return json_reply({"status": "succeeded"})
            case "POST", "/documents/fetch":
                shown = [self._shown(each, body) for each in self.documents.values()]
                return json_reply({"results": shown, "total": len(shown)})
            case "POST", "/search":
                self.searches.append(body)
                return json_reply({"hits": [{"uid": "a"}]})
            case "PATCH", "/settings":
                self.settings |= body
            case method, "/documents":
                for each in body:
                    kept = self.documents.get(each["uid"], {}) if method == "PUT" else {}
                    self.documents[each["uid"]] = kept | each
        if "embedders" in self.settings and not all(
            "default" in each.get("_vectors", {}) for each in self.documents.values()
        ):
            return json_reply({"message": "no vectors", "code": "vector_embedding_error"}, 400)
        return json_reply({"taskUid": 1}, 202)

    def _shown(self, document, request):
        shown = dict(document)
        vector = shown.pop("_vectors", {}).get("default")
        if request.get("retrieveVectors") and "embedders" in self.settings:
            embeddings = [vector] if vector else []
            shown["_vectors"] = {"default": {"embeddings": embeddings, "regenerate": False}}
        return shown


@pytest.mark.parametrize(("version", "is_experiment"), [("1.12.8", True), ("1.24.0", False)])
def test_named_vectors_under_a_user_provided_embedder(site, state_dir, version, is_experiment):
    def index(**features):
        keys = {"index_uid": "i", "meilisearch": {"url": site.url}, "features": features}
        return open_index(load_config({"start_urls": [site.url], **keys}).config, state_dir)

    site.fallback = server = Newer(version)
    site.etags = False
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
