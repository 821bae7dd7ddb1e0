"""Notes and warnings as block quotes that open with their title."""

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.text import text_of
from scrapix_scrapy.content.tree import children, element, label, select

_BOXES = """:is(div, aside, section):is(.admonition, .theme-admonition, .admonitionblock, .callout,
    .markdown-alert, .starlight-aside, .custom-block, .note, .tip, .warning, .caution,
    .important)"""
_TITLES = """:is(.admonition-title, [class*=admonitionHeading], .callout-title, .title,
    .markdown-alert-title, .starlight-aside__title, .custom-block-title):first-child"""
_MAX_TITLE_LENGTH = 200


def quote_admonitions(root: LexborNode) -> None:
    """A title that was a heading stops being one: the text after the box is not under it."""
    for box in reversed(select(root, _BOXES)):
        # Some sites call a whole article a note.
        if box.mem_id == root.mem_id or box.css_first("h1, h2:not(.title)"):
            continue
        _unwrap_icon_table(box)
        title = box.css_first(_TITLES)
        if title and title.mem_id != box.mem_id:
            text = text_of(title)
            if 0 < len(text) <= _MAX_TITLE_LENGTH:
                title.replace_with(label(title, text), move=True)
        box.insert_child(element(box, "blockquote", *children(box)), move=True)


def _unwrap_icon_table(box: LexborNode) -> None:
    """DocBook and AsciiDoc set an icon and a title beside the text, in a table."""
    table, *others = [node for node in box.iter() if node.is_element_node] or [box]
    if others or table.tag != "table":
        return
    rows = [row for group in table.iter() for row in group.iter()]
    cells = [cell for row in rows for cell in row.iter() if cell.is_element_node]
    if [cell.tag for cell in cells] not in (["td", "td"], ["td", "th", "td"]):
        return
    if not (icon := cells[0].css_first("img, i[title], .title")):
        return
    name = " ".join(filter(None, map(text_of, cells[:-1])))
    name = name or icon.attrs.sget("title") or icon.attrs.sget("alt").strip("[]")
    if name:
        table.insert_before(label(box, name), move=True)
    table.replace_with(element(box, "div", *children(cells[-1])), move=True)
