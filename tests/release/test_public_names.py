"""A program written against a release keeps working. Names may be added, but none may go."""

import inspect
import json
import os
import re
import socket
from pathlib import Path
from unittest import mock

import pytest
from scrapy.settings import Settings
from scrapy.spiderloader import SpiderLoader
from scrapy.utils.misc import load_object
from websockets.sync.client import connect

import scrapix_scrapy
from scrapix_scrapy.cli import main
from tests.release import names
from tests.support.api import ApiServer
from tests.support.running import ask, save
from tests.support.site import html

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
CHECKED_SPIDER_ARGUMENTS = (
    *("job", "resume", "retry_failed", "fresh", "force", "dry_run", "changes_only", "join_only"),
    *("reextract", "max_pages", "max_depth", "concurrency", "delay_ms"),
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("server")) as served:
        yield served


def assert_compatible(now, then):
    assert sorted(set(then["lines"]) - set(now["lines"])) == []
    newly_required = set(now["required"]) - set(then["required"])
    # What only a new command, route or section asks for breaks no caller.
    assert [each for each in newly_required if each.partition(": ")[0] in then["lines"]] == []


def broken_calls(now, then):
    by_name = {name: (kind, default) for name, kind, default in now}
    for position, (name, kind, default) in enumerate(then):
        if kind.startswith("VAR_"):
            if kind not in (each[1] for each in now):
                yield f"*{name} is gone"
        elif name not in by_name:
            yield f"{name} is gone"
        elif by_name[name][0] not in (kind, "POSITIONAL_OR_KEYWORD"):
            yield f"{name} is no longer {kind}"
        elif kind in POSITIONAL and list(by_name).index(name) != position:
            yield f"{name} has moved"
        elif default not in (None, by_name[name][1]):
            yield f"{name} no longer defaults to {default}"
    for name, kind, default in now:
        if default is None and not kind.startswith("VAR_") and name not in (it[0] for it in then):
            yield f"{name} is new and required"


def test_functions_classes_and_methods_take_the_same_calls(released):
    assert set(released["all"]) <= set(scrapix_scrapy.__all__)
    faults = []
    for name, then in released["python"].items():
        path, _, attribute = name.partition(":")
        thing = load_object(path)
        if attribute and attribute not in names.attributes(thing):
            faults.append(f"{name} is gone")
        elif then is not None:
            now = names.parameters(getattr(thing, attribute) if attribute else thing)
            faults += [f"{name}: {fault}" for fault in broken_calls(now, then)]
    assert faults == []
    assert issubclass(scrapix_scrapy.ConfigError, scrapix_scrapy.ScrapixError)


def test_components_load_from_their_paths(released):
    for path in released["components"]:
        assert inspect.isclass(load_object(path)), path


def test_the_project_settings_give_the_spiders(released):
    settings = Settings()
    settings.setmodule("scrapix_scrapy.settings")
    for name, value in released["project_settings"].items():
        if isinstance(value, str):
            assert settings[name] == value
        else:
            assert set(value) <= set(settings[name])
    assert {"site", "reextract", "ordered"} <= set(SpiderLoader.from_settings(settings).list())


def test_spiders_keep_their_arguments_settings_and_stats(released, site, other_site, openai):
    other_site.pages["/"] = html("Other")
    named = {"url": other_site / "", "job": "mine", "index_uid": "given", "user_agent": "Given/1"}
    refused = [
        *(("site", {"url": site / "", name: "?"}, {}) for name in CHECKED_SPIDER_ARGUMENTS),
        ("site", {"start_url": "?"}, {}),
        ("reextract", {"config": "missing.json"}, {}),
        ("ordered", {"job": "unheard-of"}, {}),
    ]

    probed = names.run_spiders(*names.usual_runs(site), ("site", named, {}), *refused)

    assert_compatible(names.settings_and_stats(probed), released["settings_and_stats"])
    job, _, with_names, *failed = (each["stats"] for each in probed["runs"])
    assert (job["scrapix/exit_code"], job["scrapix/pages/new"]) == (0, 1)
    assert with_names["scrapix/job_id"] == "mine"
    assert ask("status", "mine")["index_uid"] == "given"
    assert {hit.headers["User-Agent"] for hit in other_site.hits} == {"Given/1"}
    assert [each["scrapix/exit_code"] for each in failed] == [3] * len(refused)
    for cause in (*CHECKED_SPIDER_ARGUMENTS, "start_urls", "missing.json", "unheard-of"):
        assert re.search(rf"ERROR: .*\b{cause}\b", probed["log"]), cause


def test_variables_are_read(released, capsys):
    # The port is taken, so a server that overlooks a variable fails to start all the same.
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = {"PORT": str(taken.getsockname()[1])}
        for name in released["checked_variables"]:
            with mock.patch.dict(os.environ, port | {name: "\x01wrong"}):
                assert main(["serve"]) == 3, name
            assert f"{name}: " in capsys.readouterr().err


def test_settings_variables_and_stats_are_still_named(released):
    """A weak check, for those that take any text or need a service to show."""
    files = Path(scrapix_scrapy.__file__).parent.rglob("*.py")
    words = set(re.findall(r"[\w/]+", "".join(file.read_text() for file in files).lower()))
    assert [name for name in released["names_in_source"] if name.lower() not in words] == []


def test_commands_and_flags(released):
    assert_compatible(names.command_line(), released["command_line"])


def test_config_keys_keep_their_types_choices_and_defaults(released, server):
    assert_compatible(names.config_keys(server.get("/openapi.json")), released["config_keys"])


def test_every_config_key_is_read_from_a_file(released, tmp_path, capsys):
    """An unknown key only gives a warning, so an error that names the key shows that it is read."""
    keys = [line for line in released["config_keys"]["lines"] if re.fullmatch(r"\S+\.\w+", line)]
    assert keys
    for key in (each.removeprefix("config.") for each in keys):
        if key == "webhooks[].payload":
            continue  # Any JSON is right.
        config = [[[]]]
        for part in reversed(key.split(".")):
            config = {part[:-2]: [config]} if part.endswith("[]") else {part: config}
        file = save(tmp_path, {"start_urls": ["http://127.0.0.1/"]} | config)
        assert main(["validate", str(file)]) == 3, key
        assert key.replace("[]", "[0]") in capsys.readouterr().err


def test_routes_keep_their_parameters_bodies_and_replies(released, server):
    assert_compatible(names.routes(server.get("/openapi.json")), released["routes"])


def test_routes_that_openapi_does_not_list(server):
    for path in ("/", "/docs", "/metrics"):
        assert server.request("GET", path, headers={}).status_code == 200, path
    address, key = server.url.replace("http", "ws"), {"X-API-Key": server.key}
    with connect(f"{address}/ws", additional_headers=key) as websocket:
        websocket.send(json.dumps({"type": "ping"}))
        assert json.loads(websocket.recv(30))["type"] == "pong"
    with connect(f"{address}/ws/job/unheard-of", additional_headers=key) as websocket:
        assert json.loads(websocket.recv(30))["type"] == "error"


def test_metrics_keep_their_names_types_and_labels(released, server):
    assert_compatible(names.metrics(server), released["metrics"])
