"""WARC 1.1 records, each a gzip member of its own.

warcio reads these, but is not used here: it skips a record that is truncated, which in an
archive that rebuilds an index must be an error.
"""

import re
import uuid
import zlib
from base64 import b32encode
from collections.abc import Iterator
from datetime import UTC, datetime
from hashlib import sha1
from typing import NamedTuple
from urllib.parse import quote

from isal import isal_zlib

from scrapix_scrapy.stores.archive.records import Headers

_GZIP = 31
_READ_BYTES = 16_384
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# Bodies are stored decoded, so a reader must not act on these.
_WIRE_HEADERS = ("content-encoding", "transfer-encoding", "content-length")


class DamagedError(Exception):
    """Bytes that are not the records we wrote."""


class Record(NamedTuple):
    block: bytes
    start: int
    end: int


def new_record_id() -> str:
    return f"<urn:uuid:{uuid.uuid4()}>"


def as_uri(text: str) -> str:
    return quote(text, safe="%/:?#[]@!$&'()*+,;=", errors="replace")


def pack(
    kind: str,
    date: datetime,
    content_type: str,
    fields: dict[str, str],
    payload: bytes,
    http_head: bytes = b"",
) -> bytes:
    block = http_head + payload
    header = {
        "WARC-Type": kind,
        "WARC-Record-ID": fields.get("WARC-Record-ID") or new_record_id(),
        "WARC-Date": f"{date.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}",
        **fields,
        "WARC-Block-Digest": _digest(block),
        **({"WARC-Payload-Digest": _digest(payload)} if http_head else {}),
        "Content-Type": content_type,
        "Content-Length": str(len(block)),
    }
    head = "WARC/1.1\r\n" + "".join(f"{name}: {value}\r\n" for name, value in header.items())
    record = b"".join((head.encode(), b"\r\n", block, b"\r\n\r\n"))
    # It gives the size of zlib's fastest level in a fifth of the time.
    return isal_zlib.compress(record, wbits=_GZIP)


def http_head(first_line: str, headers: Headers, body: bytes) -> bytes:
    """The head of an HTTP message, in which no crawled text can start a line of its own."""
    lines = [first_line]
    for name, value in headers:
        if _TOKEN.fullmatch(name):
            prefix = "X-Archive-Orig-" if name.lower() in _WIRE_HEADERS else ""
            lines.append(f"{prefix}{name}: {value}")
    lines.append(f"Content-Length: {len(body)}")
    text = "\r\n".join(_CONTROL.sub(" ", line) for line in lines)
    return text.encode(errors="replace") + b"\r\n\r\n"


def after_head(message: bytes) -> bytes:
    return message.partition(b"\r\n\r\n")[2]


def unpack(data: bytes) -> Iterator[Record]:
    """Each record's block. The gzip checksums find any damage."""
    view = memoryview(data)
    start = 0
    while start < len(data):
        member, pieces, end = zlib.decompressobj(_GZIP), [], start
        while not member.eof:
            if end == len(data):
                raise DamagedError(f"the record at byte {start} is cut short")
            chunk = view[end : end + _READ_BYTES]
            try:
                pieces.append(member.decompress(chunk))
            except zlib.error as error:
                raise DamagedError(f"the record at byte {start} is corrupt") from error
            end += len(chunk) - len(member.unused_data)
        yield Record(after_head(b"".join(pieces))[:-4], start, end)
        start = end


def _digest(data: bytes) -> str:
    return "sha1:" + b32encode(sha1(data, usedforsecurity=False).digest()).decode()
