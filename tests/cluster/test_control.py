"""Watching and controlling jobs, and the options that choose one."""

import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from scrapix_scrapy.cli import main
from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.frontier.messages import Outcome, Rules, SyncRequest
from scrapix_scrapy.jobs.joining import JobOptions, join_job
from scrapix_scrapy.jobs.state import JOBS_WITH_DETAILS
from tests.support.fleet import exit_code, hold, kill, open_state
from tests.support.running import Crawled, ask, config_for, crawl, wait_until
from tests.support.site import Reply, tree

QUEUE_KEYS = ("tasks", "queue", "delayed", "leases", "hosts", "ready", "parked", "variants")


@pytest.fixture
def queue_litter(back_end, request, state_dir):
    def find():
        if back_end == "redis":
            keys = map(bytes.decode, request.getfixturevalue("on_redis").keys())
            leftovers = (*QUEUE_KEYS, "members", "workers", "robots")
            return [key for key in keys if key.rpartition(":")[2] in leftovers]
        with closing(sqlite3.connect(state_dir / "state.sqlite3")) as db:
            tables = ["tasks", "hosts", "variants", "workers", "entries WHERE tbl LIKE '%robots'"]
            return [row for name in tables for row in db.execute(f"SELECT * FROM {name}")]

    return find


def test_pause_resume_and_cancel_reach_every_worker(site, queue_litter, fleet):
    site.pages = tree(3000)
    config = config_for(site, rate_limit={"per_domain_delay_ms": 50})
    workers = [fleet.in_thread(config) for _ in range(2)]
    wait_until(lambda: len(site.asked) > 3 and ask("jobs")[0]["workers"] == 2)
    job = ask("jobs")[0]["job_id"]
    watcher = fleet.start("scrapix", "status", job[:8], "--watch")
    follower = fleet.start("scrapix", "events", job)

    assert ask("pause", job)["status"] == "paused"
    wait_until(lambda: not ask("status", job)["in_flight"])
    asked = len(site.asked)
    time.sleep(0.7)
    paused = ask("status", job)
    assert len(site.asked) == asked == paused["pages"]["new"] and paused["workers"] == 2
    assert main(["pause", job]) == 1

    assert ask("resume", job)["status"] == "running"
    wait_until(lambda: len(site.asked) > asked + 3)
    assert watcher.poll() is None and follower.poll() is None

    assert ask("cancel", job)["status"] == "cancelled"
    assert [worker.result(60).error for worker in workers] == ["the job was cancelled"] * 2
    assert (exit_code(watcher), exit_code(follower)) == (1, 0)
    assert f"Job {job} cancelled" in watcher.log.read_text()
    kinds = [json.loads(line)["type"] for line in follower.log.read_text().splitlines()]
    job_events = [kind for kind in kinds if kind.startswith("job_")]
    assert job_events == ["job_started", "job_paused", "job_resumed", "job_cancelled"]
    assert not queue_litter()


def test_resume_goes_on_by_max_pages_and_a_finished_queue_is_dropped(site, queue_litter):
    site.pages = tree(25)
    config = config_for(site, max_pages=10)
    runs = [crawl(config), crawl(config, resume=True), crawl(config, resume=True)]
    assert [(len(run.paths), run.status["capped"]) for run in runs] == [
        (10, True),
        (20, True),
        (25, False),
    ]
    assert len(site.asked) == 25 and len(ask("jobs")) == 1
    assert not queue_litter()


def test_retry_failed_fetches_the_failed_and_what_they_link_to(site, back_end):
    site.pages = tree(12)
    working, site.pages["/p1"] = site.pages["/p1"], Reply(status=403)
    assert crawl(config_for(site)).counts == {"new": 6, "failed": 1}
    site.pages["/p1"] = working
    site.hits.clear()
    assert crawl(config_for(site), retry_failed=True).counts == {"new": 12}
    assert set(site.asked) == {"/p1", "/p6", "/p7", "/p8", "/p9", "/p10"}


@pytest.mark.parametrize(
    ("back_end", "option"), [("sqlite", "retry_failed"), ("redis", "fresh")], indirect=["back_end"]
)
def test_options_act_on_a_job_that_was_killed(site, option, queue_litter, fleet):
    site.pages = tree(6)
    working, site.pages["/p1"] = site.pages["/p1"], Reply(status=403)
    held = hold(site, "/p2")
    worker = fleet.scrapy(config_for(site), {"SCRAPIX_FLUSH_SECONDS": 0.1})
    held.wait_until_asked()
    wait_until(lambda: (job := ask("jobs")[0])["in_flight"] == 1 and job["pages"]["new"] == 4)
    kill(worker)
    held.release()
    site.pages["/p1"] = working
    site.hits.clear()
    assert crawl(config_for(site), **{option: True}).paths == site.pages.keys()
    statuses = [job["status"] for job in ask("jobs")]
    if option == "fresh":
        assert statuses == ["completed", "cancelled"]
        assert [hit.status for hit in site.page_hits] == [200] * 6
    else:
        assert statuses == ["completed"] and sorted(site.asked) == ["/p1", "/p2"]
    assert not queue_litter()


def test_a_job_takes_no_other_config_and_join_only_creates_none(site):
    site.pages = tree(1)
    crawl(config_for(site), job="mine")
    assert "another config" in Crawled(config_for(site, max_depth=1), job="mine").error
    assert "same REDIS_URL" in Crawled(config_for(site), job="theirs", join_only=True).error
    assert [job["job_id"] for job in ask("jobs")] == ["mine"]


def test_commands_that_race_make_one_job(back_end):
    config = load_config({"start_urls": ["http://localhost/"]}).config

    def join(_):
        with open_state() as state:
            return join_job(state, config, "site", JobOptions()).id

    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(join, range(8)))) == 1
    assert [job["status"] for job in ask("jobs")] == ["pending"]


def test_only_the_last_jobs_keep_their_details(back_end):
    config = load_config({"start_urls": ["http://localhost/"]}).config
    with open_state() as state:
        for _ in range(JOBS_WITH_DETAILS + 2):
            job = join_job(state, config, "site", JobOptions())
            job.frontier.sync("w", SyncRequest(notes=[Outcome("k", "u", "skipped")]), Rules())
            job.frontier.leave("w")
            job.cancel()
        kept = [len(list(job.frontier.outcomes())) for job in state.jobs()]
    assert kept == [1] * JOBS_WITH_DETAILS + [0, 0]
