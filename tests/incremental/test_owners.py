"""Listing and dropping the owners of an index."""

import json
import threading
from contextlib import closing

import pytest

from scrapix_scrapy.cli import main
from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.config.views import site_id_of
from scrapix_scrapy.jobs.owners import former_address_notices
from scrapix_scrapy.stores.index import open_index
from scrapix_scrapy.worker.context import JobContext
from tests.support.fleet import Fleet, hold, open_state
from tests.support.running import ask, config_for, crawl, indexed, save, scrapix, wait_until
from tests.support.site import tree


def test_a_former_address_is_noticed_and_dropped(site, other_site, stores, tmp_path, state_dir):
    site.pages = other_site.pages = tree(4)
    keys = {"index_uid": "docs"} | stores
    old, new = config_for(site, **keys), config_for(other_site, **keys)
    first = crawl(old).status["job_id"]
    summary = scrapix("crawl", "-f", save(tmp_path, new)).stderr
    owner, file = site.url.removeprefix("http://"), save(tmp_path, old)

    def notices(config):
        config = load_config(config).config
        with closing(open_index(config, state_dir)) as index:
            return former_address_notices(config, index)

    [notice] = notices(new)
    assert f"4 pages of {owner}" in notice and f"scrapix owners drop {owner} --index-uid" in notice
    assert notice in summary and notices(old) == []
    assert [each["documents"] for each in ask("owners", "list", "-f", file)] == [4, 4]

    assert ask("owners", "drop", owner, "-f", file) == {"owner": owner, "removed": 4}
    assert (len(indexed(old)), len(indexed(new)), notices(new)) == (0, 4, [])
    ask("export", "-f", file, "--since", first, "--output", tmp_path / "changes.jsonl")
    changes = (tmp_path / "changes.jsonl").read_text().splitlines()
    assert [json.loads(row)["op"] for row in changes] == ["delete"] * 4
    assert crawl(old).counts == {"new": 4}


def test_another_site_is_not_taken_for_a_former_address(state_dir):
    config = load_config({"start_urls": ["https://b.test/"], "index_uid": "docs"}).config
    pages = {"a.test": ["", "about", "prices"], "b.test": ["", "install", "usage"]}
    pages["b.test#spider:shop"] = pages["b.test"]
    documents = [
        {"_owner": owner, "url": f"https://{owner[:6]}/{path}", "title": "Acme"}
        for owner, paths in pages.items()
        for path in paths
    ]
    with closing(open_index(config, state_dir)) as index:
        index.write([each | {"uid": str(number)} for number, each in enumerate(documents)])
        assert former_address_notices(config, index) == []


def test_an_owner_that_is_unknown_or_at_work_is_not_dropped(site, tmp_path, capsys):
    site.pages, config = tree(2), config_for(site, index_uid="docs")
    crawl(config)
    drop, home = ["owners", "--index-uid", "docs", "drop"], hold(site, "/")
    with Fleet(tmp_path) as fleet:
        running = fleet.in_thread(config)
        home.wait_until_asked()
        for words, message in [
            ([*drop, site.url.removeprefix("http://")], "is running on this site"),
            ([*drop, "nobody"], "has no documents of 'nobody'"),
            (drop, "drop OWNER"),
        ]:
            assert main(words) != 0 and message in capsys.readouterr().err
        home.release()
        assert running.result().counts == {"unchanged": 2}


@pytest.mark.parametrize(("index", "features"), [(None, {}), ("in_meilisearch", {"chunks": {}})])
def test_of_two_owners_that_first_crawl_a_url_at_once_one_keeps_it(
    site, back_end, index, features, request, monkeypatch, tmp_path
):
    """The first is held up in its write. With chunks, the two have no uid in common."""
    site.pages = tree(1)
    keys = {"index_uid": "docs"} | (request.getfixturevalue(index) if index else {})
    first = config_for(site, source="first", features=features, **keys)
    second = config_for(site, source="second", **keys)
    is_writing, may_write, write = threading.Event(), threading.Event(), JobContext.write_documents

    def slow_write(context, documents):
        if documents and context.config.owner == "first":
            is_writing.set()
            assert may_write.wait(60)
        return write(context, documents)

    monkeypatch.setattr(JobContext, "write_documents", slow_write)
    with Fleet(tmp_path) as fleet:
        earlier = fleet.in_thread(first)
        assert is_writing.wait(60)
        asked = site.asked.count("/")
        later = fleet.in_thread(second)
        wait_until(lambda: later.done() or site.asked.count("/") > asked + 1)
        may_write.set()
        assert (earlier.result().counts, later.result().counts) == ({"new": 1}, {"skipped": 1})
    assert "held by the owner 'first'" in later.result().report["/"]["reason"]
    assert (len(indexed(first)), indexed(second)) == (1, [])
    with open_state() as state:
        assert not any(state.store.table(site_id_of(keys["index_uid"], ""), "writing").scan())
