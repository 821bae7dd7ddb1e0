"""Filter expressions, with a real Meilisearch as the reference."""

import uuid

import meilisearch
import pytest

from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.search.filters import parse_filter

DOCUMENTS = [
    {"uid": "a", "v": "3.2", "tags": ["/docs", "/docs/API"], "n": 5, "custom": {"kind": "Café"}},
    {"uid": "b", "v": 3.2, "tags": [], "n": [1, 20], "custom": {"kind": 'say "hi"'}, "ok": True},
    {"uid": "c", "v": "", "tags": None, "n": -1.5, "custom": [{"kind": "x y"}], "ok": False},
    {"uid": "d", "custom.kind": "AND", "n": "7"},
]
EXPECTED = [
    ("v = 3.2", "ab"),
    ("v != '3.2'", "cd"),
    ("tags = '/DOCS/api'", "a"),
    ("custom.kind = café", "a"),
    ("custom.kind = cafe", ""),
    ('custom.kind = "say \\"hi\\""', "b"),
    ("'custom.kind' IN ['x y', 'AND',]", "cd"),
    ("v IN []", ""),
    ("n NOT IN [5, 20]", "cd"),
    ("n>=5", "ab"),
    ("n < -1", "c"),
    ("n 2 TO 10", "a"),
    ("ok = true", "b"),
    ("tags EXISTS", "abc"),
    ("ok NOT EXISTS", "ad"),
    ("tags IS NULL", "c"),
    ("tags IS EMPTY OR v IS EMPTY", "bc"),
    ("tags IS NOT EMPTY", "acd"),
    ("n = 5 OR n = 1 AND ok = false", "a"),
    ("(n = 5 OR n = 1) AND NOT ok = true", "a"),
    ("NOT NOT (ok EXISTS)", "bc"),
    (["v = 3.2", ["n = 1", "n = 7"]], "b"),
    (" ", "abcd"),
    ([], "abcd"),
]
WRONG = [
    ("v", "at the end, expected =, !="),
    ("v == 1", r"at `=` \(character 4\), expected a value"),
    ("tags = /docs", "in quotes"),
    ("v = 'open", "expected a value"),
    ("v = 1 and n = 2", "at `and`.*expected AND, OR"),
    ("(v = 1", r"expected \)"),
    ("v IN [1 2]", "expected , or ]"),
    ("v = AND", "expected a value"),
    ("v IS 1", "NULL or EMPTY"),
]


def passing(expression):
    return "".join(each["uid"] for each in filter(parse_filter(expression), DOCUMENTS))


@pytest.mark.parametrize(("expression", "uids"), EXPECTED)
def test_what_a_filter_lets_through(expression, uids):
    assert passing(expression) == uids


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        *WRONG,
        ("_geoRadius(1, 2, 3)", "only Meilisearch"),
        pytest.param("(" * 5000, "100 levels", id="deep"),
        pytest.param("v = 1 OR " * 20_000, "longer than", id="long"),
    ],
)
def test_a_wrong_filter_says_where(expression, message):
    with pytest.raises(ConfigError, match=message):
        parse_filter(expression)


def test_dates_are_compared_as_text():
    since = parse_filter("crawled_at >= 2026-03-01")
    assert since({"crawled_at": "2026-03-01T08:00:00Z"})
    assert not since({"crawled_at": "2026-02-28T08:00:00Z"})


def test_meilisearch_agrees(meilisearch_server):
    client = meilisearch.Client(meilisearch_server.url, meilisearch_server.key)
    index = client.index(uuid.uuid4().hex)
    index.update_filterable_attributes(["v", "tags", "n", "custom", "ok"])
    index.wait_for_task(index.add_documents(DOCUMENTS, "uid").task_uid, 60_000)
    for expression, uids in EXPECTED:
        hits = index.search("", {"filter": expression})["hits"]
        assert "".join(sorted(hit["uid"] for hit in hits)) == uids, expression
    for expression, _ in WRONG:
        with pytest.raises(meilisearch.errors.MeilisearchApiError):
            index.search("", {"filter": expression})
