"""The markdown that files are converted to."""

import re
from collections.abc import Iterator

from scrapix_scrapy.content.markdown.syntax import escape
from scrapix_scrapy.content.split.outline import Block, outline, plain_text

_CODE_OR_ESCAPE = r"(`[^`\n]{1,500}`|\\.)"
_UNDERLINE = re.compile(rf'{_CODE_OR_ESCAPE}|</?u>|<a id="[^"<>]*"></a>')
_TAG_START = re.compile(rf"{_CODE_OR_ESCAPE}|<(?!/?su[bp]>|br>|https?:)(?=[A-Za-z/!?])")
_UNSAFE_LINK = re.compile(r"\](?=\(\s*<?(?:javascript|vbscript|data|file):)", re.IGNORECASE)
_INLINE_SYNTAX = re.compile(r"[\\*_`\[<&~]")
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_LONG_TABLE = re.compile(r"(?:\A|(?<=\n\n))(\|.*\n\|[ :|-]+(?:\n\|.*){100,}+)")


def blocks_in(markdown: str) -> Iterator[Block]:
    """As `outline` finds them, but for long tables: it would spend a kilobyte on each cell."""
    for number, part in enumerate(_LONG_TABLE.split(markdown)):
        yield from [Block("table", part)] if number % 2 else outline(part)


def paragraphs(text: str) -> str:
    """Plain text, such as OCR gives, as markdown."""
    parts = (" ".join(part.split()) for part in re.split(r"\n\s*\n", text))
    return "\n\n".join(escape(part, runs_on=False) for part in parts if part)


def inert(markdown: str) -> str:
    """Escape text of the file that would be read as HTML, or as a link to a script."""
    markdown = _UNDERLINE.sub(lambda found: found[1] or "", markdown)
    markdown = _UNSAFE_LINK.sub(r"]\\", markdown)
    return _TAG_START.sub(lambda found: found[1] or r"\<", markdown)


def block_text(block: Block) -> str:
    """Its plain text. A table has a line for each row."""
    markdown = block.markdown.replace("<br>", " ")
    if block.kind != "table":
        return plain_text(markdown)
    header, _, *rows = _CELL_EDGE.sub(" ", markdown).split("\n")
    # Few rows of a spreadsheet hold any markup, and parsing them all would take most of the time.
    return "\n".join(
        plain_text(row, inline=True) if _INLINE_SYNTAX.search(row) else row
        for row in (header, *rows)
    )
