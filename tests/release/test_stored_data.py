"""What a release stored opens whole in this code. Only public interfaces are used."""

import json
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

import scrapix_scrapy
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.jobs.state import State
from tests.release import sites
from tests.support.api import ApiServer
from tests.support.running import ask, path_of, run, save, scrapix
from tests.support.site import Reply, prose

SHOP_PROJECT = Path(__file__).parent / "project"
CLOCK_FIELDS = ("duration_seconds", "crawl_rate", "eta_seconds")


def by_uid(documents, prefix="/"):
    return {each["uid"]: each for each in documents if path_of(each["url"]).startswith(prefix)}


def exported(stored, index, prefix="/"):
    output = stored.folder / "export.jsonl"
    ask("export", "--index-uid", index, "--output", output)
    return by_uid(map(json.loads, output.read_text().splitlines()), prefix)


def paths(documents):
    return {path_of(each["url"]) for each in documents}


def only(documents, *fields):
    return {uid: [each[field] for field in fields] for uid, each in documents.items()}


def outcomes(job):
    return {path_of(row["url"]): row["outcome"] for row in ask("report", job)["urls"]}


def fetched(site):
    return sorted(path for path in site.asked if path != "/hook")


def crawl_shop(*arguments):
    done = run("scrapy", "crawl", "shop", "-a", "region=north", *arguments, cwd=SHOP_PROJECT)
    assert done.returncode == 0, done.stderr
    return next(job for job in ask("jobs") if job["index_uid"] == "shop")


