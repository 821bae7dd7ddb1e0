import json
import shutil

import meilisearch
import pytest

from tests.support.running import config_for, crawl, path_of, run, save, scrapix
from tests.support.site import Reply, html, prose, tree


def edited(title, *links):
    return html(title, *links, text=prose(title) + " and one more thing")


def test_an_unchanged_site_gets_304s_and_no_write(site, config):
    site.pages = tree(12, fan_out=2)
    first = crawl(config)
    site.hits = []
    second = crawl(config)
    assert [hit.status for hit in site.page_hits] == [304] * 12
    assert second.counts == {"unchanged": 12}
    assert second.status["documents_sent"] == 0
    assert second.documents == first.documents


def test_last_modified_alone_is_enough(site):
    date = "Mon, 01 Jan 2024 00:00:00 GMT"

    def home(hit):
        is_same = hit.headers["If-Modified-Since"] == date
        return (
            Reply(status=304) if is_same else Reply(html("Home"), headers={"Last-Modified": date})
        )

    site.etags, site.pages = False, {"/": home}
    crawl(config_for(site))
    assert crawl(config_for(site)).counts == {"unchanged": 1}
    assert site.page_hits[-1].status == 304


def test_a_change_of_boilerplate_alone_costs_no_write(site):
    site.etags, site.pages = False, {"/": html("Home", "#one")}
    first = crawl(config_for(site))
    site.pages["/"] = html("Home", "#two", head="<script>nonce=7</script>")
    second = crawl(config_for(site))
    assert second.counts == {"unchanged": 1}
    assert second.documents == first.documents


def sections(title, *names, links=()):
    body = "".join(f'</p><h2 id="{name}">{name}</h2><p>{prose(title + name)}' for name in names)
    return html(title, *links, text=prose(title) + body)


def test_exactly_the_edited_pages_change_blocks_included(site, config):
    config["features"] = {"block_split": {"enabled": True}}
    paths = [f"/{n}" for n in range(8)]
    site.pages = {path: sections(path, "a", "b") for path in paths}
    site.pages["/"] = sections("Home", links=[*paths, "/new"])
    before = {each["uid"]: each for each in crawl(config).documents}
    site.pages["/0"] = sections("/0", "a")
    site.pages["/1"] = sections("/1", "a", "b", "c")
    site.pages["/2"] = sections("/2", "a", "b").replace("</main>", "<p>more</p></main>")
    site.pages["/new"] = sections("New", "a")
    del site.pages["/3"], site.pages["/4"]
    crawled = crawl(config)
    assert crawled.counts == {"new": 1, "changed": 3, "unchanged": 4, "removed": 2}
    after = {each["uid"]: each for each in crawled.documents}
    differing = {
        path_of((after.get(uid) or before[uid])["block_url"]).replace("#block-0", "")
        for uid in before.keys() | after.keys()
        if before.get(uid) != after.get(uid)
    }
    gone = {f"/{n}{anchor}" for n in (3, 4) for anchor in ("", "#a", "#b")}
    assert differing == {"/0#b", "/1#c", "/2#b", "/new", "/new#a"} | gone
    assert crawled.report["/3"]["broken_link"]
    assert crawled.report["/3"]["linked_from"] == site / ""


def test_the_crawl_goes_on_below_a_page_that_fails_for_now(site, config):
    config["index_strategy"] = "replace"
    site.pages = {"/": html("Home", "/hub"), "/hub": html("Hub", "/leaf"), "/leaf": html("Leaf")}
    crawl(config)
    site.pages |= {"/hub": Reply(status=503), "/leaf": edited("Leaf")}
    crawled = crawl(config)
    assert crawled.counts == {"changed": 1, "unchanged": 1, "failed": 1}
    assert crawled.paths == {"/", "/hub", "/leaf"}


