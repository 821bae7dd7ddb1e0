"""Saved configs and their schedules."""

import json
import time
import uuid
from datetime import datetime
from itertools import pairwise

import pytest

from scrapix_scrapy.client import ApiError, Client
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.jobs.cron import next_run
from scrapix_scrapy.stores.index.files import safe_name
from tests.support.api import ApiServer
from tests.support.monitoring import scraped
from tests.support.running import ask, config_for, save, wait_until
from tests.support.site import Reply, html, prose

EVERY_SECOND = {"cron_expression": "* * * * * *", "cron_enabled": True}


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("30 2 * * *", "2026-03-07T02:30Z"),
        (" 30  2 * * mon-fri\n", "2026-03-09T02:30Z"),
        ("0 12 * * *", "2026-03-07T12:00Z"),
        ("*/20 * * * * *", "2026-03-06T12:00:20Z"),
        ("@Weekly", "2026-03-08T00:00Z"),
        ("0 0 29 2 *", "2028-02-29T00:00Z"),
    ],
)
def test_the_next_run_is_in_utc_and_strictly_later(expression, expected):
    assert next_run(expression, seconds("2026-03-06T12:00Z")) == seconds(expected)


@pytest.mark.parametrize("expression", ["daily", "61 * * * *", "0 0 30 2 *", "0 0 */31 2 1#5"])
def test_a_wrong_expression_is_refused(expression):
    with pytest.raises(ConfigError, match="cron_expression"):
        next_run(expression, time.time())


def test_an_expression_with_a_time_zone_is_told_why_not():
    with pytest.raises(ConfigError, match="in UTC"):
        next_run("CRON_TZ=Europe/Paris 0 2 * * *", time.time())


@pytest.fixture
def client(embedded):
    with Client(embedded.url, embedded.key) as opened:
        yield opened
        for record in opened.configs():
            opened.delete_config(record["id"])


def refusal(call, *arguments, **options):
    with pytest.raises(ApiError) as raised:
        call(*arguments, **options)
    return raised.value.status, str(raised.value)


def test_a_saved_config_keeps_its_secrets_and_never_shows_them(client, embedded, site):
    site.pages["/"] = html("Home")
    config = config_for(site, auth={"bearer": "secret-token"}, headers={"X-Team": "secret-team"})
    reply = embedded.request("POST", "/configs", {"name": " docs ", "config": config})
    record = reply.json()
    assert (reply.status_code, record["name"], record["next_run_at"]) == (201, "docs", None)
    assert refusal(client.save_config, "docs", config)[0] == 409
    status, message = refusal(client.update_config, record["id"], config=record["config"])
    assert status == 400
    assert "`***` stands for a secret" in message

    renamed = client.update_config(record["id"], name="manual", cron_expression="@yearly")
    assert renamed["warnings"] == ["cron_expression has no effect until cron_enabled is true"]
    assert client.save_config("docs", config)["id"] != record["id"]
    assert refusal(client.update_config, record["id"], name="docs")[0] == 409
    started = client.trigger_config(record["id"])
    ended = client.wait(started["job_id"])
    assert ended["pages_indexed"] == 1
    assert site.page_hits[0].headers["Authorization"] == "Bearer secret-token"
    assert client.config(record["id"])["last_job_id"] == started["job_id"]
    assert "secret-t" not in json.dumps([record, renamed, client.configs(), started, ended])

    assert embedded.request("DELETE", f"/configs/{record['id']}").status_code == 204
    assert refusal(client.trigger_config, record["id"])[0] == 404


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"cron_enabled": True}, "needs a cron_expression"),
        ({"cron_expression": "0 25 * * *"}, "bad hour"),
        ({"cron": "@daily"}, "cron"),
        ({"config": {"start_urls": ["http://private.test/"]}}, "start_urls"),
    ],
)
def test_what_could_not_run_is_not_saved(client, site, fields, named):
    status, message = refusal(client.save_config, "a", **{"config": config_for(site)} | fields)
    assert status == 400
    assert named in message
    assert client.configs() == []


def test_the_command_saves_and_changes_a_schedule(client, embedded, site, tmp_path):
    def configs(*arguments):
        return ask("configs", *arguments, "--api-url", embedded.url, "--api-key", embedded.key)

    added = configs("add", "docs", "-f", save(tmp_path, config_for(site)), "--cron", "@yearly")
    assert added["next_run_at"].endswith("-01-01T00:00:00.000Z")
    assert configs("update", "docs", "--no-enabled")["next_run_at"] is None
    assert configs("update", "docs", "--enabled")["next_run_at"] == added["next_run_at"]
    assert configs("update", added["id"], "--cron", "")["cron_enabled"] is False
    assert configs("list") == [configs("show", "docs")]
    assert client.wait(configs("run", "docs")["job_id"])["start_urls"] == [site / "/"]
    refresh = configs("run", "docs", "--only", "/a", "--force")
    assert client.wait(refresh["job_id"])["only"] == [site / "/a"]
    configs("remove", "docs")
    assert configs("list") == []


