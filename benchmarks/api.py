"""What a warm /scrape adds to a fetch, and whether many clients get errors while a crawl runs.

python -m benchmarks.api [--clients 50] [--seconds 10]
"""

import argparse
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import requests

from tests.support.api import ApiServer
from tests.support.running import wait_until
from tests.support.site import Site, prose, tree

PAGE_BYTES = 40_000
MOST_ADDED_MS = 25


def manual_page():
    nav = "".join(f'<li><a href="/docs/{n}">Chapter {n}</a></li>' for n in range(70))
    page, number = f"<!doctype html><title>Manual</title><nav><ul>{nav}</ul></nav><main>", 0
    while len(page) < PAGE_BYTES:
        number += 1
        page += (
            f'<h2 id="s{number}">Section {number}</h2><p>{prose(number, 60)} <a href="#s1">See</a> '
            f"<code>call_{number}()</code>.</p><pre><code>x = {number}\ny = x</code></pre>"
        )
    return page + "</main>"


def milliseconds(call):
    began = time.perf_counter()
    call().raise_for_status()
    return 1000 * (time.perf_counter() - began)


def session_for(api):
    session = requests.Session()
    session.headers["X-API-Key"] = api.key
    return session


def latency(api, url, rounds=200):
    """The medians of a fetch and of a scrape, taken in turn so that both meet the same load."""
    with session_for(api) as session:
        calls = (
            lambda: session.get(url),
            lambda: session.post(f"{api.url}/scrape", json={"url": url}),
        )
        pairs = [[milliseconds(call) for call in calls] for _ in range(rounds + 10)][10:]
    return map(statistics.median, zip(*pairs, strict=True))


def crowd(api, url, job, clients, seconds):
    deadline = time.monotonic() + seconds
    calls = [
        ("POST", "/scrape", {"url": url}),
        ("GET", f"/job/{job}/status", None),
        ("POST", "/search", {"q": "Page", "job_id": job}),
        ("GET", f"/job/{job}/results?limit=10", None),
    ]

    def client(turn):
        answers = Counter()
        with session_for(api) as session:
            while time.monotonic() < deadline:
                turn += 1
                method, path, body = calls[turn % len(calls)]
                try:
                    answers[session.request(method, api.url + path, json=body).status_code] += 1
                except requests.RequestException as error:
                    answers[type(error).__name__] += 1
        return answers

    with ThreadPoolExecutor(clients) as threads:
        return sum(threads.map(client, range(clients)), Counter())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=10)
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Site(tree(50_000) | {"/manual": manual_page()}, etags=False) as site,
        ApiServer(folder) as api,
    ):
        direct, scraped = latency(api, site / "/manual")
        print(f"fetch {direct:.1f} ms, /scrape {scraped:.1f} ms: {scraped - direct:.1f} ms more")
        job = api.post("/crawl", {"start_urls": [site / "/"]})["job_id"]
        before = wait_until(lambda: api.status(job)["pages_indexed"])
        answers = crowd(api, site / "/manual", job, arguments.clients, arguments.seconds)
        status = api.status(job)
        print(f"{arguments.clients} clients for {arguments.seconds:g} s: {dict(answers)}")
        print(
            f"the crawl is {status['status']}: {status['pages_indexed'] - before} pages meanwhile"
        )
        api.stop()
    if scraped - direct > MOST_ADDED_MS or set(answers) != {200} or status["status"] != "running":
        raise SystemExit("missed a target")


if __name__ == "__main__":
    main()
