"""Parsing HTML within limits, and small edits to the tree."""

import re
from collections import Counter
from itertools import islice

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from scrapix_scrapy.content.assembly import attach_shadow_roots, place_streamed_parts
from scrapix_scrapy.content.text import BLOCK_TAGS
from scrapix_scrapy.errors import PageRefusedError

HEADINGS = "h1, h2, h3, h4, h5, h6"
HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}

SOFT_HYPHEN = "\xad"
_SOFT_HYPHEN_REFERENCE = re.compile(r"&(?:shy|#0*173|#[xX]0*[aA][dD])")

MAX_NESTING = 10_000
_KEPT_OUTER_LEVELS = 96
_KEPT_INNER_LEVELS = 32
_TOO_DEEP = " > ".join("*" * (_KEPT_OUTER_LEVELS + _KEPT_INNER_LEVELS + 1)) + ":first-child"

_TAG = re.compile(
    r"(?:<span\b[^<>]*+>[^<]*+</span>[^<]*+)++"  # Highlighted code, skipped in one step.
    r"|<(?:(script|style)\b.*?(?:</\1|\Z)|!--.*?(?:-->|\Z)|(/?)([a-z][^\s<>/]*+)[^<>]*+>)",
    re.IGNORECASE | re.DOTALL,
)
_NEED_NO_END_TAG = frozenset(
    """a area base br col dd dt embed h1 h2 h3 h4 h5 h6 hr img input li link meta optgroup option p
    param path rp rt source tbody td th tr track wbr""".split()  # noqa: SIM905
)


def parse(html: str) -> LexborHTMLParser:
    """The page's tree, shallow enough for converters that recurse."""
    # No page is deeper than its number of opening tags.
    tags = html.count("<")
    if tags > MAX_NESTING and tags - html.count("</") > MAX_NESTING:
        _refuse_deep_nesting(html)
    tree = LexborHTMLParser(html.removeprefix("\ufeff"), options=LexborDocumentOptions.WO_EVENTS)
    if "<template" in html:
        attach_shadow_roots(tree)
    if 'id="S:' in html:
        place_streamed_parts(tree)
    if tree.body and tree.css_first(_TOO_DEEP):
        _flatten(tree.body)
    if tree.root and (SOFT_HYPHEN in html or _SOFT_HYPHEN_REFERENCE.search(html)):
        _remove_soft_hyphens(tree.root)
    return tree


def _remove_soft_hyphens(root: LexborNode) -> None:
    """They only say where a line may break, and a search would not find the word."""
    for node in list(root.traverse(include_text=True)):
        if SOFT_HYPHEN in (text := node.text_content or ""):
            node.replace_with(text.replace(SOFT_HYPHEN, ""))


def _refuse_deep_nesting(html: str) -> None:
    """Count before parsing: the HTML algorithm takes time in the square of the depth."""
    stack: list[str] = []
    open_count: Counter[str] = Counter()
    opened_at: dict[str, int] = {}
    for match in _TAG.finditer(html):
        closing, name = match[2], (match[3] or "").lower()
        if not name:
            continue
        if name in _NEED_NO_END_TAG:
            if not closing:
                opened_at[name] = len(stack)
            else:  # It closes whatever was left open inside it.
                depth = opened_at.pop(name, len(stack))
                while len(stack) > depth:
                    open_count[stack.pop()] -= 1
        elif not closing:
            stack.append(name)
            open_count[name] += 1
            if len(stack) > MAX_NESTING:
                raise PageRefusedError(f"elements are nested more than {MAX_NESTING:,} deep")
        elif open_count[name]:
            while (closed := stack.pop()) != name:
                open_count[closed] -= 1
            open_count[name] -= 1


def _flatten(body: LexborNode) -> None:
    """Unwrap the middle of each long chain, which keeps both the layout and the text's markup."""
    nodes = [node for node in body.traverse() if node.is_element_node]
    parents = [node.parent.mem_id if node.parent else 0 for node in nodes]
    depth: Counter[int] = Counter()
    height: Counter[int] = Counter()
    for node, parent in zip(nodes, parents, strict=True):
        depth[node.mem_id] = depth[parent] + 1
    for node, parent in zip(reversed(nodes), reversed(parents), strict=True):
        height[parent] = max(height[parent], height[node.mem_id] + 1)
    for node in nodes:
        if depth[node.mem_id] > _KEPT_OUTER_LEVELS and height[node.mem_id] >= _KEPT_INNER_LEVELS:
            if node.tag in BLOCK_TAGS:
                _break_line_around(node)
            node.unwrap()


def _break_line_around(node: LexborNode) -> None:
    if has_text(node.prev):
        node.insert_before(element(node, "br"), move=True)
    if has_text(node.next):
        node.insert_after(element(node, "br"), move=True)


def has_text(node: LexborNode | None) -> bool:
    """Whether there is any, without reading past the first."""
    if node is None:
        return False
    if (text := node.text_content) is not None:
        return bool(text.strip())
    return any((each.text_content or "").strip() for each in node.traverse(include_text=True))


def select(root: LexborNode | LexborHTMLParser, selectors: str) -> list[LexborNode]:
    """Each match once, in order. Plain `css` repeats a node for every selector that it matches."""
    return root.css(f":is({selectors})")


def classes(node: LexborNode) -> list[str]:
    return node.attrs.sget("class").split()


def ancestors(node: LexborNode, limit: int) -> list[LexborNode]:
    """The nearest enclosing elements, innermost first."""
    found: list[LexborNode] = []
    while len(found) < limit and (parent := node.parent) and parent.is_element_node:
        found.append(node := parent)
    return found


def element(beside: LexborNode, tag: str, *children: LexborNode | str) -> LexborNode:
    """A new element in the same document, with the children moved into it."""
    created = beside.parser.create_node(tag)
    for child in children:
        created.insert_child(child, move=True)
    return created


def children(node: LexborNode) -> list[LexborNode]:
    return list(node.iter(include_text=True))


def prepend(node: LexborNode, child: LexborNode | str) -> None:
    if first := node.first_child:
        first.insert_before(child, move=True)
    else:
        node.insert_child(child, move=True)


def set_children(node: LexborNode, *new: LexborNode | str) -> None:
    for child in children(node):
        child.decompose(recursive=False)
    for each in new:
        node.insert_child(each, move=True)


def retag(node: LexborNode, tag: str) -> LexborNode:
    """Put an element of another kind, with the same id and children, in the node's place."""
    replacement = element(node, tag, *children(node))
    if node.id:
        replacement.attrs["id"] = node.id
    node.replace_with(replacement, move=True)
    return replacement


def embolden(node: LexborNode) -> None:
    node.unwrap_tags(["strong", "b", "p", "div"])
    node.insert_child(element(node, "strong", *children(node)), move=True)


def label(beside: LexborNode, text: str) -> LexborNode:
    """A line in bold."""
    return element(beside, "p", element(beside, "strong", text))


def holds_blocks(node: LexborNode) -> bool:
    first = node.first_child
    if first is None or (first.is_text_node and first.next is None):
        return False
    return any(inner.tag in BLOCK_TAGS for inner in islice(node.traverse(), 1, None))


def join_lines(node: LexborNode) -> None:
    """Turn the blocks and line breaks inside the node into spaces."""
    for inner in list(node.traverse())[1:]:
        if inner.tag in BLOCK_TAGS or inner.tag == "br":
            inner.insert_before(" ")
            inner.insert_after(" ")
            inner.unwrap(delete_empty=True)
