"""Where a page's links and images lead."""

from collections.abc import Iterable

from ada_url import join_url
from selectolax.lexbor import LexborHTMLParser, LexborNode

from scrapix_scrapy.urls.identity import resolve
from scrapix_scrapy.urls.rewrite import Rewriter

_LAZY_SOURCES = ("data-src", "data-lazy-src", "data-original")


class Addresses:
    """Resolves what one page refers to, and gives the public form of it."""

    def __init__(self, base: str, rewriter: Rewriter | None = None) -> None:
        self._base = base
        self._rewriter = rewriter or Rewriter()
        self._resolved: dict[str, str | None] = {}

    def fetchable(self, href: str) -> str | None:
        """The address to fetch, or None if it is not http(s)."""
        # Most links of a manual differ only by fragment, so drop that before the costly step.
        path, mark, _ = href.partition("#")
        if path not in self._resolved:
            self._resolved[path] = resolve(self._base, path + mark)
        return self._resolved[path]

    def with_route(self, href: str) -> str | None:
        return resolve(self._base, href, routes=True)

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


def read_links(
    tree: LexborHTMLParser, addresses: Addresses, *, nofollow: bool, routes: bool = False
) -> list[str]:
    """The distinct targets of `a[href]`, with or without those marked `rel=nofollow`."""
    selector = "a[href]" if nofollow else "a[href]:not([rel~=nofollow i])"
    target = addresses.with_route if routes else addresses.fetchable
    return _distinct(target(link.attrs.sget("href")) for link in tree.css(selector))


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
