import hmac
import json
import socket
from collections import Counter
from typing import get_args

import pytest

from scrapix_scrapy import guard
from scrapix_scrapy._compat import twisted_name_resolver
from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.config.webhooks import WebhookEvent
from scrapix_scrapy.errors import ConfigError
from tests.support.running import Crawled, ask, config_for, crawl, run, save, start, wait_until
from tests.support.servers import MeilisearchServer, RedisServer, free_port
from tests.support.site import Reply, Site, html, in_turn, redirect, tree

ALL = list(get_args(WebhookEvent))
ENDS = ["crawl_started", "crawl_completed", "crawl_failed"]


class Inbox(Site):
    def __init__(self):
        super().__init__()
        self.fallback = Reply()

    def hook(self, events, path="/hook", **keys):
        return {"url": self / path, "events": events, **keys}

    @property
    def bodies(self):
        return [json.loads(hit.body) for hit in self.hits]

    @property
    def events(self):
        return [body["event"] for body in self.bodies]


@pytest.fixture
def inbox():
    with Inbox() as served:
        yield served


def scrapy_crawl(tmp_path, config, *settings, launch=run):
    options = [word for setting in settings for word in ("-s", setting)]
    return launch("scrapy", "crawl", "site", "-a", f"config={save(tmp_path, config)}", *options)


def test_scrapy_crawl_sends_every_event_signed_and_shows_no_secret(site, inbox, tmp_path):
    site.pages = {"/": html("Home", "/a", "/gone"), "/a": Reply(html("A"), wait=1)}
    auth = {
        "bearer": {"token": "secret-token"},
        "hmac": {"secret": "secret-é"},
        "headers": {"headers": {"X-Team": "secret-team"}},
    }
    hooks = [
        inbox.hook(ALL, "/secret-path", auth=auth, progress_interval_ms=100, payload={"n": 1}),
        inbox.hook(ALL, "/off", enabled=False),
    ]
    done = scrapy_crawl(tmp_path, config_for(site, webhooks=hooks), "LOG_LEVEL=DEBUG")
    assert done.returncode == 0, done.stderr
    [status] = ask("jobs")
    assert "secret-" not in done.stderr + json.dumps(status)

    assert set(inbox.events) == set(ALL) - {"crawl_failed"}
    assert (inbox.events[0], inbox.events[-1]) == ("crawl_started", "crawl_completed")
    counts = Counter(inbox.events)
    assert (counts["page_crawled"], counts["page_indexed"], counts["page_error"]) == (2, 2, 1)
    assert sum(body.get("documents", 0) for body in inbox.bodies) == 2
    assert inbox.bodies[-1].items() >= {"pages_crawled": 2, "errors": 1}.items()
    assert len({body["delivery_id"] for body in inbox.bodies}) == len(inbox.hits)
    for hit, body in zip(inbox.hits, inbox.bodies, strict=True):
        signature = hmac.new("secret-é".encode(), hit.body, "sha256").hexdigest()
        assert hit.path == "/secret-path"
        assert hit.headers["X-Scrapix-Signature"] == f"sha256={signature}"
        assert hit.headers["Authorization"] == "Bearer secret-token"
        assert hit.headers["X-Team"] == "secret-team"
        assert hit.headers["X-Scrapix-Delivery"] == body["delivery_id"]
        assert (body["job_id"], body["webhook_payload"]) == (status["job_id"], {"n": 1})


def test_a_retry_waits_and_is_the_same_delivery(site, inbox):
    site.pages = tree(1)
    busy = Reply(status=429, headers={"Retry-After": "1.5"})
    inbox.pages["/hook"] = in_turn(Reply(status=503), busy, Reply())
    crawl(config_for(site, webhooks=[inbox.hook(["crawl_completed"])]))
    first, second, third = inbox.hits
    assert first.body == second.body == third.body
    assert second.at - first.at >= 0.5
    assert third.at - second.at >= 1.5


