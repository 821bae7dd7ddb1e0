"""The fragment that takes a browser to each heading, and to each term of a definition list."""

import re
from collections.abc import Iterator
from urllib.parse import quote, unquote

from selectolax.lexbor import LexborHTMLParser, LexborNode

from scrapix_scrapy.content.tree import HEADINGS, has_text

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
    # A browser goes to the first element with the id, and only then looks at names.
    targets: dict[str, int] = {}
    for selector, attribute in (("[id]", "id"), ("a[name]", "name")):
        for node in tree.css(selector):
            targets.setdefault(node.attrs.sget(attribute), node.mem_id)

    def names(nodes: Iterator[LexborNode]) -> list[str]:
        return [
            name
            for node in nodes
            if node.is_element_node
            for name in (node.id, node.attrs.sget("name"))
            if name and len(name) <= _MAX_ANCHOR_LENGTH and targets.get(name) == node.mem_id
        ]

    anchors = {}
    seen_title = False
    for heading in tree.css(HEADINGS):
        found = names(heading.traverse())
        is_title = heading.tag == "h1" and not seen_title
        seen_title = seen_title or is_title
        if not is_title:
            found += names(node for node in _before(heading) if not _is_layout(node, heading))
        if found:
            anchors[heading.mem_id] = _preferred(heading, found)
    for term in tree.tags("dt"):
        if found := names(iter([term] if term.id else term.css("[id], a[name]"))):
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
    name = (node.id or "").lower() if node.is_element_node and node.tag != "section" else ""
    return bool(_LAYOUT_ID.fullmatch(name)) and name != heading.text(strip=True).lower()


def _preferred(heading: LexborNode, found: list[str]) -> str:
    """Of several, the one that the page's own permalink uses."""
    if len(found) > 1:
        for link in heading.css('a[href^="#"]'):
            if (name := unquote(link.attrs.sget("href")[1:])) in found[:_MAX_STEPS_BACK]:
                return name
    return found[0]
