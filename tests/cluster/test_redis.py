"""Connecting to Redis, what is asked of it, and URLs that are pushed to it."""

import json
import socket
import sqlite3
from contextlib import closing

import pytest

from scrapix_scrapy.cli import main
from tests.support.fleet import exit_code, hold
from tests.support.relay import Relay
from tests.support.running import ask, config_for, crawl, indexed, path_of, wait_until
from tests.support.servers import RedisServer
from tests.support.site import Reply, html, tree


@pytest.fixture
def relay(on_redis, redis_server, monkeypatch):
    with Relay(redis_server.port) as between:
        monkeypatch.setenv("REDIS_URL", f"redis://127.0.0.1:{between.port}")
        yield between


def test_a_password_and_tls_work_and_never_show(site, tmp_path, monkeypatch, capsys):
    site.pages = tree(3)
    with RedisServer(tmp_path, password="p@ss/w:rd#1", tls=True) as server:
        monkeypatch.setenv("REDIS_URL", server.url)
        assert crawl(config_for(site)).counts == {"new": 3}
        monkeypatch.setenv("REDIS_URL", server.url.replace("p%40ss", "wrong"))
        assert main(["jobs"]) == 2
        monkeypatch.setenv("REDIS_URL", server.url.partition("?")[0])
        assert main(["jobs"]) == 1
    refused, untrusted = capsys.readouterr().err.splitlines()
    assert "refused our credentials" in refused and "certificate verify failed" in untrusted
    assert "rd#1" not in refused + untrusted and "rd%231" not in refused + untrusted


@pytest.mark.parametrize(
    ("url", "code", "message"),
    [
        ("localhost:6379", 3, "REDIS_URL: must look like"),
        ("redis://127.0.0.1:port", 3, "REDIS_URL: must look like"),
        ("redis://:pass/word==@127.0.0.1:{port}/0", 3, "as %2F"),
        ("redis://:pass#word@127.0.0.1:{port}", 3, "as %2F"),
        ("redis://:pass?word@127.0.0.1:{port}", 3, "as %2F"),
        ("redis://127.0.0.1:{port}/word@127.0.0.1:{port}", 3, "as %2F"),
        ("redis+sentinel://:pass/word@127.0.0.1:{port}/name", 3, "as %2F"),
        ("redis+sentinel://127.0.0.1:{port}/name?sentinel_password=p@ss", 1, "no Sentinel knows"),
        ("redis://127.0.0.1:{port}?no_such_option=1", 3, "REDIS_URL"),
        ("redis+sentinel://127.0.0.1:{port}", 3, "the name of their primary"),
        ("redis+sentinel://127.0.0.1:{port},/name", 3, "REDIS_URL: must look like"),
        ("redis+sentinel://127.0.0.1:{port}/name?no_such_option=1", 3, "unknown option"),
        ("redis+sentinel://127.0.0.1:{port}/name", 1, "no Sentinel knows a live primary"),
        ("redis+cluster://127.0.0.1:{port}/1", 3, "only database 0"),
        ("redis+cluster://127.0.0.1:{port}", 1, "cannot reach Redis Cluster at 127.0.0.1"),
        ("redis://127.0.0.1:{port}", 1, "cannot reach Redis at 127.0.0.1"),
    ],
)
def test_a_redis_that_cannot_be_used_is_an_error(url, code, message, monkeypatch, capsys):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv("REDIS_URL", url.format(port=not_listening.getsockname()[1]))
        assert main(["jobs"]) == code
    assert message in capsys.readouterr().err


def test_a_newer_format_is_refused(back_end, request, state_dir, capsys):
    assert ask("jobs") == []
    if back_end == "redis":
        request.getfixturevalue("on_redis").incr("scrapix:format")
    else:
        with closing(sqlite3.connect(state_dir / "state.sqlite3")) as db:
            db.execute("PRAGMA user_version = 3")
    assert main(["jobs"]) == 1
    assert "format 3, and this release reads up to 2: upgrade" in capsys.readouterr().err


