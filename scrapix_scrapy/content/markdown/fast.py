"""The fast converter, which writes markdown in one walk of a simplified tree.

A library would parse the tree's HTML again, which takes longer than the walk.
"""

import re
from collections.abc import Callable
from functools import partial

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.markdown import syntax
from scrapix_scrapy.content.markdown.blocks import Blocks
from scrapix_scrapy.content.markdown.lines import Lines
from scrapix_scrapy.content.text import BLOCK_TAGS
from scrapix_scrapy.content.tree import HEADING_LEVELS

_PLAIN_ADDRESS = re.compile(r"[\w.+-]+@[a-z0-9]+(?:[.-][a-z0-9]+)*", re.ASCII)
_LIST_START = re.compile(r"[0-9]{1,8}")


def convert(root: LexborNode) -> str:
    return _Writer(root).markdown()


class _Writer:
    """Writes the children of the root, of a quote or of a list's item."""

    def __init__(self, root: LexborNode) -> None:
        self._blocks, self._lines = Blocks(), Lines()
        self._has_blocks = False
        """Other than lists."""
        self._open: list[str] = []
        """The marks of the enclosing inline elements, and an empty one for a heading or cell."""
        self._number: int | None = None
        """Of the next item, in an ordered list."""
        self._walk(root)
        self._end_paragraph()

    def markdown(self) -> str:
        return self._blocks.joined()

    def _walk(self, node: LexborNode) -> None:
        add_text, child = self._lines.add_text, node.first_child
        while child is not None:
            if (text := child.text_content) is not None:
                add_text(text)
            elif write := _INLINE.get(tag := child.tag):
                write(self, child)
            elif tag not in BLOCK_TAGS:
                self._walk(child)
            elif self._open:
                add_text(" ")
                self._walk(child)
                add_text(" ")
            else:
                self._has_blocks = self._has_blocks or tag not in ("ul", "ol", "li")
                self._end_paragraph()
                _BLOCKS.get(tag, _Writer._walk)(self, child)
                self._end_paragraph()
            child = child.next

    def _end_paragraph(self) -> None:
        if paragraph := self._lines.take_paragraph():
            self._blocks.add(paragraph)

    def _line_of(self, node: LexborNode) -> str:
        self._open.append("")
        self._walk(node)
        self._open.pop()
        return self._lines.take_line()

    def heading(self, node: LexborNode, level: int) -> None:
        if text := self._line_of(node):
            self._blocks.add(f"{'#' * level} {text}")

    def rule(self, _: LexborNode) -> None:
        self._blocks.add("---")

    def code_block(self, node: LexborNode) -> None:
        code = node.first_child
        name = code.attrs.sget("class") if code and code.tag == "code" else ""
        self._blocks.add(syntax.fenced(node.text(), name.removeprefix("language-")))

    def quote(self, node: LexborNode) -> None:
        if text := convert(node):
            self._blocks.add("\n".join(f"> {it}" if it else ">" for it in text.split("\n")))

    def table(self, node: LexborNode) -> None:
        rows = [
            [self._line_of(cell).replace("|", "\\|") for cell in row.iter()]
            for group in node.iter()
            for row in group.iter()
        ]
        rows.insert(1, ["---"] * len(rows[0]))
        lines = ("|" + "".join(f" {it} |" if it else " |" for it in row) for row in rows)
        self._blocks.add("\n".join(lines))

    def listing(self, node: LexborNode) -> None:
        start, outer = node.attrs.sget("start"), self._number
        first = int(start) if _LIST_START.fullmatch(start) else 1
        self._blocks.end_list()
        self._number = first if node.tag == "ol" else None
        self._walk(node)
        self._end_paragraph()
        self._blocks.end_list()
        self._number = outer

    def item(self, node: LexborNode) -> None:
        content = _Writer(node)
        self._blocks.add_item(content._blocks, self._number, is_loose=content._has_blocks)
        if self._number is not None:
            self._number += 1

    def marked(self, node: LexborNode, before: str, after: str) -> None:
        if before in self._open and before in ("*", "**", "~~", "["):
            self._walk(node)
            return
        opened = self._lines.open()
        self._open.append(before)
        self._walk(node)
        self._open.pop()
        self._lines.close(opened, before, after)

    def link(self, node: LexborNode) -> None:
        target = node.attrs.sget("href")
        first = node.first_child
        text = first and first.next is None and first.text_content
        is_address = text and target == f"mailto:{text}" and _PLAIN_ADDRESS.fullmatch(text)
        if (is_address or text == target) and "[" not in self._open:
            self._lines.add_markup(f"<{text}>")
        else:
            self.marked(node, "[", f"]({target})")

    def code(self, node: LexborNode) -> None:
        self._lines.add_code(node.text())

    def span(self, node: LexborNode) -> None:
        if "data-tex" in node.attrs and syntax.is_formula(tex := node.text()):
            self._lines.add_markup(syntax.inert_tex(tex))
        else:
            self._walk(node)

    def image(self, node: LexborNode) -> None:
        alt = syntax.escape(node.attrs.sget("alt"), runs_on=False)
        self._lines.add_markup(f"![{alt}]({node.attrs.sget('src')})")

    def checkbox(self, node: LexborNode) -> None:
        self._lines.add_markup("[x]" if "checked" in node.attrs else "[ ]")
        self._lines.add_text(" ")

    def line_break(self, _: LexborNode) -> None:
        self._lines.add_break()

    def quotation(self, node: LexborNode) -> None:
        self._lines.add_text('"')
        self._walk(node)
        self._lines.add_text('"')

    def control(self, node: LexborNode) -> None:
        self._lines.add_text(" ")
        self._walk(node)
        self._lines.add_text(" ")


_Write = Callable[[_Writer, LexborNode], None]
_MARKS = {
    **dict.fromkeys(("b", "strong"), ("**", "**")),
    **dict.fromkeys(("i", "em"), ("*", "*")),
    **dict.fromkeys(("del", "s", "strike"), ("~~", "~~")),
    **{tag: (f"<{tag}>", f"</{tag}>") for tag in ("sub", "sup")},
}
_INLINE: dict[str | None, _Write] = {
    **{tag: partial(_Writer.marked, before=a, after=b) for tag, (a, b) in _MARKS.items()},
    "a": _Writer.link,
    "br": _Writer.line_break,
    "button": _Writer.control,
    "code": _Writer.code,
    "img": _Writer.image,
    "input": _Writer.checkbox,
    "q": _Writer.quotation,
    "span": _Writer.span,
}
_BLOCKS: dict[str | None, _Write] = {
    **{tag: partial(_Writer.heading, level=level) for tag, level in HEADING_LEVELS.items()},
    "blockquote": _Writer.quote,
    "hr": _Writer.rule,
    "li": _Writer.item,
    "ol": _Writer.listing,
    "pre": _Writer.code_block,
    "table": _Writer.table,
    "ul": _Writer.listing,
}
