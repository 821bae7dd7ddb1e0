"""The top-level blocks of a markdown text, as a CommonMark parser finds them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

from scrapix_scrapy.content.split.sections import Heading

FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=[\w-]+:)(?:[^\n]*\n){1,200}?---[ \t]*(?:\n|\Z)")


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


@cache
def _parser(*, inline: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 140})
    parser.enable(["table", "strikethrough"])
    return parser if inline else parser.disable("inline")


def outline(markdown: str) -> Iterator[Block]:
    """Every line that is not blank lands in one block. A list gives a block for each item."""
    if front_matter := FRONT_MATTER.match(markdown):
        yield Block("paragraph", front_matter[0].strip())
        markdown = markdown[front_matter.end() :]
    lines = markdown.split("\n")
    tokens = _parser(inline=False).parse(markdown)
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
    parser = _parser(inline=True)
    tokens = parser.parseInline(markdown) if inline else parser.parse(markdown)
    text = " ".join(_text_of(token) for token in tokens)
    return " ".join(re.sub("</?su[bp]>", "", text).split())


def _text_of(token: Token) -> str:
    if token.type == "image":
        return ""
    if token.children:
        return "".join(map(_text_of, token.children))
    return " " if token.type.endswith("break") else token.content
