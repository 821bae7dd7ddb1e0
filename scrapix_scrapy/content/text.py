"""The plain text of a part of a page."""

from collections.abc import Container

from selectolax.lexbor import LexborNode

BLOCK_TAGS = frozenset(
    """address article aside blockquote body caption center dd details dialog dir div dl dt
    fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu
    nav ol option p pre section summary table tbody td tfoot th thead tr ul""".split()  # noqa: SIM905
)
HEADING_TAGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
MARK = "\ud800"
"""Half of a surrogate pair, which parsed text never holds."""
_SEPARATING_TAGS = BLOCK_TAGS | {"br", "button"}
_UNSHOWN_TAGS = frozenset({"script", "style"})


def text_of(node: LexborNode, mark_before: Container[int] = ()) -> str:
    """The text with single spaces: one at each block, cell and line break, none within a line.

    Before each block whose `mem_id` is in `mark_before` goes that number, between two MARKs.
    """
    if node.is_text_node:
        return " ".join((node.text_content or "").split())
    parts: list[str] = []
    # For each open element: its next sibling, and whether a space follows it.
    outside: list[tuple[LexborNode | None, bool]] = []
    current = node.first_child
    while current is not None or outside:
        if current is None:
            current, separates = outside.pop()
        elif (text := current.text_content) is not None:
            parts.append(text)
            current = current.next
            continue
        else:
            tag = current.tag
            separates = tag in _SEPARATING_TAGS
            if separates and mark_before and current.mem_id in mark_before:
                parts.append(f"{MARK}{current.mem_id}{MARK}")
            outside.append((current.next, separates))
            current = None if tag in _UNSHOWN_TAGS else current.first_child
        if separates:
            parts.append(" ")
    return " ".join("".join(parts).split())
