"""`auth.form`."""

import gzip
import json

import pytest

from tests.sessions.members import PASSWORD, USER, Members
from tests.support.fleet import Hold, exit_code, kill
from tests.support.running import Crawled, ask, crawl, indexed, path_of, scrapix, wait_until
from tests.support.site import Reply, html, in_turn, redirect, tree


def titles(documents):
    return {path_of(document["url"]): document["title"] for document in documents}


def all_titles(size):
    return {f"/p{n}" if n else "/": f"Page {n}" for n in range(size)}


@pytest.mark.parametrize("refusal", ["redirect", "form", "401", "gate"])
def test_each_expiry_costs_one_login_and_no_page(site, refusal):
    members = Members(site, tree(30), refusal)
    members.expire_at = {"/p1", "/p7"}
    crawled = crawl(members.config())
    assert titles(crawled.documents) == all_titles(30) and crawled.counts == {"new": 30}
    assert members.logins == len(members.posts) == 3


def test_two_workers_share_each_login(site, back_end, fleet, stored_cookies):
    members = Members(site, tree(40, 39))
    members.expire_at = {"/p20"}
    site.pages["/robots.txt"] = first = Hold(site.pages["/robots.txt"])
    config = members.config(
        concurrency={"max_concurrent_requests": 2}, rate_limit={"per_domain_delay_ms": 20}
    )
    workers = [fleet.in_thread(config | {"user_agents": [name]}) for name in "ab"]
    wait_until(lambda: [job["workers"] for job in ask("jobs")] == [2])
    first.release()
    assert [worker.result(120).error for worker in workers] == [None, None]
    assert titles(indexed(config)) == all_titles(40)
    assert {hit.headers["User-Agent"] for hit in site.hits if "/p" in hit.path} == {"a", "b"}
    assert len(members.posts) == 2 and stored_cookies() == b""


def test_kills_during_and_after_the_login_lose_nothing_and_leave_no_secret(
    site, back_end, fleet, state_dir, stored_cookies
):
    members = Members(site, tree(4, 1))
    config, debug = members.config(), {"LOG_LEVEL": "DEBUG"}
    site.pages["/login"] = form = Hold(members.form())
    members.pages["/p2"] = page = Hold(members.pages["/p2"])
    for held in (form, page):
        worker = fleet.scrapy(config, debug)
        held.wait_until_asked()
        kill(worker)
        held.release()
        site.pages.pop("/login", None)
    stored = stored_cookies().decode()
    assert exit_code(fleet.scrapy(config, debug)) == 0
    assert titles(indexed(config)) == all_titles(4) and len(members.posts) == 1
    (session,), (job,) = members.sessions, ask("jobs")
    assert job["config"]["auth"]["form"]["fields"] == {"user": "***", "pass": "***"}
    shown = json.dumps([job, ask("report", job["job_id"])])
    shown += "".join(each.log.read_text() for each in fleet.processes)
    shown += "".join(gzip.decompress(it.read_bytes()).decode() for it in state_dir.rglob("*.gz"))
    assert "WARC/" in shown and session in stored and session not in shown
    shown += "".join(it.read_text("latin-1") for it in state_dir.rglob("*") if it.is_file())
    assert USER not in shown + stored and PASSWORD[-6:] not in shown + stored


def test_a_wrong_password_is_tried_once_by_two_workers_and_changes_nothing(site, fleet):
    members = Members(site, tree(5))
    before = crawl(members.config()).documents
    site.hits.clear()
    site.pages["/robots.txt"] = first = Hold(site.pages["/robots.txt"])
    workers = [fleet.scrapy(members.config("wrong")) for _ in range(2)]
    wait_until(lambda: ask("jobs")[0]["workers"] == 2)
    first.release()
    assert [exit_code(worker) for worker in workers] == [2, 2]
    assert all("the site asked for the login again" in it.log.read_text() for it in workers)
    assert site.asked == ["/login", "/session"] and indexed(members.config()) == before
    assert crawl(members.config()).counts == {"unchanged": 5}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("other site", "they may go only to"),
        ("307", "they may go only to"),
        ("get", "no method=post"),
        ("fields", "no form there has the fields user, pass: its forms have email"),
        ("404", "it answered HTTP 404"),
        ("403", "the form answered HTTP 403"),
        ("silent", "still asks for a login"),
    ],
)
def test_a_login_that_fails_names_the_cause(site, other_site, fault, cause):
    members = Members(site, tree(3))
    members.action = other_site / "/" if fault == "other site" else "/session"
    members.method = "get" if fault == "get" else "post"
    site.pages |= {
        "307": {"/session": redirect(other_site / "/", 307)},
        "fields": {"/login": "<form><input name=email></form>"},
        "404": {"/login": Reply(status=404)},
        "403": {"/session": Reply(status=403)},
        "silent": {"/session": html("Thanks")},
    }.get(fault, {})
    crawled = Crawled(members.config())
    assert crawled.error.startswith(f"cannot log in at {site / '/login'}: ")
    assert cause in crawled.error and not crawled.documents and not other_site.hits


