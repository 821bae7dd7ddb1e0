"""Politeness for what a rendered page asks for."""

import threading
import time

from tests.support.apps import running, script, showing
from tests.support.running import config_for, crawl
from tests.support.site import Reply, prose

DELAY = 0.3
# Delays are checked over a whole run: one request that is held up shortens the gap after it.
SLACK = 0.85


def fetching(*urls, then=""):
    """A page whose text comes only once all the URLs have answered."""
    return running(
        f"Promise.all({list(urls)}.map(url => fetch(url).then(reply => reply.text())))"
        f".then(texts => {{ {showing('texts.join()')} {then} }})"
    )


def text(seed):
    headers = {"Access-Control-Allow-Origin": "*"}
    return Reply(prose(seed), content_type="text/plain", headers=headers)


def rendering(site, **keys):
    return config_for(site, crawler_type="browser", browser={"settle_ms": 150}, **keys)


def mean_gap(hits):
    times = sorted(hit.at for hit in hits)
    return (times[-1] - times[0]) / (len(times) - 1)


def test_the_hosts_delay_holds_for_scripts_and_data_and_is_no_part_of_the_deadline(
    site, monkeypatch
):
    monkeypatch.setenv("REQUEST_TIMEOUT", "5")
    monkeypatch.setenv("MAX_RETRIES", "0")
    home, other = ([f"/data/{name}{n}" for n in range(9)] for name in "ab")
    polls = "setInterval(() => fetch('/poll'), 100)"
    site.pages = {path: text(path) for path in (*home, *other, "/poll")} | {
        "/robots.txt": f"User-agent: *\nCrawl-delay: {DELAY}",
        "/": fetching(*home, then=polls) + "<script src=/app.js></script>",
        "/b": fetching(*other) + "<script src=/app.js></script>",
        "/app.js": script(""),
    }
    first, second = crawl(rendering(site) | {"start_urls": [site.url, site / "b"]}).documents
    assert prose(home[-1]) in first["content"] and prose(other[-1]) in second["content"]
    assert site.asked.count("/app.js") == 1
    assert mean_gap([hit for hit in site.hits if hit.path.startswith("/data")]) >= DELAY * SLACK


def test_the_jobs_rate_holds_for_other_hosts_too(site, other_site):
    other_site.fallback = text("data")
    site.pages = {"/": fetching(*(other_site / str(n) for n in range(6)))}
    [document] = crawl(rendering(site, rate_limit={"requests_per_second": 1 / DELAY})).documents
    assert prose("data") in document["content"]
    assert mean_gap(other_site.hits) >= DELAY * SLACK


def test_a_page_asks_for_no_more_at_once_than_the_worker_may(site):
    slot, crowded = threading.Semaphore(), []

    def answer(hit):
        if not slot.acquire(blocking=False):
            crowded.append(hit.path)
        time.sleep(0.1)
        slot.release()
        return text(hit.path)

    paths = [f"/data{n}" for n in range(4)]
    site.pages = dict.fromkeys(paths, answer) | {"/": fetching(*paths)}
    [document] = crawl(rendering(site, concurrency={"max_concurrent_requests": 1})).documents
    assert prose(paths[-1]) in document["content"]
    assert crowded == []
