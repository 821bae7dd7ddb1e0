"""Where a page's links and images lead."""

import re
from collections.abc import Iterable, Iterator

from ada_url import join_url
from selectolax.lexbor import LexborHTMLParser, LexborNode

from scrapix_scrapy.content.head import refresh_target
from scrapix_scrapy.content.relations import (
    may_be_page,
    names_list_of_pages,
    names_page,
    relations_of,
)
from scrapix_scrapy.content.tree import parse
from scrapix_scrapy.urls.identity import resolve, with_encoded_query
from scrapix_scrapy.urls.rewrite import Rewriter

_LAZY_SOURCES = ("data-src", "data-lazy-src", "data-original")
_HYPERLINKS = ":is(a, area)[href]"
_ADDRESS_ATTRIBUTES = {"frame": "src", "iframe": "src", "embed": "src", "object": "data"}
_OTHER_REFERENCES = """:is(link, frame, iframe, noframes, embed, object, blockquote, q, ins, del,
    meta):is([href], [src], [srcdoc], [data], [cite], noframes, [http-equiv]:not(noscript *))"""
_NAMED_AS_PAGE = re.compile(r"[^?#]*\.(?:x?html?|pdf)(?:[?#]|$)", re.IGNORECASE)
_MAX_INNER_DOCUMENTS = 50


class Addresses:
    """Resolves what one page refers to, and gives the public form of it."""

    def __init__(
        self, base: str, rewriter: Rewriter | None = None, encoding: str = "utf-8"
    ) -> None:
        self._base, self._encoding = base, encoding
        self._rewriter = rewriter or Rewriter()
        self._resolved: dict[str, str | None] = {}

    def fetchable(self, href: str) -> str | None:
        """The address to fetch, or None if it is not http(s)."""
        # Most links of a manual differ only by fragment, so drop that before the costly step.
        path, mark, _ = href.partition("#")
        if path not in self._resolved:
            self._resolved[path] = resolve(
                self._base, with_encoded_query(path, self._encoding) + mark
            )
        return self._resolved[path]

    def with_route(self, href: str) -> str | None:
        return resolve(self._base, with_encoded_query(href, self._encoding), routes=True)

    def absolute(self, href: str) -> str | None:
        """The address for a reader, or None for a script, inline data or a local file."""
        href = href.strip()
        if url := self.fetchable(href):
            fragment = "".join(href.partition("#")[2].splitlines())
            return self._rewriter.public(url) + (f"#{fragment}" if fragment else "")
        if href.lower().startswith(("mailto:", "tel:", "ftp://")):
            try:
                return str(join_url(href, href))
            except ValueError:
                return None
        return None


def read_hyperlinks(tree: LexborHTMLParser, addresses: Addresses, *, routes: bool) -> list[str]:
    """Where a reader's click may lead."""
    target = addresses.with_route if routes else addresses.fetchable
    return _distinct(target(_href(link)) for link in tree.css(_HYPERLINKS))


def read_links(
    tree: LexborHTMLParser, addresses: Addresses, *, routes: bool
) -> tuple[list[str], list[str]]:
    """The pages that this one names in any way, and its feeds and sitemaps. None is `nofollow`."""
    target = addresses.with_route if routes else addresses.fetchable
    others = tree.css(_OTHER_REFERENCES)
    links = [node.attributes for node in others if node.tag == "link"]
    links = [link for link in links if "nofollow" not in relations_of(link)]
    pages = [
        *_followed(tree),
        *(link.get("href") or "" for link in links if names_page(link)),
        *filter(None, _referenced([node for node in others if node.tag != "link"])),
    ]
    lists = (link.get("href") or "" for link in links if names_list_of_pages(link))
    return _distinct(map(target, pages)), _distinct(map(addresses.fetchable, lists))


def _followed(tree: LexborHTMLParser) -> Iterator[str]:
    return map(_href, tree.css(f"{_HYPERLINKS}:not([rel~=nofollow i])"))


def _href(link: LexborNode) -> str:
    return link.attrs.sget("href") or link.attrs.sget("xlink:href")


def _referenced(nodes: list[LexborNode]) -> Iterator[str]:
    """Frames, embedded documents, the sources of quotations, and where a refresh leads."""
    inner_documents = []
    for node in nodes:
        attributes = node.attrs
        if node.tag == "noframes" or "srcdoc" in attributes:
            inner_documents.append(attributes.sget("srcdoc") or node.text())
        elif node.tag == "meta":
            header, value = attributes.sget("http-equiv"), attributes.sget("content")
            # An immediate one is a redirect.
            if header.strip().lower() == "refresh" and not refresh_target(value, 0):
                yield refresh_target(value)
        elif node.tag in ("embed", "object"):
            address = attributes.sget(_ADDRESS_ATTRIBUTES[node.tag])
            is_typed = attributes.sget("type") and may_be_page(node.attributes)
            yield address if is_typed or _NAMED_AS_PAGE.match(address) else ""
        else:
            yield attributes.sget(_ADDRESS_ATTRIBUTES.get(node.tag or "", "cite"))
    for html in inner_documents[:_MAX_INNER_DOCUMENTS]:
        yield from _followed(parse(html))


def read_images(tree: LexborHTMLParser, addresses: Addresses) -> list[str]:
    return _distinct(image_url(image, addresses) for image in tree.tags("img"))


def image_url(image: LexborNode, addresses: Addresses) -> str | None:
    """The real picture's address, even where a script would have loaded it."""
    attributes = image.attrs
    candidates = [attributes.sget(name) for name in (*_LAZY_SOURCES, "src")]
    candidates += [word.rstrip(",") for word in attributes.sget("srcset").split()[:1]]
    found = (addresses.absolute(source) for source in candidates if source.strip())
    return next((url for url in found if url and url.startswith("http")), None)


def _distinct(values: Iterable[str | None]) -> list[str]:
    return [value for value in dict.fromkeys(values) if value]
