"""The project as an egg, on two real scrapyd servers."""

import io
import json
import zipfile

import pytest
import requests

from scrapix_scrapy.cli import main
from tests.support.fleet import exit_code, hold
from tests.support.running import ask, config_for, indexed, save, wait_until
from tests.support.scrapyd import ScrapydServer, copy_project, deploy
from tests.support.servers import RedisServer, free_port
from tests.support.site import html, prose, tree

# The package is installed too, so only this tells whose code the parser processes run.
MARK = """

_read = Parser.read


def read(self, *arguments):
    page, fingerprint = _read(self, *arguments)
    for document in page.documents:
        document["read_by"] = __file__
    return page, fingerprint


Parser.read = read
"""


@pytest.fixture(scope="module")
def nodes(tmp_path_factory, redis_server, meilisearch_server):
    project = copy_project(tmp_path_factory.mktemp("project"))
    with (project / "scrapix_scrapy/parsing/parser.py").open("a") as module:
        module.write(MARK)
    variables = {"REDIS_URL": redis_server.url, "SEARCH_KEY": meilisearch_server.key}
    with (
        ScrapydServer(tmp_path_factory.mktemp("node"), variables) as first,
        ScrapydServer(tmp_path_factory.mktemp("node"), variables) as second,
    ):
        deploy(project, [first, second])
        yield first, second


def test_an_inline_config_runs_from_the_egg(site, nodes, on_redis, in_meilisearch):
    # With no landmark, the main content is chosen by weights that are package data.
    site.pages = tree(6) | {"/p1": f"<title>Plain</title><div><p>{prose('plain')}</p></div>"}
    config, url = config_for(site, **in_meilisearch), nodes[0].url
    # scrapyd logs what it is sent, so the node fills the key in.
    sent = json.dumps(config).replace(config["meilisearch"]["api_key"], "${SEARCH_KEY}")
    fields = {"project": "scrapix", "spider": "site", "config": sent}
    run = requests.post(f"{url}/schedule.json", fields).json()["jobid"]
    wait_until(lambda: "finished" in requests.get(f"{url}/status.json?job={run}").text)
    log = requests.get(f"{url}/logs/scrapix/site/{run}.log").text
    assert [job["status"] for job in ask("jobs")] == ["completed"] and "ERROR" not in log, log
    assert [".egg/" in document["read_by"] for document in indexed(config)] == [True] * 6


def test_one_job_runs_on_two_nodes_and_is_followed(
    site, nodes, on_redis, in_meilisearch, fleet, tmp_path, monkeypatch
):
    site.pages = tree(120, 40)
    home, key = hold(site, "/"), in_meilisearch["meilisearch"]["api_key"]
    monkeypatch.setenv("SEARCH_KEY", key)
    in_meilisearch["meilisearch"]["api_key"] = "${SEARCH_KEY}"
    config = config_for(site, **in_meilisearch, archive={"url": str(tmp_path / "archive")})
    urls = ",".join(node.url for node in nodes)
    command = fleet.start("scrapix", "crawl", "-f", save(tmp_path, config), "--nodes", urls)
    wait_until(lambda: [job["workers"] for job in ask("jobs")] == [2] or command.poll())
    home.release()
    assert exit_code(command) == 0, command.log.read_text()
    assert "120 new" in command.log.read_text() and "warning" not in command.log.read_text()
    assert len(indexed(config)) == len(site.asked) == 120
    for node in nodes:
        assert "${SEARCH_KEY}" in node.log.read_text() and key not in node.log.read_text()


def test_a_node_on_another_redis_does_not_crawl_alone(site, nodes, tmp_path, monkeypatch, capsys):
    site.pages = tree(3)
    with RedisServer(tmp_path) as elsewhere:
        monkeypatch.setenv("REDIS_URL", elsewhere.url)
        assert main(["crawl", site.url, "--nodes", nodes[0].url]) == 1
    said = capsys.readouterr().err
    assert "do they all have this REDIS_URL?" in said and not site.hits
    assert "each node will keep to itself its own part of the index" in said


def test_nodes_that_cannot_run_the_job_are_named_before_it_starts(site, nodes, on_redis, capsys):
    dead = f"127.0.0.1:{free_port()}"
    for options, message in [
        (["--nodes", f"http://user:secret@{dead}"], f"cannot reach scrapyd at http://{dead}"),
        (["--nodes", site.url], "is not scrapyd"),
        (["--nodes", nodes[0].url, "--project", "other"], "has `scrapyd-deploy` been run?"),
        (["--nodes", dead], "a scrapyd node is an http(s) URL"),
        (["--nodes", ","], "needs the URL of a scrapyd server"),
    ]:
        assert main(["crawl", site.url, *options]) != 0
        assert message in capsys.readouterr().err
    assert ask("jobs") == []


