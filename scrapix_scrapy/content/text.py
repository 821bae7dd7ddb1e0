"""The plain text of a part of a page."""

from selectolax.lexbor import LexborNode

BLOCK_TAGS = frozenset(
    """address article aside blockquote body caption center dd details dialog dir div dl dt
    fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu
    nav ol option p pre section summary table tbody td tfoot th thead tr ul""".split()  # noqa: SIM905
)
HEADING_TAGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_SEPARATING_TAGS = BLOCK_TAGS | {"br"}


def text_of(node: LexborNode) -> str:
    """The text with single spaces: one at each block, cell and line break, none within a line."""
    parts: list[str] = []
    pending: list[LexborNode | None] = [node]
    while pending:
        current = pending.pop()
        if current is None:
            parts.append(" ")
        elif current.is_text_node:
            parts.append(current.text_content or "")
        else:
            if current.tag in _SEPARATING_TAGS:
                parts.append(" ")
                pending.append(None)
            pending.extend(reversed(list(current.iter(include_text=True))))
    return " ".join("".join(parts).split())
