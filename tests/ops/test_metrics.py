import json
import subprocess
from contextlib import suppress

import pytest
import requests
import yaml

from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.monitoring.metrics import exposition
from tests.support.monitoring import MONITORING, scraped
from tests.support.running import ask, config_for, crawl, run, wait_until
from tests.support.servers import find_program, free_port
from tests.support.site import Reply, html, prose


def test_counts_add_up_over_crawls(site, back_end, monkeypatch):
    def leases():
        with suppress(requests.ConnectionError):
            return scraped(url)["consumer_uncommitted", "requests"]

    def once_served(_):
        if site.asked.count("/a") == 1:
            wait_until(leases)
            return Reply(status=503)
        return html("A", "/")

    monkeypatch.setenv("WAKE_PORT", str(port := free_port()))
    url = f"http://127.0.0.1:{port}/metrics"
    site.pages = {
        "/": html("Home", "/a", "/copy", "/gone"),
        "/a": once_served,
        "/copy": html("Home", text=prose("Home")),
    }
    first, second = (crawl(config_for(site, sitemap={"enabled": False})).status for _ in range(2))
    text = exposition(State.open(Environment.read())).decode()
    lines = dict(line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#")

    def total(prefix):
        return sum(float(n) for name, n in lines.items() if name.startswith(f"scrapix_{prefix}"))

    fetches = 'crawler_fetches_total{outcome="%s"}'
    crawled = first["pages_crawled"] + second["pages_crawled"]
    assert total(fetches % "crawled") + total(fetches % "not_modified") == crawled
    assert total(fetches % "not_modified") >= 2
    assert (total(fetches % "retry"), total(fetches % "failed")) == (1, 2)
    assert total("crawler_bytes") == first["bytes_downloaded"] + second["bytes_downloaded"]
    assert total('content_documents_total{outcome="success"}') == 2
    assert total('content_documents_total{outcome="duplicate"}') == 2
    # Four pages twice, and the made-up URL that tells a copy from a "not found" page.
    assert total('frontier_admissions_total{result="admitted"}') == 9
    assert total("crawler_fetch_duration_seconds_count") == len(site.asked)
    assert total('api_jobs{status="completed"}') == 2
    assert total("consumer_uncommitted") == total("frontier_queued") == 0


def test_json_logs_hold_the_job_id(site):
    site.pages["/"] = html("Home")
    done = run(
        "scrapy", "crawl", "site", "-a", f"url={site.url}", env={"SCRAPIX_LOG_FORMAT": "json"}
    )
    lines = [json.loads(line) for line in done.stderr.splitlines()]
    assert lines[-1]["message"] == "Spider closed (finished)"
    assert (lines[-1]["level"], lines[-1]["job_id"]) == ("info", ask("jobs")[0]["job_id"])


def check(program, *arguments):
    done = subprocess.run([find_program(program), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_configs_are_valid():
    check("promtool", "check", "config", MONITORING / "prometheus.yml")
    check("amtool", "check-config", MONITORING / "alertmanager.yml")


CRAWLED = 'scrapix_crawler_fetches_total{outcome="crawled"}'
FAILED = 'scrapix_crawler_fetches_total{outcome="failed"}'
QUEUED = 'scrapix_frontier_queued{job="a",instance="api"}'
QUEUED_AGAIN = 'scrapix_frontier_queued{job="a",instance="worker"}'
DISPATCHED = "scrapix_frontier_dispatched_total"
UNFLUSHED, FLUSHES = "scrapix_content_unflushed", "scrapix_content_flush_duration_seconds_count"
UP, RUNNING = 'up{job="scrapix-worker"}', 'scrapix_api_jobs{status="running"}'
SUCCESS = 'scrapix_site_last_success_timestamp_seconds{site="s",job_id="a"}'
DEADLINE = 'scrapix_site_deadline_timestamp_seconds{site="s",job_id="a"}'
# The minutes that an alert waits, series that fire it, and series that do not. `A+B` rises by B.
ALERTS = {
    "HighCrawlerErrorRate": (
        5,
        {CRAWLED: "0+88", FAILED: "0+12"},
        {CRAWLED: "0+92", FAILED: "0+8"},
    ),
    "LowCrawlerThroughput": (15, {CRAWLED: "0+50", QUEUED: "9+0"}, {CRAWLED: "0+0", QUEUED: "0+0"}),
    "QueueBacklogHigh": (15, {QUEUED: "100001+0"}, {QUEUED: "90000+0", QUEUED_AGAIN: "90000+0"}),
    "FrontierNotDispatching": (10, {QUEUED: "9+0"}, {QUEUED: "9+0", DISPATCHED: "0+1"}),
    "CrawlerWorkerDown": (2, {UP: "0+0"}, {UP: "1+0"}),
    "ContentWorkerDown": (
        5,
        {UNFLUSHED: "3+0", FLUSHES: "7+0"},
        {UNFLUSHED: "3+0", FLUSHES: "0+1"},
    ),
    "ScheduledCrawlOverdue": (30, {DEADLINE: "0+0"}, {DEADLINE: "4000+0"}),
    "SiteIsStale": (30, {SUCCESS: "-700000+0"}, {SUCCESS: "-700000+0", DEADLINE: "4000+0"}),
    "RunningJobsPilingUp": (30, {RUNNING: "51+0"}, {RUNNING: "50+0"}),
}


@pytest.mark.parametrize("name", ALERTS)
def test_an_alert_fires_only_when_it_should(name, tmp_path):
    def case(series, minute, fires):
        expression = f'count(ALERTS{{alertname="{name}",alertstate="firing"}})'
        expected = [{"labels": "{}", "value": 1}] * fires
        return {
            "interval": "1m",
            "input_series": [{"series": key, "values": f"{by}x60"} for key, by in series.items()],
            "promql_expr_test": [
                {"expr": expression, "eval_time": f"{minute}m", "exp_samples": expected}
            ],
        }

    minutes, bad, good = ALERTS[name]
    cases = [case(bad, minutes + 3, True), case(bad, minutes - 1, False), case(good, 50, False)]
    file = tmp_path / "test.yml"
    file.write_text(yaml.dump({"rule_files": [str(MONITORING / "alerts.yml")], "tests": cases}))
    check("promtool", "test", "rules", file)