def assert_holds(now, then):
    """Fields may have been added since."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now
            assert_holds(now[key], value)
    else:
        assert now == then


def test_jobs_and_reports_read_as_they_did(stored):
    assert [job["job_id"] for job in ask("jobs")] == list(stored.reports)
    for job, then in stored.reports.items():
        now = ask("report", job)
        status = {key: value for key, value in then["status"].items() if key not in CLOCK_FIELDS}
        assert_holds(now["status"], status)
        rows = {row["url"]: row for row in now["urls"]}
        assert rows.keys() == {row["url"] for row in then["urls"]}
        for row in then["urls"]:
            assert_holds(rows[row["url"]], row)

    assert {"duplicate", "redirected", "failed", "removed", "skipped", "sitemap", "changed"} <= set(
        outcomes("manual-2").values()
    )
    killed = ask("status", "wiki-2")
    assert killed["status"] == "interrupted" and killed["queued"] and killed["in_flight"]
    assert outcomes("wiki-2")["/wiki/rewritten"] == "waiting"


def test_indexes_export_and_answer_searches(stored):
    for index, documents in stored.documents.items():
        assert documents
        assert exported(stored, index) == by_uid(documents)

    def search(query):
        return paths(ask("search", query, "--index-uid", "docs")["hits"])

    assert search("cafe creme") == {"/manual/moved"}
    assert search(prose("Install 3", 3)) == {"/manual/install"}
    assert search(prose("Same", 3)) == {"/wiki/same"}
    assert search("retired") == set()


def test_the_change_feed_goes_on_from_an_old_job(stored):
    output = stored.folder / "changes.jsonl"
    config = save(stored.folder, sites.MANUAL)
    ask("export", "-f", config, "--since", "manual-1", "--output", output)

    rows = [json.loads(line) for line in output.read_text().splitlines()]
    assert {(row["op"], path_of(row["url"])) for row in rows} == {
        ("delete", "/manual/retired"),
        ("upsert", "/manual/install"),
    }


def test_a_recrawl_writes_only_what_has_changed(stored, pinned_site):
    pinned_site.pages |= {
        "/manual/moved": Reply("not found", 404),
        "/manual/unlinked": sites.page("Unlinked", "usage-again"),
        "/manual/usage-again": sites.page("Usage", sections=2),
    }
    status = scrapix_scrapy.crawl(sites.MANUAL).status

    before = by_uid(stored.documents["docs"])
    kept = {uid: each for uid, each in before.items() if path_of(each["url"]) != "/manual/moved"}
    assert len(kept) < len(before)
    now = exported(stored, "docs")
    # The release merged this page into its canonical URL, whose text is another.
    [added] = now.keys() - kept.keys()
    assert path_of(now.pop(added)["url"]) == "/manual/print"
    assert now == kept
    assert status["documents_sent"] == 1
    assert_holds(
        outcomes(status["job_id"]),
        {
            "/manual/install": "unchanged",
            "/manual/moved": "removed",
            "/manual/print": "new",
            "/manual/usage-copy": "duplicate",
            # Only the stored fingerprint of /manual/usage can tell.
            "/manual/usage-again": "duplicate",
        },
    )
    # Another version reads every page once more, as it may extract them differently.
    expected = 304 if scrapix_scrapy.__version__ == stored.version else 200
    answers = {hit.path: hit.status for hit in pinned_site.hits}
    assert_holds(answers, dict.fromkeys(["/manual/", "/manual/install", "/manual/usage"], expected))


def test_a_near_duplicate_of_a_stored_page_is_found_and_the_old_records_are_dropped(
    stored, pinned_site
):
    usage = pinned_site.pages["/manual/usage"]
    pinned_site.pages |= {
        # Only its stored fingerprint can tell.
        "/manual/usage": Reply("down", 503),
        "/manual/unlinked": sites.page("Unlinked", "usage-again"),
        "/manual/usage-again": usage.replace("</p></main>", " again</p></main>"),
    }
    config = save(stored.folder, sites.MANUAL)

    for options in (["--dry-run"], []):
        status = json.loads(scrapix("crawl", "-f", config, "--json", *options).stdout)
        assert status["pages"]["duplicate"] == 2
    assert outcomes(status["job_id"])["/manual/usage-again"] == "duplicate"
    with closing(State.open(Environment.read())) as state:
        buckets = state.store.buckets(state.job(status["job_id"]).record.site)
        assert list(buckets.scan()) and not list(buckets.scan_old())


def test_a_killed_job_is_carried_on(stored, pinned_site):
    done = scrapix("crawl", "-f", save(stored.folder, sites.WIKI), "--json")

    assert done.returncode == 0, done.stderr
    assert_holds(json.loads(done.stdout), {"job_id": "wiki-2", "status": "completed"})
    assert fetched(pinned_site) == sorted(sites.WIKI_UNANSWERED)
    assert outcomes("wiki-2") == dict.fromkeys(sites.WIKI_UNANSWERED, "new") | {
        "/wiki/": "unchanged",
        "/wiki/same": "unchanged",
        "/wiki/recent": "unchanged",
        "/wiki/shortened": "changed",
        "/wiki/rewritten": "changed",
        "/wiki/deleted": "removed",
    }
    wiki = exported(stored, "docs", "/wiki/")
    old_pages = {"/wiki/", "/wiki/same", "/wiki/recent", "/wiki/shortened", "/wiki/rewritten"}
    assert paths(wiki.values()) == old_pages | set(sites.WIKI_UNANSWERED)
    text = " ".join(each["content"] for each in wiki.values())
    assert prose("other words", 3) in text
    assert prose("Rewritten", 3) not in text and prose("Shortened 7", 3) not in text
    assert_holds(wiki, by_uid(stored.documents["docs"], "/wiki/same"))
    assert {each["_owner"] for each in wiki.values()} == {
        each["_owner"] for each in by_uid(stored.documents["docs"], "/wiki/").values()
    }
    assert exported(stored, "docs", "/manual/") == by_uid(stored.documents["docs"], "/manual/")

    # The start and /wiki/shortened were delivered before the kill.
    *pages, last = (json.loads(hit.body) for hit in pinned_site.hits if hit.path == "/hook")
    assert last["event"] == "crawl_completed"
    assert {each["event"] for each in pages} == {"page_indexed"}
    assert paths(pages) == {"/wiki/rewritten", *sites.WIKI_UNANSWERED}


def test_a_spider_of_the_user_is_carried_on_and_keeps_its_documents(stored, pinned_site):
    assert_holds(crawl_shop(), {"job_id": "shop-1", "status": "completed"})

    assert fetched(pinned_site) == sorted(sites.SHOP_UNANSWERED)
    for hit in pinned_site.page_hits:
        sent = hit.method, hit.body, int(hit.headers["X-Shelf"])
        assert sent == ("POST", b"region=north", sites.SHOP_UNANSWERED.index(hit.path))
    before, resumed = by_uid(stored.documents["shop"]), exported(stored, "shop")
    assert_holds(resumed, before)
    [owner] = {each["_owner"] for each in before.values()}
    shelf = {"url": f"{sites.URL}/shop/aisle", "tags": ["café", None]}
    added = {uid: each for uid, each in resumed.items() if uid not in before}
    assert sorted(only(added, "position", "url", "_owner", "region", "shelf").values()) == [
        [position, sites.URL + path, owner, "north", shelf]
        for position, path in enumerate(sites.SHOP_UNANSWERED)
        for _ in ("small", "large")
    ]

    pinned_site.pages["/shop/item1"] = Reply("gone", 410)
    again = crawl_shop()
    assert again["job_id"] != "shop-1"
    assert (again["documents_sent"], again["pages"]["removed"]) == (0, 1)
    assert exported(stored, "shop") == {
        uid: each for uid, each in resumed.items() if path_of(each["url"]) != "/shop/item1"
    }


def test_the_server_shows_its_old_job_and_carries_on_the_killed_one(stored, pinned_site):
    news, blog = stored.api_jobs["news"], stored.api_jobs["blog"]
    variables = {
        "REDIS_URL": os.environ.get("REDIS_URL", ""),
        "SCRAPIX_ALLOW_NETWORKS": f"{sites.HOST}/32",
    }
    with ApiServer(stored.folder, **variables) as server:
        assert server.status(news)["status"] == "completed"
        assert len(server.results(news)) == 2
        hits = server.post("/search", {"q": "today", "job_id": news})["hits"]
        assert paths(hits) == {"/news/today"}
        assert server.wait(blog)["status"] == "completed"

    assert fetched(pinned_site) == sorted(sites.BLOG_UNANSWERED)
    assert {hit.headers["X-Reader"] for hit in pinned_site.page_hits} == {"blog"}
    documents = exported(stored, "blog")
    assert paths(documents.values()) == {"/blog/", *sites.BLOG_UNANSWERED}
    assert_holds(documents, by_uid(stored.documents["blog"]))


def test_reextraction_applies_a_new_config_to_the_archive(stored, pinned_site):
    features = sites.MANUAL["features"] | {"custom_selectors": {"selectors": {"heading": "h1"}}}
    done = scrapix("reextract", "-f", save(stored.folder, sites.MANUAL | {"features": features}))

    assert done.returncode == 0, done.stderr
    assert pinned_site.hits == []
    now, then = exported(stored, "docs", "/manual/"), by_uid(stored.documents["docs"], "/manual/")
    # The release merged this page into its canonical URL, whose text is another.
    [added] = now.keys() - then.keys()
    assert path_of(now.pop(added)["url"]) == "/manual/print"
    assert only(now, "url", "_owner", "content") == only(then, "url", "_owner", "content")
    headings = {each["custom"]["heading"] for each in now.values() if "custom" in each}
    assert headings == {"Manual", "Install", "Usage", "Café crème", "Unlinked"}


@pytest.mark.parametrize("back_end", ["sqlite"])
def test_the_archive_alone_gives_a_spider_its_documents_back(stored, pinned_site, monkeypatch):
    shutil.copytree(stored.folder / "state/archive", stored.folder / "bare/archive")
    monkeypatch.setenv("SCRAPIX_STATE_DIR", str(stored.folder / "bare"))

    assert crawl_shop("-a", "reextract=1")["status"] == "completed"

    assert pinned_site.hits == []
    fields = "url", "_owner", "title", "content", "region", "position", "shelf"
    assert only(exported(stored, "shop"), *fields) == only(
        by_uid(stored.documents["shop"]), *fields
    )


def test_urls_are_explained_and_broken_links_listed(stored):
    rows = stored.reports["manual-2"]["urls"]
    for row in rows:
        answer = ask("inspect", row["url"], "--index-uid", "docs")
        assert answer["outcome"] == row["outcome"] and row.get("reason", "") in answer["reason"]
        is_indexed = any(
            each["url"].partition("#")[0] == row["url"] for each in stored.documents["docs"]
        )
        assert answer["indexed"] == is_indexed
    links = {link["url"]: link for link in ask("report", "manual-2")["broken_links"]}
    broken = [row for row in rows if row.get("broken_link")]
    assert broken
    for row in broken:
        assert row["linked_from"] in [
            *links[row["url"]]["linked_from"],
            links[row["url"]].get("sitemap"),
        ]
