"""A page's metadata: its title, meta tags and canonical address."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser, LexborNode

from scrapix_scrapy.urls.identity import resolve, with_encoded_query

_TAGS = """:is(meta, base, title, link, input):is(meta:not(noscript meta[http-equiv]), base[href],
    title:not(svg title), link[rel~=canonical i][href], input[type=password i])"""
_REFRESH = re.compile(
    r"""\s*(\d{1,9})(?:\.\d*)?[\s;,]+(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""",
    re.IGNORECASE | re.DOTALL,
)
_DIRECTIVE = re.compile(r"[\w-]+(?:\s*:\s*[^\s,;]+)?")
_PER_REQUEST = re.compile(
    r"csrf|xsrf|nonce|token|authenticity|request[-_]?id|trace[-_]?(id|parent|state)|sentry-trace"
    r"|^baggage$|session[-_]?id|visitor-|hmac|correlation[-_]?id|server[-_]?time|dd-trace"
)
_SHORT_NAMES = {
    **{f"og:{name}": name for name in ("title", "description", "image", "url", "type")},
    "og:site_name": "site_name",
    **{f"twitter:{name}": f"twitter_{name}" for name in ("title", "description", "image")},
}
_MAX_REFRESH_SECONDS = 100
"""As in Scrapy. A later refresh is apt to be the end of a session, and to log out."""
# Every section of a split page repeats its title and metadata, so both are bounded.
MAX_TITLE_LENGTH = 1000
MAX_META_LENGTH = 2000
MAX_METADATA_LENGTH = 16_000


@dataclass(frozen=True)
class Head:
    base: str = ""
    """What the page's relative addresses are resolved against."""
    asks_password: bool = False
    title: str = ""
    meta: dict[str, str] = field(default_factory=dict)
    """The first value of each meta tag, by lower-case name, less what changes on every request."""
    language: str = ""
    """As declared, such as `en-GB`."""
    canonical: str | None = None
    refresh: str | None = None
    robots: frozenset[str] = frozenset()

    @property
    def metadata(self) -> dict[str, str]:
        """The meta tags under the names that documents use. A plain tag wins over Open Graph's."""
        renamed = {_SHORT_NAMES.get(name, name): value for name, value in self.meta.items()}
        return renamed | {name: self.meta[name] for name in renamed if name in self.meta}


def read_head(tree: LexborHTMLParser, url: str, encoding: str = "utf-8") -> Head:
    # Sites put these tags anywhere, and one search of the tree is cheaper than five.
    found: defaultdict[str | None, list[LexborNode]] = defaultdict(list)
    for node in tree.css(_TAGS):
        found[node.tag].append(node)
    base = _address(found["base"], url, encoding) or url
    meta: dict[str, str] = {}
    headers: dict[str, str] = {}
    robots: set[str] = set()
    room = MAX_METADATA_LENGTH
    for tag in found["meta"]:
        attributes = tag.attributes
        value = (attributes.get("content") or "").strip()
        if header := attributes.get("http-equiv"):
            headers.setdefault(header.strip().lower(), value)
        for attribute in ("name", "property"):
            name = (attributes.get(attribute) or "").strip().lower()
            if name in ("robots", "scrapix"):
                robots.update("".join(word.split()) for word in _DIRECTIVE.findall(value.lower()))
            if name and value and name not in meta and not _PER_REQUEST.search(name):
                kept = " ".join(value.split())[:MAX_META_LENGTH]
                if len(name) + len(kept) <= room:
                    meta[name] = kept
                    room -= len(name) + len(kept)
    if "none" in robots:
        robots |= {"noindex", "nofollow"}
    title = " ".join(found["title"][0].text().split()) if found["title"] else ""
    return Head(
        base=base,
        asks_password=bool(found["input"]),
        title=title[:MAX_TITLE_LENGTH] or meta.get("og:title", ""),
        meta=meta,
        language=_html_language(tree) or headers.get("content-language", ""),
        canonical=_address(found["link"], base, encoding),
        refresh=_resolved(refresh_target(headers.get("refresh", ""), 0), base, encoding),
        robots=frozenset(robots),
    )


def _html_language(tree: LexborHTMLParser) -> str:
    attributes = tree.root.attributes if tree.root else {}
    return attributes.get("lang") or attributes.get("xml:lang") or ""


def _address(tags: list[LexborNode], base: str, encoding: str) -> str | None:
    return _resolved(tags[0].attrs.sget("href").strip(), base, encoding) if tags else None


def _resolved(href: str, base: str, encoding: str) -> str | None:
    return resolve(base, with_encoded_query(href, encoding)) if href else None


def refresh_target(value: str, max_seconds: int = _MAX_REFRESH_SECONDS) -> str:
    """Where a `Refresh` header or its meta tag leads, as it is written."""
    match = _REFRESH.match(value)
    is_soon = match and int(match[1]) <= max_seconds
    return "".join(match.groups("")[1:]).strip() if match and is_soon else ""
