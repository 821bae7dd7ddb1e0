"""The fragment that takes a browser to each heading, and to each term of a definition list."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, unquote

from selectolax.lexbor import LexborHTMLParser, LexborNode

from scrapix_scrapy.content.text import HEADING_TAGS
from scrapix_scrapy.content.tree import HEADINGS, has_text, select

_MAX_ANCHOR_LENGTH = 500
_MAX_STEPS_BACK = 12
_LAYOUT_ID = re.compile(
    r"[_-]*(app|root|next|nuxt|gatsby.*|docusaurus.*|svelte|page|wrap(per)?|container|layout"
    r"|(main|page|site|doc|docs)?[_-]?contents?|main|body|top|primary|article|yui-main|bd)",
    re.IGNORECASE,
)


def link_to(url: str, anchor: str | None) -> str:
    return url + "#" + quote(anchor, safe="!$&'*+,/:;=?@") if anchor else url


def find_anchors(tree: LexborHTMLParser) -> dict[int, str]:
    """By the heading's `mem_id`. Read before pruning, as a permalink mark may hold the id."""
    ids: dict[str, int] = {}
    link_names: dict[str, int] = {}
    headings, terms = [], []
    # One search: each takes time for every node, and highlighted code has thousands.
    for node in select(tree, f"[id], a[name], {HEADINGS}, dt"):
        if name := node.id:
            ids.setdefault(name, node.mem_id)
        if (tag := node.tag) == "a":
            link_names.setdefault(node.attrs.sget("name"), node.mem_id)
        elif tag in HEADING_TAGS:
            headings.append(node)
        elif tag == "dt":
            terms.append(node)
    # A browser goes to the first element with the id, and only then looks at names.
    targets = link_names | ids
    is_target = set(targets.values())

    def names(nodes: Iterable[LexborNode]) -> list[str]:
        return [
            name
            for node in nodes
            if node.mem_id in is_target
            for name in (node.id, node.attrs.sget("name"))
            if name and len(name) <= _MAX_ANCHOR_LENGTH and targets.get(name) == node.mem_id
        ]

    anchors = {}
    seen_title = False
    for heading in headings:
        found = names(heading.traverse())
        is_title = heading.tag == "h1" and not seen_title
        seen_title = seen_title or is_title
        if not is_title:
            before = (node for node in _before(heading) if node.mem_id in is_target)
            found += names(node for node in before if not _is_layout(node, heading))
        if found:
            anchors[heading.mem_id] = _preferred(heading, found)
    for term in terms:
        if found := names([term] if term.id else term.traverse()):
            anchors[term.mem_id] = found[0]
    return anchors


def _before(heading: LexborNode) -> Iterator[LexborNode]:
    """The empty markers ahead of a heading, and the wrappers that open with it."""
    node = heading
    for _ in range(_MAX_STEPS_BACK):
        if previous := node.prev:
            if has_text(previous):
                return
            node = previous
            if node.tag == "p":
                yield from node.iter()
        elif (parent := node.parent) and parent.tag not in ("main", "body", "html"):
            node = parent
        else:
            return
        yield node


def _is_layout(node: LexborNode, heading: LexborNode) -> bool:
    name = (node.id or "").lower() if node.tag != "section" else ""
    return bool(_LAYOUT_ID.fullmatch(name)) and name != heading.text(strip=True).lower()


def _preferred(heading: LexborNode, found: list[str]) -> str:
    """Of several, the one that the page's own permalink uses."""
    if len(found) > 1:
        for link in heading.css('a[href^="#"]'):
            if (name := unquote(link.attrs.sget("href")[1:])) in found[:_MAX_STEPS_BACK]:
                return name
    return found[0]