def test_a_login_that_fails_unseen_stops_the_job_at_the_first_private_page(site):
    members = Members(site, tree(6))
    site.pages |= {"/": members.pages["/"], "/session": redirect("/", 303)}
    assert "no page shows that it worked" in Crawled(members.config()).error
    assert len(members.posts) == 2


def test_an_outage_of_the_form_is_waited_out(site):
    members = Members(site, tree(2))
    site.pages["/login"] = in_turn(Reply(status=503), members.form())
    assert crawl(members.config()).counts == {"new": 2}


def test_forbidden_pages_and_links_to_log_in_or_out_cost_no_login(site):
    forbidden = [f"/admin{n}" for n in range(8)]
    members = Members(site, {"/": html("Home", "/login", "/logout?next=/", "/add", *forbidden)})
    members.pages |= dict.fromkeys(forbidden, members.refuse) | {"/logout?next=/": members.log_out}
    fields = "".join(f"<input name={name}>" for name in ("user", "pass", "role"))
    members.pages["/add"] = html("Add a user") + f"<form method=post>{fields}</form>"
    crawled = crawl(members.config() | {"max_failed_fraction": 1})
    assert crawled.paths == {"/", "/add"} and members.logins == 1
    assert crawled.counts == {"new": 2, "skipped": 2, "failed": 8}
    assert "although the session is valid" in crawled.report["/admin0"]["reason"]


def test_a_logout_link_in_another_language_fails_alone(site):
    members = Members(site, tree(12, 11))
    members.pages |= {"/p1": html("Page 1", "/abmelden"), "/abmelden": members.log_out}
    crawled = crawl(members.config())
    assert titles(crawled.documents) == all_titles(12) and members.logins <= 4
    assert "it ends the session" in crawled.report["/abmelden"]["reason"]


def test_many_logout_links_stop_the_job(site):
    exits = [f"/abmelden?von={n}" for n in range(30)]
    members = Members(site, {"/": html("Home", *exits)})
    members.pages |= dict.fromkeys(exits, members.log_out)
    assert "url_patterns.exclude" in Crawled(members.config()).error
    assert members.logins <= 12


def test_the_form_may_be_the_home_page(site):
    members = Members(site, {"/": html("Home", "/old"), "/old": redirect("/")}, "form")
    config = members.config()
    config["auth"]["form"]["url"] = site / "/"
    assert crawl(config).counts == {"new": 1, "redirected": 1} and members.logins == 1


def test_reextracting_does_not_log_in(site):
    members = Members(site, tree(3))
    crawl(members.config())
    site.hits.clear()
    assert scrapix("reextract", "-f", json.dumps(members.config())).returncode == 0
    assert not site.hits and len(indexed(members.config())) == 3


def test_without_cookies_the_job_says_what_it_needs(site, fleet):
    worker = fleet.scrapy(Members(site, tree(1)).config(), {"COOKIES_ENABLED": "0"})
    assert exit_code(worker) == 3 and "needs COOKIES_ENABLED" in worker.log.read_text()


def test_scrape_says_that_it_does_not_log_in(site):
    members = Members(site, tree(1))
    scraped = scrapix("scrape", site / "/", "-f", json.dumps(members.config()))
    assert "only a crawl uses `auth`" in scraped.stderr and not members.posts
