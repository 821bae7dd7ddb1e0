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
        title = box.css_first(_TITLES)
        if title and title.mem_id != box.mem_id:
            text = text_of(title)
            if 0 < len(text) <= _MAX_TITLE_LENGTH:
                title.replace_with(label(title, text), move=True)
        box.insert_child(element(box, "blockquote", *children(box)), move=True)
