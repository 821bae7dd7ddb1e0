"""Have a release write the stored data that tests/release opens.

    python -m scripts.pin_stored_data CHECKOUT

CHECKOUT is a checkout of the release. Its code runs on this environment's libraries.
"""

import argparse
import gzip
import json
import os
import shutil
import signal
import socket
import sys
import tarfile
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import redis

from tests.release import sites
from tests.support.api import ApiServer
from tests.support.running import PROJECT, run, save, start, wait_until
from tests.support.servers import RedisServer

RELEASE_TESTS = PROJECT / "tests" / "release"
SHOP = ("scrapy", "crawl", "shop", "-a", "region=north")
INDEXES = ("docs", "shop", "news", "blog")


def output_of(program, *arguments, **options):
    done = run(program, *arguments, **{"cwd": RELEASE_TESTS / "project"} | options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def ask(*arguments):
    return json.loads(output_of("scrapix", *arguments, "--json"))


def use_release(checkout, folder):
    """Make child processes run the release, under a made-up host name."""
    (folder / "sitecustomize.py").write_text("import socket; socket.gethostname = lambda: 'pinned'")
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, PYTHONPATH=f"{folder}{os.pathsep}{checkout}")
    code = "import scrapix_scrapy as it; print(it.__version__, it.__file__)"
    version, file = output_of("python", "-c", code).split(maxsplit=1)
    assert Path(file).is_relative_to(checkout), f"{checkout} holds no scrapix_scrapy"
    return version


@contextmanager
def unanswered(site, paths):
    released = threading.Event()
    site.pages |= dict.fromkeys(paths, lambda _: released.wait() and "")
    try:
        yield
    finally:
        released.set()
        site.pages = sites.pages()


def wait_for_half(job, outcomes):
    """Until that many URLs are done, while others are leased and yet others are queued."""

    def is_half_way():
        done = run("scrapix", "report", job, "--json")
        report = json.loads(done.stdout) if done.returncode == 0 else {"urls": []}
        if len(report["urls"]) < outcomes:
            return False
        return report["status"]["in_flight"] == 2 and report["status"]["queued"]

    wait_until(is_half_way)


@contextmanager
def killed_afterwards(*command):
    with start(*command, cwd=RELEASE_TESTS / "project") as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def write_jobs(site, folder, server):
    """Returns the ids of the jobs that the API named."""
    manual, wiki = save(folder, sites.MANUAL, "manual.json"), save(folder, sites.WIKI, "wiki.json")
    site.pages = sites.earlier_pages()
    ask("crawl", "-f", manual, "--job", "manual-1")
    ask("crawl", "-f", wiki, "--job", "wiki-1")
    site.pages = sites.pages()
    ask("crawl", "-f", manual, "--job", "manual-2")

    with unanswered(site, sites.BLOG_UNANSWERED), server:
        news = server.post("/crawl", sites.NEWS)["job_id"]
        assert server.wait(news)["status"] == "completed"
        blog = server.post("/crawl", sites.BLOG)["job_id"]
        wait_for_half(blog, 1)
        server.kill()

    with unanswered(site, sites.SHOP_UNANSWERED), killed_afterwards(*SHOP, "-a", "job=shop-1"):
        wait_for_half("shop-1", 4)

    site.hits.clear()
    command = ("scrapix", "crawl", "-f", wiki, "--job", "wiki-2")
    with unanswered(site, sites.WIKI_UNANSWERED), killed_afterwards(*command):
        wait_for_half("wiki-2", 6)
        wait_until(lambda: site.asked.count("/hook") >= 2)
        # A webhook's position is saved twice a second.
        time.sleep(1.5)
    return {"news": news, "blog": blog}


def dump_redis(url, path):
    """Each key as DUMP gives it, which any later Redis can RESTORE."""
    with redis.Redis.from_url(url) as client:
        client.config_set("rdbcompression", "no")
        keys = sorted(client.scan_iter())
        assert all(client.ttl(key) == -1 for key in keys)
        path.write_text(json.dumps({k.decode(): client.dump(k).decode("latin-1") for k in keys}))


def read_back():
    """What the release itself shows of the stored data."""
    jobs = [job["job_id"] for job in ask("jobs")]
    exports = {
        index: output_of("scrapix", "export", "--index-uid", index, "--output", "-")
        for index in INDEXES
    }
    return {
        "reports": {job: ask("report", job) for job in jobs},
        "documents": {
            index: [json.loads(line) for line in lines.splitlines()]
            for index, lines in exports.items()
        },
    }


def refuse_private_text(folder, checkout):
    # A host's name is stored as the start of its workers' names.
    private = [f"{socket.gethostname()}-", folder.parent, checkout, PROJECT, sys.prefix]
    for path in filter(Path.is_file, folder.rglob("*")):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for text in map(str, private):
            assert text.encode() not in data + bytes(path.relative_to(folder)), (path, text)


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def pin(site, checkout, folder, target, redis_url=None):
    stored, copy = folder / "stored", folder / "copy"
    variables = {"SCRAPIX_STATE_DIR": str(stored / "state"), "REDIS_URL": redis_url or ""}
    os.environ.update(variables)
    server = ApiServer(
        folder,
        PYTHONPATH=os.environ["PYTHONPATH"],
        SCRAPIX_ALLOW_NETWORKS=f"{sites.HOST}/32",
        **variables,
    )
    api_jobs = write_jobs(site, folder, server)
    if redis_url:
        dump_redis(redis_url, stored / "redis.json")
    # Reading would tidy the write-ahead logs that the kill left, so it gets a copy.
    os.environ["SCRAPIX_STATE_DIR"] = str(shutil.copytree(stored / "state", copy))
    save(stored, read_back() | {"api_jobs": api_jobs}, "shown.json")
    refuse_private_text(stored, checkout)
    with tarfile.open(target, "w:xz") as archive:
        archive.add(stored, ".", filter=without_owner)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=lambda text: Path(text).resolve())
    checkout = parser.parse_args().checkout
    with tempfile.TemporaryDirectory() as name, sites.served({}) as site:
        folder = Path(name)
        target = RELEASE_TESTS / "pinned" / use_release(checkout, folder)
        target.mkdir(parents=True, exist_ok=True)
        pin(site, checkout, folder / "sqlite", target / "sqlite.tar.xz")
        with RedisServer(folder / "redis") as server:
            pin(site, checkout, folder / "redis", target / "redis.tar.xz", server.url)


if __name__ == "__main__":
    main()
