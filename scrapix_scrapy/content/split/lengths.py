"""Cutting text to length, so that Meilisearch indexes all of it."""

import re
from collections.abc import Iterator

from scrapix_scrapy.content.documents import Document

MAX_BLOCK_LENGTH = 10_000

# Meilisearch ignores what lies past 65,535 positions in one attribute. A word takes one position
# and a sentence break eight.
_MAX_POSITIONS = 60_000
_STEP = 1000
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[0-9]+|[^\x00-\x7f]")
_SENTENCE_BREAK = re.compile(r"[.,](?!\w)|[!;?(){}\[\]|]|[^\w\x00-\x7f]")
_BREAKS = ("\n", ". ", "。", " ", "|")


def cut(text: str, limit: int) -> Iterator[str]:
    """Pieces that join up to the text, ending at a line, a sentence or a word where they can."""
    start = 0
    while len(text) - start > limit:
        end = start + limit
        for mark in _BREAKS:
            earliest = start + 1 if mark == " " else start + limit // 2
            if (found := text.rfind(mark, earliest, end)) >= 0:
                end = found + len(mark)
                break
        yield text[start:end]
        start = end
    yield text[start:]


def block_texts(text: str) -> list[str]:
    return [piece for part in cut(text, MAX_BLOCK_LENGTH) if (piece := part.strip())]


def _surely_fits(text: str) -> bool:
    """A quick bound: a word takes two characters or more, and any sign may end a sentence."""
    data = text.encode()
    signs = 2 * len(data) - len(data.translate(None, b".,!;?(){}[]|")) - len(text)
    return len(text) // 2 + 8 * signs <= _MAX_POSITIONS


def content_fields(content: str) -> Document:
    """`content` whole, and what Meilisearch would not index of it again, in parts that fit."""
    if _surely_fits(content):
        return {"content": content}
    parts: list[list[str]] = [[]]
    positions = 0
    for step in cut(content, _STEP):
        cost = len(_WORD.findall(step)) + 7 * len(_SENTENCE_BREAK.findall(step))
        if (positions := positions + cost) > _MAX_POSITIONS:
            parts.append([])
            positions = cost
        parts[-1].append(step)
    overflow = {str(number): "".join(part).strip() for number, part in enumerate(parts[1:], 2)}
    return {"content": content} | ({"content_overflow": overflow} if overflow else {})
