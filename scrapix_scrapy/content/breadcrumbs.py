"""The part of its site that a page says it is in: the top level of its DocSearch records."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import dropwhile
from posixpath import commonpath
from typing import Any, NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.features import Schema
from scrapix_scrapy.content.links import Addresses
from scrapix_scrapy.content.schema import read_structured_data
from scrapix_scrapy.content.text import text_of
from scrapix_scrapy.urls.identity import site_host
from scrapix_scrapy.urls.patterns import path_of
from scrapix_scrapy.urls.rewrite import Rewriter

_MAX_LEVELS = 3
_MAX_NAME_LENGTH = 100
_MAX_CANDIDATES = 50
_TRAILS = """:is([aria-label*=breadcrumb i], [class*=breadcrumb i], [id*=breadcrumb i],
    .md-path, .navpath, div.related > ul):not(html, body, main, article)"""
# Sphinx and Read the Docs put other links in the same list.
_NOT_CRUMBS = ".right, .switchers, [class*=aside], [class*=edit i], [class*=source i]"
_SEPARATORS = frozenset("/|>#\u203a\u00bb\u2192\u00b7")
_INDEX_FILE = re.compile(r"/(index|default)\.\w+$")


class Crumb(NamedTuple):
    name: str
    url: str | None


def read_top_level(
    tree: LexborHTMLParser, url: str, addresses: Addresses, config: CrawlConfig
) -> str:
    """By `lvl0_selector`, or else the breadcrumbs between the site's home and the page."""
    options = config.features.docsearch
    if options and options.lvl0_selector:
        found = (_name(text_of(node)) for node in tree.css(options.lvl0_selector))
        if name := next(filter(None, found), ""):
            return name
    h1, page = tree.css_first("h1"), _place(url)
    title = _name(text_of(h1)) if h1 else ""
    for trail in _trails(tree, addresses):
        # The last is the page itself, unless it links to another.
        if trail and (not trail[-1].url or _place(trail[-1].url) == page):
            trail.pop()
        if trail and trail[-1].name == title:
            trail.pop()
        if names := [it.name for it in trail if it.name and not _is_home(it, url, config)]:
            return " > ".join(list(dict.fromkeys(names))[:_MAX_LEVELS])
    return ""


def _trails(tree: LexborHTMLParser, addresses: Addresses) -> Iterator[list[Crumb]]:
    """Each form in which the page gives its breadcrumbs."""
    for node in tree.css(_TRAILS)[:_MAX_CANDIDATES]:
        # A class such as `has-breadcrumbs` may be on a wrapper of the whole page.
        if node.tag not in ("li", "a") and not node.css_first("p, h2, main, article"):
            yield _shown_trail(node, addresses)
    data = read_structured_data(tree, addresses)
    for item in data.items(Schema()):
        for each in (item, item.get("breadcrumb")):
            if isinstance(each, dict) and "BreadcrumbList" in str(each.get("@type")):
                yield _declared_trail(each.get("itemListElement"), addresses)
    # DocBook and Texinfo name only the parent.
    for link in tree.css(":is(link[rel~=up i], a[accesskey=u])[title][href]")[:1]:
        yield [Crumb(_name(link.attrs.sget("title")), addresses.fetchable(link.attrs.sget("href")))]


def _shown_trail(trail: LexborNode, addresses: Addresses) -> list[Crumb]:
    others = {node.mem_id for node in trail.css(_NOT_CRUMBS)}
    crumbs = []
    for item in trail.css("li:not(li li)") or trail.css("a[href]"):
        if item.mem_id not in others and _name(text_of(item)):
            link = item.css_first("a[href]")
            target = addresses.fetchable(link.attrs.sget("href")) if link else None
            crumbs.append(Crumb(_name(text_of(link or item)), target))
    return crumbs


def _declared_trail(items: Any, addresses: Addresses) -> list[Crumb]:
    crumbs = []
    listed = [each for each in (items if isinstance(items, list) else []) if isinstance(each, dict)]
    for each in sorted(listed, key=lambda each: str(each.get("position", "")).zfill(4)):
        item = each.get("item")
        inner = item if isinstance(item, dict) else {"@id": item}
        name, target = each.get("name") or inner.get("name"), inner.get("@id") or inner.get("url")
        if isinstance(name, str):
            url = addresses.fetchable(target) if isinstance(target, str) else None
            crumbs.append(Crumb(_name(name), url))
    return crumbs


def _is_home(crumb: Crumb, page_url: str, config: CrawlConfig) -> bool:
    """Whether it stands for all that is crawled, and so tells no page from another."""
    if crumb.url is None:
        return crumb.name.lower() == "home"
    public = config.rewriter.public
    host, place = site_host(public(page_url)), _place(public(crumb.url))
    shared = _shared_places(tuple(config.start_urls), config.rewriter).get(host, "")
    return shared.startswith(place) or place.count("/") == 1


@lru_cache(maxsize=4)
def _shared_places(start_urls: tuple[str, ...], rewriter: Rewriter) -> dict[str, str]:
    """For each host, the place that holds all its start URLs."""
    shared: dict[str, str] = {}
    for url in map(rewriter.public, start_urls):
        host, place = site_host(url), _place(url)
        shared[host] = commonpath([shared.get(host, place), place]) + "/"
    return shared


def _place(url: str) -> str:
    return site_host(url) + _INDEX_FILE.sub("", path_of(url)).rstrip("/") + "/"


def _name(text: str) -> str:
    words = text.split()
    while words and words[-1] in _SEPARATORS:
        words.pop()
    return " ".join(dropwhile(_SEPARATORS.__contains__, words))[:_MAX_NAME_LENGTH].rstrip("¶")