OWN_PROJECT = """
import scrapy

SPIDER_MODULES = ["own"]
ADDONS = {"scrapix_scrapy.Addon": 100}
SCHEDULER = "scrapix_scrapy.scheduler.FrontierScheduler"
TELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False


class Shop(scrapy.Spider):
    name = "shop"

    async def start(self):
        yield scrapy.Request(self.home)

    def parse(self, response):
        yield {"url": response.url, "title": self.cat}
        yield from response.follow_all(css="a")


class Unshared(Shop):
    name = "unshared"
    custom_settings = {"SCHEDULER": "scrapy.core.scheduler.Scheduler"}
"""


@pytest.fixture(scope="module")
def own_spider(nodes):
    """The command line for a spider of somebody's project, which is on both nodes."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as egg:
        egg.writestr("own.py", OWN_PROJECT)
        egg.writestr("EGG-INFO/PKG-INFO", "Metadata-Version: 1.0\nName: own\nVersion: 1\n")
        egg.writestr("EGG-INFO/entry_points.txt", "[scrapy]\nsettings = own\n")
    for node in nodes:
        fields, files = {"project": "own", "version": "1"}, {"egg": packed.getvalue()}
        added = requests.post(f"{node.url}/addversion.json", fields, files=files).json()
        assert added["status"] == "ok", added

    def command(spider, site, on=nodes):
        where = ["--project", "own", "--nodes", ",".join(node.url for node in on)]
        return ["crawl", "--spider", spider, "-a", f"home={site / '/'}", "-a", "cat=a=b", *where]

    return command


def test_a_projects_spider_runs_on_nodes_and_the_same_command_continues_it(
    site, nodes, own_spider, on_redis, fleet
):
    site.pages = {"/": html("Home", "/a", "/b"), "/a": html("A"), "/b": html("B")}
    home = hold(site, "/")
    first = fleet.start("scrapix", *own_spider("shop", site, nodes[:1]))
    wait_until(lambda: home.asked or first.poll())
    first.kill()
    again = fleet.start("scrapix", *own_spider("shop", site, nodes[1:]))
    wait_until(lambda: [job["workers"] for job in ask("jobs")] == [2] or again.poll())
    home.release()
    assert exit_code(again) == 0, again.log.read_text()
    assert [job["status"] for job in ask("jobs")] == ["completed"]
    assert sorted(site.asked) == ["/", "/a", "/b"]


def test_a_projects_spider_is_indexed_with_a_config(
    site, nodes, own_spider, on_redis, in_meilisearch, tmp_path, monkeypatch
):
    site.pages = tree(2)
    monkeypatch.setenv("SEARCH_KEY", in_meilisearch["meilisearch"]["api_key"])
    in_meilisearch["meilisearch"]["api_key"] = "${SEARCH_KEY}"
    config = save(tmp_path, config_for(site, **in_meilisearch))
    assert ask(*own_spider("shop", site, nodes[:1]), "-f", config)["documents_sent"] == 2
    ask("export", "-f", config, "--output", tmp_path / "out.jsonl")
    rows = (tmp_path / "out.jsonl").read_text().splitlines()
    assert [json.loads(row)["title"] for row in rows] == ["a=b"] * 2


def test_a_spider_that_cannot_join_is_explained(site, nodes, own_spider, on_redis, capsys):
    site.pages, shop = tree(1), own_spider("shop", site)
    for command, message in [
        (own_spider("unshared", site, nodes[:1]), "unshared ended without joining job"),
        (own_spider("absent", site), "has no spider 'absent' (found: shop, unshared"),
        ([*shop, "--project", "absent"], "has no project 'absent' (found: own, scrapix)"),
        ([*shop, "-a", "hunter2"], "-a takes NAME=VALUE"),
        ([*shop, "-a", "project=x"], "scrapyd keeps that name"),
        ([*shop, "--max-pages", "3"], "give one with -f FILE"),
        (["crawl", "--spider", "shop"], "use `scrapy crawl shop`"),
        (["crawl", site.url, "-a", "cat=x"], "name it with --spider"),
    ]:
        assert main(command) != 0
        assert message in capsys.readouterr().err
    assert ask("jobs") == []
