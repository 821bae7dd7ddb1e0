"""The text of a page that its main content leaves out."""

import re
from collections import Counter
from itertools import groupby

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.main_content.clutter import remove_never_shown
from scrapix_scrapy.content.normalise import normalise
from scrapix_scrapy.content.text import BLOCK_TAGS, MARK, text_of
from scrapix_scrapy.content.tree import parse

_WORD = re.compile(r"\w+")
_BOUNDARY = re.compile(rf"{MARK}\d+{MARK}")


def dropped_text(page_html: str, kept_html: str) -> list[str]:
    """Runs of what only the page has, in its order, with a line for each block."""
    tree = parse(page_html)
    normalise(tree)
    kept_body = parse(kept_html).body
    whole, kept = _blocks(tree.body), _blocks(kept_body)
    spare = Counter(map(_words, kept)) - Counter(map(_words, whole))
    # These lost a part, such as a button, and so match no block of the page.
    trimmed = [words for words in map(_words, reversed(kept)) if words in spare]
    unmatched, lines = Counter(map(_words, kept)), list[str]()
    # From the end, since a menu or a breadcrumb repeats a heading before it.
    for block in reversed(whole):
        words = _words(block)
        if unmatched[words]:
            unmatched[words] -= 1
            lines.append("")
        else:
            lines.append(block)
    lines.reverse()
    for at, line in enumerate(lines):
        if line and trimmed and (rest := _without(line, trimmed[-1])) is not None:
            lines[at] = rest
            trimmed.pop()
    return ["\n".join(run) for is_dropped, run in groupby(lines, bool) if is_dropped]


def _blocks(body: LexborNode | None) -> list[str]:
    if body is None:
        return []
    remove_never_shown(body)
    starts = {node.mem_id for node in body.css(",".join(BLOCK_TAGS))}
    return [
        block.strip() for block in _BOUNDARY.split(text_of(body, starts)) if _WORD.search(block)
    ]


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(text))


def _without(block: str, kept: tuple[str, ...]) -> str | None:
    """The block's other words, or None unless it has all those that are kept, in order."""
    at, rest = 0, []
    for word in _words(block):
        if at < len(kept) and word == kept[at]:
            at += 1
        else:
            rest.append(word)
    return " ".join(rest) if at == len(kept) else None
