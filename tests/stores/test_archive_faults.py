"""The archive when its store fails, or its process is killed."""

import base64
import hashlib
import itertools
import os
import random
import shutil
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.errors import ConfigError, NotAuthorisedError, ScrapixError, UnavailableError
from scrapix_scrapy.stores.archive import Archive, Capture, Removal, open_archive
from scrapix_scrapy.stores.archive.directory import DirectorySegments
from tests.support.relay import Relay
from tests.support.servers import HOST, SeaweedServer

START = datetime(2025, 1, 1, tzinfo=UTC)
PAGE = Capture("a", "https://example.com/", START, 200, [], b"text")


def archive_at(url):
    config = {"start_urls": ["https://example.com/"], "archive": {"url": str(url)}}
    return open_archive(CrawlConfig.model_validate(config), Path(os.environ["SCRAPIX_STATE_DIR"]))


def test_a_directory_that_cannot_be_made(tmp_path):
    (tmp_path / "file").touch()
    archive = archive_at(tmp_path / "file" / "archive")
    for action in (archive.check, lambda: archive.write([PAGE])):
        with pytest.raises(ScrapixError, match=r"Cannot write to the archive .*Not a directory"):
            action()


def test_a_full_disk_leaves_no_part_of_a_segment(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    archive = archive_at(tmp_path)
    (position,) = archive.write([PAGE])
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ScrapixError, match="No space left"):
        archive.write([PAGE])
    assert [path.name for path in Path(archive.location).iterdir()] == [position.segment]


def test_prune_clears_what_a_killed_writer_left(tmp_path):
    archive = archive_at(tmp_path)
    (position,) = archive.write([PAGE])
    partial = Path(archive.location, f"{position.segment}.partial")
    partial.write_bytes(b"half")
    assert list(archive.latest()) == [(position, PAGE)]
    archive.prune(pytest.fail)
    assert not partial.exists()


def test_a_missing_bucket_is_found_before_seaweedfs_would_make_it(bucket):
    with pytest.raises(ScrapixError, match="the bucket no-such-bucket does not exist"):
        archive_at("s3://no-such-bucket").check()


@pytest.mark.parametrize("server", ["s3_server", "minio_server"])
def test_a_bucket_with_object_lock_gets_the_checksum_that_s3_demands(server, request, monkeypatch):
    server = request.getfixturevalue(server)
    s3, sent = server.client(), []
    s3.create_bucket(Bucket="locked", ObjectLockEnabledForBucket=True)
    rule = {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 1}}
    lock = {"ObjectLockEnabled": "Enabled", "Rule": rule}
    s3.put_object_lock_configuration(Bucket="locked", ObjectLockConfiguration=lock)
    with Relay(server.port) as relay:
        relay.on_request = sent.append
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{HOST}:{relay.port}")
        archive = archive_at("s3://locked")
        (position,) = archive.write([PAGE])
        assert archive.read(position) == PAGE
    [entry] = s3.list_objects_v2(Bucket="locked")["Contents"]
    stored = s3.get_object(Bucket="locked", Key=entry["Key"])
    assert stored["ObjectLockMode"] == "COMPLIANCE"
    digest = base64.b64encode(hashlib.md5(stored["Body"].read()).digest())
    assert b"Content-MD5: " + digest in b"".join(sent)


def test_a_missing_bucket(minio_bucket):
    archive = archive_at("s3://no-such-bucket")
    for action in (archive.check, lambda: archive.write([PAGE]), lambda: list(archive.latest())):
        with pytest.raises(ScrapixError, match="the bucket no-such-bucket does not exist"):
            action()
    with pytest.raises(ConfigError, match="not a bucket name"):
        archive_at("s3://no such bucket").check()


@pytest.mark.parametrize("value", ["wrong-secret", ""])
@pytest.mark.parametrize("variable", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_wrong_credentials(bucket, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(NotAuthorisedError, match="AWS_ACCESS_KEY_ID") as raised:
        archive_at(f"s3://{bucket}").check()
    assert "wrong-secret" not in str(raised.value)


def test_an_outage_is_a_passing_fault(tmp_path, monkeypatch):
    with SeaweedServer(tmp_path) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        archive = archive_at(f"s3://{server.make_bucket()}")
        (position,) = archive.write([PAGE])
        server.kill()
        for action in (lambda: archive.write([PAGE]), lambda: archive.read(position)):
            with pytest.raises(UnavailableError):
                action()
        server.start()
        assert archive.read(position) == PAGE


class KilledError(Exception):
    pass


class Doomed(DirectorySegments):
    """Stops before its nth step: a write, a deletion, or telling the ledger."""

    def __init__(self, folder, steps):
        super().__init__(folder)
        self.steps = steps

    def step(self):
        self.steps -= 1
        if self.steps < 0:
            raise KilledError

    def put(self, name, data):
        self.step()
        super().put(name, data)

    def delete(self, name):
        self.step()
        super().delete(name)


def random_history(archive, rng):
    """Writes records with times out of order, often tied. Returns what is live, and where."""
    newest = {}
    for segment in range(5):
        records = []
        for number in range(rng.randint(1, 4)):
            key, time = rng.choice("abcd"), START + timedelta(minutes=rng.randint(0, 3))
            capture = Capture(key, PAGE.url, time, 200, [], f"{segment}.{number}".encode())
            records.append((time, capture if rng.random() < 0.65 else Removal(key, PAGE.url, time)))
        positions = archive.write([record for _, record in records])
        for (time, record), position in zip(records, positions, strict=True):
            if record.key not in newest or time >= newest[record.key][0]:
                newest[record.key] = (time, record, position)
    live = {key: rest for key, (_, *rest) in newest.items() if isinstance(rest[0], Capture)}
    return {key: live[key][0] for key in live}, {key: live[key][1] for key in live}


def prune_for(steps, folder, ledger):
    """Whether the prune came to its end."""
    segments = Doomed(folder, steps)

    def moved(moves):
        segments.step()
        ledger.update(moves)

    with suppress(KilledError):
        Archive(segments).prune(moved)
    return segments.steps >= 0


@pytest.mark.parametrize("seed", range(12))
def test_a_prune_killed_at_any_step_loses_and_revives_nothing(tmp_path, seed):
    live, positions = random_history(
        Archive(DirectorySegments(tmp_path / "a")), random.Random(seed)
    )
    for steps in itertools.count():
        folder, ledger = shutil.copytree(tmp_path / "a", tmp_path / str(steps)), dict(positions)
        archive = Archive(DirectorySegments(folder))
        ended = []
        for allowed in (steps, 1, 1000):
            ended.append(prune_for(allowed, folder, ledger))
            assert {each.key: each for _, each in archive.latest()} == live
            assert {key: archive.read(position) for key, position in ledger.items()} == live
        left = archive.prune(pytest.fail)
        assert (left.captures_kept, left.captures_dropped, left.removals_dropped) == (
            len(live),
            0,
            0,
        )
        if ended[0]:
            break
