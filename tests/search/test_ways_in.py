"""The API, its client, the command and Python give one reply to the same options."""

import os

import pytest

import scrapix_scrapy
from scrapix_scrapy.client import Client
from tests.support.api import ApiServer
from tests.support.running import ask, config_for, path_of, save
from tests.support.site import html, prose


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["embedded", "meilisearch"])
def test_a_hybrid_search_with_a_filter_and_facets(
    backend, request, site, openai, tmp_path, monkeypatch
):
    texts = {"/a/1": "Set shared_buffers.", "/a/2": "Buffers.", "/b/1": "On shared_buffers."}
    site.pages = {path: html(path, text=f"{text} {prose(path)}") for path, text in texts.items()}
    site.pages |= {"/a/3": html("Far", text=prose(3)), "/": html("Home", *texts, "/a/3")}
    config = config_for(site, features={"embeddings": {"dimensions": 4}})
    variables = {name: os.environ[name] for name in ("OPENAI_API_BASE", "OPENAI_API_KEY")}
    if backend == "meilisearch":
        server = request.getfixturevalue("meilisearch_server")
        variables |= {"MEILISEARCH_URL": server.url, "MEILISEARCH_API_KEY": server.key}
        config["index_uid"] = "ways-in"
    options = {"filter": "urls_tags = '/a'", "facets": ["domain"], "hybrid": True, "limit": 20}
    flags = "--filter", options["filter"], "--facet", "domain", "--hybrid", "--limit", 20

    with ApiServer(tmp_path / "api", **variables) as api:
        uid = api.post("/crawl/sync", config)["index_uid"]
        body = options | {"index_uid": uid, "snippets": True}
        replies = [
            api.post("/search", body | {"q": "shared_buffers"}),
            Client(api.url, api.key).search("shared_buffers", **body),
        ]
        with monkeypatch.context() as remote:
            remote.setenv("SCRAPIX_API_URL", api.url)
            remote.setenv("SCRAPIX_API_KEY", api.key)
            replies.append(ask("search", "shared_buffers", "--index-uid", uid, *flags))
    for name, value in (variables | {"SCRAPIX_STATE_DIR": str(api.state_dir)}).items():
        monkeypatch.setenv(name, value)
    replies.append(ask("search", "shared_buffers", "-f", save(tmp_path, config), *flags))
    replies.append(scrapix_scrapy.search_index(config, "shared_buffers", **options))

    first, *others = (reply | {"processingTimeMs": 0} for reply in replies)
    assert others == [first] * 4
    paths = [path_of(hit["url"]) for hit in first["hits"]]
    assert (paths[0], set(paths)) == ("/a/1", {"/a/1", "/a/2", "/a/3"})
    assert first["facetDistribution"] == {"domain": {"127.0.0.1": 3}}
