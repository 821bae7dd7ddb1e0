from tests.support.monitoring import ClickHouseServer
from tests.support.running import config_for, wait_until
from tests.support.site import html

KPIS = "/analytics/v0/pipes/kpis.json"


def test_a_jobs_statistics_come_from_clickhouse(own_server, site, tmp_path):
    site.pages = {"/": html("Home", "/a", "/gone"), "/a": html("A")}
    with (
        ClickHouseServer(tmp_path / "clickhouse") as engine,
        own_server(CLICKHOUSE_URL=engine.url, CLICKHOUSE_PASSWORD=engine.password) as api,
    ):
        job = api.post("/crawl", config_for(site))["job_id"]
        api.wait(job)

        def requests():
            rows = api.get(KPIS, job_id=job)["data"]
            return [(row["total_requests"], row["failed_requests"]) for row in rows]

        wait_until(lambda: requests() == [(3, 1)])
        assert api.request("GET", KPIS.replace("kpis", "no_such_report")).status_code == 400
        engine.kill()
        assert api.request("GET", KPIS).status_code == 503