def test_redirects_and_refusals_are_final_and_reported(site, inbox, other_site, caplog):
    site.pages = tree(2)
    inbox.pages = {"/moved": redirect(other_site / "/", 307), "/locked": Reply(status=401)}
    hooks = [
        inbox.hook(["page_crawled"], "/moved", name="mover"),
        inbox.hook(["crawl_completed"], "/locked"),
        {"url": f"http://127.0.0.1:{free_port()}/secret", "events": ENDS, "max_retries": 0},
    ]
    crawl(config_for(site, webhooks=hooks))
    assert sorted(inbox.asked) == ["/locked", "/moved", "/moved"]
    assert not other_site.hits
    assert "mover missed 2 page_crawled: HTTP 307, and redirects are not followed" in caplog.text
    assert f"1 ({inbox.url}) missed 1 crawl_completed: HTTP 401" in caplog.text
    assert "missed 1 crawl_started, 1 crawl_completed: cannot connect" in caplog.text
    assert "/secret" not in caplog.text


def test_a_receiver_that_hangs_loses_page_events_but_not_the_last(site, inbox, tmp_path):
    site.pages = tree(60)
    inbox.pages["/hook"] = lambda hit: Reply(wait=60 * (b"duration_ms" in hit.body))
    config = config_for(site, webhooks=[inbox.hook([*ENDS, "page_crawled"])])
    done = scrapy_crawl(tmp_path, config, "SCRAPIX_WEBHOOK_SECONDS=1")
    assert done.returncode == 0
    assert ask("jobs")[0]["pages_indexed"] == 60
    assert inbox.events[-1] == "crawl_completed"
    assert inbox.events.count("page_crawled") <= 16
    assert "missed 60 page_crawled: it was too slow" in done.stderr
    assert "'scrapix/webhooks/dropped': 60" in done.stderr


def test_several_workers_send_each_event_once(site, inbox, tmp_path, on_redis):
    def home(_):
        wait_until(lambda: ask("jobs")[0]["workers"] == 2)
        return tree(40)["/"]

    site.pages = tree(40) | {"/": home}
    config = config_for(site, webhooks=[inbox.hook([*ENDS, "page_indexed"])])
    done = run("scrapix", "crawl", "-f", save(tmp_path, config), "--workers", 2)
    assert done.returncode == 0, done.stderr
    assert inbox.events == ["crawl_started", *["page_indexed"] * 40, "crawl_completed"]


def test_what_a_killed_worker_owed_is_sent_with_the_same_id(site, inbox, tmp_path):
    site.pages = tree(3) | {"/p1": in_turn(Reply(wait=60), html("Late"))}
    inbox.pages["/hook"] = in_turn(Reply(wait=60), Reply())
    config = config_for(site, webhooks=[inbox.hook(ENDS)])
    with scrapy_crawl(tmp_path, config, "SCRAPIX_LEASE_SECONDS=2", launch=start) as process:
        try:
            wait_until(lambda: inbox.hits and "/p1" in site.asked)
        finally:
            process.kill()
    crawl(config)
    assert inbox.events == ["crawl_started", "crawl_started", "crawl_completed"]
    assert inbox.hits[0].body == inbox.hits[1].body


def test_a_failed_job_is_told(site, inbox):
    failed = Crawled(config_for(site, webhooks=[inbox.hook(ENDS)]))
    assert inbox.events == ["crawl_started", "crawl_failed"]
    assert inbox.bodies[-1]["error"] == failed.error


def test_a_cancelled_job_is_told(site, inbox):
    def cancel(_):
        ask("cancel", ask("jobs")[0]["job_id"])
        return html("Home")

    site.pages["/"] = cancel
    Crawled(config_for(site, webhooks=[inbox.hook(ENDS)]))
    assert inbox.events == ["crawl_started", "crawl_failed"]
    assert inbox.bodies[-1]["cancelled"] is True


