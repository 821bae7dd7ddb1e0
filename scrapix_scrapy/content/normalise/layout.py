"""Blocks and tables that only a style sheet or a role makes so, as the elements that they mean."""

import re

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.tree import classes, element, holds_blocks, retag, select

STYLED = """span:is([data-as], [style*=block], .section-header),
    div:is(.summary-table, [role=table], [role=grid])"""

_DISPLAY_BLOCK = re.compile(r"display\s*:\s*block", re.IGNORECASE)
_CELL_TAGS = {"columnheader": "th", "rowheader": "th", "cell": "td", "gridcell": "td"}


def restore_layout(styled: list[LexborNode]) -> None:
    for node in reversed(styled):
        if node.tag == "span":
            if _is_block(node):
                retag(node, "div" if holds_blocks(node) else "p")
        elif rows := (_rows_by_role(node) if "role" in node.attrs else _javadoc_rows(node)):
            body = element(node, "tbody")
            for cells in rows:
                row = element(node, "tr", *(retag(cell, tag) for cell, tag in cells))
                body.insert_child(row, move=True)
            # What was in no cell, such as a caption, stays above the table.
            node.insert_child(element(node, "table", body), move=True)


def _is_block(span: LexborNode) -> bool:
    attributes = span.attrs
    if "hidden" in attributes or "none" in attributes.sget("style"):
        return False
    return (
        attributes.sget("data-as") in ("p", "div")
        or bool(_DISPLAY_BLOCK.search(attributes.sget("style")))
        or "section-header" in classes(span)  # rustdoc's fields.
    )


_Rows = list[list[tuple[LexborNode, str]]]


def _rows_by_role(table: LexborNode) -> _Rows:
    rows = [
        [(cell, tag) for cell in row.iter() if (tag := _CELL_TAGS.get(cell.attrs.sget("role")))]
        for row in select(table, "div[role=row]:not([hidden])")
    ]
    return [row for row in rows if row]


def _javadoc_rows(grid: LexborNode) -> _Rows:
    """Its cells are one flat run, which opens with the headers."""
    cells = [(cell, "th" if "table-header" in classes(cell) else "td") for cell in grid.iter()]
    cells = [(cell, tag) for cell, tag in cells if cell.is_element_node]
    width = sum(tag == "th" for _, tag in cells)
    return [cells[at : at + width] for at in range(0, len(cells), width)] if width else []