def test_a_change_to_what_the_config_extracts_is_noticed(site):
    site.pages = tree(3)
    assert "markdown" in crawl(config_for(site)).documents[0]
    crawled = crawl(config_for(site, features={"metadata": {"enabled": True}}))
    assert crawled.counts == {"changed": 3}
    assert not any("markdown" in each for each in crawled.documents)


def test_an_index_that_was_removed_by_hand_is_rebuilt(site, config, state_dir):
    site.pages = tree(4)
    crawl(config)
    if server := config.get("meilisearch"):
        client = meilisearch.Client(server["url"], server["api_key"])
        client.wait_for_task(client.delete_index(config["index_uid"]).task_uid, 60_000)
    else:
        shutil.rmtree(state_dir / "indexes")
    assert len(crawl(config).documents) == 4


def test_the_kept_duplicate_stays_and_its_twin_steps_in_when_it_goes_or_changes(site, config):
    twin = html("Twin")
    site.pages = {"/": html("Home", "/a", "/b", "/c"), "/a": Reply(twin, wait=0.5), "/b": twin}
    site.pages["/c"] = site.pages["/a"]
    [kept] = crawl(config).paths - {"/"}
    site.pages |= {"/a": twin, "/b": twin, "/c": twin, kept: Reply(twin, wait=0.5)}
    assert crawl(config, fresh=True).paths == {"/", kept}
    del site.pages[kept]
    [heir] = crawl(config).paths - {"/"}
    assert heir != kept
    site.pages[heir] = html("Something else")
    assert crawl(config).paths == site.pages.keys()


def test_a_dry_run_shows_what_would_change_and_writes_nothing(site, tmp_path, state_dir):
    site.pages = {"/": html("Home", "/a", "/b", "/c"), "/a": html("A"), "/b": html("B")}
    config = config_for(site)
    before = crawl(config).documents
    site.pages |= {"/a": edited("A"), "/b": Reply(status=410), "/c": html("C")}
    segments = list(state_dir.rglob("*.warc.gz"))
    result = scrapix("crawl", "-f", save(tmp_path, config), "--dry-run")
    assert result.returncode == 0
    for line in (f"changed  {site / 'a'}", f"removed  {site / 'b'}", f"new      {site / 'c'}"):
        assert line in result.stderr
    assert list(state_dir.rglob("*.warc.gz")) == segments
    assert len(json.loads(scrapix("jobs", "--json").stdout)) == 1
    assert crawl(config, dry_run=True).documents == before
    assert crawl(config).counts == {"new": 1, "changed": 1, "unchanged": 1, "removed": 1}


@pytest.mark.parametrize("program", ["scrapix", "scrapy"])
def test_output_has_unchanged_pages_unless_it_is_narrowed(site, tmp_path, program):
    def output(*, changes_only):
        file, config = tmp_path / "out.jsonl", save(tmp_path, config_for(site))
        if program == "scrapix":
            arguments = ["-f", config, "--output", file, *["--changes-only"] * changes_only]
        else:
            arguments = ["site", f"-aconfig={config}", f"-achanges_only={changes_only}", "-O", file]
        assert run(program, "crawl", *arguments).returncode == 0
        return sorted(path_of(json.loads(line)["url"]) for line in file.read_text().splitlines())

    site.pages = tree(3)
    crawl(config_for(site))
    assert output(changes_only=False) == ["/", "/p1", "/p2"]
    site.etags, site.pages["/p1"] = False, edited("Page 1")
    assert output(changes_only=True) == ["/p1"]


def test_a_local_build_on_another_port_is_the_same_site(site, other_site):
    def config(build):
        return config_for(build, url_rewrite={"from": build.url, "to": "https://docs.example.com"})

    site.pages = other_site.pages = tree(4)
    crawl(config(site))
    site.hits = []
    other_site.pages = tree(4) | {"/": html("Page 0", "/p1", "/p2"), "/p1": edited("Page 1")}
    del other_site.pages["/p3"]
    assert crawl(config(other_site)).counts == {"changed": 1, "unchanged": 2, "removed": 1}
    assert site.hits == []
