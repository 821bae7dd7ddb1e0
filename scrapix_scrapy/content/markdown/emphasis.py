"""Emphasis that a CommonMark parser reads as emphasis."""

from itertools import takewhile
from unicodedata import category

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.text import BLOCK_TAGS
from scrapix_scrapy.content.tree import ancestors, holds_blocks, retag

EMPHASIS = {"b": "strong", "strong": "strong", "i": "em", "em": "em", "var": "em", "dfn": "em"}
_WRITTEN_WITH_MARKS = frozenset(
    {"a", "code", "del", "img", "kbd", "s", "samp", "strike", "sub", "sup", "tt"}
)
_ENDS_A_RUN = _WRITTEN_WITH_MARKS | BLOCK_TAGS | {"br"}
_MAX_STEPS = 8


def simplify_emphasis(node: LexborNode) -> None:
    kind = EMPHASIS[node.tag or ""]
    if (
        holds_blocks(node)
        or any(EMPHASIS.get(parent.tag or "") == kind for parent in ancestors(node, 3))
        or not (_free_edge(node, at_end=True) and _free_edge(node, at_end=False))
    ):
        node.unwrap(delete_empty=True)
    elif node.tag in ("var", "dfn"):
        retag(node, kind)


def _free_edge(node: LexborNode, *, at_end: bool) -> bool:
    """Asterisks between punctuation inside and a letter outside are literal: `**Note:**text`.

    This moves the punctuation out. False where that cannot be done, as for code or a link.
    """
    if not _touches_a_word(node, at_end=at_end):
        return True
    inner = _descend(node, last=at_end)
    if inner is None or (text := inner.text_content) is None:
        return inner is None or inner.tag not in _WRITTEN_WITH_MARKS
    marks = "".join(takewhile(_is_punctuation, reversed(text) if at_end else text))
    if marks and at_end:
        inner.replace_with(text[: -len(marks)])
        node.insert_after(marks[::-1])
    elif marks:
        inner.replace_with(text[len(marks) :])
        node.insert_before(marks)
    return not marks or bool(node.text(strip=True))


def _touches_a_word(node: LexborNode, *, at_end: bool) -> bool:
    for _ in range(_MAX_STEPS):
        if beside := (node.next if at_end else node.prev):
            if beside.text_content is None and beside.tag not in EMPHASIS:
                beside = _descend(beside, last=not at_end) or beside
            text = beside.text_content or ""
            return (text[:1] if at_end else text[-1:]).isalnum()
        parent = node.parent
        if parent is None or parent.tag in _ENDS_A_RUN or parent.tag in EMPHASIS:
            break
        node = parent
    return False


def _descend(node: LexborNode | None, *, last: bool) -> LexborNode | None:
    """The text at one end of the node, or the element there that markdown writes with marks."""
    while node is not None and node.text_content is None and node.tag not in _ENDS_A_RUN:
        node = node.last_child if last else node.first_child
    return node


def _is_punctuation(character: str) -> bool:
    return category(character)[0] in "PS"
