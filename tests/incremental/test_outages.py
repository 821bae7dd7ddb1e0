"""Re-crawls of a good index while the site shows something else."""

import secrets
import shutil

import pytest

from scrapix_scrapy.worker.leader import plan
from tests.support.bad_nights import Nights
from tests.support.running import Crawled, config_for, crawl, indexed, save, scrapix
from tests.support.site import Reply, html, prose, redirect, tree
from tests.support.summary import summary_of

MAINTENANCE = html("Wartung", text="Wir sind bald wieder da. Bitte später erneut versuchen.")


def challenge(_):
    return html("Just a moment", text=f"Checking your browser. Ray ID: {secrets.token_hex(8)}")


def sign_in(hit):
    return html("Sign in", "/help", text=f"Use your company account to open {hit.path}")


def on(paths, reply):
    return dict.fromkeys(paths.split(), reply)


def test_a_challenge_on_every_page_fails_the_job_and_changes_nothing(site, config):
    good = site.pages = tree(8, fan_out=2)
    before = crawl(config).documents
    site.pages = dict.fromkeys(good, challenge)
    crawled = Crawled(config)
    assert "8 of 8 pages failed" in crawled.error
    assert (crawled.status["status"], crawled.documents) == ("failed", before)
    site.pages = good
    assert crawl(config).counts == {"unchanged": 8}


@pytest.mark.parametrize(
    ("archive", "etags", "status"),
    [(True, False, "changed"), (False, True, "changed"), (False, False, "failed")],
    ids=["archived", "ETags", "no evidence"],
)
def test_a_new_config_that_leaves_pages_alike_is_no_outage_if_their_responses_are_known(
    site, archive, etags, status
):
    site.etags, site.pages = etags, tree(12)
    for at in ("/p7", "/p8", "/p9"):
        site.pages[at] = html(at, text=f"See the index. <i>{prose(at)}</i>")
    config = config_for(site, archive={"enabled": archive}, features={"dedup": {"enabled": False}})
    crawl(config)
    crawled = Crawled(config | {"content": {"exclude_selectors": ["i"]}})
    assert crawled.counts == {"unchanged": 9, status: 3}


def test_a_wall_on_some_pages_is_reported_and_the_rest_goes_on(site, config, tmp_path):
    config["index_strategy"] = "replace"
    site.pages = tree(12, fan_out=3)
    before = crawl(config).documents
    site.pages |= on("/p1 /p2 /p3 /walled", sign_in) | {
        "/": html("Page 0", "/p1", "/p2", "/p3", "/walled"),
        "/p4": html("Page 4", "/new", text=prose("rewritten")),
        "/p5": Reply(status=404),
        "/new": html("New"),
        "/help": html("Help"),
    }
    done = scrapix("crawl", "-f", save(tmp_path, config))
    assert done.returncode == 0, done.stderr
    assert f"now give the same text: {site / 'p1'}, {site / 'p2'}, {site / 'p3'}" in done.stderr
    assert "`replace` acted as `update`" in done.stderr
    differing = {it["url"]: it for it in indexed(config) if it not in before}
    assert differing.keys() == {site / "p4", site / "new"}
    assert {it["url"] for it in before if it not in indexed(config)} == {site / "p4", site / "p5"}


def test_a_page_behind_a_wall_is_reached_by_an_old_link_with_a_session_id(site, config):
    site.pages = tree(12, fan_out=3)
    site.pages["/p1"] = html("Page 1", "/deep?PHPSESSID=abc", "/p4", "/p5", "/p6")
    site.pages["/deep"] = html("Deep")
    crawl(config)
    site.pages |= on("/p1 /p2 /p3", sign_in) | {"/deep": html("Deep", "/deeper")}
    site.pages["/deeper"] = html("Deeper")
    assert site / "deeper" in {it["url"] for it in Crawled(config).documents}


def test_the_links_of_a_wall_at_a_new_url_are_not_followed_later(site):
    good, config = tree(12, fan_out=12), config_for(site)
    site.pages = good
    crawl(config)
    home = {"/": html("Page 0", *good, "/new"), "/help": html("Help")}
    site.pages = good | home | on("/p1 /p2 /p3 /new", sign_in)
    assert crawl(config).paths == good.keys()
    site.pages = good | home | {"/new": Reply(status=503)}
    assert crawl(config).paths == good.keys()


def test_a_wall_below_the_first_lines_of_each_page_is_held_back_night_after_night(site):
    site.pages, config = tree(8, fan_out=8), config_for(site)
    before = crawl(config).documents
    for title, path in ((f"Page {n}", f"/p{n}") for n in (1, 2, 3)):
        site.pages[path] = html(title, text=f"{prose(title, 25)} Sign in to read the rest of it")
    assert [crawl(config).documents for _ in range(2)] == [before, before]


def test_one_host_of_several_is_protected(site, other_site, config):
    site.pages = tree(9, fan_out=9)
    other_site.pages = {
        path: page.replace("<p>", f"<p>{prose(path)} ") for path, page in tree(3).items()
    }
    other_site.pages = {
        path: page.replace("Page", "Other") for path, page in other_site.pages.items()
    }
    config["start_urls"].append(other_site / "")
    before = crawl(config).documents
    other_site.pages = dict.fromkeys(other_site.pages, MAINTENANCE)
    crawled = crawl(config)
    assert (crawled.counts, crawled.documents) == ({"unchanged": 9, "failed": 3}, before)
    other_site.pages = {}
    crawled = Crawled(config)
    assert f"3 of the 3 indexed pages of {other_site.url.removeprefix('http://')}" in crawled.error
    assert crawled.documents == before


