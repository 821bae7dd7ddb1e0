"""What a kill, a signal or a lost service costs."""

import os
import signal
import time
from collections import Counter

import pytest

from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.frontier.messages import LeaderUpdate, Rules, SyncRequest, Task
from scrapix_scrapy.jobs.joining import JobOptions, join_job
from scrapix_scrapy.urls.identity import request_key
from tests.support.fleet import (
    archived,
    descendants,
    exit_code,
    hold,
    kill,
    living_processes,
    open_state,
)
from tests.support.relay import Relay
from tests.support.running import Crawled, ask, config_for, crawl, indexed, save, wait_until
from tests.support.servers import MeilisearchServer, RedisServer
from tests.support.site import Reply, html, prose, redirect, tree


def the_job():
    [status] = ask("jobs")
    return status


def repeated(site):
    return {path for path, times in Counter(site.asked).items() if times > 1}


def test_a_kill_repeats_only_the_open_requests_and_the_rerun_waits_for_no_lease(
    site, back_end, fleet
):
    site.pages = tree(60)
    site.pages["/p4"], site.pages["/moved"] = redirect("/moved"), site.pages["/p4"]
    open_requests = {path: hold(site, path) for path in ("/p2", "/p3", "/moved")}
    config = config_for(site)
    worker = fleet.scrapy(config, {"SCRAPIX_LEASE_SECONDS": 3600, "SCRAPIX_FLUSH_SECONDS": 0.1})
    for held in open_requests.values():
        held.wait_until_asked()
    wait_until(lambda: (job := the_job())["in_flight"] == 3 and not job["queued"])
    parsers = descendants(worker.pid)
    kill(worker)
    assert len(parsers) >= 2
    wait_until(lambda: not parsers & living_processes().keys())
    before = the_job()
    assert (before["status"], before["workers"]) == ("interrupted", 0)

    for held in open_requests.values():
        held.release()
    rerun = crawl(config)
    assert rerun.status["job_id"] == before["job_id"]
    assert rerun.paths == site.pages.keys() - {"/p4"}
    assert rerun.counts == {"new": 60, "redirected": 1}
    assert repeated(site) == open_requests.keys()
    assert len(archived(config)) == 60


def test_a_dead_workers_claim_on_duplicates_hides_no_page(site, back_end, fleet):
    text = prose("the same")
    site.pages = {
        "/": html("Home", "/first", "/slow"),
        "/first": html("Twin", text=text),
        "/slow": html("Slow", "/second"),
        "/second": html("Twin", text=text),
    }
    slow, config = hold(site, "/slow"), config_for(site)
    worker = fleet.scrapy(config, {"SCRAPIX_FLUSH_SECONDS": 3600})
    slow.wait_until_asked()
    with open_state() as state:
        buckets = state.store.buckets(state.jobs()[0].record.site)
        wait_until(lambda: len(list(buckets.scan())) == 2)
    kill(worker)
    site.pages["/first"] = Reply(status=404)
    slow.release()
    assert crawl(config).paths == {"/", "/slow", "/second"}


def test_a_steward_that_is_killed_in_either_step_is_replaced(
    site, back_end, fleet, meilisearch_server, in_meilisearch
):
    site.pages = tree(30)
    with Relay(meilisearch_server.port) as relay:
        in_meilisearch["meilisearch"]["url"] = f"http://127.0.0.1:{relay.port}"
        config = config_for(site, **in_meilisearch)

        def run_and_kill_at(request):
            relay.on_request = lambda data: request in data and bool(kill(worker))
            worker = fleet.scrapy(config)
            assert exit_code(worker) == -signal.SIGKILL
            relay.on_request = lambda data: False

        run_and_kill_at(b"/settings")
        assert not site.hits
        assert crawl(config).counts == {"new": 30}

        del site.pages["/p28"], site.pages["/p29"]
        run_and_kill_at(b"/documents/delete")
        site.hits.clear()
        finished = crawl(config)
    assert finished.paths == site.pages.keys() and not site.hits
    assert finished.counts == {"unchanged": 28, "removed": 2}
    with open_state() as state:
        assert len(state.jobs()) == 2
        events = [event for _, event in state.jobs()[0].frontier.events()]
    assert sum('"job_completed"' in event for event in events) == 1


