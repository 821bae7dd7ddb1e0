"""`scrapix mcp`, through the SDK's own client."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import meilisearch
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from scrapix_scrapy.cli import main
from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.mcp.text import PIECE_CHARACTERS
from scrapix_scrapy.stores.index import open_index
from tests.support.api import FENCED_PATH, ApiServer
from tests.support.running import ask, config_for, crawl, wait_until
from tests.support.servers import free_port
from tests.support.site import Reply, Site, html, in_turn, prose, redirect, tree

MORE = re.compile(r"\n\[\d+ characters are left: call again with offset=(\d+)\]$")


class Agent:
    def __init__(self, portal, client):
        self.portal, self.client, self.progress = portal, client, []

    def _call(self, tool, arguments, *, fails):
        async def note(done, *_):
            self.progress.append(done)

        result = self.portal.call(self.client.call_tool, tool, arguments, 90, note)
        [content] = result.content
        assert result.is_error == fails, content.text
        assert len(content.text) < PIECE_CHARACTERS + 500
        return content.text

    def __call__(self, tool, **arguments):
        return self._call(tool, arguments, fails=False)

    def refusal(self, tool, **arguments):
        return self._call(tool, arguments, fails=True)

    def pieces(self, tool, **arguments):
        pieces = [self(tool, **arguments)]
        while more := MORE.search(pieces[-1]):
            pieces[-1:] = pieces[-1][: more.start()], self(tool, **arguments, offset=int(more[1]))
        return pieces


@contextmanager
def agent_of(state_dir, *options, **variables):
    """It may reach 127.0.0.1, so 127.0.0.2 stands for a private address."""
    usual = {
        "PYTHONPATH": FENCED_PATH,
        "SCRAPIX_STATE_DIR": str(state_dir),
        "SCRAPIX_ALLOW_NETWORKS": "127.0.0.1/32",
        "MAX_RETRIES": "0",
    }
    command = StdioServerParameters(
        command=sys.executable,
        args=["-m", "scrapix_scrapy.cli", "mcp", *options],
        env=usual | variables,
    )
    strays = []

    async def note(message):
        if isinstance(message, Exception):
            strays.append(message)

    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(command, message_handler=note)) as client,
    ):
        yield Agent(portal, client)
    assert strays == [], "something else wrote to standard output"


@pytest.fixture(scope="module", params=["local", "remote"])
def agent(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mcp")
    if request.param == "local":
        with agent_of(folder, SECRET="the-users-secret") as local:
            yield local
        return
    with (
        ApiServer(tmp_path_factory.mktemp("api")) as server,
        agent_of(folder, "--api-url", server.url, SCRAPIX_API_KEY=server.key) as remote,
    ):
        yield remote
    assert not list(folder.iterdir())


def field(name, answer):
    return re.search(rf"{name}: (\S+)", answer)[1]


def children_of(pid):
    listed = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [int(child) for text in listed for child in text.split()]


def command_of(pid):
    """Empty once the process has ended."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_text()
    except OSError:
        return ""


def started_with(state_dir):
    """The pids of the `scrapix mcp` that this test started, and of its private server."""
    [ours] = (
        pid
        for pid in children_of(os.getpid())
        if f"={state_dir}\0" in Path(f"/proc/{pid}/environ").read_text()
    )
    [server] = children_of(ours)
    return ours, server


def test_the_tools_say_what_they_do(agent):
    tools = agent.portal.call(agent.client.list_tools).tools
    assert all(
        tool.description and "context" not in tool.input_schema["properties"] for tool in tools
    )
    assert {tool.name for tool in tools if not tool.annotations.read_only_hint} == {
        "crawl",
        "cancel_crawl",
    }


def test_read_page_gives_the_section_of_an_anchor(agent, site):
    text = "<h2 id=fill>Fill</h2><p>Open.<h3>Tap</h3><p>Turn.<h2 id=pour>Pour</h2><p>Tilt."
    site.pages = {"/": html("Kettle", text=text)}
    uid = field("index_uid", agent("crawl", url=site / "/"))
    section = agent("read_page", url=site / "/#fill", index_uid=uid)
    assert section.endswith(f"URL: {site / '/#fill'}\n\n## Fill\n\nOpen.\n\n### Tap\n\nTurn.")
    whole = agent("read_page", url=site / "/#boil", index_uid=uid)
    assert "knows no section #boil" in whole and "Open." in whole and "Tilt." in whole


