"""Reading sitemaps: XML, indexes, plain text, RSS, Atom and llms.txt, gzipped or not."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import Any, NamedTuple

from lxml import etree

from scrapix_scrapy.content.markdown_links import is_llms_txt, markdown_links
from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.urls.identity import resolve

MAX_SITEMAP_BYTES = 100 * 2**20
"""Twice what the sitemap protocol allows."""
_MAX_GZIP_LAYERS = 3
_ENTRY_FIELDS = ("{*}loc", "{*}lastmod", "{*}priority", "{*}changefreq")
_ENTRIES_BY_ROOT = {
    "urlset": ("url", "sitemap"),
    "sitemapindex": ("url", "sitemap"),
    "rss": ("item",),
    "RDF": ("item",),
    "feed": ("entry",),
}
_ENTRY_TAGS = ("{*}url", "{*}sitemap", "{*}item", "{*}entry")
_CDATA = re.compile(rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))", re.DOTALL)
_BARE_AMPERSAND = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)")
_MAX_REPAIRS = 1_000_000


class Location(NamedTuple):
    text: str
    is_sitemap: bool
    lastmod: str = ""
    priority: str = ""
    changefreq: str = ""
    may_be_relative: bool = False


def read_sitemap(body: bytes) -> Iterator[Location]:
    """Stream the entries. A damaged sitemap gives those it can, then raises PageRefusedError."""
    body = _unpacked(body).removeprefix(codecs.BOM_UTF8).lstrip()
    encoding = None
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        body, encoding = body.decode("utf-16", errors="replace").lstrip().encode(), "utf-8"
    if b"<" in body[:4]:
        yield from _xml_locations(_with_ampersands_escaped(body), encoding)
        return
    if b"](" in body:
        for link in markdown_links(body.decode(errors="replace")):
            if not link.endswith("llms-full.txt"):  # It is the whole site once more.
                yield Location(link, is_llms_txt(f"/{link}"), may_be_relative=True)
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


def _with_ampersands_escaped(body: bytes) -> bytes:
    """After one bare `&`, the parser drops every reference, and so changes later addresses."""
    if b"\0" in body[:4] or not _BARE_AMPERSAND.search(body):
        return body
    parts, left = _CDATA.split(body, _MAX_REPAIRS), _MAX_REPAIRS
    for at in range(0, len(parts), 2):
        parts[at], count = _BARE_AMPERSAND.subn(b"&amp;", parts[at], left)
        if not (left := left - count):
            break
    return b"".join(parts)


def _xml_locations(body: bytes, encoding: str | None) -> Iterator[Location]:
    entries = etree.iterparse(
        BytesIO(body), tag=_ENTRY_TAGS, recover=True, resolve_entities=False, encoding=encoding
    )
    expected: tuple[str, ...] = ()
    try:
        for _, entry in entries:
            expected = expected or _ENTRIES_BY_ROOT.get(_name(entry.getroottree().getroot()), ())
            if _name(entry) not in expected:
                continue
            yield _location(entry)
            entry.clear()
            while entry.getprevious() is not None:
                del entry.getparent()[0]
    except etree.XMLSyntaxError as error:
        raise PageRefusedError(f"not valid XML: {error}") from None
    if entries.root is None or _name(entries.root) not in _ENTRIES_BY_ROOT:
        raise PageRefusedError("not a sitemap")
    for fault in entries.error_log.filter_from_fatals():
        raise PageRefusedError(f"not valid XML: line {fault.line}: {fault.message}")


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]


def _location(entry: Any) -> Location:
    name = _name(entry)
    if name == "item":
        links = [link.text for link in entry.iterfind("{*}link")]
        links += [it.text for it in entry.iterfind("guid") if it.get("isPermaLink") != "false"]
        dates = (entry.findtext(field) for field in ("{*}updated", "{*}date", "pubDate"))
        link, date = (next(filter(None, each), "").strip() for each in (links, dates))
        return Location(link, False, date)
    if name == "entry":
        links = [it for it in entry.iterfind("{*}link") if it.get("rel") in (None, "alternate")]
        href, base = (links[0].get("href", "").strip(), links[0].base) if links else ("", None)
        href = (base and resolve(base, href)) or href
        updated = (entry.findtext("{*}updated") or "").strip()
        return Location(href, False, updated, may_be_relative=bool(href))
    text, lastmod, priority, changefreq = (
        (entry.findtext(field) or "").strip() for field in _ENTRY_FIELDS
    )
    return Location(text, name == "sitemap", lastmod, priority, changefreq)
