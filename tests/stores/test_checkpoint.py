"""After a crawl, a SQLite file is whole without its write-ahead log."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from scrapix_scrapy import crawl
from tests.support.running import ask, config_for, run, scrapix
from tests.support.site import tree

WAYS = {
    "python": crawl,
    "workers": lambda config: scrapix("crawl", config["start_urls"][0], "--workers", 2),
    "scrapy": lambda config: run("scrapy", "crawl", "site", "-a", f"config={json.dumps(config)}"),
}


@pytest.mark.parametrize("way", WAYS)
def test_the_database_files_alone_hold_the_crawl(site, state_dir, tmp_path, monkeypatch, way):
    site.pages = tree(3)
    # As a server's would, this connection keeps SQLite from emptying the log by itself.
    ask("jobs")
    with closing(sqlite3.connect(state_dir / "state.sqlite3")) as other:
        other.execute("SELECT count(*) FROM entries").fetchall()
        WAYS[way](config_for(site))
        assert [log for log in state_dir.rglob("*-wal") if log.stat().st_size] == []
        shutil.copytree(
            state_dir, tmp_path / "copy", ignore=shutil.ignore_patterns("*-wal", "*-shm")
        )

    monkeypatch.setenv("SCRAPIX_STATE_DIR", str(tmp_path / "copy"))
    [job] = ask("jobs")
    assert job["status"] == "completed"
    assert len(ask("search", "Page", "--index-uid", job["index_uid"])["hits"]) == 3