def test_a_job_that_cannot_start_is_told(site, inbox, tmp_path):
    away = {"url": f"http://127.0.0.1:{free_port()}"}
    config = config_for(site, meilisearch=away, webhooks=[inbox.hook(ENDS)])
    assert scrapy_crawl(tmp_path, config).returncode == 1
    [body] = inbox.bodies
    assert (body["event"], body["job_id"]) == ("crawl_failed", None)
    assert away["url"] in body["error"]


@pytest.mark.parametrize("kind", [RedisServer, MeilisearchServer])
def test_losing_a_service_is_told(site, inbox, tmp_path, monkeypatch, kind):
    def crash(_):
        wait_until(lambda: inbox.hits)
        service.kill()
        return html("Home")

    site.pages["/"] = crash
    with kind(tmp_path / "service") as service:
        monkeypatch.setenv("REDIS_URL" if kind is RedisServer else "MEILISEARCH_URL", service.url)
        monkeypatch.setenv("MEILISEARCH_API_KEY", getattr(service, "key", ""))
        config = config_for(site, webhooks=[inbox.hook(ENDS)])
        assert scrapy_crawl(tmp_path, config, "SCRAPIX_OUTAGE_SECONDS=0.2").returncode == 1
    assert inbox.events == ["crawl_started", "crawl_failed"]
    assert inbox.bodies[-1]["resumable"] is True


@pytest.fixture
def address_guard(monkeypatch):
    monkeypatch.setattr(guard, "_active", guard.Guard.allowing("127.0.0.1/32"))
    yield
    # The guard's resolver would stay on the reactor, which later tests share.
    from twisted.internet import reactor

    reactor.installNameResolver(twisted_name_resolver(reactor, socket.getaddrinfo))


def test_the_address_guard_holds_at_each_connection(site, inbox, address_guard, caplog):
    site.pages = tree(1)
    with Site(host="127.0.0.2") as private:
        hooks = [inbox.hook(ENDS), {"url": private.url, "events": ENDS}]
        crawl(config_for(site, webhooks=hooks))
    assert (len(inbox.hits), private.hits) == (2, [])
    assert "127.0.0.2 is not a public address" in caplog.text


def test_a_dry_run_sends_nothing(site, inbox):
    site.pages = tree(2)
    assert crawl(config_for(site, webhooks=[inbox.hook(ALL)]), dry_run=True).counts == {"new": 2}
    assert not inbox.hits


def test_a_typescript_receiver_gets_the_fields_it_knows(site, inbox):
    site.pages = tree(2)
    crawl(config_for(site, webhook_url=inbox / "/hook", webhook_payload={"team": "docs"}))
    last = inbox.bodies[-1]
    assert (inbox.bodies[0]["status"], last["status"]) == ("started", "completed")
    assert (last["nb_documents_sent"], last["webhook_payload"]) == (2, {"team": "docs"})
    assert last["date"].endswith("Z")


def load_hook(**keys):
    hook = {"url": "https://example.com/hook", "events": ENDS} | keys
    return load_config({"start_urls": ["https://example.com"], "webhooks": [hook]})


def test_auth_may_name_its_type():
    loaded = load_hook(auth={"type": "bearer", "token": "t"})
    assert (loaded.config.webhooks[0].auth.bearer.token, loaded.warnings) == ("t", [])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"events": []}, r"webhooks\[0\].events"),
        ({"events": ["crawl_done"]}, "crawl_completed"),
        ({"auth": {"baerer": {"token": "t"}}}, "must hold `bearer`, `hmac` or `headers`"),
        ({"auth": {"bearer": {"token": "a\nb"}}}, "line break"),
        ({"auth": {"bearer": {"token": " "}}}, "bearer.token"),
        ({"auth": {"hmac": {"secret": "s", "algorithm": "md5"}}}, "sha256"),
        ({"auth": {"headers": {"headers": {"Host": "x"}}}}, "set by Scrapix"),
    ],
)
def test_a_wrong_webhook_is_refused(keys, message):
    with pytest.raises(ConfigError, match=message):
        load_hook(**keys)