def test_runs_that_were_missed_count_as_one_and_none_overlaps(site, gate, tmp_path):
    site.pages["/"] = gate.before(html("Home"))
    with ApiServer(tmp_path) as server, Client(server.url, server.key) as client:
        config_id = client.save_config("docs", config_for(site), **EVERY_SECOND)["id"]
        server.kill()
        time.sleep(2)
        server.start()
        wait_until(lambda: site.asked)
        [job] = client.jobs()
        wait_until(lambda: time.time() > seconds(client.config(config_id)["next_run_at"]) + 1.2)
        assert len(client.jobs()) == 1
        gate.set()
        wait_until(lambda: len(client.jobs()) == 2)
        yearly = client.update_config(config_id, cron_expression="@yearly")
        assert client.status(job["job_id"])["status"] == "completed"
        last = client.wait(client.jobs()[0]["job_id"])

        metrics = {key[:2]: value for key, value in scraped(server.url + "/metrics").items()}
        succeeded = pytest.approx(seconds(last["completed_at"]), abs=0.01)
        assert metrics["site_last_success_timestamp_seconds", last["job_id"]] == succeeded
        second_run = next_run("@yearly", seconds(yearly["next_run_at"]))
        assert 0 < metrics["site_deadline_timestamp_seconds", last["job_id"]] - second_run < 100


def test_two_servers_start_each_run_once_despite_a_kill(site, on_redis, redis_server, tmp_path):
    site.pages["/"] = html("Home")
    shared = {"REDIS_URL": redis_server.url, "SCRAPIX_STATE_DIR": tmp_path / "state"}
    with (
        ApiServer(tmp_path / "one", **shared) as one,
        ApiServer(tmp_path / "two", **shared) as two,
        Client(two.url, two.key) as client,
    ):
        record = client.save_config("docs", config_for(site), **EVERY_SECOND)
        wait_until(lambda: len(client.jobs()) >= 3, 90)
        one.kill()
        wait_until(lambda: len(client.jobs()) >= 5, 90)
        client.update_config(record["id"], cron_enabled=False)
        jobs = [client.wait(job["job_id"]) for job in reversed(client.jobs())]
    assert {job["status"] for job in jobs} == {"completed"}
    times = range(int(seconds(record["next_run_at"])), int(time.time()) + 1)
    due_at = {str(uuid.uuid5(uuid.UUID(record["id"]), f"{at}.0")): at for at in times}
    for earlier, later in pairwise(jobs):
        assert due_at[earlier["job_id"]] < due_at[later["job_id"]]
        assert earlier["completed_at"] <= later["started_at"]
    # The killed server's worker may have left a page for the next one to fetch again.
    assert len(jobs) <= site.asked.count("/") <= len(jobs) + 1


def test_a_job_that_the_server_fails_sends_its_webhook(embedded, site, other_site):
    other_site.fallback = Reply()
    hook = {"url": other_site / "/hook", "events": ["crawl_started", "crawl_failed"]}
    config = config_for(site, index_uid="unwritable", webhooks=[hook])
    (embedded.state_dir / "archive").mkdir(exist_ok=True)
    (embedded.state_dir / "archive" / safe_name("unwritable")).write_text(
        "a file in the folder's place"
    )
    status = embedded.post("/crawl/sync", config)
    assert status["status"] == "failed"
    [body] = [json.loads(hit.body) for hit in wait_until(lambda: other_site.hits)]
    assert (body["event"], body["job_id"]) == ("crawl_failed", status["job_id"])
    assert body["error"] == status["error_message"]
    metrics = scraped(embedded.url + "/metrics")
    assert [it for key, it in metrics.items() if status["job_id"] in key] == [0]


def test_the_diffs_of_a_job_come_in_pages(client, embedded, site):
    def crawl(word):
        pages = {"/": ("Home", "/a"), "/a": ("A",)}
        site.pages = {at: html(*it, text=f"{prose(at)} {word}") for at, it in pages.items()}
        return client.crawl_and_wait(config_for(site))["job_id"]

    crawl("before")
    job_id = crawl("after")
    first = embedded.get(f"/job/{job_id}/diff", limit=1)
    second = embedded.get(f"/job/{job_id}/diff", limit=1, cursor=first["next"])
    assert first["pages"] + second["pages"] == list(client.diff(job_id))
    assert second["next"] is None
    assert list(client.diff(job_id, ["/a"])) == second["pages"]
    assert second["pages"][0]["diff"].endswith(f" before\n+{prose('/a')} after\n")


def test_a_refresh_waits_for_no_crawl(site, gate, tmp_path):
    site.pages = {"/": html("Home", "/slow"), "/slow": gate.before(html("Slow")), "/a": html("A")}
    with (
        ApiServer(tmp_path, SCRAPIX_RUNNING_JOBS=1) as server,
        Client(server.url, server.key) as client,
    ):
        config_id = client.save_config("docs", config_for(site))["id"]
        crawl = client.trigger_config(config_id)["job_id"]
        wait_until(lambda: "/slow" in site.asked)
        refresh = client.wait(client.trigger_config(config_id, only=["/a"])["job_id"])
        assert (refresh["only"], refresh["pages_indexed"]) == ([site / "/a"], 1)
        assert client.status(crawl)["status"] == "running"
        assert refusal(client.crawl, config_for(site), only=[""])[0] == 400