def test_the_operator_limits_which_indexes_are_written(site, tmp_path):
    site.pages = tree(1)
    with ApiServer(tmp_path / "api") as server:
        theirs = server.post("/crawl", config_for(site, index_uid="docs"))["job_id"]
        remote = tmp_path, "--api-url", server.url
        with agent_of(*remote, "--writable", "notes,agent-*", SCRAPIX_API_KEY=server.key) as agent:
            for named in ({}, {"index_uid": "docs"}, {"index_uid": "my-agent-1"}):
                assert "matches: notes, agent-*" in agent.refusal("crawl", url=site / "/", **named)
            assert "the index 'docs'" in agent.refusal("cancel_crawl", job_id=theirs)
            assert "1 new" in agent("crawl", url=site / "/", index_uid="agent-1")
        assert server.wait(theirs)["status"] == "completed"
        with agent_of(*remote, "--read-only", SCRAPIX_API_KEY=server.key) as agent:
            agent.refusal("crawl", url=site / "/", index_uid="agent-1")
            listed = agent("list_indexes").splitlines()
            assert [line.partition(":")[0] for line in listed] == ["agent-1", "docs"]


def test_a_site_is_crawled_searched_and_read(agent, site):
    site.pages = tree(4) | {
        "/p1": html("Kettle", "/broken", text="A <b>kettle</b> boils water."),
        "/broken": Reply("no", 500),
    }
    done = agent("crawl", url=site / "/", exclude=["/p3"])
    assert "status: completed\npages: 3 new" in done
    assert f"failed: {site / '/broken'} HTTP 500" in done
    assert agent.progress
    uid = field("index_uid", done)
    assert f"{uid}: {site / '/'}" in agent("list_indexes")
    assert agent("search", query="boils", index_uid=uid).startswith(f"1. Kettle\n{site / '/p1'}\n")
    assert agent("search", query="page", index_uid=uid, limit=1).endswith("offset=1]")
    assert agent("search", query="page", index_uid=uid, offset=1).startswith("2. Page")
    only = agent(
        "search", query="page", index_uid=uid, filter="urls_tags = '/p2'", facets=["domain"]
    )
    assert only.startswith(f"1. Page 2\n{site / '/p2'}\n") and only.endswith(
        "domain: 127.0.0.1 (1)"
    )
    assert "filter: at the end" in agent.refusal("search", query="a", index_uid=uid, filter="a =")
    assert "written vectors" in agent.refusal("search", query="a", index_uid=uid, hybrid=True)
    assert agent("search", query="zebra", index_uid=uid) == "No hits."
    site.hits.clear()
    assert "A **kettle** boils" in agent("read_page", url=site / "/p1", index_uid=uid)
    assert "has no page" in agent.refusal("read_page", url=site / "/p3", index_uid=uid)
    assert site.hits == []


def test_a_capped_crawl_is_carried_on(agent, site):
    site.pages = tree(4)
    asked = {"url": site / "/", "index_uid": "capped", "max_pages": 2}
    assert "2 URLs are left" in agent("crawl", **asked)
    assert "index_uid: capped\nstatus: completed\npages: 4 new" in agent(
        "crawl", **asked, resume=True
    )


def test_a_slow_crawl_is_followed_and_cancelled(agent, site):
    site.pages = {"/": Reply(html("Slow"), wait=20)}
    job_id = field("job_id", agent("crawl", url=site / "/", wait_seconds=0))
    assert "follow it with crawl_status" in agent("crawl_status", job_id=job_id, wait_seconds=1)
    assert "status: cancelled" in agent("cancel_crawl", job_id=job_id)
    assert "is cancelled" in agent.refusal("cancel_crawl", job_id=job_id)


def test_scrape_and_map(agent, site):
    site.pages = tree(4) | {"/p3": html("Three", "/p1", text="Before <i>inside</i>")}
    assert (
        agent("scrape", url=site / "/p3") == f"Title: Three\nURL: {site / '/p3'}\n\nBefore *inside*"
    )
    assert "Before" not in agent("scrape", url=site / "/p3", selector="i")
    assert "[link]" in agent("scrape", url=site / "/p3", whole_page=True)
    assert agent("scrape", url=site / "/p3", links=True).endswith(f"Links:\n{site / '/p1'}")
    assert set(agent("map", url=site / "/").splitlines()) == {
        "4 URLs",
        *(site / p for p in tree(4)),
    }
    assert agent("map", url=site / "/", search="three", titles=True).endswith("/p3 Three")


def test_a_long_page_comes_in_pieces_of_one_fetch(agent, site):
    paragraphs = [prose(number) for number in range(90)] + ["é" * 30_000]
    site.pages["/"] = in_turn(html("Long", text="</p><p>".join(paragraphs)), html("Changed"))
    pieces = agent.pieces("scrape", url=site / "/")
    assert len(pieces) > 3
    assert pieces[0].endswith("\n")
    assert "".join(pieces).split("\n\n")[1:] == paragraphs
    assert "has only" in agent.refusal("scrape", url=site / "/", offset=10**6)
    assert site.asked == ["/"]
    assert "Changed" in agent("scrape", url=site / "/")


