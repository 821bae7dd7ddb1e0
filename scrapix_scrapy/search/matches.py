"""Where a query's terms are in a list of texts."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scrapix_scrapy.search.features import keys_in
from scrapix_scrapy.search.query import Term

Array = NDArray[Any]

_NEAR_WORDS = 4


def joined(packed: Iterable[bytes]) -> Array:
    return keys_in(b"".join(packed))


def saturated(counts: Array, lengths: Array | int, usual_length: int, half: float) -> Array:
    """BM25's term frequency, from 0 to 1. It is 1/2 at `half` matches in a text of usual length."""
    result: Array = counts / (counts + half * (0.5 + 0.5 * lengths / usual_length))
    return result


class Matches:
    """`counts` and `present` have a row for each term and a column for each text."""

    def __init__(self, texts: list[tuple[bytes, bytes]], terms: list[Term]) -> None:
        all_keys = joined(keys for keys, _ in texts)
        self.lengths = joined(lengths for _, lengths in texts).astype(np.int64)
        # One pass over the keys leaves few enough to compare with each form.
        is_likely = np.zeros(1 << 16, bool)
        is_likely[[key & 0xFFFF for term in terms for key in term.forms]] = True
        likely = np.flatnonzero(is_likely.take(all_keys.view("<u2")[::2]))
        found, owners = all_keys[likely], self.lengths.cumsum().searchsorted(likely, "right")
        self.counts, self.present = np.zeros((2, len(terms), len(self.lengths)))
        self._positions = []
        is_matched = np.zeros(len(likely), bool)
        for row, term in enumerate(terms):
            strengths = np.zeros(len(likely))
            for key, strength in sorted(term.forms.items(), key=lambda form: form[1]):
                strengths[is_form := found == key] = strength
                self.present[row, owners[is_form]] = strength
            self.counts[row] = np.bincount(owners, strengths, len(self.lengths))
            self._positions.append((likely[has := strengths > 0], owners[has]))
            is_matched |= has
        width = 2 if any(term.is_unspaced for term in terms) else 1
        matched = width * np.bincount(owners[is_matched], minlength=len(self.lengths))
        self.precision = np.minimum(matched / np.maximum(self.lengths, 1), 1)
        self._reach = width * _NEAR_WORDS

    def likeness(self, weights: Array) -> Array:
        """1 for a text that has all of the query and nothing else."""
        likeness: Array = (weights @ self.present) ** 1.5 * (0.4 + 0.6 * self.precision)
        return likeness

    def nearness(self, rows: list[int]) -> Array:
        """How often these terms follow each other closely, from 0 to 1."""
        total = np.zeros(len(self.lengths))
        for (firsts, owners), (seconds, _) in pairwise(self._positions[row] for row in rows):
            if len(seconds):
                gaps = seconds[np.minimum(seconds.searchsorted(firsts), len(seconds) - 1)] - firsts
                is_near = (gaps >= 0) & (gaps <= self._reach)
                count = np.bincount(owners[is_near], minlength=len(total))
                total += count / (count + 0.5)
        return total / max(len(rows) - 1, 1)
