"""The top-level blocks of a markdown text, as a CommonMark parser finds them."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, table
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from scrapix_scrapy.content.split.lengths import cut
from scrapix_scrapy.content.split.sections import Heading

FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=[\w-]+:)(?:[^\n]*\n){1,200}?---[ \t]*(?:\n|\Z)")
_MAX_LAZY_LINE = 32
_TOKENS_PER_CHARACTER = 4
_MAX_COLUMNS = 2000
_MAX_INLINE_LENGTH = 20_000
"""A longer paragraph is read in pieces, as the parser copies all the rest at some signs."""


@dataclass(frozen=True, slots=True)
class Block:
    kind: str
    """The parser's name for it, such as `fence`, `table` or `list_item`."""
    markdown: str
    gap: str = "\n\n"
    """What separates it from the block before."""
    heading: Heading | None = None
    page: int | None = None
    """Its page in a PDF file."""


class _Tokens(list[Token]):
    """Keeps none below a level, as holding every cell of a large table slows the parser down."""

    def __init__(self, deepest: float) -> None:
        self._deepest, self.made = deepest, 0

    def append(self, token: Token) -> None:
        self.made += 1
        if token.level <= self._deepest:
            super().append(token)


def _block_tokens(
    markdown: str, definitions: dict[str, Any], deepest: float = math.inf
) -> list[Token]:
    state = StateCore(markdown, _block_parser(), definitions)
    state.tokens = _Tokens(deepest)
    state.md.core.process(state)
    return state.tokens


@cache
def _block_parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 140})
    # Both quotes and tables ask the rules of this chain whether a line ends them.
    for rule in (_is_late_lazy_line, _is_row_of_sparse_table):
        parser.block.ruler.before("paragraph", rule.__name__, rule, {"alt": ["blockquote"]})
    parser.block.ruler.at("table", _table_of_bounded_width, {"alt": ["paragraph", "reference"]})
    return parser.enable("table").disable("inline")


@cache
def _inline_parser() -> MarkdownIt:
    """Each open bracket costs as much as the nesting that is allowed."""
    return MarkdownIt("commonmark", {"html": False, "maxNesting": 20}).enable("strikethrough")


def _is_late_lazy_line(state: StateBlock, line: int, _end: int, is_asking: bool) -> bool:
    """Far into a quote, a line with no `>` ends it.

    The parser reads ahead over all such lines, and does so again for each quote among them.
    """
    return is_asking and state.parentType == "blockquote" and line - state.line > _MAX_LAZY_LINE


def _table_of_bounded_width(state: StateBlock, line: int, end: int, is_asking: bool) -> bool:
    """A wider one is a paragraph, as each of its cells would take far more memory than its text."""
    columns = state.src.count("|", state.bMarks[line], state.eMarks[line])
    return columns <= _MAX_COLUMNS and table(state, line, end, is_asking)


def _is_row_of_sparse_table(state: StateBlock, line: int, _end: int, is_asking: bool) -> bool:
    """The parser fills short rows up with empty cells, which may far outnumber the characters."""
    assert isinstance(state.tokens, _Tokens)
    most_tokens = _TOKENS_PER_CHARACTER * state.bMarks[line] + 1000
    return is_asking and state.parentType == "table" and state.tokens.made > most_tokens


def outline(markdown: str) -> Iterator[Block]:
    """Every line that is not blank lands in one block. A list gives a block for each item."""
    if front_matter := FRONT_MATTER.match(markdown):
        yield Block("paragraph", front_matter[0].strip())
        markdown = markdown[front_matter.end() :]
    lines = markdown.split("\n")
    tokens = _block_tokens(markdown, {}, deepest=1)
    done = 0
    for index, token in enumerate(tokens):
        kind = token.type.removesuffix("_open")
        if not token.map or kind.endswith("_list") or token.level != (kind == "list_item"):
            continue
        start, end = token.map
        # Link definitions make no token.
        if skipped := "\n".join(lines[done:start]).strip():
            yield Block("paragraph", skipped)
        heading = None
        if kind == "heading" and (text := plain_text(tokens[index + 1].content, inline=True)):
            heading = Heading(int(token.tag[1]), text)
        gap = "\n" if start and lines[start - 1].strip() else "\n\n"
        yield Block(kind, "\n".join(lines[start:end]).rstrip(), gap, heading)
        done = end
    if skipped := "\n".join(lines[done:]).strip():
        yield Block("paragraph", skipped)


def plain_text(markdown: str, *, inline: bool = False) -> str:
    definitions: dict[str, Any] = {}
    if inline:
        text = _inline_text(markdown, definitions)
    else:
        text = " ".join(
            _inline_text(token.content, definitions) if token.type == "inline" else token.content
            for token in _block_tokens(markdown, definitions)
        )
    return " ".join(re.sub("</?su[bp]>", "", text).split())


def _inline_text(markdown: str, definitions: dict[str, Any]) -> str:
    return "".join(
        _text_of(token)
        for piece in cut(markdown, _MAX_INLINE_LENGTH)
        for token in _inline_parser().parseInline(piece, definitions)
    )


def _text_of(token: Token) -> str:
    if token.type == "image":
        return ""
    if token.children:
        return "".join(map(_text_of, token.children))
    return " " if token.type.endswith("break") else token.content
