import json

import pytest

from scrapix_scrapy import ConfigError
from scrapix_scrapy.cli import main
from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.config.views import job_digest, without_secrets

START = {"start_urls": ["https://www.example.com/Docs/v1.2/"]}


def load(**keys):
    return load_config(START | keys).config


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = json.dumps(START | {"source": "café"}, indent=1, ensure_ascii=False)
    (tmp_path / "c.json").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert load_config(tmp_path / "c.json").config == load(source="café")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{\n "start_urls": [],\n}', "line 3, column 1"),
        ("{“start_urls”: []}".encode(), "line 1, column 2.*“"),
        (b"", "line 1, column 1"),
        (b"[]", "one JSON object"),
        (b'{"source": "caf\xe9"}', "not UTF-8"),
        (b'{"max_pages": 1, "max_pages": 2}', "'max_pages' is given twice"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"a":' * 100 + b"1" + b"}" * 100, "nested more than 64"),
    ],
    ids=range(8),
)
def test_a_broken_file_names_its_cause(tmp_path, data, cause):
    (tmp_path / "c.json").write_bytes(data)
    with pytest.raises(ConfigError, match=cause):
        load_config(tmp_path / "c.json")


@pytest.mark.parametrize(
    ("keys", "path"),
    [
        ({"start_urls": []}, "start_urls"),
        ({"start_urls": ["http://a/", "file:///x"]}, "start_urls[1]"),
        ({"start_urls": ["http://me:pw@a/"]}, "start_urls[0]"),
        ({"max_pages": True}, "max_pages"),
        ({"max_depth": -1}, "max_depth"),
        ({"index_uid": "a/b"}, "index_uid"),
        ({"rate_limit": {"requests_per_second": 0}}, "rate_limit.requests_per_second"),
        ({"headers": {"X-A": "a\r\nX-B: b"}}, "headers.X-A"),
        ({"features": {"markdown": True}}, "features.markdown"),
        (
            {"features": {"custom_selectors": {"selectors": {"a": "p["}}}},
            "features.custom_selectors.selectors.a",
        ),
        (
            {"features": {"chunks": {}, "block_split": {}}},
            "features.block_split and features.chunks",
        ),
        ({"content": {"exclude_selectors": ["p", ">>"]}}, "content.exclude_selectors[1]"),
        ({"response_filter": "status =="}, "response_filter"),
        ({"meilisearch": {"api_key": "k"}}, "meilisearch.url"),
        ({"archive": {"url": "gs://bucket"}}, "archive.url"),
        ({"auth": {"bearer": "${NOT_SET_ANYWHERE}"}}, "auth.bearer"),
        ({"source": "\ud800"}, "source"),
    ],
)
def test_a_wrong_value_is_refused_with_its_path(keys, path):
    with pytest.raises(ConfigError) as refusal:
        load(**keys)
    assert str(refusal.value).startswith(path)


def test_unknown_keys_warn_with_the_nearest_known_one():
    keys = {"maxpages": 1, "features": {"scheme": {}}, "$schema": "x"}
    keys["meilisearch"] = {"url": "http://localhost:7700", "primary_key": "id"}
    first, second, third = load_config(START | keys).warnings
    assert "'maxpages'" in first
    assert "'max_pages'" in first
    assert "'features.scheme'" in second
    assert "'schema'" in second
    assert "primary_key" in third


def test_defaults_follow_the_original():
    config = load(max_pages=None)
    assert (config.index, config.owner) == ("example-com-Docs-v1-2", "www.example.com/Docs/v1.2")
    assert config.features.markdown
    assert config.features.metadata
    assert load(features={}).features.markdown is None
    assert load(features={}).features.dedup.enabled
    for keys in ({"replace_index": True}, {"index_strategy": True}, {"replace_index": "replace"}):
        assert load(**keys).index_strategy == "replace"


def test_the_command_line_wins_over_the_config_and_that_over_the_environment(monkeypatch):
    monkeypatch.setenv("MEILISEARCH_URL", "http://env:7700")
    monkeypatch.setenv("MEILISEARCH_API_KEY", "from-env")
    monkeypatch.setenv("RESPECT_ROBOTS", "false")
    monkeypatch.setenv("TOKEN", "t0ken")
    given = START | {"max_pages": 1, "meilisearch": {"url": "http://config:7700"}}
    config = load_config(given | {"auth": {"bearer": "${TOKEN}"}}, {"max_pages": 2}).config
    assert (config.max_pages, config.auth.bearer) == (2, "t0ken")
    assert (config.meilisearch.url, config.meilisearch.api_key) == (
        "http://config:7700/",
        "from-env",
    )
    assert not config.rate_limit.respect_robots_txt
    assert without_secrets(config)["meilisearch"]["api_key"] == "***"
    monkeypatch.setenv("CONCURRENCY", "many")
    with pytest.raises(ConfigError, match="CONCURRENCY"):
        load()


def test_secrets_rates_and_limits_do_not_make_another_job():
    def digest(key="a", **keys):
        return job_digest(load(meilisearch={"url": "http://m/", "api_key": key}, **keys), "site")

    assert digest() == digest(
        "b", max_pages=5, auth={"bearer": "x"}, rate_limit={"requests_per_minute": 1}
    )
    assert digest() != digest(index_strategy="replace")


def test_a_typescript_config_is_read_and_validate_prints_its_equivalent(tmp_path, capsys):
    flat = START | {
        "meilisearch_url": "http://localhost:7700/",
        "meilisearch_api_key": "s3cret",
        "meilisearch_index_uid": "docs",
        "meilisearch_settings": {"stopWords": ["a"]},
        "strategy": "docssearch",
        "urls_to_exclude": ["https://example.com/old/"],
        "urls_to_not_index": ["https://example.com/tags"],
        "crawler_type": "cheerio",
        "features": {"metadata": {"activated": False}},
        "max_concurrency": 4,
        "launch_options": {},
    }
    (tmp_path / "c.json").write_text(json.dumps(flat))
    assert main(["validate", str(tmp_path / "c.json")]) == 0
    printed = capsys.readouterr()
    assert "'launch_options' has no equivalent" in printed.err
    assert json.loads(printed.out) == START | {
        "index_uid": "docs",
        "meilisearch": {
            "url": "http://localhost:7700/",
            "api_key": "***",
            "settings": {"stop_words": ["a"]},
        },
        "url_patterns": {
            "exclude": ["https://example.com/old/**"],
            "index_exclude": ["https://example.com/tags/**"],
        },
        "crawler_type": "http",
        "features": {"metadata": {"enabled": False}, "docsearch": {"enabled": True}},
        "concurrency": {"max_concurrent_requests": 4},
    }
