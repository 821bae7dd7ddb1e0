"""Restoring what the scorer trims only because a page is long, or is made of lists or cards."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from scrapix_scrapy.content.main_content.layout import Layout
from scrapix_scrapy.content.main_content.words import Floats

Kept = NDArray[np.bool_]

MAX_BYTES_TRIMMED = 3000
_MAX_BYTES_BETWEEN = 10_000
_MIN_ALIKE = 4
_FILL_FROM = 0.05


def complete(layout: Layout, kept: Kept, scores: Floats, sizes: Floats) -> None:
    """Adds to `kept`."""
    _restore_long_passages(layout, kept, sizes)
    _restore_cards(layout, kept, sizes)
    _restore_look_alikes(layout, kept, scores, sizes - [run.linked for run in layout.runs])


def _restore_long_passages(layout: Layout, kept: Kept, sizes: Floats) -> None:
    """The scorer may trim a byline or a call to action, but not pages of paragraphs."""
    siblings: defaultdict[int, list[int]] = defaultdict(list)
    for number, run in enumerate(layout.runs):
        if layout.tags[run.box] == "p":
            siblings[layout.parents[run.box]].append(number)
    for runs in siblings.values():
        if len(runs) > 1 and MAX_BYTES_TRIMMED < sizes[runs] @ ~kept[runs] < sizes[runs].sum() / 2:
            kept[runs] = True


def _restore_cards(layout: Layout, kept: Kept, sizes: Floats) -> None:
    """Siblings of one class and of like size are kept whole, if they hold most of what is kept."""
    kept_before, before = (np.append(0, np.cumsum(it)).tolist() for it in (kept * sizes, sizes))
    groups: defaultdict[tuple[int, str], list[slice]] = defaultdict(list)
    for box, (start, end) in enumerate(zip(layout.starts, layout.ends, strict=True)):
        if end - start > 1:
            groups[layout.parents[box], layout.names[box]].append(slice(start, end))
    for cards in groups.values():
        if len(cards) < _MIN_ALIKE:
            continue
        inside = sum(kept_before[card.stop] - kept_before[card.start] for card in cards)
        totals = sorted(before[card.stop] - before[card.start] for card in cards)
        is_even = totals[-1] <= 4 * totals[len(totals) // 2]
        if is_even and inside >= max(0.3 * sum(totals), kept_before[-1] / 2):
            for card in cards:
                kept[card] = True


def _restore_look_alikes(layout: Layout, kept: Kept, scores: Floats, unlinked: Floats) -> None:
    """Runs in the style of much of what is kept, and the uncertain ones between them."""
    names, was_kept = layout.names, kept.copy()
    styles: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for number, run in enumerate(layout.runs):
        styles[names[run.box], names[layout.parents[run.box]]].append(number)
    least = 0.3 * (unlinked @ was_kept)
    for runs in styles.values():
        if len(runs) < _MIN_ALIKE:
            continue
        inside, total = unlinked[runs] @ was_kept[runs], unlinked[runs].sum()
        if inside <= max(total / 5, least):
            continue
        between = slice(runs[0], layout.ends[layout.parents[layout.runs[runs[-1]].box]])
        uncertain = ~was_kept[between] & (scores[between] >= _FILL_FROM)
        if (
            total - inside > MAX_BYTES_TRIMMED / 2
            or unlinked[between] @ uncertain > _MAX_BYTES_BETWEEN
        ):
            kept[between] |= uncertain
            kept[runs] = True
