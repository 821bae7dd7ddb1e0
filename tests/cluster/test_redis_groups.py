"""Redis Cluster, Sentinel and replicas."""

from contextlib import closing

import pytest
from scrapy.settings import Settings

from scrapix_scrapy.cli import main
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.errors import UnavailableError
from scrapix_scrapy.jobs.state import State
from tests.support.fleet import exit_code, hold, open_state
from tests.support.redis_groups import Cluster, Replicated, slot_of
from tests.support.relay import Relay
from tests.support.running import ask, config_for, indexed, path_of, wait_until
from tests.support.servers import HOST, KvrocksServer, RedisServer
from tests.support.site import html, tree


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), password="secret") as cluster:
        yield cluster


@pytest.fixture
def cluster_server(shared_cluster):
    for node in shared_cluster.nodes:
        node.admin.flushdb()
    return shared_cluster


def opened(**settings):
    return closing(State.open(Environment.read(), Settings(settings)))


def test_sites_spread_over_the_shards_however_the_cluster_is_named(cluster_server):
    nodes = cluster_server.nodes
    hosts, login = ",".join(f"{HOST}:{node.port}" for node in nodes), {"password": "secret"}
    ways = [
        {"REDIS_URL": nodes[1].url},
        {"REDIS_URL": f"redis+cluster://:secret@{hosts}"},
        {"REDIS_HOST": HOST, "REDIS_PORT": nodes[2].port, "REDIS_PARAMS": login | {"db": 0}},
        {
            "REDIS_STARTUP_NODES": [{"host": HOST, "port": str(nodes[0].port)}],
            "REDIS_CLUSTER_PARAMS": login,
        },
    ]
    for n, settings in enumerate(ways):
        with opened(**settings) as state:
            assert "secret" not in state.store.location
            for site in "abcdef":
                table = state.store.table(site, "spread")
                table.put_many({str(n): b"value"})
                assert len(next(table.scan())) == n + 1
    held = [len(node.admin.keys("*:spread")) for node in nodes]
    assert all(held) and sum(held) == 6


def test_a_crawl_follows_its_slot_to_another_shard(cluster_server, site, fleet, monkeypatch):
    cluster, site.pages = cluster_server, tree(40) | {"/pushed": html("Pushed")}
    monkeypatch.setenv("REDIS_URL", cluster.nodes[0].url)
    held, config = hold(site, "/p1"), config_for(site)
    worker = fleet.scrapy(config)
    held.wait_until_asked()
    [(source, key)] = [(it, key) for it in cluster.nodes for key in it.admin.keys("*:job")]
    slot, target = slot_of(key), cluster.nodes[cluster.nodes.index(source) - 1]
    cluster.begin_move(slot, source, target)
    cluster.move_keys([key], source, target)
    with open_state() as state:
        state.store.client.lpush("site:start_urls", site / "/pushed")
        # The source answers ASK for a key that it does not have.
        table = state.store.table(state.jobs()[0].record.site, "asked")
        table.put_many({"key": b"value"})
        assert table.get("key") == b"value" and target.admin.keys("*:asked")
    held.release()
    wait_until(lambda: "trying again" in worker.log.read_text())
    cluster.end_move(slot, source, target)
    assert exit_code(worker) == 0
    assert sorted(path_of(each["url"]) for each in indexed(config)) == sorted(site.pages)
    assert len(site.page_hits) == len(site.pages)
    assert target.admin.exists(key) and not cluster.keys(source, slot)
    assert [job["status"] for job in ask("jobs")] == ["completed"]


def test_a_scan_fails_rather_than_miss_keys_when_its_slot_moves(cluster_server):
    cluster, values = cluster_server, {str(n): b"value" for n in range(3000)}
    with opened(REDIS_URL=cluster.nodes[0].url) as state:
        table = state.store.table("scanned", "table")
        table.put_many(values)
        batches = table.scan()
        next(batches)
        [source] = [node for node in cluster.nodes if node.admin.keys("*:table")]
        move = slot_of("scanned"), source, cluster.nodes[cluster.nodes.index(source) - 1]
        cluster.begin_move(*move)
        cluster.end_move(*move)
        with pytest.raises(UnavailableError):
            list(batches)
        assert {key for batch in table.scan() for key in batch} == values.keys()


def test_a_redis_spider_reads_its_key_in_a_cluster(cluster_server, site, fleet, tmp_path):
    site.pages, spider = tree(1), tmp_path / "pushed.py"
    spider.write_text(
        "import scrapy_redis.spiders\n"
        "class Pushed(scrapy_redis.spiders.RedisSpider):\n"
        "    name, redis_key = 'pushed', 'todo'\n"
        "    def parse(self, response):\n"
        "        yield {'url': response.url}\n"
    )
    with opened(REDIS_URL=cluster_server.nodes[0].url) as state:
        state.store.client.rpush("todo", site / "/")
    other = next(node for node in cluster_server.nodes if not node.admin.keys("todo"))
    settings = [
        f"-sREDIS_URL={other.url}",
        "-sSCHEDULER=scrapix_scrapy.scheduler.FrontierScheduler",
    ]
    worker = fleet.start("scrapy", "runspider", spider, *settings)
    wait_until(lambda: worker.poll() is not None or site.asked)
    assert site.asked == ["/"], worker.log.read_text()