@pytest.mark.parametrize(
    ("back_end", "stop"),
    [("sqlite", signal.SIGINT), ("redis", signal.SIGTERM)],
    indirect=["back_end"],
)
def test_a_signal_to_all_workers_flushes_and_releases(site, back_end, stop, fleet, tmp_path):
    site.pages = tree(400)
    config = config_for(site)
    command = fleet.start(
        "scrapix", "crawl", "-f", save(tmp_path, config), "--workers", 2, "--delay-ms", 50
    )
    wait_until(lambda: len(site.asked) > 5 and the_job()["workers"] == 2)
    others = descendants(command.pid)
    os.killpg(command.pid, stop)
    assert exit_code(command) == 1
    assert command.log.read_text().endswith("the same command carries it on\n")
    assert "Traceback" not in command.log.read_text()
    wait_until(lambda: not others & living_processes().keys())
    stopped = the_job()
    assert (stopped["status"], stopped["in_flight"]) == ("interrupted", 0)
    assert len(indexed(config)) == len(site.asked) == stopped["pages"]["new"]

    assert crawl(config).counts == {"new": 400} and not repeated(site)


def test_further_workers_stop_cleanly_when_their_starter_is_killed(site, fleet):
    site.pages = tree(2000)
    command = fleet.start("scrapix", "crawl", site.url, "--workers", 2, "--delay-ms", 100)
    wait_until(lambda: site.asked and the_job()["workers"] == 2)
    others = descendants(command.pid)
    kill(command)
    wait_until(lambda: not others & living_processes().keys())
    assert the_job()["status"] == "interrupted"


def test_a_parser_that_is_killed_costs_no_page(site, fleet):
    site.pages = tree(40)
    held = hold(site, "/p1")
    worker = fleet.scrapy(config_for(site))
    held.wait_until_asked()
    wait_until(lambda: the_job()["in_flight"] == 1 and not the_job()["queued"])
    parents = living_processes()
    parsers = {pid for pid in descendants(worker.pid) if parents.get(pid) != worker.pid}
    for pid in parsers:
        os.kill(pid, signal.SIGSTOP)
    held.release()
    # Long enough, on most runs, for the page to reach a parser.
    time.sleep(0.5)
    for pid in parsers:
        os.kill(pid, signal.SIGKILL)
    assert exit_code(worker) == 0
    assert parsers and the_job()["pages"]["new"] == 40


@pytest.mark.parametrize("service", ["Redis", "Meilisearch"])
def test_a_service_that_stays_away_stops_the_job_ready_to_resume(
    site, service, fleet, tmp_path, monkeypatch
):
    site.pages = {"/": html("Home", *(f"/{n}" for n in range(40)))}
    site.pages |= {f"/{n}": html(f"Page {n}") for n in range(40)}
    holds = [hold(site, f"/{n}") for n in range(40)]
    config = config_for(site)
    kind = RedisServer if service == "Redis" else MeilisearchServer
    with kind(tmp_path / "server") as server:
        if service == "Redis":
            monkeypatch.setenv("REDIS_URL", server.url)
        else:
            config["meilisearch"] = {"url": server.url, "api_key": server.key}
        settings = {"SCRAPIX_OUTAGE_SECONDS": 1, "CONCURRENT_REQUESTS_PER_DOMAIN": 40}
        worker = fleet.scrapy(config, settings)
        wait_until(lambda: all(held.asked for held in holds))
        server.stop()
        for held in holds:
            held.release()
        assert exit_code(worker) == 1
        log = worker.log.read_text()
        [error] = [line for line in log.splitlines() if " ERROR: " in line]
        assert "gave up after 1 s, ready to resume" in error and service in error
        assert log.count("trying again") < 6 and "Traceback" not in log

        server.start()
        assert crawl(config).counts == {"new": 41}
        assert the_job()["status"] == "completed"


