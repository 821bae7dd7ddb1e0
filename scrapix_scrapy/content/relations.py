"""Which link relations name another page, in a `link` element or in HTTP's `Link` header."""

import re
from collections.abc import Iterator, Mapping

_Attributes = Mapping[str, str | None]

# The HTML standard's hyperlink types, then those of HTML 4, which manuals still use.
_TO_PAGES = frozenset(
    """author help license next prev privacy-policy terms-of-service
    appendix chapter contents copyright first glossary home index last previous section start
    subsection toc up""".split()  # noqa: SIM905
)
_PAGE_TYPES = ("", "text/html", "application/xhtml+xml")
_FEED_TYPES = ("application/rss+xml", "application/atom+xml")
_PARAMETER = re.compile(r"""\s*+;\s*+([\w*-]++)\s*+(?:=\s*+(?:"([^"]*+)"|([^;,\s]*+)))?""")
_LINK = re.compile(rf"<([^<>]*+)>((?:{_PARAMETER.pattern})*+)")


def relations_of(link: _Attributes) -> set[str]:
    return set((link.get("rel") or "").lower().split())


def may_be_page(link: _Attributes) -> bool:
    return _type_of(link) in _PAGE_TYPES


def names_page(link: _Attributes) -> bool:
    """A translation is another page. A copy for print, for phones or in another format is not."""
    relations = relations_of(link)
    if "alternate" in relations and "stylesheet" not in relations:
        return may_be_page(link) and not link.get("media")
    return not _TO_PAGES.isdisjoint(relations) and may_be_page(link)


def names_list_of_pages(link: _Attributes) -> bool:
    relations = relations_of(link)
    return "sitemap" in relations or ("alternate" in relations and _type_of(link) in _FEED_TYPES)


def links_in_header(value: str) -> Iterator[dict[str, str]]:
    """Each as the attributes of a `link` element. One with an `anchor` is about another page."""
    for link in _LINK.finditer(value):
        found = _PARAMETER.findall(link[2])
        attributes = {name.lower(): quoted or bare for name, quoted, bare in reversed(found)}
        if "anchor" not in attributes:
            yield attributes | {"href": link[1]}


def _type_of(link: _Attributes) -> str:
    return (link.get("type") or "").partition(";")[0].strip().lower()