def test_a_wrong_password_or_no_cluster_is_named(cluster_server, redis_server, monkeypatch, capsys):
    port = cluster_server.nodes[0].port
    monkeypatch.setenv("REDIS_URL", f"redis+cluster://:wrong@{HOST}:{port}")
    assert main(["jobs"]) == 2
    monkeypatch.setenv("REDIS_URL", f"redis+cluster://{HOST}:{redis_server.port}")
    assert main(["jobs"]) == 3
    assert "is not in cluster mode" in capsys.readouterr().err


def test_kvrocks_works_as_a_cluster_too(tmp_path):
    options = ["--cluster-enabled", "yes"]
    with (
        KvrocksServer(tmp_path / "a", options=options) as a,
        KvrocksServer(tmp_path / "b", options=options) as b,
    ):
        nodes = {"a" * 40: (a, "0-8191"), "b" * 40: (b, "8192-16383")}
        layout = [f"{n} {HOST} {it.port} master - {slots}" for n, (it, slots) in nodes.items()]
        for name, (node, _) in nodes.items():
            with node.client() as admin:
                admin.execute_command("CLUSTERX", "SETNODEID", name)
                admin.execute_command("CLUSTERX", "SETNODES", "\n".join(layout), 1)
        with opened(REDIS_URL=a.url) as state:
            for site in "abcdef":
                state.frontier(site, "job").open(7)
                assert state.frontier(site, "job").state().budget == 7


def test_a_failover_to_a_replica_that_lags_loses_no_page(
    site, fleet, tmp_path, monkeypatch, capsys
):
    site.pages = {
        "/": html("Home", "/parent", "/slow"),
        "/parent": html("Parent", "/child", "/only-queued"),
        "/child": html("Child"),
        "/only-queued": html("Only queued"),
        "/slow": html("Slow"),
    }
    parent, child, slow = (hold(site, path) for path in ("/parent", "/child", "/slow"))
    config = config_for(site, concurrency={"max_concurrent_requests": 2})
    with Replicated(tmp_path, sentinel_password="of-the-sentinel") as group:
        login = f":of-the-sentinel@{HOST}:{group.sentinel.port}"
        monkeypatch.setenv("REDIS_URL", f"redis://{login}")
        assert main(["jobs"]) == 3
        assert "is a Sentinel" in capsys.readouterr().err
        monkeypatch.setenv("REDIS_URL", group.url)
        assert main(["jobs"]) == 2
        assert "sentinel_password" in capsys.readouterr().err
        monkeypatch.setenv("REDIS_URL", f"{group.url}/2?sentinel_password=of-the-sentinel")
        worker = fleet.scrapy(config, {"SCRAPIX_FLUSH_SECONDS": 3600})
        parent.wait_until_asked()
        slow.wait_until_asked()
        # The replica has the parent's lease, and so would take its acknowledgement, but no link.
        group.stop_replicating()
        parent.release()
        child.wait_until_asked()
        assert "/only-queued" not in site.asked
        group.primary.kill()
        wait_until(group.has_failed_over)
        slow.release()
        child.release()
        assert exit_code(worker) == 0
        assert sorted(path_of(each["url"]) for each in indexed(config)) == sorted(site.pages)
        assert "has lost writes" in worker.log.read_text()
        params = {"service_name": "primary", "password": group.password, "db": 2}
        params["sentinel_kwargs"] = {"password": "of-the-sentinel"}
        sentinels = [(HOST, group.sentinel.port)]
        with opened(REDIS_SENTINELS=sentinels, REDIS_SENTINEL_PARAMS=params) as state:
            status = state.jobs()[0].status()
            large = state.store.table("site", "large")
            large.put_many({str(n): b"value" for n in range(1500)})
            assert len({key for batch in large.scan() for key in batch}) == 1500
        assert (status["status"], status["pages"]["new"]) == ("completed", 5)


@pytest.mark.parametrize("kind", [RedisServer, KvrocksServer])
def test_an_address_that_moves_to_the_new_primary_is_followed(kind, tmp_path):
    """As the name of a hosted service does, while the old connections stay open."""
    with (
        kind(tmp_path / "old") as old,
        kind(tmp_path / "new") as new,
        Relay(old.port) as address,
        opened(REDIS_URL=f"redis://{HOST}:{address.port}") as state,
        old.client() as admin,
    ):
        table = state.store.table("site", "table")
        table.put_many({"before": b"1"})
        admin.execute_command("SLAVEOF", HOST, new.port)
        address.target = new.port
        with pytest.raises(UnavailableError, match="read-only replica"):
            table.put_many({"after": b"1"})
        table.put_many({"after": b"1"})
        assert table.get("after") == b"1"
