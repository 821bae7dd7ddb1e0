import csv
import gzip
import json
import signal
from contextlib import closing

import pytest

from scrapix_scrapy.extensions.feed_files import end_last_csv_row, end_last_json_line
from tests.support.site import html

SPIDER = """
import asyncio, os, signal
from scrapix_scrapy.signals import frontier_synced, page_finished

class Own(ScrapixSpider):
    name = "own"

    async def start(self):
        self.finished = 0
        self.crawler.signals.connect(self.count, page_finished)
        self.crawler.signals.connect(self.kill, frontier_synced)
        yield scrapy.Request(self.url + "/0", self.read)

    def count(self):
        self.finished += 1

    def kill(self):
        if self.finished >= 3 and not os.path.exists("killed"):
            open("killed", "w").close()
            os.kill(os.getpid(), signal.SIGKILL)

    async def read(self, response):
        n = int(response.url.rpartition("/")[2])
        if n == 4 and not os.path.exists("killed"):
            await asyncio.sleep(50)
        fields = [("n", n), ("text", 'two\\nlines, "quoted"')]
        # The resumed worker's first item has its fields in another order than the CSV header.
        yield dict(reversed(fields) if os.path.exists("killed") else fields)
        if n < 7:
            yield response.follow(f"/{n + 1}", self.read)
"""
ALL = set(range(8))
SETTINGS = {
    "SCRAPIX_FLUSH_SECONDS": 0.01,
    "SCRAPIX_PARSERS": 1,
    "LOG_LEVEL": "INFO",
}


@pytest.fixture
def crawl_to(site, project):
    site.pages = {f"/{n}": html(f"Page {n}") for n in ALL}
    return lambda feeds, **settings: project(SPIDER, FEEDS=feeds, **SETTINGS, **settings)(
        "own", f"-aurl={site.url}"
    )


def numbers(*paths):
    return {json.loads(line)["n"] for path in paths for line in path.read_text().splitlines()}


def test_feeds_lose_no_item_to_a_kill(crawl_to, tmp_path):
    replaced = {"overwrite": True}
    feeds = {
        "new.jsonl": replaced,
        "added.jsonl": {},
        "new.csv": replaced,
        "batch-%(batch_id)d.jsonl": replaced | {"batch_item_count": 2},
        "whole.json": replaced,
        "packed.gz": replaced
        | {"format": "jsonl", "postprocessing": ["scrapy.extensions.postprocessing.GzipPlugin"]},
    }
    for name in ("new.jsonl", "added.jsonl"):
        (tmp_path / name).write_text('{"n": -1}')

    killed = crawl_to(feeds)
    assert killed.returncode == -signal.SIGKILL
    assert killed.stderr.count("is complete only when") == 1
    assert "FEEDS: packed.gz is complete only when" in killed.stderr
    assert {0, 1, 2} <= numbers(tmp_path / "new.jsonl") < ALL
    for name, torn in [("new.jsonl", '{"n'), ("added.jsonl", '{"n'), ("new.csv", '9,"two\n')]:
        with (tmp_path / name).open("a") as file:
            file.write(torn)

    assert crawl_to(feeds, SCRAPIX_ITEM_FIELDS="a mistake").returncode == 3
    resumed = crawl_to(feeds)
    assert resumed.returncode == 0 and "Traceback" not in resumed.stderr
    assert numbers(tmp_path / "new.jsonl") == numbers(*tmp_path.glob("batch-*")) == ALL
    assert numbers(tmp_path / "added.jsonl") == ALL | {-1}
    with (tmp_path / "new.csv").open(newline="") as file:
        rows = {(int(row["n"]), row["text"]) for row in csv.DictReader(file)}
    assert rows == {(n, 'two\nlines, "quoted"') for n in ALL}
    assert "earlier items are now in whole.1.json" in resumed.stderr
    earlier = json.loads((tmp_path / "whole.1.json").read_text() + "]")
    later = json.loads((tmp_path / "whole.json").read_text())
    assert {item["n"] for item in earlier + later} == ALL
    assert gzip.decompress((tmp_path / "packed.gz").read_bytes()).count(b"\n") == len(later)


def test_a_feed_that_cannot_be_written_stops_the_worker_and_keeps_its_page(crawl_to, tmp_path):
    (tmp_path / "killed").touch()
    full = crawl_to({"/dev/full": {"format": "jsonl"}})
    assert full.returncode == 1 and "cannot write the feed" in full.stderr
    assert crawl_to({"out.jsonl": {}}).returncode == 0
    assert numbers(tmp_path / "out.jsonl") == ALL


def test_a_resumed_job_does_not_replace_an_uploaded_feed(crawl_to, tmp_path, s3_server, bucket):
    (tmp_path / "killed").touch()
    feeds = {f"s3://{bucket}/out.jsonl": {}}
    stopped = crawl_to(feeds, CLOSESPIDER_ITEMCOUNT=2)
    assert "out.jsonl is complete only when" in stopped.stderr
    assert "out.jsonl may hold the job's earlier items" in crawl_to(feeds).stderr
    with closing(s3_server.client()) as client:
        for each in client.list_objects(Bucket=bucket)["Contents"]:
            client.download_file(bucket, each["Key"], tmp_path / each["Key"])
    assert {0, 1} <= numbers(tmp_path / "out.jsonl") < ALL == numbers(*tmp_path.glob("out.*"))


def test_a_file_that_was_cut_at_any_byte_keeps_its_whole_records(tmp_path):
    path = tmp_path / "feed"
    rows = [b"n;text\r\n", '1;"é\r\n"";"\r\n'.encode(), b"2;b\r\n"]
    for size in range(1, len(b"".join(rows)) + 1):
        path.write_bytes(b"".join(rows)[:size])
        header, removed = end_last_csv_row(path, "utf-8", {"delimiter": ";", "errors": "strict"})
        whole = max(kept for n in range(4) if len(kept := b"".join(rows[:n])) <= size)
        assert (path.read_bytes(), removed) == (whole, size - len(whole))
        assert header == (["n", "text"] if whole else [])
    line = '{"a": "é"}\n'.encode()
    for size in range(1, 2 * len(line) + 1):
        path.write_bytes((2 * line)[:size])
        end_last_json_line(path, "utf-8")
        assert path.read_bytes() == line * ((size + 1) // len(line))
