"""Joining chunks that are too short to stand alone to their neighbours."""

from dataclasses import dataclass
from itertools import zip_longest

from scrapix_scrapy.content.split.outline import Block
from scrapix_scrapy.content.split.sections import Heading


@dataclass(frozen=True)
class Piece:
    """All of a section, or as much of it as fits in a chunk."""

    path: tuple[Heading, ...]
    blocks: list[Block]
    length: int


def merged(pieces: list[Piece], least: int, most: int) -> list[list[Piece]]:
    """Only neighbours decide what joins, so an edit changes no chunk far from it."""

    def fit(first: list[Piece], second: list[Piece]) -> bool:
        is_same_page = first[0].blocks[0].page == second[0].blocks[0].page
        titles = {it.path[0] for it in (first[-1], second[0]) if it.path and it.path[0].level == 1}
        return is_same_page and len(titles) < 2 and _length(first + second) <= most

    runs: list[list[Piece]] = []
    for piece in pieces:
        if runs and max(_length(runs[-1]), piece.length) < least and fit(runs[-1], [piece]):
            runs[-1].append(piece)
        else:
            runs.append([piece])

    chunks: list[list[Piece]] = []
    waiting: list[Piece] = []
    for own, following in zip_longest(runs, runs[1:]):
        run, waiting = waiting + own, []
        is_short = _length(run) < least
        may_go_on = is_short and following is not None and fit(run, following)
        may_go_back = is_short and bool(chunks) and fit(chunks[-1], run)
        # An introduction stays with its first subsection.
        if may_go_on and (not may_go_back or len(following[0].path) > len(run[0].path)):
            waiting = run
        elif may_go_back:
            chunks[-1] += run
        else:
            chunks.append(run)
    return chunks


def _length(pieces: list[Piece]) -> int:
    return sum(piece.length + 2 for piece in pieces) - 2
