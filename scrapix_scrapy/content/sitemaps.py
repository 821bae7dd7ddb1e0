"""Reading sitemaps: XML, indexes and plain text, gzipped or not."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import NamedTuple

from lxml import etree

from scrapix_scrapy.errors import PageRefusedError

MAX_SITEMAP_BYTES = 100 * 2**20
"""Twice what the sitemap protocol allows."""
_MAX_GZIP_LAYERS = 3
_ENTRY_FIELDS = ("{*}loc", "{*}lastmod", "{*}priority", "{*}changefreq")


class Location(NamedTuple):
    text: str
    is_sitemap: bool
    lastmod: str = ""
    priority: str = ""
    changefreq: str = ""


def read_sitemap(body: bytes) -> Iterator[Location]:
    """Stream the entries. A damaged sitemap gives those it can, then raises PageRefusedError."""
    body = _unpacked(body).removeprefix(codecs.BOM_UTF8).lstrip()
    if b"<" in body[:4]:
        yield from _xml_locations(body)
        return
    for line in BytesIO(body):
        text = line.decode(errors="replace").strip()
        if text:
            yield Location(text, is_sitemap=False)


def _unpacked(body: bytes) -> bytes:
    """File names and headers are unreliable about gzip, so only the leading bytes count."""
    for _ in range(_MAX_GZIP_LAYERS):
        if not body.startswith(b"\x1f\x8b"):
            break
        try:
            body = gzip.GzipFile(fileobj=BytesIO(body)).read(MAX_SITEMAP_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise PageRefusedError(f"damaged gzip: {error}") from None
        if len(body) > MAX_SITEMAP_BYTES:
            raise PageRefusedError(f"too large: over {MAX_SITEMAP_BYTES // 2**20} MB unpacked")
    return body


def _xml_locations(body: bytes) -> Iterator[Location]:
    entries = etree.iterparse(
        BytesIO(body), tag=("{*}url", "{*}sitemap"), recover=True, resolve_entities=False
    )
    try:
        for _, entry in entries:
            text, *details = ((entry.findtext(name) or "").strip() for name in _ENTRY_FIELDS)
            yield Location(text, entry.tag.endswith("sitemap"), *details)
            entry.clear()
            while entry.getprevious() is not None:
                del entry.getparent()[0]
    except etree.XMLSyntaxError as error:
        raise PageRefusedError(f"not valid XML: {error}") from None
    if entries.root is None or not entries.root.tag.endswith(("urlset", "sitemapindex")):
        raise PageRefusedError("not a sitemap")
    for fault in entries.error_log.filter_from_fatals():
        raise PageRefusedError(f"not valid XML: line {fault.line}: {fault.message}")
