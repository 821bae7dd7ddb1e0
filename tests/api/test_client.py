import json

import pytest

from scrapix_scrapy import ScrapixError
from scrapix_scrapy.cli import main
from scrapix_scrapy.client import ApiError, Client
from tests.support.running import config_for, save
from tests.support.servers import free_port
from tests.support.site import Reply, html, in_turn, tree


@pytest.fixture
def client(embedded):
    with Client(embedded.url, embedded.key) as opened:
        yield opened


def test_crawl_and_wait(client, site):
    site.pages, seen = tree(8), []
    status = client.crawl_and_wait(config_for(site), progress=seen.append)
    job = status["job_id"]
    assert (status["pages_indexed"], seen[0]["status"], seen[-1]) == (8, "running", status)
    assert len(list(client.results(job))) == len(list(client.report(job, ["new"]))) == 8
    assert [event["type"] for event in client.events(job)][-1] == "job_completed"
    assert client.page(site / "/p2", job_id=job)["metadata"]["title"] == "Page 2"
    assert len(client.search("Page", job_id=job, limit=3)["hits"]) == 3
    with pytest.raises(ApiError) as refusal:
        client.pause(job)
    assert (refusal.value.status, refusal.value.code) == (409, "conflict")


def test_a_job_is_rolled_back(client, embedded, site, capsys):
    site.pages = tree(2)
    client.crawl_and_wait(config_for(site))
    site.pages["/p1"] = html("Page 1", text="defaced")
    job = client.crawl_and_wait(config_for(site), force=True)["job_id"]
    assert main(["rollback", job[:8], "--api-url", embedded.url, "--api-key", embedded.key]) == 0
    assert "1 documents restored, 0 removed" in capsys.readouterr().out
    assert client.search("defaced", job_id=job)["hits"] == []


def test_owners_are_listed_and_dropped(client, embedded, site, capsys):
    site.pages, owner = tree(2), 'a/b#c&d "e"'
    uid = client.crawl_and_wait(config_for(site, source=owner))["index_uid"]
    assert [(each["owner"], each["documents"]) for each in client.owners(uid)] == [(owner, 2)]
    server = ["--api-url", embedded.url, "--api-key", embedded.key]
    assert main(["owners", "drop", owner, "--index-uid", uid, *server]) == 0
    assert "Removed 2 documents" in capsys.readouterr().out and client.owners(uid) == []
    with pytest.raises(ApiError) as refusal:
        client.drop_owner(uid, owner)
    assert refusal.value.status == 404
    with pytest.raises(ScrapixError, match="HTTP 404"):
        client.crawl_and_wait(config_for(site, "/none"))


def test_a_busy_server_is_tried_again_but_a_batch_is_not_sent_twice(site):
    site.pages["/job/j/status"] = in_turn(
        Reply("{}", 503), Reply("{}", 429), '{"status": "paused"}'
    )
    site.pages["/batch/scrape"] = Reply("Bad Gateway", 502)
    with Client(site.url) as client:
        assert client.status("j") == {"status": "paused"}
        with pytest.raises(TimeoutError):
            client.wait("j", timeout=0)
        with pytest.raises(ApiError, match="502"):
            client.batch_scrape([site / "/"])
    assert site.asked.count("/batch/scrape") == 1
    with pytest.raises(ScrapixError, match="cannot reach"):
        Client(f"http://127.0.0.1:{free_port()}", retries=1).jobs()


def test_a_broken_event_stream_is_taken_up(site):
    site.pages = {
        "/job/j/events?after=0": 'id: 1\ndata: {"n": 1}\n\nid: 2\ndata: {"n"',
        "/job/j/events?after=1": 'id: 2\ndata: {"n": 2}\n\n',
        "/job/j/events?after=2": Reply(status=204),
    }
    assert list(Client(site.url).events("j")) == [{"n": 1}, {"n": 2}]


def test_commands_drive_a_server(embedded, site, gate, tmp_path, state_dir, monkeypatch, capsys):
    monkeypatch.setenv("SCRAPIX_API_URL", embedded.url)
    monkeypatch.setenv("SCRAPIX_API_KEY", embedded.key)
    monkeypatch.setenv("TOKEN", "from-here")

    def run(*arguments, code=0):
        assert main(list(map(str, arguments))) == code
        return capsys.readouterr().out

    site.pages = tree(4) | {"/p3": html("Three", "/gone"), "/slow": gate.before("")}
    config = save(tmp_path, config_for(site, headers={"X-Token": "${TOKEN}"}))
    job = json.loads(run("crawl", "-f", config, "--json"))["job_id"]
    assert site.page_hits[0].headers["X-Token"] == "from-here"
    assert "completed" in run("status", job[:8], "--watch")
    assert job in run("jobs")
    assert "job_completed" in run("events", job)
    assert "/gone  HTTP 404" in run("report", job)
    assert site / "/p3" in run("search", "three", "-f", config)
    assert run("scrape", site / "/p3", "--format", "links").split() == [site / "/gone"]
    assert site / "/p1" in run("map", site / "/").split()
    (tmp_path / "a.html").write_text("<h1>Saved</h1>")
    assert run("parse", tmp_path / "a.html").strip() == "# Saved"

    slow = embedded.post("/crawl", config_for(site, "/slow"))["job_id"]
    for command, status in (("pause", "paused"), ("resume", "running"), ("cancel", "cancelled")):
        assert status in run(command, slow)
    run("cancel", slow, code=1)
    run("jobs", "--api-key", "wrong", code=2)
    run("crawl", "ftp://a.test/", code=3)
    run("crawl", site / "/", "--dry-run", code=3)
    run("export", "-f", config, "--output", tmp_path / "out", code=3)
    assert not list(state_dir.iterdir())
