"""Where a page's links lead."""

from collections.abc import Iterable

from selectolax.lexbor import LexborHTMLParser

from scrapix_scrapy.urls.identity import resolve


def base_url(tree: LexborHTMLParser, url: str) -> str:
    """What the page's relative addresses are resolved against."""
    base = tree.css_first("base[href]")
    return (resolve(url, base.attrs.sget("href")) if base else None) or url


def followed_links(tree: LexborHTMLParser, base: str) -> list[str]:
    return _resolved(tree, "a[href]:not([rel~=nofollow i])", base)


def all_links(tree: LexborHTMLParser, base: str) -> list[str]:
    return _resolved(tree, "a[href]", base)


def _resolved(tree: LexborHTMLParser, selector: str, base: str) -> list[str]:
    # Most links of a manual differ only by fragment, so drop that before the costly step.
    written = _distinct(_up_to_fragment(link.attrs.sget("href")) for link in tree.css(selector))
    return _distinct(resolve(base, href) for href in written)


def _up_to_fragment(href: str) -> str:
    return href.partition("#")[0] + "#" if "#" in href or not href else href


def _distinct(values: Iterable[str | None]) -> list[str]:
    return [value for value in dict.fromkeys(values) if value]
