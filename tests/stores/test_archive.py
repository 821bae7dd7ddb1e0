"""The contract of the archive, on every back end."""

import gzip
import io
import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import boto3
import pytest
from warcio.archiveiterator import ArchiveIterator

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.errors import PageRefusedError, ScrapixError
from scrapix_scrapy.stores.archive import Capture, Position, Removal, entries, open_archive

START = datetime(2025, 1, 1, tzinfo=UTC)


class Files:
    """An archive's files as another program sees them."""

    def __init__(self, archive, s3):
        self.s3 = s3
        self.folder = Path(archive.location)
        self.bucket, _, self.prefix = archive.location.removeprefix("s3://").partition("/")

    def names(self):
        if not self.s3:
            return sorted(path.name for path in self.folder.glob("*"))
        listed = self.s3.list_objects_v2(Bucket=self.bucket).get("Contents", [])
        return sorted(each["Key"].rpartition("/")[2] for each in listed)

    def read(self, name):
        if not self.s3:
            return (self.folder / name).read_bytes()
        return self.s3.get_object(Bucket=self.bucket, Key=f"{self.prefix}/{name}")["Body"].read()

    def write(self, name, data):
        if not self.s3:
            return (self.folder / name).write_bytes(data)
        return self.s3.put_object(Bucket=self.bucket, Key=f"{self.prefix}/{name}", Body=data)


@pytest.fixture(params=["directory", "s3", "minio"])
def opener(request, state_dir):
    base = {"start_urls": ["https://example.com/"], "index_uid": "docs"}
    if request.param != "directory":
        bucket = request.getfixturevalue({"s3": "bucket", "minio": "minio_bucket"}[request.param])
        base["archive"] = {"url": f"s3://{bucket}/some/prefix/"}
    return lambda **keys: open_archive(CrawlConfig.model_validate(base | keys), state_dir)


@pytest.fixture
def archive(opener):
    return opener()


@pytest.fixture
def files(archive):
    on_s3 = archive.location.startswith("s3://")
    return Files(archive, boto3.Session().client("s3") if on_s3 else None)


def capture(key, minute=0, **fields):
    time, body = START + timedelta(minutes=minute), f"<p>{key} at {minute}</p>".encode()
    plain = Capture(key, f"https://example.com/{key}", time, 200, [("ETag", '"1"')], body)
    return replace(plain, **fields)


def removal(key, minute):
    return Removal(key, f"https://example.com/{key}", START + timedelta(minutes=minute))


def live(archive):
    return {each.key: each for _, each in archive.latest()}


AWKWARD = capture(
    "awkward",
    url="https://example.com/é b\r\nWARC-Type: revisit\r\n\r\n",
    status=299,
    headers=[
        ("Content-Encoding", "gzip"),
        ("Transfer-Encoding", "chunked"),
        ("X-Note", "a\r\n\r\nWARC/1.1\r\nInjected: 1"),
        ("Bad\nName", "\udcff"),
        ("X-Note", " twice "),
    ],
    body=b"\r\n\r\n" + random.Random(1).randbytes(100_000) + b"\r\n\r\n",
    method="POST",
    request_headers=[("Content-Type", "application/json")],
    request_body=b'{"page": 2}',
    task={"callback": "parse_item", "data": {"n": [1, None, "字"]}},
    rendered="<p>rendered 字</p>".encode(),
)


def test_an_empty_archive_creates_nothing(archive, files, state_dir):
    archive.check()
    assert archive.write([]) == []
    assert live(archive) == {}
    assert archive.prune(pytest.fail).bytes_before == 0
    assert files.names() == list(state_dir.iterdir()) == []


def test_captures_come_back_exactly(archive, opener, files):
    captures = [capture("a"), AWKWARD, capture("empty", body=b"", headers=[], rendered=b"")]
    positions = json.loads(json.dumps(archive.write(captures)))
    assert [opener().read(Position(*position)) for position in positions] == captures
    assert len(files.names()) == 1


def test_segments_are_standard_warc(archive, files, tmp_path):
    (position, *_) = archive.write([AWKWARD, removal("b", 1), capture("a")])
    data = files.read(position.segment)
    records = [
        (record.rec_type, record.http_headers, record.content_stream().read())
        for record in ArchiveIterator(io.BytesIO(data), check_digests="raise")
    ]
    assert [kind for kind, _, _ in records] == [
        *("warcinfo", "metadata", "response", "request", "conversion"),
        *("metadata", "metadata", "response", "request"),
    ]
    assert [body for _, _, body in records[2:5]] == [
        AWKWARD.body,
        AWKWARD.request_body,
        AWKWARD.rendered,
    ]
    assert records[2][1].get_header("Injected") is None
    (tmp_path / "a.warc.gz").write_bytes(data)
    command = [sys.executable, "-m", "warcio.cli", "check", "-v", tmp_path / "a.warc.gz"]
    checked = subprocess.run(command, capture_output=True, text=True, check=True)
    assert checked.stdout.count("digest pass") == len(records)


