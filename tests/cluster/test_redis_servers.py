"""What differs between the servers that speak Redis's protocol."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from scrapix_scrapy.cli import main
from scrapix_scrapy.errors import UnavailableError
from scrapix_scrapy.frontier.messages import Rules, SyncRequest, Task
from tests.support.fleet import open_state
from tests.support.running import ask, config_for, crawl, indexed, path_of, wait_until
from tests.support.servers import KvrocksServer, RedisServer, ValkeyServer
from tests.support.site import html, tree


def test_a_kill_of_kvrocks_in_the_middle_of_a_script_keeps_none_of_it(tmp_path, monkeypatch):
    def is_in_a_script():
        with redis.Redis.from_url(server.url, socket_timeout=0.4, retry=None) as client:
            try:
                client.get("anything")
            except redis.TimeoutError:
                return True

    tasks = [Task(f"{n:016}", f"http://site.test/{n}") for n in range(60_000)]
    with KvrocksServer(tmp_path) as server, ThreadPoolExecutor() as threads:
        monkeypatch.setenv("REDIS_URL", server.url)
        with open_state() as state:
            frontier = state.frontier("site", "job")
            frontier.open(None)
            frontier.sync("worker", SyncRequest(admit=tasks[:3]), Rules())
            call = threads.submit(frontier.sync, "worker", SyncRequest(admit=tasks), Rules())
            wait_until(is_in_a_script)
            server.kill()
            with pytest.raises(UnavailableError):
                call.result()
            server.start()
            assert frontier.state().queued == 3
            # Half of the script would have left these seen, and never counted.
            assert frontier.sync("worker", SyncRequest(admit=tasks[:10]), Rules()).admitted == 7


@pytest.mark.parametrize(
    ("name", "value"), [("disable_wal", "yes"), ("write_batch_max_bytes", 999)]
)
def test_a_kvrocks_that_can_store_half_a_script_is_refused(
    name, value, tmp_path, monkeypatch, capsys
):
    setting = f"rocksdb.write_options.{name}"
    with KvrocksServer(tmp_path, options=[f"--{setting}", value]) as server:
        monkeypatch.setenv("REDIS_URL", server.url)
        assert main(["jobs"]) == 3
        assert f"`{setting} {value}`" in capsys.readouterr().err
        assert main(["doctor"]) == 1
        assert setting in capsys.readouterr().out


def test_a_database_number_that_kvrocks_would_ignore_is_refused(
    kvrocks_server, monkeypatch, capsys
):
    monkeypatch.setenv("REDIS_URL", kvrocks_server.url.replace("/0", "/3"))
    assert main(["jobs"]) == 3
    assert "has no database 3" in capsys.readouterr().err


def test_a_scan_fails_rather_than_miss_keys_when_the_server_restarts(tmp_path, monkeypatch):
    """Each process orders a hash in its own way, as a replica does."""
    values = {str(n): b"value" for n in range(3000)}
    with RedisServer(tmp_path) as server:
        monkeypatch.setenv("REDIS_URL", server.url)
        with open_state() as state:
            table = state.store.table("site", "table")
            table.put_many(values)
            batches = table.scan()
            next(batches)
            server.restart()
            with pytest.raises(UnavailableError):
                list(batches)
            assert {key for batch in table.scan() for key in batch} == values.keys()


@pytest.mark.parametrize("kind", [RedisServer, ValkeyServer])
def test_the_doctor_warns_of_eviction_and_of_no_log(kind, tmp_path, monkeypatch):
    def advice():
        return [check["advice"] for check in ask("doctor") if check["status"] == "warning"]

    with kind(tmp_path) as server, server.client() as admin:
        monkeypatch.setenv("REDIS_URL", server.url)
        assert not advice()
        admin.config_set("maxmemory-policy", "allkeys-lru", "appendonly", "no")
        assert advice() == ["Set `maxmemory-policy noeviction`.", "Set `appendonly yes`."]


@pytest.mark.parametrize("server", ["valkey", "kvrocks"])
def test_a_site_is_kept_in_step(server, site, request):
    client = request.getfixturevalue(f"on_{server}")
    site.pages, config = tree(30) | {"/pushed": html("Pushed")}, config_for(site)
    client.lpush("site:start_urls", site / "/pushed")
    assert crawl(config).counts == {"new": 31} and not client.exists("site:start_urls")
    site.pages["/p29"] = html("Another text")
    del site.pages["/pushed"]
    assert crawl(config).counts == {"unchanged": 29, "changed": 1, "removed": 1}
    assert sorted(path_of(each["url"]) for each in indexed(config)) == sorted(site.pages)
    assert [job["status"] for job in ask("jobs")] == ["completed"] * 2
    assert "warning" not in {check["status"] for check in ask("doctor")}
