"""Finding the `nofollow` links to a URL. The ledger has none, so they are read from the archive."""

import re
import time
from typing import NamedTuple
from urllib.parse import unquote

from scrapy.http import Headers, Response

from scrapix_scrapy.content.head import read_head
from scrapix_scrapy.content.links import Addresses, read_hyperlinks
from scrapix_scrapy.content.source import decode, encoding_of
from scrapix_scrapy.content.tree import parse
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.inspection.links import entries
from scrapix_scrapy.inspection.sites import Site
from scrapix_scrapy.stores.archive import Capture, Position, open_archive
from scrapix_scrapy.urls.patterns import path_of
from scrapix_scrapy.worker.fetch import media

MAX_SECONDS = 20


class NofollowLinks(NamedTuple):
    pages: set[str]
    gap: str = ""
    """Why there may be others."""


def nofollow_links(site: Site, url: str) -> NofollowLinks:
    """For a URL that the ledger has no link to: any link that is found was not followed."""
    if not site.job or not site.config.archive.enabled:
        return NofollowLinks(set(), "the archive is off")
    pages, gap, deadline = set[str](), "", time.monotonic() + MAX_SECONDS
    key, hint = site.key_of(url), _hint(url)
    try:
        archive = open_archive(site.job.record.stored_config(), site.state.directory)
    except ScrapixError as error:
        return NofollowLinks(set(), f"the archive cannot be read: {error}")
    for _, entry in entries(site.ledger):
        if time.monotonic() > deadline:
            return NofollowLinks(pages, f"the search of the archive stopped after {MAX_SECONDS} s")
        if not entry.capture or entry.gone or entry.status == "redirected":
            continue
        try:
            capture = archive.read(Position(*entry.capture))  # type: ignore[arg-type]
            body = capture.rendered or capture.body
            # Of a page that says nofollow, the ledger has only the canonical URL.
            may_hold = hint in body and (b"nofollow" in body.lower() or not (entry.links or [])[1:])
            if may_hold and key in map(site.key_of, _hyperlinks(site, capture)):
                pages.add(entry.url)
        except ScrapixError as error:
            gap = f"the archive cannot be read for {entry.url}: {error}"
    return NofollowLinks(pages - {url}, gap)


def _hint(url: str) -> bytes:
    """Bytes that a link to the URL has in any spelling, unless it is only a query or `..`."""
    name = unquote(path_of(url).rstrip("/").rpartition("/")[2]) if "?" not in url else ""
    return max(re.findall(r"[A-Za-z0-9]+", name), key=len, default="").encode()


def _hyperlinks(site: Site, capture: Capture) -> list[str]:
    response = Response(capture.url, headers=Headers(capture.headers), body=capture.body)
    if capture.rendered:
        response = media.as_rendered(response, capture.rendered)
    if media.media_type(response) not in media.HTML_TYPES:
        return []
    text = decode(response.body, media.header(response, "Content-Type"))
    tree, encoding = parse(text), encoding_of(text)
    addresses = Addresses(read_head(tree, capture.url, encoding).base, encoding=encoding)
    return read_hyperlinks(tree, addresses, routes=site.config.keeps_routes)
