import json
import time

import pytest

from scrapix_scrapy.cli import main
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.monitoring.clickhouse import ClickHouse
from tests.support.monitoring import ClickHouseServer
from tests.support.running import Crawled, ask, config_for, crawl, wait_until
from tests.support.servers import free_port
from tests.support.site import Reply, html, in_turn, tree


@pytest.fixture
def clickhouse(tmp_path, monkeypatch):
    with ClickHouseServer(tmp_path / "clickhouse") as server:
        monkeypatch.setenv("CLICKHOUSE_URL", server.url)
        monkeypatch.setenv("CLICKHOUSE_PASSWORD", server.password)
        yield server


def test_statistics_agree_with_the_job(clickhouse, site, monkeypatch):
    title = 'It\'s \\ "é"'
    site.pages = {"/": html(title, "/a", "/gone"), "/a": in_turn(Reply(status=503), html("A"))}
    status = crawl(config_for(site)).status
    expected = {"total_requests": 4, "successful_requests": 2, "failed_requests": 2}
    for pipe in ("kpis", "top_domains", "domain_stats", "hourly_stats", "daily_stats", "job_stats"):
        rows = ask("analytics", pipe, "--job-id", status["job_id"], "--domain", "127.0.0.1")["data"]
        assert {name: sum(row[name] for row in rows) for name in expected} == expected, pipe
    errors = ask("analytics", "error_distribution")["data"]
    assert [(row["status_code"], row["total_requests"]) for row in errors] == [(404, 1), (503, 1)]
    assert [(row["count"], row["percentage"]) for row in errors] == [(1, 50), (1, 50)]
    (kpis,) = ask("analytics", "kpis")["data"]
    assert (kpis["total_crawls"], kpis["errors_count"], kpis["success_rate"]) == (4, 2, 50)
    assert ask("analytics", "--domain", "o'reilly.example")["data"] == []
    pages = ClickHouse(Environment.read()).select(
        "SELECT title, word_count FROM scrapix.content_events ORDER BY url"
    )
    assert pages["data"] == [{"title": title, "word_count": 80}, {"title": "A", "word_count": 80}]
    assert main(["analytics", "no_such_report"]) == 3
    monkeypatch.setenv("CLICKHOUSE_PASSWORD", "wrong")
    assert main(["analytics"]) == 2


def test_the_reports_on_jobs_and_ai_calls(clickhouse, site, openai, monkeypatch, capsys):
    site.pages = {"/": html("Home", "/a", "/gone"), "/a": html("A")}
    monkeypatch.setenv("AI_MODEL", "mine")
    status = crawl(config_for(site, features={"ai_summary": {}, "embeddings": {}})).status
    failed = Crawled(config_for(site, "/gone"))
    server, of_job = ClickHouse(Environment.read()), ("--job-id", status["job_id"])
    # As a second worker would, and a job of last week.
    rows = server.select("SELECT * FROM scrapix.job_events")["data"]
    old = {"job_id": "old", "event_type": "JobStarted", "timestamp": int(time.time()) - 7 * 86400}
    server.insert("job_events", [json.dumps(row).encode() for row in (*rows, old)])

    started, ended = ask("analytics", "job_timeline", *of_job)["data"]
    assert (started["event_type"], ended["event_type"]) == ("JobStarted", "JobCompleted")
    counts = ("index_uid", "pages_crawled", "errors", "bytes_downloaded")
    assert [ended[name] for name in counts] == [status[name] for name in counts]
    assert (ended["documents_indexed"], ended["operation"]) == (2, "crawl")
    last = ask("analytics", "job_timeline", "--job-id", failed.status["job_id"])["data"][-1]
    assert (last["event_type"], last["error"]) == ("JobFailed", failed.error)
    assert ask("analytics", "job_timeline", "--job-id", "old")["rows"] == 1
    summary = ask("analytics", "job_event_summary", "--domain", "127.0.0.1")["data"]
    assert [(row["event_type"], row["event_count"]) for row in summary] == [
        ("JobStarted", 2),
        ("JobCompleted", 1),
        ("JobFailed", 1),
    ]

    usage = ask("analytics", "ai_usage", *of_job)["data"]
    calls = {row["model"]: row["total_calls"] for row in usage}
    assert calls == {"mine": 2, "text-embedding-3-small": 2}
    assert sum(row["total_tokens"] for row in usage) == openai.tokens
    models = server.select("SELECT DISTINCT ai_model FROM scrapix.content_events")["data"]
    assert models == [{"ai_model": "mine"}]
    assert main(["analytics", "kpis"]) == 0
    assert "total_crawls" not in capsys.readouterr().out


def test_rows_wait_out_an_outage(clickhouse, site, caplog):
    def recover(_):
        wait_until(lambda: "Analytics wait" in caplog.text)
        clickhouse.start()
        return html("Late")

    clickhouse.kill()
    site.pages = tree(3) | {"/p2": recover}
    crawl(config_for(site))
    assert ask("analytics", "kpis")["data"][0]["total_requests"] == 3


def test_without_clickhouse_the_crawl_ends_and_counts_the_loss(site, monkeypatch, caplog):
    monkeypatch.setenv("CLICKHOUSE_URL", f"http://127.0.0.1:{free_port()}")
    site.pages = tree(3)
    assert crawl(config_for(site)).counts == {"new": 3}
    assert "Dropped 8 rows of analytics: cannot reach ClickHouse" in caplog.text
