"""jsonl, rag, parquet and the change feed."""

import json
import sys
from datetime import UTC, datetime
from pathlib import Path

import pyarrow.parquet
import pytest

from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.exports import export, export_changes, parquet
from scrapix_scrapy.urls.identity import document_uid

SPLITS = [None, "block_split", "chunks", "docsearch", "docsearch+chunks"]
FILLER = " ".join(["So that it is not merged."] * 8)


def sections(*names):
    return "".join(
        f'<h2 id="{name}">{name}</h2><p>All about <b>{name}</b>. {FILLER}</p>' for name in names
    )


SITE = {"/guide": ("Guide", sections("Install", "Use"))}


@pytest.fixture
def lines(tmp_path):
    def written(write, *arguments, **options):
        count = write(*arguments, tmp_path / "out", **options)
        rows = [json.loads(line) for line in (tmp_path / "out").read_bytes().splitlines()]
        assert count == len(rows)
        return rows

    return written


def test_jsonl_is_the_documents(lines, capfdbinary):
    documents = [{"uid": "a", "content": "two\nlines 字"}, {"uid": "b", "price": 2.5}]
    assert lines(export, iter(documents), "jsonl") == documents
    assert lines(export, [], "jsonl") == []
    export(documents[1:], "jsonl", Path("-"))
    assert capfdbinary.readouterr().out == b'{"uid":"b","price":2.5}\n'


@pytest.mark.parametrize("split", SPLITS)
def test_rag_by_page_is_the_same_however_the_index_is_split(crawled, lines, split):
    (row,) = lines(export, crawled(SITE, split), "rag", by="page")
    assert "All about Install." in row["metadata"].pop("excerpt")
    assert row == {
        "id": document_uid("https://example.com/guide"),
        "url": "https://example.com/guide",
        "title": "Guide",
        "content": "\n\n".join(
            f"## {it}\n\nAll about **{it}**. {FILLER}" for it in ("Install", "Use")
        ),
        "metadata": {"domain": "example.com", "source": "example.com", "language": "en"},
        "timestamp": "2025-01-02T03:04:05Z",
    }


@pytest.mark.parametrize("split", SPLITS)
def test_rag_by_chunk_gives_each_section_once(crawled, lines, split):
    rows = lines(export, crawled(SITE, split), "rag", by="chunk")
    (install,) = [row for row in rows if "Install" in row["content"]]
    (use,) = [row for row in rows if "Use" in row["content"]]
    assert install["metadata"]["chunk"] + 1 == use["metadata"]["chunk"]
    assert use["metadata"]["page_id"] == document_uid("https://example.com/guide")
    assert use["url"] == "https://example.com/guide#Use"
    assert all(row["content"] for row in rows)


@pytest.mark.parametrize("split", SPLITS)
def test_a_rag_row_says_where_it_is_from(crawled, lines, split):
    documents = crawled(SITE, split, sections=[{"match": "/**", "fields": {"version": "2"}}])
    rows = lines(export, documents, "rag", by="chunk")
    assert {row["version"] for row in rows} == {"2"}
    (use,) = [row["metadata"] for row in rows if "Use" in row["content"]]
    assert (use["source"], use["language"], use["version"]) == ("example.com", "en", "2")
    assert use["heading_path"][-1] == "Use"
    assert use["anchor"] == "Use"


def test_a_crawl_for_a_search_box_gives_the_same_chunks_too(crawled, lines):
    def rows(split):
        return sorted(lines(export, crawled(SITE, split), "rag"), key=lambda row: row["id"])

    assert rows("docsearch+chunks") == rows("chunks")
    assert {each["uid"] for each in crawled(SITE, "docsearch+chunks")} == {
        each["uid"] for each in crawled(SITE, "docsearch")
    }


def test_chunks_are_bounded_and_records_of_one_url_keep_their_own_ids(lines):
    text = "A sentence of words. " * 100
    records = [{"uid": uid, "url": "https://example.com/", "content": text} for uid in "ab"]
    rows = lines(export, records, "rag", by="chunk", max_chars=300)
    assert max(len(row["content"]) for row in rows) <= 300
    assert max(len(row["metadata"]["excerpt"]) for row in rows) <= 200
    assert " ".join(row["content"] for row in rows).split() == text.split() * 2
    assert len({row["id"] for row in rows}) == len(rows)


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize(
    ("format", "by"), [("jsonl", None), ("rag", None), ("rag", "page"), ("rag", "chunk")]
)
def test_a_store_that_follows_the_feed_equals_a_new_export(crawled, lines, split, format, by):
    same = {"/same": ("Same", sections("One"))}
    changed = {"/shrinks": ("Shrinks", sections("Two")), "/new": ("New", sections("One"))}
    before = crawled(same | SITE | {"/shrinks": ("Shrinks", sections("One", "Two", "3"))}, split)
    after = crawled(same | changed, split)
    kept = {each["uid"] for each in after}
    known = {"uid", "url", "_chunks"}
    gone = [
        {it: each[it] for it in known & each.keys()} for each in before if each["uid"] not in kept
    ]

    def load(documents):
        rows = lines(export, documents, format, by=by)
        return {row["id" if format == "rag" else "uid"]: row for row in rows}

    store = load(before)
    feed = lines(export_changes, iter(gone), iter(crawled(changed, split)), format, by=by)
    assert [line["op"] for line in feed] == sorted(line["op"] for line in feed)
    for line in feed:
        if line.pop("op") == "upsert":
            store[line["id"]] = line if format == "rag" else line["document"]
        else:
            store = {
                key: row
                for key, row in store.items()
                if line["id"] not in (key, row["metadata"].get("page_id"))
            }
    assert store == load(after)


def test_parquet_keeps_every_field(crawled, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "ROW_GROUP_BYTES", 1)
    odd = {"uid": "odd", "title": 5, "crawled_at": "soon", "urls_tags": [1], "price": 2.5}
    (page,) = crawled(SITE)
    assert export([page, odd], "parquet", tmp_path / "out") == 2
    file = pyarrow.parquet.ParquetFile(tmp_path / "out")
    first, second = file.read().to_pylist()
    assert file.num_row_groups == 2
    assert (first["markdown"], first["urls_tags"]) == (page["markdown"], ["/guide"])
    assert first["crawled_at"] == datetime(2025, 1, 2, 3, 4, 5, tzinfo=UTC)
    assert json.loads(first["metadata"]) == page["metadata"]
    assert json.loads(second["extra"]) | {"uid": second["uid"]} == odd


def test_empty_parquet_on_standard_output(capfdbinary):
    assert export([], "parquet", Path("-")) == 0
    table = pyarrow.parquet.read_table(pyarrow.BufferReader(capfdbinary.readouterr().out))
    assert (table.num_rows, table.column_names[0]) == (0, "uid")


def test_parquet_without_pyarrow(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ConfigError, match="pip install pyarrow"):
        export([], "parquet", tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


def test_options_that_cannot_apply_are_refused(tmp_path):
    for format, options in [
        ("csv", {}),
        ("jsonl", {"by": "chunk"}),
        ("rag", {"by": "word"}),
        ("rag", {"by": "chunk", "max_chars": 0}),
    ]:
        with pytest.raises(ConfigError):
            export([], format, tmp_path / "out", **options)
    with pytest.raises(ConfigError, match="jsonl, rag"):
        export_changes([], [], "parquet", tmp_path / "out")
