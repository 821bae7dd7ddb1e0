"""Several workers on one job, as the site sees them. Each has a User-Agent of its own."""

from itertools import pairwise
from statistics import median

import pytest

from scrapix_scrapy.frontier.base import HORIZON
from tests.support.fleet import exit_code, hold, kill
from tests.support.running import ask, config_for, crawl, wait_until
from tests.support.site import Reply, html, in_turn, tree


def start_workers(fleet, config, number, first_request):
    """They are all in the job before the site gives its first answer."""
    workers = [fleet.in_thread(config | {"user_agents": [f"w{n}"]}) for n in range(number)]
    first_request.wait_until_asked()
    wait_until(lambda: [job["workers"] for job in ask("jobs")] == [number])
    first_request.release()
    return workers


def results(workers):
    crawled = [worker.result(120) for worker in workers]
    assert [each.error for each in crawled] == [None] * len(workers)
    assert len({each.status["job_id"] for each in crawled}) == 1
    return crawled[0]


def askers(site):
    return {hit.headers["User-Agent"] for hit in site.page_hits}


@pytest.mark.parametrize(
    ("back_end", "robots", "limits"),
    [
        ("redis", "", {"per_domain_delay_ms": 100}),
        ("sqlite", "User-agent: *\nCrawl-delay: 0.1", {}),
    ],
    indirect=["back_end"],
)
def test_three_workers_keep_to_one_delay_and_one_budget(site, back_end, robots, limits, fleet):
    site.pages = tree(300, 40) | {"/robots.txt": Reply(robots, content_type="text/plain")}
    config = config_for(site, max_pages=30, rate_limit=limits, sitemap={"enabled": False})
    crawled = results(start_workers(fleet, config, 3, hold(site, "/robots.txt")))
    assert len(site.asked) == len(crawled.paths) == 30 and len(askers(site)) > 1
    assert [hit.path for hit in site.hits].count("/robots.txt") == 1
    # A busy machine may note a request late, but never early.
    times = sorted(hit.at for hit in site.hits)
    assert all(at - times[0] >= 0.1 * turn for turn, at in enumerate(times))
    assert median(later - at for at, later in pairwise(times)) > 0.09


@pytest.mark.parametrize("limit", [1, 10])
def test_max_pages_is_exact_at_full_speed(site, back_end, limit, fleet):
    site.pages = tree(201, 200)
    config = config_for(site, max_pages=limit, concurrency={"max_concurrent_requests": 32})
    crawled = results(start_workers(fleet, config, 2, hold(site, "/")))
    assert len(site.asked) == limit and crawled.counts == {"new": limit}


def test_retry_after_holds_back_every_worker(site, on_redis, fleet):
    site.pages = tree(40, 40)
    site.pages["/p10"] = in_turn(Reply(status=429, headers={"Retry-After": "3"}), html("Ten"))
    config = config_for(site, rate_limit={"per_domain_delay_ms": 50})
    crawled = results(start_workers(fleet, config, 2, hold(site, "/")))
    [refused_at] = [hit.at for hit in site.hits if hit.status == 429]
    # Turns that were given out before the refusal reached Redis are still taken.
    assert not [hit for hit in site.hits if HORIZON + 1.5 < hit.at - refused_at < 3]
    assert crawled.counts == {"new": 40} and len(askers(site)) == 2


def test_no_worker_leaves_while_another_holds_a_slow_page(site, back_end, fleet):
    site.pages = tree(80)
    slow = hold(site, "/p1")
    workers = start_workers(fleet, config_for(site), 2, hold(site, "/"))
    wait_until(lambda: (job := ask("jobs")[0])["in_flight"] == 1 and job["pages"]["new"] == 49)
    assert ask("jobs")[0]["workers"] == 2 and not any(worker.done() for worker in workers)
    slow.release()
    assert results(workers).counts == {"new": 80} and len(site.asked) == 80


@pytest.mark.parametrize("concurrency", [4, 50])
def test_a_slow_host_starves_no_other(site, other_site, concurrency, fleet):
    site.pages, other_site.pages = tree(60, 60), tree(40, 1)
    holds = [hold(site, path) for path in list(site.pages)[1:]]
    config = {
        "start_urls": [site / "/", other_site / "/"],
        "concurrency": {"max_concurrent_requests": concurrency},
        "features": {"dedup": {"enabled": False}},
    }
    worker = fleet.in_thread(config)
    wait_until(lambda: len(other_site.asked) == 40, 25)
    for held in holds:
        held.release()
    assert results([worker]).counts == {"new": 100}


def test_a_node_with_a_state_directory_of_its_own_warns_and_its_death_is_waited_out(
    site, on_redis, fleet, tmp_path, caplog
):
    site.pages = tree(20)
    held, config = hold(site, "/p1"), config_for(site)
    remote = fleet.scrapy(
        config, {"SCRAPIX_LEASE_SECONDS": 3}, {"SCRAPIX_STATE_DIR": str(tmp_path / "remote")}
    )
    held.wait_until_asked()
    assert "warning" not in ask("jobs")[0]
    here = fleet.in_thread(config)
    wait_until(lambda: "RESULTS ARE SPLIT" in remote.log.read_text())
    kill(remote)
    held.release()
    status = results([here]).status
    assert status["pages"]["new"] == 20
    assert "the index (set MEILISEARCH_URL) and the archive" in status["warning"]
    assert status["warning"] in caplog.text


def test_two_configs_never_write_one_site_at_once_and_a_dead_job_blocks_nobody(
    site, back_end, fleet
):
    site.pages = tree(10)
    held = hold(site, "/p1")
    first = fleet.scrapy(config_for(site), {"SCRAPIX_LEASE_SECONDS": 3600})
    held.wait_until_asked()
    other_config = config_for(site, max_depth=5)
    refused = fleet.in_thread(other_config).result(60)
    holder = ask("jobs", "--status", "running")[0]["job_id"]
    assert f"scrapix cancel {holder}" in refused.error
    assert (refused.status["status"], refused.status["pages_crawled"]) == ("failed", 0)

    kill(first)
    held.release()
    assert crawl(other_config).paths == site.pages.keys()


def test_a_worker_for_a_finished_job_exits_0_and_fetches_nothing(site, on_redis, fleet):
    site.pages = tree(3)
    job = crawl(config_for(site)).status["job_id"]
    site.hits.clear()
    assert exit_code(fleet.scrapy(config_for(site), job=job)) == 0
    assert not site.hits and len(ask("jobs")) == 1
