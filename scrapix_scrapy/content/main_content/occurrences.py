"""What each region of a sample page is, given which of its text the other pages repeat."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from scrapix_scrapy.content.main_content.outline import Outline, Part
from scrapix_scrapy.content.main_content.words import Floats
from scrapix_scrapy.content.text import HEADING_TAGS

TEXT_BLOCKS = HEADING_TAGS | {"p", "pre", "ul", "ol", "dl", "blockquote"}
LANDMARKS = frozenset({"nav", "header", "footer", "aside"})
_LINK_WEIGHT = 0.2
_LABEL_BYTES = 80


class Kind(Enum):
    CONTENT = "the page's own text"
    SHARED = "repeated text or links, among the page's own text"
    AROUND = "repeated text or links, outside the page's own text"
    WIDGET = "a menu, pager or form at the edge of the page's own text"
    APPENDED = "comments or teasers, after the page's own text"


@dataclass(frozen=True)
class Occurrence:
    page: int
    part: Part
    kind: Kind
    size: float
    linked: float
    score: float
    """The scorer's, over all its text."""
    share: float
    """Of the page's own text."""
    is_main: bool
    """It holds most of the page's own text."""


class _Sums(NamedTuple):
    """Over some runs. In bytes, but for the last two."""

    size: float
    linked: float
    anchors: float
    repeated: float
    figures: float
    """Repeated but for its numbers, as a price or a date is."""
    prose: float
    """Neither repeated nor linked."""
    own: float
    """Not repeated, with links counting for little."""
    score: float
    titles: float
    headings: float


def occurrences_of(number: int, page: Outline, same: Floats, alike: Floats) -> list[Occurrence]:
    """`same` and `alike` mark the runs whose text, or whose wording, is repeated."""
    return _Page(page, same, alike).occurrences(number)


class _Page:
    def __init__(self, outline: Outline, same: Floats, alike: Floats) -> None:
        sizes, linked, own = outline.sizes, outline.linked, outline.sizes * (1 - alike)
        titles = outline.is_title * (1 - same)
        if not titles.any():  # With no heading, a page's first words of its own stand for one.
            titles[np.flatnonzero(own * (linked == 0))[:1]] = 1
        rows = (
            sizes,
            sizes * linked,
            sizes * linked * outline.is_anchor,
            sizes * alike,
            sizes * (alike - same) * (1 - linked),
            own * (1 - linked),
            own * (1 - (1 - _LINK_WEIGHT) * linked),
            sizes * outline.scores,
            titles,
            outline.is_heading,
        )
        self._running: Floats = np.cumsum(np.pad(rows, ((0, 0), (1, 0))), axis=1)
        self._parts, self._end = outline.parts, len(sizes)
        self._total = self._sum(0, self._end)
        self._sums = [self._sum(part.start, part.end) for part in self._parts]
        for part, its in zip(self._parts, self._sums, strict=True):
            if self._is_appended(part, its):
                own[part.start : part.end] = 0
        before = np.append(0, np.cumsum(own * (1 - (1 - _LINK_WEIGHT) * linked))).tolist()
        holders = [
            (part, its)
            for part, its in zip(self._parts, self._sums, strict=True)
            if before[part.end] - before[part.start] > 0.9 * before[-1]
            and part.tag not in TEXT_BLOCKS
        ]
        self._text = self._innermost([part for part, _ in holders])
        """The runs of the region that holds nearly all of the page's own text."""
        self._article = self._innermost(
            [it for it, its in holders if its.titles or not titles.any()]
        )
        """Those of the region that holds its title too."""

    def _sum(self, start: int, end: int) -> _Sums:
        return _Sums(*(self._running[:, end] - self._running[:, start]).tolist())

    def _innermost(self, nested: list[Part]) -> range:
        return range(nested[-1].start, nested[-1].end) if nested else range(self._end)

    def occurrences(self, number: int) -> list[Occurrence]:
        found = []
        for part, its in zip(self._parts, self._sums, strict=True):
            kind = self._kind(part, its)
            has_text = its.prose > _LABEL_BYTES or part.counts["link"] > 6
            score, share = its.score / its.size, its.own / max(self._total.own, 1)
            is_main = has_text and share > 0.5 and kind is not Kind.APPENDED
            found.append(
                Occurrence(number, part, kind, its.size, its.linked, score, share, is_main)
            )
        return found

    def _is_last(self, part: Part) -> bool:
        return self._sum(part.end, self._end).prose <= max(_LABEL_BYTES, 0.03 * self._total.prose)

    def _is_appended(self, part: Part, its: _Sums) -> bool:
        has_cards = part.counts["picture"] >= 2 and its.linked >= 0.2 * its.size
        if not (part.counts["reply"] or has_cards):
            return False
        return self._is_last(part) and self._sum(0, part.start).prose > _LABEL_BYTES

    def _kind(self, part: Part, its: _Sums) -> Kind:
        before, after = self._sum(0, part.start), self._sum(part.end, self._end)
        size, counts = its.size, part.counts
        if its.titles and not before.titles and (its.linked < size / 2 or not after.titles):
            return Kind.CONTENT
        if self._is_appended(part, its):
            return Kind.APPENDED
        # A menu may have the current page's name, unlinked.
        allowed = max(0.1 * size, _LABEL_BYTES if its.linked else 0)
        if its.prose > min(allowed, 0.8 * size) or counts["code"]:
            return Kind.CONTENT

        is_links, is_repeated = its.linked >= 0.3 * size, its.repeated >= 0.8 * size
        is_top = part.parent < 0 or self._sums[part.parent].size >= 0.98 * self._total.size
        is_last = self._is_last(part)
        is_block = part.tag in TEXT_BLOCKS
        is_banner = is_top and is_repeated and its.linked and not (before.own or before.titles)
        if not _is_within(part, self._article) or (is_banner and not is_block):
            return Kind.AROUND
        if not _is_within(part, self._text) and its.linked >= size / 2 and not is_block:
            return Kind.AROUND if not its.figures else Kind.SHARED
        if not (is_last or before.prose <= 2 * _LABEL_BYTES) or (its.figures and not is_top):
            return Kind.SHARED
        if before.titles and its.prose and not (is_last or is_top or its.anchors):
            return Kind.SHARED  # A byline.
        is_titled = part.follows_heading or its.headings
        is_widget = (
            part.tag in LANDMARKS
            or counts["form"]
            or (counts["pager"] and counts["link"] < 9)
            or (is_repeated and (is_top or (is_links and not is_titled)))
            or its.anchors >= 0.6 * size
            or (is_links and counts["link"] < 9 and not (is_titled and is_last))
        )
        return Kind.WIDGET if is_widget else Kind.SHARED


def _is_within(part: Part, runs: range) -> bool:
    return runs.start <= part.start and part.end <= runs.stop
