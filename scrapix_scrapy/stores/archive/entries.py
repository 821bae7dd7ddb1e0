"""The archive's format: captures and removals as runs of WARC records.

A segment is a `warcinfo` record, then entries. An entry opens with a `metadata` record of JSON,
which holds its text exactly. For a capture, a `response` and a `request` record follow, and a
`conversion` record if a browser rendered it.
"""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from http.client import responses
from itertools import islice
from typing import Any, NamedTuple

from scrapix_scrapy import __version__
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.stores.archive import warc
from scrapix_scrapy.stores.archive.records import Capture, Position, Removal
from scrapix_scrapy.stores.archive.warc import DamagedError

FORMAT = 1


class ArchiveEntry(NamedTuple):
    key: str
    age: str
    """Sorts entries by their record's time, then by when they were written. Copies share it."""
    is_removal: bool
    position: Position


def pack_entry(record: Capture | Removal, written: str) -> bytes:
    """`written` is text that sorts later for a later write, to order records of the same time."""
    time = (
        record.removed_at
        if isinstance(record, Removal)
        else record.restored_at or record.fetched_at
    )
    about: dict[str, Any] = {
        "format": FORMAT,
        "kind": "removal" if isinstance(record, Removal) else "capture",
        "key": record.key,
        "url": record.url,
        "time": time.astimezone(UTC).isoformat(timespec="microseconds"),
        "written": written,
    }
    fields = {"WARC-Target-URI": warc.as_uri(record.url)}
    rest = b""
    if isinstance(record, Capture):
        about |= {
            "status": record.status,
            "headers": record.headers,
            "method": record.method,
            "request_headers": record.request_headers,
            "task": record.task,
            "rendered": record.rendered is not None,
        }
        if record.restored_at:
            about["fetched_at"] = record.fetched_at.isoformat()
        response_id = warc.new_record_id()
        rest = b"".join(_pack_exchange(record, fields, response_id))
        fields = fields | {"WARC-Concurrent-To": response_id}
    return (
        warc.pack("metadata", time, "application/json", fields, json.dumps(about).encode()) + rest
    )


def _pack_exchange(capture: Capture, target: dict[str, str], response_id: str) -> Iterator[bytes]:
    time, body = capture.fetched_at, capture.body
    status_line = f"HTTP/1.1 {capture.status} {responses.get(capture.status, 'Unknown')}"
    head = warc.http_head(status_line, capture.headers, body)
    fields = target | {"WARC-Record-ID": response_id}
    yield warc.pack("response", time, "application/http; msgtype=response", fields, body, head)

    host, _, path = target["WARC-Target-URI"].partition("://")[2].partition("/")
    headers = [(name, value) for name, value in capture.request_headers if name.lower() != "host"]
    request_line, body = f"{warc.as_uri(capture.method)} /{path} HTTP/1.1", capture.request_body
    head = warc.http_head(request_line, [("Host", host), *headers], body)
    fields = target | {"WARC-Concurrent-To": response_id}
    yield warc.pack("request", time, "application/http; msgtype=request", fields, body, head)

    if capture.rendered is not None:
        fields = target | {"WARC-Refers-To": response_id}
        yield warc.pack("conversion", time, "text/html; charset=utf-8", fields, capture.rendered)


def pack_segment(name: str, entries: Sequence[bytes]) -> tuple[bytes, list[Position]]:
    info = (
        f"software: scrapix-scrapy/{__version__}\r\nformat: WARC File Format 1.1\r\n"
        f"scrapix-format: {FORMAT}\r\nscrapix-entries: {len(entries)}\r\n"
    )
    fields = {"WARC-Filename": name}
    head = warc.pack(
        "warcinfo", datetime.now(UTC), "application/warc-fields", fields, info.encode()
    )
    positions, offset = [], len(head)
    for entry in entries:
        positions.append(Position(name, offset, len(entry)))
        offset += len(entry)
    return b"".join([head, *entries]), positions


def list_entries(name: str, segment: bytes) -> list[ArchiveEntry]:
    """Every entry of a segment. Raises DamagedError unless all of it is valid."""
    records = warc.unpack(segment)
    info = next(records, None)
    stated = dict(re.findall(rb"scrapix-(\w+): (\d+)", info.block)) if info else {}
    if b"format" not in stated:
        raise DamagedError("it does not open with a warcinfo record of ours")
    _check_format(int(stated[b"format"]))
    entries = []
    for first in records:
        about, rest = _read_entry(first, records)
        position = Position(name, first.start, [first, *rest][-1].end - first.start)
        age = f"{about['time']} {about['written']}"
        entries.append(ArchiveEntry(about["key"], age, about["kind"] == "removal", position))
    if len(entries) != int(stated.get(b"entries", -1)):
        raise DamagedError("it is cut short")
    return entries


def unpack_capture(entry: bytes) -> Capture:
    records = warc.unpack(entry)
    if (first := next(records, None)) is None:
        raise DamagedError("it is cut short")
    about, rest = _read_entry(first, records)
    if about["kind"] != "capture":
        raise DamagedError("it records a removal, not a response")
    return Capture(
        key=about["key"],
        url=about["url"],
        fetched_at=datetime.fromisoformat(about.get("fetched_at", about["time"])),
        status=about["status"],
        headers=[(name, value) for name, value in about["headers"]],
        body=warc.after_head(rest[0].block),
        method=about["method"],
        request_headers=[(name, value) for name, value in about["request_headers"]],
        request_body=warc.after_head(rest[1].block),
        task=about["task"],
        rendered=rest[2].block if about["rendered"] else None,
    )


def _read_entry(
    first: warc.Record, following: Iterator[warc.Record]
) -> tuple[dict[str, Any], list[warc.Record]]:
    try:
        about = json.loads(first.block)
        _check_format(about["format"])
        count = 0 if about["kind"] == "removal" else 2 + about["rendered"]
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedError(f"no entry starts at byte {first.start}") from error
    rest = list(islice(following, count))
    if len(rest) < count:
        raise DamagedError("it is cut short")
    return about, rest


def _check_format(version: int) -> None:
    if version > FORMAT:
        raise ScrapixError(
            f"The archive has format {version}, and this version of Scrapix reads up to {FORMAT}: "
            "upgrade scrapix-scrapy"
        )
