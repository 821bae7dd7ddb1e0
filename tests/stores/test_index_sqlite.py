"""What is particular to the embedded index."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scrapix_scrapy.errors import ScrapixError, UnavailableError
from scrapix_scrapy.stores.index import open_index_by_uid
from scrapix_scrapy.stores.index.sqlite import index as sqlite

WRITER = """
import os, resource, sys
from pathlib import Path
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.stores.index import open_index_by_uid
index = open_index_by_uid("docs", None, Path(os.environ["SCRAPIX_STATE_DIR"]))
"""


@pytest.fixture
def index(state_dir):
    with closing(open_index_by_uid("docs", None, state_dir)) as index:
        yield index


def found(index, query):
    return [hit.document["uid"] for hit in index.search(query)]


def test_long_uids_and_case_get_files_of_their_own(state_dir):
    names = ["docs", "Docs", "x" * 510, "x" * 511, "_", "-"]
    for name in names:
        with closing(open_index_by_uid(name, None, state_dir)) as index:
            index.prepare()
    assert len({path.name.lower() for path in state_dir.glob("indexes/*.sqlite3")}) == len(names)


def test_fields_of_a_spiders_own_are_searched_and_bookkeeping_is_not(index):
    own = {"sku": 70123, "specs": {"colours": ["mauve"]}, "type": "kettle"}
    ours = {"_owner": "hidden", "domain": "hidden", "content": "text", "markdown": "[x](hidden)"}
    index.write([{"uid": "a", **own, **ours}])
    assert [found(index, word) for word in ("70123", "mauve", "kettle")] == [["a"]] * 3
    assert ("mauve", True) in index.search("mauve")[0].snippet
    assert found(index, "hidden") == []


def test_markdown_headings_count_but_not_comments_in_code(index):
    index.write(
        [
            {"uid": "code", "content": "walrus walrus", "markdown": "```\n# walrus\n```"},
            {"uid": "heading", "content": "walrus " + "x " * 999, "markdown": "x\n\n## Walrus"},
        ]
    )
    assert found(index, "walrus") == ["heading", "code"]


def test_text_without_spaces(index):
    texts = {"ja": "東京都の天気予報です", "th": "ภาษาไทยง่ายมาก", "ko": "데이터베이스를 만듭니다"}
    texts |= {"zh": "用Django做数据库的迁移"}
    index.write([{"uid": uid, "content": text} for uid, text in texts.items()])
    queries = {"天気": "ja", "ไทย": "th", "데이터베이스": "ko", "django": "zh", "数据库迁移": "zh"}
    assert {query: found(index, query) for query in queries} == {
        query: [uid] for query, uid in queries.items()
    }


def test_any_text_is_a_safe_query(index):
    index.write([{"uid": "a", "title": "a b", "content": "a b c 字"}])

    @settings(derandomize=True, max_examples=300, deadline=None, database=None)
    @given(st.text(st.sampled_from("ab字 \"'*^:{}()+-,\\\0\ufdd0") | st.characters()))
    def search(query):
        assert found(index, query) in ([], ["a"])

    search()


def test_processes_write_at_once_and_a_kill_loses_nothing(index):
    work = """
sys.stdin.read()
for n in range(20):
    index.write([{"uid": f"p{os.getpid()}-{n}", "content": "walrus"}, {"uid": "shared"}])
os.kill(os.getpid(), 9)
"""
    command = [sys.executable, "-c", WRITER + work]
    writers = [subprocess.Popen(command, stdin=subprocess.PIPE) for _ in range(3)]
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [-9] * 3
    assert len(list(index.scan())) == 61
    assert len(index.search("walrus", limit=100)) == 60


def test_a_write_that_does_not_fit_changes_nothing(index):
    index.write([{"uid": "a", "content": "walrus"}])
    work = """
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
try:
    index.write([{"uid": "a", "content": "big " * 200_000}])
except ScrapixError as error:
    print(error)
"""
    result = subprocess.run([sys.executable, "-c", WRITER + work], capture_output=True, text=True)
    assert result.stdout.startswith(f"Cannot use the index at {index.location}: ")
    assert found(index, "walrus") == ["a"]


def test_a_lock_that_is_held_too_long_is_a_passing_fault(index, monkeypatch):
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 0.05)
    index.prepare()
    with closing(sqlite3.connect(index.location)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(UnavailableError):
            index.write([{"uid": "a"}])
    assert index.write([{"uid": "a"}]) == {}


def test_a_deleted_file_is_noticed(index, state_dir):
    index.write([{"uid": "a"}])
    shutil.rmtree(state_dir / "indexes")
    index.write([{"uid": "b"}])
    with closing(open_index_by_uid("docs", None, state_dir)) as other:
        assert list(other.scan()) == [{"uid": "b"}]


def test_a_newer_format_is_refused(index):
    index.prepare()
    with closing(sqlite3.connect(index.location)) as db:
        db.execute("PRAGMA user_version = 4")
    for action in (index.check, index.prepare, lambda: index.write([{"uid": "a"}])):
        with pytest.raises(ScrapixError, match=r"format 4.*upgrade"):
            action()


def test_a_file_that_is_no_index_is_left_alone(index):
    path = Path(index.location)
    path.parent.mkdir()
    path.write_text("notes " * 100)
    with pytest.raises(ScrapixError, match="not a database"):
        index.prepare()
    assert path.read_text() == "notes " * 100


def test_a_state_directory_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ScrapixError, match="Not a directory"):
        open_index_by_uid("docs", None, tmp_path / "file" / "state").check()