def test_failures_say_why(agent, site):
    assert "answered HTTP 404" in agent.refusal("scrape", url=site / "/none")
    assert "HTTP 404" in agent.refusal("crawl", url=site / "/none")
    assert "crawl first" in agent.refusal("search", query="a", index_uid="none")
    assert "there is no job" in agent.refusal("crawl_status", job_id="none")
    assert "limit" in agent.refusal("map", url=site / "/", limit=0)
    assert "has no output: it takes url" in agent.refusal("crawl", url=site / "/", output="a")


def test_the_agent_gets_nothing_of_the_machine(agent, site, tmp_path):
    (tmp_path / "a.html").write_text(html("On disk"))
    with Site({"/": html("Private")}, host="127.0.0.2") as private:
        site.pages["/away"] = redirect(private / "/")
        assert "SCRAPIX_ALLOW_NETWORKS" in agent.refusal("scrape", url=site / "/away")
        for tool in ("scrape", "map", "crawl"):
            assert "SCRAPIX_ALLOW_NETWORKS" in agent.refusal(tool, url=private / "/")
            for path in (str(tmp_path / "a.html"), (tmp_path / "a.html").as_uri()):
                assert "http" in agent.refusal(tool, url=path)
        assert private.hits == []
    assert "cannot name a variable" in agent.refusal("crawl", url=site / "/${SECRET}")
    agent.refusal("scrape", url=site / "/${SECRET}")
    assert "SECRET" in site.asked[-1]
    assert "index_uid" in agent.refusal("search", query="a", index_uid="../a")


def test_it_reads_what_the_command_crawled_with_no_network_open(site, other_site, state_dir):
    site.pages = tree(2)
    crawl(config_for(site, index_uid="mine"))
    with agent_of(state_dir, SCRAPIX_ALLOW_NETWORKS="", HTTP_PROXY=other_site.url) as agent:
        assert prose("Page 1") in agent("read_page", url=site / "/p1", index_uid="mine")
        assert "SCRAPIX_ALLOW_NETWORKS" in agent.refusal("crawl", url=site / "/")
    assert other_site.hits == []


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc")
def test_the_private_server_is_replaced_and_never_left_behind(site, state_dir):
    site.pages = tree(3) | {"/": Reply(tree(3)["/"], wait=2)}
    with agent_of(state_dir) as agent:
        assert agent("list_indexes") == "Nothing has been crawled yet."
        _, first = started_with(state_dir)
        os.kill(first, signal.SIGKILL)
        # A process has ended only when its last thread has.
        status = Path(f"/proc/{first}/status")
        wait_until(lambda: re.search(r"(?s)zombie.*Threads:\t1\n", status.read_text()))
        job_id = field("job_id", agent("crawl", url=site / "/", wait_seconds=0))
        ours, second = started_with(state_dir)
        left = [second, *children_of(second)]
        os.kill(ours, signal.SIGKILL)
        wait_until(lambda: not any(map(command_of, left)))
    with agent_of(state_dir) as agent:
        assert "3 new" in agent("crawl_status", job_id=job_id)
        _, third = started_with(state_dir)
    wait_until(lambda: not command_of(third))
    assert ask("status", job_id)["status"] == "completed"


def test_a_server_that_is_wrongly_set_or_away_is_a_tool_error(state_dir):
    with agent_of(state_dir, SCRAPIX_RUNNING_JOBS="many") as agent:
        assert "cannot start: SCRAPIX_RUNNING_JOBS" in agent.refusal("list_indexes")
    with agent_of(state_dir, SCRAPIX_API_URL=f"http://127.0.0.1:{free_port()}") as agent:
        assert "cannot reach" in agent.refusal("list_indexes")


def test_a_missing_extra_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert main(["mcp"]) == 3
    assert "[mcp]" in capsys.readouterr().err


def test_help_does_not_import_the_sdk():
    command = [sys.executable, "-X", "importtime", "-m", "scrapix_scrapy.cli", "mcp", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "coding agent" in shown.stdout
    assert "mcp" not in shown.stderr


def test_a_search_only_key_of_meilisearch_searches(in_meilisearch, state_dir, monkeypatch):
    """MCP starts the API, so this covers both."""
    server, uid = in_meilisearch["meilisearch"], in_meilisearch["index_uid"]
    config = load_config({"start_urls": ["https://example.com/"], **in_meilisearch}).config
    page = {"uid": "a", "url": "https://example.com/walrus", "content": "A walrus has tusks."}
    open_index(config, state_dir).write([page])
    rights = {"actions": ["search"], "indexes": [uid], "expiresAt": None}
    key = meilisearch.Client(server["url"], server["api_key"]).create_key(rights).key
    variables = {"MEILISEARCH_URL": server["url"], "MEILISEARCH_API_KEY": key}
    with agent_of(state_dir, **variables) as agent:
        assert page["url"] in agent("search", query="tusks", index_uid=uid)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert [hit["uid"] for hit in ask("search", "tusks", "--index-uid", uid)["hits"]] == ["a"]
