import json
import shutil

from warcio.archiveiterator import ArchiveIterator

from tests.support.running import ask, config_for, crawl, indexed, path_of, run, save, scrapix
from tests.support.site import Reply, html, prose, redirect, tree

HEADLINE = {"custom_selectors": {"enabled": True, "selectors": {"headline": "title"}}}


def archived(state_dir):
    urls = []
    for segment in state_dir.rglob("*.warc.gz"):
        with segment.open("rb") as file:
            records = (each for each in ArchiveIterator(file) if each.rec_type == "response")
            urls += [path_of(record.rec_headers["WARC-Target-URI"]) for record in records]
    return sorted(urls)


def test_the_archive_alone_rebuilds_every_document_under_a_new_config(
    site, config, tmp_path, state_dir, monkeypatch
):
    site.pages = tree(6) | {"/p4": redirect("/moved"), "/moved": html("Moved")}
    crawl(config)
    site.pages["/p1"] = html("Page 1", text=prose("Page 1") + " newer")
    del site.pages["/p2"]
    before = crawl(config).documents
    site.hits = []

    monkeypatch.delenv("REDIS_URL", raising=False)
    for kept in set(state_dir.iterdir()) - {state_dir / "archive"}:
        shutil.rmtree(kept) if kept.is_dir() else kept.unlink()
    config["features"] = HEADLINE
    result = scrapix("reextract", "-f", save(tmp_path, config), "--json")
    assert json.loads(result.stdout)["status"] == "completed"
    after = indexed(config)
    assert site.hits == []
    assert [(each["url"], each["content"]) for each in after] == [
        (each["url"], each["content"]) for each in before
    ]
    assert all(each["custom"] == {"headline": each["title"]} for each in after)
    assert crawl(config).status["documents_sent"] == 0
    assert {hit.status for hit in site.page_hits if hit.path == "/p1"} == {304}


def test_scrapy_crawl_reextract_applies_new_patterns(site, tmp_path):
    site.pages = tree(4)
    crawl(config_for(site))
    site.hits = []
    config = config_for(site, index_strategy="replace", url_patterns={"exclude": ["**/p2"]})
    assert run("scrapy", "crawl", "reextract", f"-aconfig={json.dumps(config)}").returncode == 0
    assert {path_of(each["url"]) for each in indexed(config)} == {"/", "/p1", "/p3"}
    assert site.hits == []


def test_an_empty_archive_is_a_clear_error(site, tmp_path):
    result = scrapix("reextract", "-f", save(tmp_path, config_for(site)))
    assert result.returncode == 1
    assert "crawl the site first" in result.stderr.splitlines()[-1]


def test_a_payload_is_stored_once_and_prune_drops_what_is_superseded(site, tmp_path, state_dir):
    site.etags, site.pages = False, tree(4)
    config = config_for(site)
    crawl(config)
    site.pages |= {"/p1": html("Page 1", "#new"), "/p2": Reply(status=410)}
    crawl(config)
    assert archived(state_dir) == ["/", "/p1", "/p1", "/p2", "/p3"]
    assert ask("archive", "prune", "-f", save(tmp_path, config))["captures_dropped"] == 2
    assert archived(state_dir) == ["/", "/p1", "/p3"]
    config["features"] = HEADLINE
    assert scrapix("reextract", "-f", save(tmp_path, config)).returncode == 0
    assert [each["custom"]["headline"] for each in indexed(config)] == [
        "Page 0",
        "Page 1",
        "Page 3",
    ]


def test_the_change_feed_brings_an_earlier_export_up_to_date(site, config, tmp_path):
    def export(*arguments):
        output = tmp_path / "export.jsonl"
        ask(
            "export",
            "-f",
            save(tmp_path, config),
            "--format",
            "rag",
            "--output",
            output,
            *arguments,
        )
        return [json.loads(line) for line in output.read_text().splitlines()]

    site.pages = tree(5)
    since = crawl(config).status["job_id"]
    store = {row["id"]: row for row in export()}
    back = site.pages.pop("/p1")
    del site.pages["/p2"]
    crawl(config)
    site.pages |= {"/p1": back, "/p3": html("Page 3", text=prose("Page 3") + " newer")}
    latest = crawl(config).status["job_id"]
    changes = export("--since", since)
    for change in changes:
        if change.pop("op") == "delete":
            del store[change["id"]]
        else:
            store[change["id"]] = change
    assert store == {row["id"]: row for row in export()}
    assert len(changes) == 4
    assert export("--since", latest) == []
