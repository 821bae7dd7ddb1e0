"""Scores every passage of some documents for a query. Both indexes rank their candidates so."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scrapix_scrapy.search.features import Features, keys_in
from scrapix_scrapy.search.names import name_keys
from scrapix_scrapy.search.query import Query, Term

Array = NDArray[Any]

CANDIDATES = 50
"""How many pages are ranked. Those after them keep the order in which the index found them."""

# What each kind of evidence adds to a passage's score, at most.
WEIGHTS = {
    "coverage": 2.0,
    "body": 1.0,
    "nearness": 0.6,
    "heading": 1.2,
    "page": 1.5,
    "title": 2.0,
    "about": 0.7,
    "link_text": 0.8,
    "links": 0.3,
    "links_to_place": 0.4,
    "identifier": 4.0,
    "name": 1.0,
}
_NEAR_WORDS = 4


class Score(NamedTuple):
    value: float
    passage: int
    """The best one."""
    coverage: float
    """The share of the query, by weight, that the document has."""
    is_defined: bool
    """The query is an identifier, and the passage defines it."""


class _Texts:
    """Where the terms are in a list of texts."""

    def __init__(self, keys: Iterable[bytes], lengths: Iterable[bytes], terms: list[Term]) -> None:
        all_keys, self.lengths = _joined(keys), _joined(lengths).astype(np.int64)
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


def rank(query: Query, documents: Sequence[Features]) -> list[Score]:
    """A score for each document, in their order."""
    weights = np.array([term.weight for term in query.terms], float)
    if not (documents and weights.sum()):
        return [Score(0, 0, 0, False)] * len(documents)
    weights /= weights.sum()
    all_of = Features(*zip(*documents, strict=True))  # type: ignore[arg-type]
    columns: Any = all_of
    bodies, headings, outer, titles, links = (
        _Texts(*pair, query.terms)
        for pair in (
            (columns.bodies, columns.body_lengths),
            (columns.headings, columns.heading_lengths),
            (columns.outer_headings, columns.outer_heading_lengths),
            (columns.titles, columns.title_lengths),
            (columns.links, columns.link_lengths),
        )
    )
    sizes = [len(keys_in(each.body_lengths)) for each in documents]
    page = np.repeat(np.arange(len(documents)), sizes)
    firsts = np.cumsum([0, *sizes[:-1]])
    places = _joined(columns.places).reshape(-1, 3)
    in_title = np.maximum(titles.present[:, 0::3], titles.present[:, 1::3])
    in_context = np.maximum(outer.present, in_title[:, page])
    present = np.maximum(bodies.present, 0.9 * in_context)
    page_counts, page_lengths = (
        np.add.reduceat(it, firsts, axis=-1) for it in (bodies.counts, bodies.lengths)
    )
    title_likeness = titles.likeness(weights).reshape(-1, 3)
    keywords = [
        row for row, term in enumerate(query.terms) if term.weight and not term.is_stop_word
    ]
    link_text, link_count, links_to_place = _votes(
        documents, links.likeness(weights), places[firsts, 0], places[:, 1]
    )
    name = _name_match(query, documents, places[:, 2])
    # A heading is read with those above it: "Examples" under "Sending email".
    in_heading = weights @ headings.present
    helped = weights @ np.maximum(headings.present, 0.6 * in_context * (in_heading > 0))
    evidence = {
        "coverage": (weights @ present) ** 2,
        "body": weights @ saturated(bodies.counts, bodies.lengths, 150, 1.2),
        "nearness": bodies.nearness(keywords),
        "heading": helped**1.5 * (0.4 + 0.6 * headings.precision),
        "page": (weights @ saturated(page_counts, page_lengths, 2000, 4))[page],
        "title": title_likeness[:, :2].max(axis=1)[page],
        "about": (weights @ titles.present[:, 2::3])[page],
        "link_text": link_text[page],
        "links": link_count[page],
        "links_to_place": links_to_place,
        "identifier" if query.is_identifier else "name": name,
    }
    scores = np.sum([WEIGHTS[kind] * amount for kind, amount in evidence.items()], axis=0)
    priors = np.frombuffer(b"".join(columns.priors), "<f4").reshape(-1, 3).astype(float)
    # Whoever types a number that a title has wants that release.
    numbers = [row for row, term in enumerate(query.terms) if term.text.isdigit()]
    priors[in_title[numbers].any(axis=0), 2] = 1
    coverage = weights @ np.maximum.reduceat(present, firsts, axis=1)
    best = [int(scores[at : at + size].argmax()) for at, size in zip(firsts, sizes, strict=True)]
    values = scores[firsts + best] * priors.prod(axis=1) * (coverage > 0)
    is_defined = (name[firsts + best] > 0) & query.is_identifier
    return list(map(Score, values.tolist(), best, coverage.tolist(), is_defined.tolist()))


def saturated(counts: Array, lengths: Array | int, usual_length: int, half: float) -> Array:
    """BM25's term frequency, from 0 to 1. It is 1/2 at `half` matches in a text of usual length."""
    result: Array = counts / (counts + half * (0.5 + 0.5 * lengths / usual_length))
    return result


def _joined(packed: Iterable[bytes]) -> Array:
    return keys_in(b"".join(packed))


def _name_match(query: Query, documents: Sequence[Features], is_entry: Array) -> Array:
    names = _joined(each.names for each in documents)
    owners = np.repeat(np.arange(len(is_entry)), _joined(each.name_lengths for each in documents))
    match = np.zeros(len(is_entry))
    if query.name:
        for key, worth in zip(name_keys(query.name), (0.55, 0.3, 0.15), strict=True):
            match[owners[names == key]] += worth
    matches: Array = match * np.where(is_entry, 1, 0.8)
    return matches


def _votes(
    documents: Sequence[Features], likeness: Array, pages: Array, places: Array
) -> tuple[Array, Array, Array]:
    """From the candidates' own links: for each page, those whose text is like the query, and all
    of them; for each passage, the former. A page that mentions a subject links to its home.
    """
    targets = _joined(each.link_targets for each in documents).reshape(-1, 2)
    sources = np.repeat(pages, [len(keys_in(each.link_lengths)) for each in documents])
    is_outward = targets[:, 0] != sources
    sources, targets, likeness = sources[is_outward], targets[is_outward], likeness[is_outward]

    def received(by: Array, leading_to: Array, worth: Array, half: float) -> Array:
        distinct, inverse = np.unique(by, return_inverse=True)
        at = np.minimum(distinct.searchsorted(leading_to), len(distinct) - 1)
        kept = np.flatnonzero((distinct[at] == leading_to) & (worth > 0))
        kept = kept[np.argsort(-worth[kept], kind="stable")]
        # A page has one vote for each target: its best link.
        kept = kept[np.unique(at[kept] << 32 | sources[kept], return_index=True)[1]]
        votes: Array = np.bincount(at[kept], worth[kept], len(distinct))[inverse]
        return votes / (votes + half)

    return (
        received(pages, targets[:, 0], likeness**2, 1.5),
        received(pages, targets[:, 0], np.ones(len(sources)), 8),
        received(places, targets[:, 1], likeness**2, 1.5),
    )
