"""Putting the documents back as they were before a job."""

import json

import pytest

from scrapix_scrapy.cli import main
from scrapix_scrapy.stores.index.sqlite.index import SqliteIndex
from tests.support.fleet import archived
from tests.support.running import ask, config_for, crawl, indexed, path_of, save
from tests.support.site import Reply, html, prose, tree


def contents(config):
    return [each | {"_crawl_job_id": None} for each in indexed(config)]


def have_a_bad_night(site, config, **options):
    """It changes /p1, removes /p2 and adds /spam. Returns the job."""
    site.pages |= {
        "/p1": html("Hacked", "/spam"),
        "/p2": Reply("gone", 410),
        "/spam": html("Spam"),
    }
    crawled = crawl(config, force=True, **options)
    assert crawled.paths == {"/", "/p1", "/p3", "/spam"}
    return crawled.status["job_id"]


def test_changed_removed_and_added_pages_go_back(site, config, tmp_path):
    site.pages, file = tree(4), save(tmp_path, config)
    crawl(config)
    good, responses = contents(config), archived(config)
    bad = have_a_bad_night(site, config)
    spoiled = contents(config)
    site.hits.clear()

    result = ask("rollback", bad[:8], "-f", file)
    assert (result["undone"], result["restored"], result["removed"]) == ([bad], 2, 1)
    assert (contents(config), archived(config), site.hits) == (good, responses, [])
    assert ask("status", result["job_id"])["status"] == "completed"

    ask("export", "-f", file, "--since", bad, "--output", tmp_path / "changes.jsonl")
    rows = map(json.loads, (tmp_path / "changes.jsonl").read_text().splitlines())
    changes = {(row["op"], path_of(row["url"])) for row in rows}
    assert changes == {("delete", "/spam"), ("upsert", "/p1"), ("upsert", "/p2")}

    undo = ask("rollback", result["job_id"], "-f", file)["job_id"]
    assert contents(config) == spoiled
    assert ask("rollback", bad, "-f", file)["undone"] == [bad, result["job_id"], undo]
    site.pages = tree(4)
    assert crawl(config).counts == {"unchanged": 4}
    assert contents(config) == good


def test_the_next_crawl_sees_the_site_as_it_is(site):
    site.pages, config = tree(4), config_for(site)
    crawl(config)
    ask("rollback", have_a_bad_night(site, config))
    again = crawl(config, force=True)
    assert again.counts == {"unchanged": 2, "changed": 1, "removed": 1, "new": 1}


def test_another_config_and_fields_from_code_are_undone_exactly(site):
    text = "".join(f"<h2>Part {n}</h2><p>{prose(n)}</p>" for n in range(3))
    site.pages = {"/": html("Home", text=text)}
    split = config_for(site, features={"block_split": {"enabled": True}})
    crawl(split, extract=lambda *_: {"price": 3})
    good = contents(split)
    bad = crawl(config_for(site)).status["job_id"]
    assert len(good) > len(contents(split)) == 1

    ask("rollback", bad)
    assert contents(split) == good
    assert crawl(split, extract=lambda *_: {"price": 3}).counts == {"unchanged": 1}


def test_a_rollback_that_was_cut_short_is_finished_by_the_next(site, monkeypatch):
    site.pages, config = tree(4), config_for(site)
    crawl(config)
    good, bad = contents(config), have_a_bad_night(site, config)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(SqliteIndex, "delete", interrupt)
        assert main(["rollback", bad]) == 130
    assert "run it again" in ask("jobs")[0]["error_message"]
    ask("rollback", bad)
    assert contents(config) == good


@pytest.mark.parametrize("cause", ["pruned", "archive.enabled off", "dropped"])
def test_what_cannot_be_undone_is_left_as_it_is(site, tmp_path, capsys, cause):
    site.pages = tree(4)
    config = config_for(site, source="docs", archive={"enabled": cause != "archive.enabled off"})
    crawl(config)
    bad, file = have_a_bad_night(site, config), save(tmp_path, config)
    if cause == "pruned":
        ask("archive", "prune", "-f", file)
    elif cause == "dropped":
        ask("owners", "drop", "docs", "-f", file)
    before = indexed(config)

    assert main(["rollback", bad]) == 1
    assert cause in capsys.readouterr().err
    assert indexed(config) == before and len(ask("jobs")) == 2