def test_scripts_touch_only_the_keys_they_declare(site, on_redis):
    site.pages = tree(8) | {"/p1": html("One", "/q?a", "/p7")}
    declared, touched = set(), set()
    with on_redis.monitor() as monitor:
        crawl(config_for(site, max_pages=7))
        on_redis.echo("the end")
        while (seen := monitor.next_command())["command"] != "ECHO the end":
            name, *words = seen["command"].split(" ")
            # An EVAL follows an EVALSHA that failed, with the same keys.
            if name == "EVALSHA":
                declared = set(words[2 : 2 + int(words[1])])
            elif seen["client_type"] == "lua" and name != "TIME":
                keys = set(words if name in ("DEL", "UNLINK") else words[:1])
                assert keys <= declared
                touched |= keys
    assert len(touched) > 15


@pytest.mark.parametrize("links", [5, 200])
def test_a_page_costs_at_most_three_round_trips(site, relay, links):
    site.pages = tree(200) if links == 5 else {}
    paths = list(tree(200))
    site.pages |= {path: html(path, *paths) for path in paths if path not in site.pages}
    assert crawl(config_for(site)).counts == {"new": 200}
    assert len(relay.requests) <= 3 * 200


def test_big_sitemaps_stream_into_the_queue(site, relay):
    def listing(tag, urls):
        entries = "".join(f"<{tag}><loc>{url}</loc></{tag}>" for url in urls)
        root = "urlset" if tag == "url" else "sitemapindex"
        return Reply(f"<{root}>{entries}</{root}>", content_type="application/xml")

    site.pages = {
        f"/{n}.xml": listing("url", (site / f"{n}/{m}" for m in range(6000))) for n in "ab"
    }
    site.pages |= {
        "/": html("Home"),
        "/sitemap.xml": listing("sitemap", [site / "a.xml", site / "b.xml"]),
    }
    assert crawl(config_for(site, max_pages=1)).status["queued"] == 12_000
    assert max(relay.requests) < sum(relay.requests) / 8


@pytest.mark.parametrize("kind", ["list", "set", "zset"])
def test_pushed_urls_feed_a_running_job(site, other_site, kind, on_redis, fleet):
    site.pages = tree(2) | {"/pushed": html("Pushed", "/behind"), "/behind": html("Behind")}
    site.pages["/form"] = lambda hit: html(hit.body.decode())
    held, config, key = hold(site, "/p1"), config_for(site), "site:start_urls"
    settings = {} if kind == "list" else {f"REDIS_START_URLS_AS_{kind.upper()}": 1}
    worker = fleet.scrapy(config, settings)
    held.wait_until_asked()
    for_another_job = [other_site / f"/{n}" for n in range(1100)]
    form = json.dumps({"url": site / "/form", "method": "POST", "q": "word"})
    junk = ["ftp://x/", "{", b"\xff", json.dumps({"url": site.url, "meta": 5})]
    entries = [*for_another_job, *junk, site / "/pushed", form]
    if kind == "zset":
        on_redis.zadd(key, {entry: -at for at, entry in enumerate(entries)})
    else:
        (on_redis.rpush if kind == "list" else on_redis.sadd)(key, *entries)
    if kind == "list":
        wait_until(lambda: "/behind" in site.asked)
    held.release()
    assert exit_code(worker) == 0
    titles = {path_of(document["url"]): document["title"] for document in indexed(config)}
    assert titles.keys() == site.pages.keys() and titles["/form"] == "q=word"
    size = {"list": on_redis.llen, "set": on_redis.scard, "zset": on_redis.zcard}[kind]
    assert size(key) == len(for_another_job) and not other_site.hits
    assert worker.log.read_text().count("Dropped") == len(junk)


def test_a_user_limited_to_our_keys_can_crawl(site, tmp_path, monkeypatch, fleet):
    site.pages = tree(3)
    with RedisServer(tmp_path) as server, server.client() as admin:
        rights = "on >secret ~scrapix:* +@all -@dangerous"
        admin.execute_command("ACL", "SETUSER", "crawler", *rights.split())
        monkeypatch.setenv("REDIS_URL", server.url.replace("//", "//crawler:secret@"))
        assert crawl(config_for(site)).counts == {"new": 3}
        [warning] = [check for check in ask("doctor") if check["status"] == "warning"]
        assert "could not be read" in warning["detail"]
        worker = fleet.scrapy(config_for(site), {"REDIS_START_URLS_KEY": "forbidden"})
        assert exit_code(worker) == 2 and "cannot read forbidden" in worker.log.read_text()
