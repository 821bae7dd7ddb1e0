from typing import get_args

import pytest

from scrapix_scrapy.cli import main
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.monitoring.analytics import Pipe
from scrapix_scrapy.monitoring.clickhouse import ClickHouse
from tests.support.monitoring import ClickHouseServer
from tests.support.running import ask, config_for, crawl, wait_until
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
    for pipe in set(get_args(Pipe)) - {"error_distribution"}:
        rows = ask("analytics", pipe, "--job-id", status["job_id"], "--domain", "127.0.0.1")["data"]
        assert {name: sum(row[name] for row in rows) for name in expected} == expected, pipe
    errors = ask("analytics", "error_distribution")["data"]
    assert [(row["status_code"], row["total_requests"]) for row in errors] == [(404, 1), (503, 1)]
    assert ask("analytics", "--domain", "o'reilly.example")["data"] == []
    pages = ClickHouse(Environment.read()).select(
        "SELECT title, word_count FROM scrapix.content_events ORDER BY url"
    )
    assert pages["data"] == [{"title": title, "word_count": 80}, {"title": "A", "word_count": 80}]
    assert main(["analytics", "no_such_report"]) == 3
    monkeypatch.setenv("CLICKHOUSE_PASSWORD", "wrong")
    assert main(["analytics"]) == 2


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
    assert "Dropped 6 rows of analytics: cannot reach ClickHouse" in caplog.text