def test_a_canonical_url_merges_no_page_with_another_text(site, config, caplog):
    site.pages = tree(5)
    before = crawl(config).documents
    head = '<link rel="canonical" href="/"></head>'
    site.pages = {path: page.replace("</head>", head) for path, page in site.pages.items()}
    caplog.set_level("INFO")
    assert crawl(config).documents == before
    assert f"despite a canonical URL, whose text is different: {site / 'p1'}" in caplog.text


def test_a_notice_waits_a_crawl_and_the_old_file_comes_back(site, config):
    def file(body, year):
        def reply(hit):
            if (hit.headers["If-Modified-Since"] or "").partition("Jan ")[2] >= str(year):
                return Reply(status=304)
            return Reply(body, headers={"Last-Modified": f"Mon, 01 Jan {year} 00:00:00 GMT"})

        return reply

    def title():
        return crawl(config).documents[1]["title"]

    site.etags, site.pages = False, tree(2) | {"/p1": file(html("Page 1"), 2018)}
    assert title() == "Page 1"
    site.pages["/p1"] = file(MAINTENANCE, 2024)
    assert [title(), title(), title()] == ["Page 1", "Wartung", "Wartung"]
    site.pages["/p1"] = file(html("Page 1"), 2018)
    assert title() == "Page 1"


def test_errors_on_most_pages_fail_the_job_and_broken_links_do_not(site, config):
    site.pages = tree(6) | {"/": html("Home", *(f"/p{n}" for n in range(1, 20)))}
    before = crawl(config).documents
    site.pages |= on("/p1 /p2 /p3 /p4", Reply(status=503)) | {"/p5": Reply(status=404)}
    crawled = Crawled(config)
    assert "4 of 5 pages failed (4 HTTP 503), past max_failed_fraction" in crawled.error
    assert crawled.documents == before
    assert len(crawl(config | {"max_failed_fraction": 0.8}).documents) == 5


def test_a_rewrite_goes_through_while_the_start_page_is_down(site, config):
    site.pages = tree(6)
    crawl(config)
    site.pages |= {"/": Reply(status=503), "/p1": html("Rewritten"), "/p2": Reply(status=404)}
    crawled = Crawled(config)
    assert crawled.error.startswith("no start URL could be fetched")
    assert crawled.report["/p1"]["outcome"] == "changed"
    assert crawled.paths == site.pages.keys()


def test_a_cap_on_one_path_does_not_stop_removals_elsewhere(site, config):
    site.pages = {f"/q?n={n}": html(f"Query {n}") for n in range(4)} | {"/old": html("Old")}
    site.pages["/"] = html("Home", *site.pages)
    crawl(config)
    del site.pages["/old"]
    crawled = crawl(config | {"max_query_variants": 2, "index_strategy": "replace"})
    assert crawled.paths == site.pages.keys()


def test_a_refresh_for_browsers_without_scripts_is_no_redirect(site, config):
    refresh = '<noscript><meta http-equiv="refresh" content="0; url=/no-script"></noscript>'
    site.pages = {
        "/": html("Home", "/a", head=refresh),
        "/a": html("A", text=prose("A") + refresh),
        "/no-script": html("Turn scripts on"),
    }
    assert crawl(config).paths == {"/", "/a"}


@pytest.mark.parametrize("accepted_by", ["force", "time"])
def test_pages_that_were_really_merged_are_accepted(site, accepted_by, monkeypatch):
    site.pages, config = tree(8, fan_out=8), config_for(site)
    before = crawl(config).documents
    site.pages |= on("/p1 /p2 /p3", redirect("/merged")) | {"/merged": html("Merged")}
    assert crawl(config).documents == before
    if accepted_by == "time":
        monkeypatch.setattr(plan, "ACCEPTED_AFTER_DAYS", 0)
    crawled = crawl(config, force=accepted_by == "force")
    assert crawled.paths == site.pages.keys() - {"/p1", "/p2", "/p3"}


def test_with_no_saved_state_the_index_is_the_evidence(site, in_meilisearch, state_dir):
    config = config_for(site, features={"block_split": {"enabled": True}}, **in_meilisearch)
    site.pages = tree(9, fan_out=2)
    crawl(config)
    shutil.rmtree(state_dir)
    # The wall keeps each page's title, so only the text can tell.
    site.pages |= {f"/p{n}": html(f"Page {n}", text=prose("wall", 200)) for n in (1, 2, 3)}
    site.pages["/p8"] = html("Page 8", text=prose("rewritten"))
    crawled = crawl(config)
    texts = {it["url"]: it["content"] for it in crawled.documents}
    assert texts == {site / (f"p{n}" if n else ""): prose(f"Page {n}") for n in range(8)} | {
        site / "p8": prose("rewritten")
    }
    assert crawled.counts["failed"] == 3
    assert "If the next does too, only --force accepts them" in summary_of(crawled)


def test_a_sample_of_bad_nights(stores):
    with Nights(len(stores), **stores) as nights:
        assert list(nights.run(5)) == []
    assert nights.seen["pages behind a wall"]
