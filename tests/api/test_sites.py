"""Sites, running a job again, and what a job's status tells an operator."""

import time

import pytest

from scrapix_scrapy.client import ApiError, Client
from scrapix_scrapy.frontier.messages import JobState
from scrapix_scrapy.jobs.estimate import seconds_left, working_from_now
from tests.support.running import config_for, path_of
from tests.support.site import Reply, html, redirect


@pytest.fixture
def client(api):
    with Client(api.url, api.key) as opened:
        yield opened


def flat(size):
    paths = [f"/p{number}" for number in range(size)]
    return {"/": html("Home", *paths)} | {path: html(path) for path in paths}


def site_of(client, site_id):
    [found] = [each for each in client.sites(1000) if each["site_id"] == site_id]
    return found


def test_confirming_removes_only_the_pages_that_were_listed(client, site):
    site.pages = flat(20)
    first = client.crawl_and_wait(config_for(site))
    for number in range(11):
        del site.pages[f"/p{number}"]
    site.pages["/p11"] = redirect("/p19")
    stopped = client.wait(client.rerun(first["job_id"])["job_id"])
    job = stopped["job_id"]
    assert (stopped["status"], stopped["pages_unconfirmed"]) == ("failed", 12)
    listed = {path_of(each["url"]): each for each in client.unconfirmed(job)}
    assert listed.keys() == {f"/p{number}" for number in range(12)}
    assert (listed["/p0"]["change"], listed["/p0"]["reason"]) == ("remove", "HTTP 404")
    with pytest.raises(ApiError, match="not its site's latest"):
        client.rerun(first["job_id"], retry_failed=True, force=True)

    site.pages = {"/p0": html("/p0")}
    assert client.rerun(job, retry_failed=True, force=True)["job_id"] == job
    confirmed = client.wait(job)
    assert (confirmed["status"], confirmed["pages_unconfirmed"]) == ("completed", 0)
    removed = {path_of(row["url"]) for row in client.report(job, ["removed"])}
    assert removed == listed.keys() - {"/p0"}
    assert list(client.unconfirmed(job)) == []
    assert [each["documents"] for each in client.owners(first["index_uid"])] == [10]

    undone = client.status(client.rollback(job)["job_id"])
    assert undone["rolled_back"] == {"job_id": job, "restored": 11, "removed": 0}
    history = client.jobs(site_id=first["site_id"])
    assert [each["kind"] for each in history] == ["rollback", "crawl", "crawl"]
    assert site_of(client, first["site_id"])["last_job"]["job_id"] == undone["job_id"]
    client.drop_owner(first["index_uid"], site.url.removeprefix("http://"))
    assert first["site_id"] not in [each["site_id"] for each in client.sites(1000)]


def test_pages_that_were_held_back_are_listed_and_confirmed(client, site):
    site.pages = flat(9)
    first = client.crawl_and_wait(config_for(site))
    site.pages |= {f"/p{it}": html("Retired", text="This product is retired.") for it in range(3)}
    job = client.wait(client.rerun(first["job_id"])["job_id"])["job_id"]
    listed = [(path_of(each["url"]), each["change"]) for each in client.unconfirmed(job)]
    assert listed == [("/p0", "accept"), ("/p1", "accept"), ("/p2", "accept")]
    assert client.search("retired", job_id=job)["hits"] == []
    client.rerun(job, retry_failed=True, force=True)
    confirmed = client.wait(job)
    assert (confirmed["status"], confirmed["pages_unconfirmed"]) == ("completed", 0)
    assert confirmed["errors"] == 0 and client.search("retired", job_id=job)["hits"]


def test_a_job_that_lost_its_secrets_runs_again_from_a_saved_config(client, site):
    site.pages = flat(2) | {"/p1": Reply("no", 500)}
    config = config_for(site, auth={"bearer": "a-token"})
    first = client.crawl_and_wait(config)
    assert site_of(client, first["site_id"])["config"]["auth"] == {"bearer": "***"}
    # The supervisor drops them at its next poll, which any new job brings about.
    client.crawl_and_wait(config_for(site, "/p0"))
    with pytest.raises(ApiError, match="lost its auth"):
        client.rerun(first["job_id"])

    shown = site_of(client, first["site_id"])["config"]
    saved = client.save_config(site.url, shown | {"auth": config["auth"]})
    assert saved["site_id"] == first["site_id"]
    site.pages, site.hits = flat(2), []
    client.rerun(first["job_id"], retry_failed=True)
    assert client.wait(first["job_id"])["pages"]["new"] == 3
    asked = [(hit.path, hit.headers["Authorization"]) for hit in site.page_hits]
    assert asked == [("/p1", "Bearer a-token")]
    client.delete_config(saved["id"])


def test_a_saved_config_is_a_site_before_it_has_run(client, site):
    saved = client.save_config(site.url, config_for(site, index_uid="never-run"))
    found = site_of(client, saved["site_id"])
    assert (found["index_uid"], found["last_job"]) == ("never-run", None)
    assert found["saved_configs"] == [saved]
    client.delete_config(saved["id"])


def test_the_time_left_leaves_out_pauses_and_pages_past_the_budget(monkeypatch):
    def at(now, done, metadata):
        monkeypatch.setattr(time, "time", lambda: now)
        return JobState("running", done + 2, 1000, 2, {}, metadata, ["a"], 0, budget=100)

    began = working_from_now(at(1000, 0, {}))
    assert seconds_left(at(1001, 0, began)) is None
    assert seconds_left(at(1010, 20, began)) == 40
    resumed = working_from_now(at(5000, 20, began))
    assert seconds_left(at(5010, 40, resumed)) == 30
