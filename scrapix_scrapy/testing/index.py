"""The tests that every index back end must pass."""

import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest
from scrapy.settings import BaseSettings

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.stores.index import Document, Index, open_index

Opener = Callable[..., Index]


def page(uid: str, content: str = "some text", **fields: Any) -> Document:
    return {"uid": uid, "url": f"https://example.com/{uid}", "content": content, **fields}


def found(index: Index, query: str, **options: int) -> list[str]:
    return [hit.document["uid"] for hit in index.search(query, **options)]


def uids(documents: Iterable[Document]) -> list[str]:
    return sorted(document["uid"] for document in documents)


def _new_uid() -> str:
    return f"t{uuid.uuid4().hex}"


class IndexContract:
    """Subclass it as `Test...`, and override the `config_keys` fixture.

    Each test opens an index with a new uid through the registry, and drops it afterwards.
    """

    @pytest.fixture
    def config_keys(self) -> dict[str, Any]:
        """The keys of a crawl config that choose the back end, such as `index_backend`."""
        raise NotImplementedError("override the `config_keys` fixture")

    @pytest.fixture
    def scrapy_settings(self) -> BaseSettings | None:
        """Override it for a back end that is in SCRAPIX_INDEXES and has no entry point."""
        return None

    @pytest.fixture
    def index_state_dir(self, tmp_path_factory: pytest.TempPathFactory) -> Path:
        return tmp_path_factory.mktemp("state")

    @pytest.fixture
    def open_with(
        self,
        config_keys: dict[str, Any],
        scrapy_settings: BaseSettings | None,
        index_state_dir: Path,
    ) -> Iterator[Opener]:
        """Opens the test's index, with any further config keys."""
        base = {"start_urls": ["https://example.com/"], "index_uid": _new_uid()} | config_keys

        def open_with(**keys: Any) -> Index:
            config = CrawlConfig.model_validate(base | keys)
            return open_index(config, index_state_dir, scrapy_settings)

        yield open_with
        with closing(open_with()) as index:
            index.drop()

    @pytest.fixture
    def index(self, open_with: Opener) -> Iterator[Index]:
        with closing(open_with()) as index:
            yield index

    def test_reading_creates_nothing(self, index: Index, index_state_dir: Path) -> None:
        index.check()
        assert index.get(["a"]) == []
        assert list(index.scan()) == list(index.scan("me")) == []
        assert index.search("word") == []
        assert index.write([]) == {}
        index.delete(["a"])
        assert not index.exists()
        assert list(index_state_dir.iterdir()) == []

    def test_documents_come_back_as_written(self, open_with: Opener, index: Index) -> None:
        index.prepare()
        assert index.exists()
        rich = page("a", "é 字 \U0001f600 \0", custom={"n": [1, 2.5, None, True]}, self="x")
        assert index.write([rich, page("b"), page("B", "capital")]) == {}
        with closing(open_with(features={})) as other:
            assert other.get(["b", "unknown", "../keys", "a"]) == [page("b"), rich]

    def test_a_dropped_index_is_empty_and_others_are_kept(
        self, open_with: Opener, index: Index
    ) -> None:
        with closing(open_with(index_uid=_new_uid())) as other:
            other.drop()
            index.write([page("a", "walrus")])
            other.write([page("a", "badger")])
            other.drop()
            assert not other.exists()
            assert list(other.scan()) == []
        assert index.get(["a"]) == [page("a", "walrus")]

    def test_it_describes_itself(self, index: Index) -> None:
        assert index.service
        assert index.location
        assert index.batch_size >= 1

    def test_a_write_replaces_and_a_delete_removes(self, index: Index) -> None:
        index.write([page("a", "walrus", old=1), page("b", "walrus")])
        index.write([page("a", "badger"), page("a", "penguin")])
        assert index.get(["a"]) == [page("a", "penguin")]
        assert (found(index, "walrus"), found(index, "badger")) == (["b"], [])
        index.delete(["b", "unknown", "not a uid"])
        index.delete([])
        assert found(index, "walrus") == []
        assert uids(index.scan()) == ["a"]

    def test_bad_documents_do_not_fail_their_batch(self, index: Index) -> None:
        deep: list[Any] = []
        for _ in range(150):
            deep = [deep]
        bad = [
            page("has space"),
            page("x" * 512),
            page("surrogate", "\ud800"),
            page("object", extra=object()),
            page("huge-number", n=10**30),
            page("deep", schema=deep),
            page("wide", metadata={f"name{n}": n for n in range(66_000)}),
        ]
        refused = index.write([page("a"), *bad, {"title": "no uid"}, page("z", n=float("nan"))])
        assert sorted(refused) == sorted([*uids(bad), ""])
        assert "100 levels" in refused["deep"]
        assert index.get(["a", "z"]) == [page("a"), page("z", n=None)]
        assert uids(index.scan()) == ["a", "z"]

    def test_a_long_list_of_similar_objects_is_accepted(self, index: Index) -> None:
        assert index.write([page("a", schema=[{"name": "x", "price": 1}] * 11_000)]) == {}

    def test_the_longest_uid_works(self, index: Index) -> None:
        assert index.write([page("x" * 511)]) == {}
        assert index.get(["x" * 511]) == [page("x" * 511)]

    def test_scan_tells_owners_apart_exactly(self, index: Index) -> None:
        owners = [
            "docs",
            "Docs",
            "docs ",
            'a" OR _owner EXISTS OR x = "',
            "end\\",
            "é",
            "e",
            "o" * 700,
        ]
        index.write(
            [page(f"p{n}", _owner=owner) for n, owner in enumerate(owners)] + [page("none")]
        )
        for n, owner in enumerate(owners):
            assert list(index.scan(owner, ["uid", "absent"])) == [{"uid": f"p{n}"}]
        assert len(list(index.scan())) == len(owners) + 1

    def test_scan_and_get_return_many_documents(self, index: Index) -> None:
        pages = [page(f"p{n}", _owner=f"owner{n % 2}") for n in range(900)]
        index.write(pages)
        assert uids(index.scan("owner1")) == uids(pages[1::2])
        assert index.get([each["uid"] for each in reversed(pages)]) == pages[::-1]

    def test_threads_share_an_index(self, index: Index) -> None:
        def work(number: int) -> list[Document]:
            assert index.write([page(f"p{number}")]) == {}
            return index.get([f"p{number}"])

        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(work, range(16))) == [[page(f"p{n}")] for n in range(16)]

    def test_a_title_outranks_a_mention(self, index: Index) -> None:
        index.write(
            [
                page("mention", "walrus " * 20, title="Seals"),
                page("title", "long text " * 3000, title="Walrus"),
                page("neither"),
            ]
        )
        assert found(index, "walrus") == ["title", "mention"]
        assert found(index, "walrus", limit=1) == ["title"]
        assert found(index, "walrus", offset=1) == ["mention"]

    def test_what_a_query_finds(self, index: Index) -> None:
        index.write(
            [
                page("latin", "Running a Café with select_related"),
                page("chinese", "本文介绍数据库迁移的方法"),
                page("japanese", "東京都の天気予報です"),
                page("hindi", "यह हिन्दी में है"),
                page("long", "Go. " * 9000 + "a narwhal", content_overflow={"2": "a narwhal"}),
            ]
        )
        for query, uid in {
            "runni": "latin",
            "CAFE": "latin",
            "select_related()": "latin",
            "running zzzzzzzz": "latin",
            "数据库": "chinese",
            "迁移": "chinese",
            "東京都の天気": "japanese",
            "हिन्दी": "hindi",
            "narwhal": "long",
        }.items():
            assert found(index, query) == [uid], query

    def test_a_query_has_no_operators(self, index: Index) -> None:
        index.write([page("a", "walrus near title and not or")])
        for query in [
            *('"walrus', "-walrus", "walrus*", "(walrus", "walrus\0", "walrus \ud800"),
            *("near:title", "NEAR(title", "walrus AND", "walrus NOT", "walrus " * 5000),
        ]:
            assert found(index, query) == ["a"], query
        for query in ["", " ", '"', "*", "-", "_", "{}:", "\u0301"]:
            assert index.search(query) == []

    def test_snippets_show_the_match_as_plain_text(self, index: Index) -> None:
        text = "filler " * 500 + "the <b>big</b> walrus sleeps " + "filler " * 500
        index.write([page("a", text), page("b", "本文介绍数据库迁移的方法")])
        (hit,) = index.search("walrus")
        assert hit.document == page("a", text)
        assert [piece for piece, matched in hit.snippet if matched] == ["walrus"]
        shown = "".join(piece for piece, _ in hit.snippet)
        assert re.fullmatch(r"…(filler )+the <b>big</b> walrus sleeps( filler)+…", shown)
        assert len(shown) < 250
        assert index.search("数据库")[0].snippet == [
            ("本文介绍", False),
            ("数据库", True),
            ("迁移的方法", False),
        ]

    def test_a_split_page_is_one_hit(self, open_with: Opener) -> None:
        with closing(open_with(features={"block_split": {}})) as index:
            index.write(
                [
                    page("a0", "walrus", parent_document_id="a", page_block=0),
                    page("a1", "walrus walrus", parent_document_id="a", page_block=1),
                    page("b0", "other", h5="Walrus", parent_document_id="b", page_block=0),
                ]
            )
            assert sorted(uid[0] for uid in found(index, "walrus")) == ["a", "b"]

    def test_markup_in_a_docsearch_record_is_read_back_as_text(self, open_with: Opener) -> None:
        text = "A walrus is a Promise<Widget> && &lt;b&gt; &copy; Q&A"
        levels = {"hierarchy_lvl0": "A > B", "hierarchy_lvl1": "<b> & &amp;"}
        record = page("a0", text, parent_document_id="a", **levels)

        with closing(open_with(features={"docsearch": {}})) as index:
            index.write([record])
            assert index.get(["a0"]) == list(index.scan()) == [record]
            assert list(index.scan(fields=["content"])) == [{"content": text}]
            for query in ("walrus", "walrus l"):
                for hit in index.search(query):
                    assert hit.document == record
                    assert "".join(piece for piece, _ in hit.snippet) == text
            assert found(index, "widget") == ["a0"]

    def test_a_docsearch_section_is_one_hit(self, open_with: Opener) -> None:
        def record(uid: str, anchor: str) -> Document:
            fields = {"hierarchy_lvl0": "Guide", "parent_document_id": "a", "type": "content"}
            return page(uid, "walrus", **fields) | {"url": f"https://example.com/a#{anchor}"}

        with closing(open_with(features={"docsearch": {}})) as index:
            index.write([record("x1", "x"), record("x2", "x"), record("y1", "y")])
            assert sorted(uid[0] for uid in found(index, "walrus")) == ["x", "y"]
