"""The fitted scorer: weights for words, then rounds of boosted trees that each see the last."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scrapix_scrapy.content.main_content.evidence import Evidence
from scrapix_scrapy.content.main_content.words import Floats, translated_buckets

LEAVES = 16
_RUNS_AT_ONCE = 256


@dataclass(frozen=True)
class Forest:
    """Trees of 16 leaves, evaluated with no branches.

    The first three arrays are indexed by split and tree. A split that sends a run to its right
    rules out the leaves on its left, which are the bits of its mask. The first leaf that no split
    rules out is the one that the run reaches.
    """

    rows: NDArray[np.uint16]
    thresholds: NDArray[np.float32]
    masks: NDArray[np.uint16]
    leaves: NDArray[np.float32]

    def probabilities(self, table: Floats) -> Floats:
        first_leaves = np.arange(len(self.leaves))[:, None] * LEAVES
        totals = []
        for start in range(0, table.shape[1], _RUNS_AT_ONCE):
            columns = np.ascontiguousarray(table[:, start : start + _RUNS_AT_ONCE])
            goes_right = columns.take(self.rows, axis=0) > self.thresholds[..., None]
            ruled_out = np.bitwise_or.reduce(goes_right * self.masks[..., None], axis=0)
            leaf = np.bitwise_count(ruled_out & ~(ruled_out + 1))
            totals.append(self.leaves.take(first_leaves + leaf).sum(axis=0))
        return _logistic(np.concatenate(totals))


@dataclass(frozen=True)
class Model:
    word_weights: Floats
    """A row of weights for each of `Evidence.marks`."""
    forests: tuple[Forest, ...]

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Model":
        parts = (arrays[name] for name in ("rows", "thresholds", "masks", "leaves"))
        weights, (foreign, english) = np.array(arrays["words"]), translated_buckets()
        weights[:, foreign] = np.where(
            weights[:, foreign], weights[:, foreign], weights[:, english]
        )
        return cls(weights, tuple(Forest(*forest) for forest in zip(*parts, strict=True)))

    def probabilities(self, evidence: Evidence) -> Floats:
        """For each run, the chance that it is main content."""
        table, scores = first_table(evidence, self.word_weights)
        for forest in self.forests:
            scores = forest.probabilities(np.concatenate((table, evidence.context(scores))))
        return scores


def first_table(evidence: Evidence, word_weights: Floats) -> tuple[Floats, Floats]:
    """The rows that every forest reads, and the scores from word weights only."""
    sums = [
        marks.total(weights[marks.words].astype(float), evidence.count)
        for marks, weights in zip(evidence.marks, word_weights, strict=True)
    ]
    sums[2] = sums[2] * text_scale(evidence)
    rows = np.array([*sums, sums[2][evidence.headings]], np.float32)
    return np.concatenate((evidence.fixed, rows)), _logistic(np.sum(sums, axis=0))


def text_scale(evidence: Evidence) -> Floats:
    """Each word counts for less in a longer run."""
    counts = np.bincount(evidence.marks[2].starts, minlength=evidence.count)
    return 2 / np.sqrt(counts + 1)


@cache
def shipped_model() -> Model:
    with files(__package__).joinpath("weights.npz").open("rb") as file, np.load(file) as arrays:
        return Model.from_arrays(arrays)


def _logistic(values: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(values / 2)
