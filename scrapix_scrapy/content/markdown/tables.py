"""Tables as rectangles of one-line cells, or as a run of blocks where they cannot be."""

from dataclasses import dataclass

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.text import text_of
from scrapix_scrapy.content.tree import children, element, has_text, join_lines, label

_GROUP_ORDER = {"thead": 0, "tbody": 1, "tfoot": 2}
_MAX_COLUMN_SPAN = 1000  # As in the HTML standard.
_MAX_GROWTH = 20  # Spans and short rows may multiply the number of cells by this much.
_MAX_REPEATED_HTML = 1000
_MAX_LABEL_LENGTH = 80


@dataclass(frozen=True, slots=True)
class _Slot:
    cell: LexborNode
    from_above: bool


_Grid = list[dict[int, _Slot]]


def simplify_table(table: LexborNode) -> None:
    """Inner tables must be simplified first."""
    groups = sorted(table.iter(), key=lambda group: _GROUP_ORDER.get(group.tag or "", 1))
    row_groups = [
        [_cells(row) for row in group.iter() if row.tag == "tr"]
        for group in groups
        if group.tag in _GROUP_ORDER
    ]
    rows = [row for group in row_groups for row in group if row]
    for caption in [group for group in groups if group.tag == "caption"]:
        table.insert_before(caption, move=True)
    if not rows:
        table.unwrap(delete_empty=True)
        return
    grid = None if _is_layout(table, rows) else _grid(row_groups)
    replacement = _rectangle(table, grid) if grid else _blocks(table, rows)
    table.replace_with(replacement, move=True)


def _cells(row: LexborNode) -> list[LexborNode]:
    return [cell for cell in row.iter() if cell.tag in ("td", "th")]


def _is_layout(table: LexborNode, rows: list[list[LexborNode]]) -> bool:
    if table.attrs.sget("role") in ("presentation", "none"):
        return True
    one_column = all(len(row) == 1 for row in rows)
    if one_column and rows[0][0].tag != "th":
        return True
    for node in table.css("table, h1, h2, pre")[1:]:
        if node.tag != "pre" or one_column or "\n" in node.text().strip():
            return True
    return False


def _grid(row_groups: list[list[list[LexborNode]]]) -> _Grid | None:
    """The cell that starts in each column of each row, or None if that would be mostly gaps."""
    budget = _MAX_GROWTH * sum(len(row) for rows in row_groups for row in rows)
    grid: _Grid = []
    slot_count = 0
    for rows in row_groups:
        row_spans: dict[int, tuple[LexborNode, int, int]] = {}  # column: cell, width, last row
        for number, cells in enumerate(rows):
            row_spans = {column: span for column, span in row_spans.items() if span[2] >= number}
            slots = {column: _Slot(span[0], True) for column, span in row_spans.items()}
            column = 0
            for cell in cells:
                while column in row_spans:
                    column += row_spans[column][1]
                slots[column] = _Slot(cell, False)
                width = min(_span(cell, "colspan") or 1, _MAX_COLUMN_SPAN)
                if (height := _span(cell, "rowspan")) != 1:
                    row_spans[column] = (cell, width, number + height - 1 if height else len(rows))
                column += width
            if (slot_count := slot_count + len(slots)) > budget:
                return None
            if cells:
                grid.append(slots)
    columns = {column for slots in grid for column in slots}
    return grid if len(columns) * len(grid) <= budget else None


def _span(cell: LexborNode, name: str) -> int:
    written = cell.attrs.sget(name).strip()
    return int(written[:9]) if written.isascii() and written.isdigit() else 1


def _rectangle(table: LexborNode, grid: _Grid) -> LexborNode:
    """A cell that spans rows is repeated in each, so that every row is complete by itself."""
    columns = sorted({column for slots in grid for column in slots})
    body = element(table, "tbody")
    repeatable: dict[int, bool] = {}
    for slots in grid:
        row = element(table, "tr")
        for column in columns:
            slot = slots.get(column)
            if slot and not slot.from_above:
                join_lines(slot.cell)
                row.insert_child(slot.cell, move=True)
                continue
            if slot and slot.cell.mem_id not in repeatable:
                repeatable[slot.cell.mem_id] = len(slot.cell.html or "") <= _MAX_REPEATED_HTML
            repeated = slot and repeatable[slot.cell.mem_id]
            row.insert_child(slot.cell if slot and repeated else element(table, "td"))
        body.insert_child(row, move=True)
    rectangle = element(table, "table", body)
    if class_names := table.attrs.sget("class"):
        rectangle.attrs["class"] = class_names
    return rectangle


def _blocks(table: LexborNode, rows: list[list[LexborNode]]) -> LexborNode:
    """Each cell as a block, under its column's name where the table has a plain header."""
    header = rows[0]
    names = [text_of(cell) for cell in header] if all(cell.tag == "th" for cell in header) else []
    named = (
        len(names) > 1
        and len(rows) > 1
        and all(len(row) == len(names) for row in rows)
        and all(len(name) <= _MAX_LABEL_LENGTH for name in names)
    )
    blocks = element(table, "div")
    for row in rows[1:] if named else rows:
        for column, cell in enumerate(row):
            if named and names[column] and has_text(cell):
                blocks.insert_child(label(table, names[column]), move=True)
            blocks.insert_child(element(table, "div", *children(cell)), move=True)
    return blocks