def test_lost_replies_from_redis_lose_and_double_nothing(site, on_redis, redis_server, monkeypatch):
    site.pages, calls = tree(120), Counter()

    def loses_reply(data):
        kind = next(
            (name for name in (b"sync", b"update_as_leader", b"file") if name in data), None
        )
        calls[kind] += 1
        return kind and calls[kind] % (3 if kind != b"file" else 30) == 1

    with Relay(redis_server.port) as relay:
        relay.on_request = loses_reply
        monkeypatch.setenv("REDIS_URL", f"redis://127.0.0.1:{relay.port}")
        crawled = crawl(config_for(site))
    assert crawled.counts == {"new": 120} and crawled.status["pages_crawled"] == 120
    assert not repeated(site) and calls[b"sync"] > 6


def test_a_page_that_kills_every_worker_is_given_up_and_the_rest_are_not(site, back_end):
    site.pages = tree(6)
    config, rules = config_for(site), Rules()
    tasks = [Task(request_key(site / path), site / path) for path in ("/p1", "/p2")]
    with open_state() as state:
        frontier = join_job(state, load_config(config).config, "site", JobOptions()).frontier
        frontier.sync("w", SyncRequest(admit=tasks, delays={tasks[0].host: 0}), rules)
        frontier.update_as_leader("w", LeaderUpdate(step_done=True), rules)
        for _ in range(12):
            leases = frontier.sync("w", SyncRequest(want=9, holds_no_lease=True), rules).leases
            if all(lease.task.key != tasks[0].key for lease in leases):
                read = [(lease.task.key, lease.token) for lease in leases]
                frontier.sync("w", SyncRequest(processed=read), rules)
            frontier.leave("w", died=True)
    crawled = Crawled(config)
    assert crawled.paths == site.pages.keys() - {"/p1"} and crawled.error is None
    assert "workers died while they held it" in crawled.report["/p1"]["reason"]


def test_a_worker_that_wakes_writes_nothing_stale_over_a_later_job(site, on_redis, fleet):
    site.pages = {"/": html("Old", "/slow"), "/slow": html("Slow")}
    slow, config = hold(site, "/slow"), config_for(site)
    sleeper = fleet.scrapy(config, {"SCRAPIX_LEASE_SECONDS": 2, "SCRAPIX_FLUSH_SECONDS": 3600})
    slow.wait_until_asked()
    sleeper.send_signal(signal.SIGSTOP)
    site.pages["/"] = html("New", "/slow")
    slow.release()
    assert crawl(config_for(site, max_depth=5)).counts == {"new": 2}
    sleeper.send_signal(signal.SIGCONT)
    assert exit_code(sleeper) == 0
    assert [document["title"] for document in indexed(config)] == ["New", "Slow"]


STUCK_SPIDER = """
import asyncio
from scrapix_scrapy.spiders.base import ScrapixSpider, page

class Stuck(ScrapixSpider):
    name = "stuck"

    @page("/p1")
    async def never_ends(self, response):
        await asyncio.Event().wait()
"""


def test_a_page_that_outlasts_the_lease_is_a_recorded_failure(site, fleet, tmp_path):
    site.pages = tree(4)
    (tmp_path / "stuck.py").write_text(STUCK_SPIDER)
    limits = ["-s", "SCRAPIX_LEASE_SECONDS=2", "-s", "SCRAPIX_PAGE_SECONDS=3"]
    command = ["runspider", tmp_path / "stuck.py", "-a", f"url={site.url}", *limits]
    assert exit_code(fleet.start("scrapy", *command)) == 0
    job = the_job()
    assert (job["status"], job["pages"]["new"], job["errors"]) == ("completed", 3, 1)
    assert "took over 3 s" in str(ask("report", job["job_id"]))