def test_credentials_never_enter(opener, files):
    archive = opener(headers={"X-Api-Key": "secret"}, auth={"headers": {"X-Token": "secret"}})
    sent = ["AUTHORIZATION", "Proxy-Authorization", "cookie", "x-api-key", "X-Token"]
    (position,) = archive.write(
        [
            capture(
                "a",
                url="https://user:secret@example.com/a",
                headers=[("Set-Cookie", "secret"), ("ETag", '"1"')],
                request_headers=[(name, "secret") for name in sent],
            )
        ]
    )
    assert b"secret" not in gzip.decompress(files.read(position.segment))
    assert archive.read(position) == capture("a")


def test_latest_goes_by_record_time(archive):
    east = (START + timedelta(minutes=1)).astimezone(timezone(timedelta(hours=9)))
    archive.write([capture("late", 5), capture("gone", 1), removal("back", 2), capture("tie", 1)])
    archive.write([capture("late", fetched_at=east), removal("gone", 2), capture("back", 3)])
    archive.write([capture("gone", 0), removal("tie", 1), removal("same", 1), capture("same", 1)])
    assert live(archive) == {
        "late": capture("late", 5),
        "back": capture("back", 3),
        "same": capture("same", 1),
    }
    assert all(archive.read(position) == each for position, each in archive.latest())


def test_owners_and_indexes_are_kept_apart(opener):
    owners = ["docs", "Docs", "docs/", "../docs", "..", "字", "x" * 999, "x" * 1000]
    archives = [opener(source=owner) for owner in owners] + [opener(index_uid="Docs")]
    for number, archive in enumerate(archives):
        archive.write([capture(f"p{number}")])
    assert [list(live(each)) for each in archives] == [[f"p{n}"] for n in range(len(archives))]
    assert len({each.location.lower() for each in archives}) == len(archives)
    assert not any(".." in each.location for each in archives)


def test_threads_write_at_once(archive):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: archive.write([capture(f"p{n}")]), range(24)))
    assert len(live(archive)) == 24


def test_a_position_with_no_capture_refuses_one_page(archive):
    good, mark = archive.write([capture("a"), removal("b", 1)])
    for position in [
        mark,
        good._replace(segment="20000101T000000000000Z-0000000000000000.warc.gz"),
        good._replace(segment="../" + good.segment),
        good._replace(offset=good.offset + 1),
        good._replace(offset=0),
        good._replace(offset=10**6),
        good._replace(length=good.length - 1),
    ]:
        with pytest.raises(PageRefusedError):
            archive.read(position)


@pytest.mark.parametrize("damage", ["flipped", "cut", "cut between entries", "emptied"])
def test_damage_is_an_error_and_stops_a_prune(archive, files, damage):
    archive.write([capture("a", 0)])
    first, second = archive.write([capture("a", 1), capture("b")])
    data = files.read(second.segment)
    damaged = {
        "flipped": data[:-40] + bytes([data[-40] ^ 1]) + data[-39:],
        "cut": data[:-5],
        "cut between entries": data[: second.offset],
        "emptied": b"",
    }[damage]
    files.write(second.segment, damaged)
    with pytest.raises(PageRefusedError, match="damaged"):
        archive.read(second)
    if damaged:
        assert archive.read(first) == capture("a", 1)
    for action in (lambda: next(archive.latest()), lambda: archive.prune(pytest.fail)):
        with pytest.raises(ScrapixError, match=f"{second.segment} is damaged"):
            action()
    assert len(files.names()) == 2


def test_a_newer_format_is_refused(archive, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(entries, "FORMAT", 2)
        (position,) = archive.write([capture("a")])
    for action in (lambda: archive.read(position), lambda: live(archive)):
        with pytest.raises(ScrapixError, match=r"format 2.*upgrade"):
            action()


def test_prune_keeps_only_what_is_live(archive, files):
    archive.write([capture("a", 0)])
    archive.write([capture("gone", 0), capture("b", 0), capture("a", 1)])
    (untouched,) = archive.write([capture("a", 2)])
    archive.write([removal("gone", 3)])
    files.write("notes.txt", b"not ours")
    before, moves = live(archive), []

    result = archive.prune(moves.extend)

    ((key, position),) = moves
    assert (key, archive.read(position)) == ("b", capture("b", 0))
    assert live(archive) == before
    assert files.names() == [untouched.segment, position.segment, "notes.txt"]
    assert (result.captures_kept, result.captures_dropped, result.removals_dropped) == (2, 3, 1)
    assert result.bytes_after == sum(len(files.read(name)) for name in files.names()[:2])
    again = archive.prune(pytest.fail)
    assert again.bytes_before == again.bytes_after == result.bytes_after < result.bytes_before
