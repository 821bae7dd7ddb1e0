"""Whole-process time to crawl Debian's manuals behind nginx: `python -m benchmarks.speed`.

The contenders take turns, with 16 requests at once and no delay, and nginx's log confirms that
each fetched the same pages. The peers are installed in an environment of their own.
"""

import argparse
import compileall
import json
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import meilisearch

from benchmarks.measuring import SCRAPIX, seconds_to_run
from tests.support.servers import DJANGO_MANUAL, MeilisearchServer, NginxServer

PROJECT = Path(__file__).parents[1]
PEERS = PROJECT / "benchmarks" / "peers"
MANUALS = {
    "django": DJANGO_MANUAL,
    "python": Path("/usr/share/doc/python3.11/html"),
    "postgresql": Path("/usr/share/doc/postgresql-doc-15/html"),
}
OURS, OBVIOUS = "Scrapix", "The obvious stack"
SLOW_PEERS = OBVIOUS, "Crawl4AI"
# Crawl4AI's model library would otherwise fetch a price list.
OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "CRAWL4AI_NO_CLOUD_NOTICE": "1"}


def install_peers(folder):
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    wanted = ["--quiet", "--requirement", PEERS / "requirements.txt"]
    subprocess.run(
        [sys.executable, "-m", "pip", "--python", python, "install", *wanted], check=True
    )
    return python


class Round:
    """One turn for each contender. The first, ours, says which pages the others must fetch."""

    def __init__(self, nginx, folder, peers_python, peers):
        self.peers = peers if peers_python else ()
        self.nginx, self.folder, self.peers_python = nginx, folder, peers_python
        self.url, self.pages = nginx.url + "/", None

    def __iter__(self):
        ours = [
            SCRAPIX,
            "crawl",
            self.url,
            "--concurrency",
            "16",
            "--silent",
            "--index-uid",
            "docs",
        ]
        embedded = [*ours, "--state-dir", self.folder]
        yield self.turn(OURS, embedded)
        # The floor gets the dead links too, since a crawl has to try them each time.
        (self.folder / "urls.txt").write_text("\n".join(self.nginx.url + p for p in self.asked()))
        yield self.turn("Scrapix, nothing changed", embedded, answer="304")
        place = self.url, self.folder
        scrapy = sys.executable, PEERS / "with_scrapy.py"
        yield self.turn("Scrapy only fetching", [*scrapy, "floor", *place])
        for name in self.peers:
            if name == OBVIOUS:
                yield self.turn(name, [*scrapy, "obvious", *place])
            else:
                command = [self.peers_python, PEERS / f"with_{name.lower()}.py", *place]
                yield self.turn(name, command, CRAWL4_AI_BASE_DIRECTORY=self.folder, **OFFLINE)
        with MeilisearchServer(self.folder / "meilisearch") as server:
            yield self.turn(
                "Scrapix into Meilisearch",
                [*ours, "--state-dir", self.folder / "other"],
                MEILISEARCH_URL=server.url,
                MEILISEARCH_API_KEY=server.key,
            )
            yield "Meilisearch alone", seconds_to_index_again(server)

    def asked(self):
        """The status of each path."""
        lines = map(str.split, self.nginx.access_log.read_text().splitlines())
        return {path: status for status, _, path in lines}

    def turn(self, name, command, answer="200", **variables):
        self.nginx.access_log.write_text("")
        seconds = seconds_to_run(command, **variables)
        pages = {path for path, status in self.asked().items() if status == answer}
        pages = {path for path in pages if path.endswith((".html", "/"))}
        self.pages = self.pages or pages
        if differing := pages ^ self.pages:
            sys.exit(f"{name} did not get the same pages: {sorted(differing)[:5]}")
        print(f"  {name}: {len(pages)} pages in {seconds:.1f} s", file=sys.stderr)
        return name, seconds


def seconds_to_index_again(server):
    """The crawl's documents, under the same settings, in one request to an empty index."""
    client = meilisearch.Client(server.url, server.key)
    crawled, empty = client.index("docs"), client.index("again")
    documents = [dict(each) for each in crawled.get_documents({"limit": 10**6}).results]
    body = json.dumps(documents).encode()

    def finish(task):
        done = client.wait_for_task(task.task_uid, timeout_in_ms=600_000, interval_in_ms=20)
        assert done.status == "succeeded", done.error

    finish(empty.update_settings(crawled.get_settings()))
    began = time.perf_counter()
    finish(empty.add_documents_json(body, primary_key="uid"))
    return time.perf_counter() - began


def compare(manual, rounds, slow_rounds, peers_python):
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, NginxServer(scratch, MANUALS[manual]) as nginx:
        for number in range(rounds):
            peers = [*SLOW_PEERS * (number < slow_rounds), "Crawlee"]
            turns = Round(nginx, Path(scratch, f"round-{number}"), peers_python, peers)
            for name, seconds in turns:
                times[name].append(seconds)
    print(f"{manual}: {len(turns.pages)} pages")
    ours = statistics.median(times[OURS])
    for name, each in times.items():
        median, listed = statistics.median(each), ", ".join(f"{one:.1f}" for one in each)
        print(f"  {name:<26}{median:6.1f} s  {median / ours:5.2f} x ours  ({listed})", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--manual", action="append", choices=MANUALS, help="default: all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--slow-rounds", type=int, default=1, help="for the two slow peers")
    parser.add_argument("--peers", type=Path, default=PROJECT / ".peers", help="their environment")
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    peers_python = None if arguments.no_peers else install_peers(arguments.peers.absolute())
    for code in (PROJECT / "scrapix_scrapy", sysconfig.get_path("purelib")):
        compileall.compile_dir(code, quiet=2, workers=0)
    helps = [seconds_to_run([SCRAPIX, "--help"]) for _ in range(9)]
    print(f"scrapix --help: {statistics.median(helps):.2f} s", flush=True)
    for manual in arguments.manual or MANUALS:
        compare(manual, arguments.rounds, arguments.slow_rounds, peers_python)


if __name__ == "__main__":
    main()
