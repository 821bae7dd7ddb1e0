"""Label a page's runs of text by finding the reference text in them."""

from collections import defaultdict
from itertools import accumulate, chain

from wcxb import words

_SEED = 3
_MOST_PLACES = 20


def shares_in_reference(texts: list[str], reference: str) -> list[float]:
    """For each text, the share of its words that the reference holds.

    Each word of the reference is given out once, longest passage first, so a menu entry does
    not pass for the heading that has the same words.
    """
    runs = [words(text) for text in texts]
    page, wanted = list(chain.from_iterable(runs)), words(reference)
    found, taken = [False] * len(page), [False] * len(wanted)

    def take(at: int, source: int, length: int) -> None:
        for step in range(length):
            if not found[at + step] and not taken[source + step]:
                found[at + step] = taken[source + step] = True

    for length, at, source in sorted(_common_passages(page, wanted), key=lambda p: -p[0]):
        take(at, source, length)

    # Runs too short to seed a passage go to what is left over, those beside found text first.
    starts = [0, *accumulate(map(len, runs))]
    left_over = defaultdict(list)
    for source, word in enumerate(wanted):
        if not taken[source]:
            left_over[word].append(source)
    short = [(at, run) for at, run in zip(starts, runs, strict=False) if 0 < len(run) < _SEED]
    for at, run in sorted(short, key=lambda s: -sum(found[max(s[0] - 40, 0) : s[0] + 40])):
        for source in left_over[run[0]]:
            if wanted[source : source + len(run)] == run and not taken[source]:
                take(at, source, len(run))
                break
    return [
        sum(found[at : at + len(run)]) / max(len(run), 1)
        for at, run in zip(starts, runs, strict=False)
    ]


def _common_passages(page: list[str], wanted: list[str]) -> list[tuple[int, int, int]]:
    """The length of each, and where it starts in the page and in the reference."""
    places = defaultdict(list)
    for source in range(len(wanted) - _SEED + 1):
        places[tuple(wanted[source : source + _SEED])].append(source)
    passages = []
    for at in range(len(page) - _SEED + 1):
        for source in places.get(tuple(page[at : at + _SEED]), [])[:_MOST_PLACES]:
            if at and source and page[at - 1] == wanted[source - 1]:
                continue
            length, most = _SEED, min(len(page) - at, len(wanted) - source)
            while length < most and page[at + length] == wanted[source + length]:
                length += 1
            passages.append((length, at, source))
    return passages
