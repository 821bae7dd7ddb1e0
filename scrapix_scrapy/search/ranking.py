"""Scores every passage of some documents for a query. Both indexes rank their candidates so."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scrapix_scrapy.search.features import RankingFeatures, keys_in
from scrapix_scrapy.search.matches import Array, Matches, joined, saturated
from scrapix_scrapy.search.names import name_keys
from scrapix_scrapy.search.query import Query

CANDIDATES = 50
"""How many pages are ranked. Those after them keep the order in which the index found them."""

# What each kind of evidence adds to a passage's score, at most.
WEIGHTS = {
    "coverage": 0.8,
    "body": 1.0,
    "nearness": 0.6,
    "heading": 1.2,
    "page": 2.5,
    "title": 2.3,
    "about": 0.7,
    "link_text": 0.8,
    "links": 0.3,
    "links_to_place": 0.4,
    "identifier": 5.0,
    "name": 1.8,
}
_IN_A_COMPOUND = 0.75


class Score(NamedTuple):
    value: float
    passage: int
    """The best one."""
    coverage: float
    """The share of the query, by weight, that the document has."""


def rank(query: Query, documents: Sequence[RankingFeatures]) -> list[Score]:
    """A score for each document, in their order."""
    if not (documents and any(term.weight for term in query.terms)):
        return [Score(0, 0, 0)] * len(documents)
    evidence = Evidence(query, documents)
    scores = np.sum([WEIGHTS[kind] * amount for kind, amount in evidence.kinds.items()], axis=0)
    named = evidence.kinds["identifier"] + evidence.kinds["name"] > 0
    ranked = []
    for first, size, prior, coverage in zip(
        evidence.firsts, evidence.sizes, evidence.priors, evidence.coverage, strict=True
    ):
        best = first + scores[first : first + size].argmax()
        value = scores[best] * prior * (coverage > 0)
        # A heading often repeats the name of the entry under it, which is the exact place.
        if named[best : min(best + 2, first + size)].sum() == 2 and not evidence.is_entry[best]:
            best += evidence.is_entry[best + 1]
        ranked.append(Score(float(value), int(best - first), float(coverage)))
    return ranked


class Evidence:
    """`kinds` has an amount from 0 to 1 for each passage of all the documents, in one array."""

    def __init__(self, query: Query, documents: Sequence[RankingFeatures]) -> None:
        terms = query.terms
        weights = np.array([term.weight for term in terms], float)
        weights /= weights.sum()
        bodies = Matches([(it.bodies, it.body_lengths) for it in documents], terms)
        headings = Matches([(it.headings, it.heading_lengths) for it in documents], terms)
        outer = Matches([(it.outer_headings, it.outer_heading_lengths) for it in documents], terms)
        links = Matches([(it.links, it.link_lengths) for it in documents], terms)
        titles = _titles(query, documents)
        self.sizes = [len(keys_in(it.body_lengths)) for it in documents]
        self.firsts = firsts = np.cumsum([0, *self.sizes[:-1]])
        page = np.repeat(np.arange(len(documents)), self.sizes)
        pages, places, self.is_entry = joined(it.places for it in documents).reshape(-1, 3).T

        in_title = np.maximum(titles.present[:, 0::3], titles.present[:, 1::3])
        in_context = np.maximum(outer.present, in_title[:, page])
        present = np.maximum(bodies.present, 0.9 * in_context)
        # A heading is read with those above it: "Examples" under "Sending email".
        in_heading = np.maximum(headings.present, 0.6 * in_context * headings.present.any(axis=0))
        page_counts = np.add.reduceat(bodies.counts, firsts, axis=1)
        page_lengths = np.add.reduceat(bodies.lengths, firsts)
        keywords = [row for row, term in enumerate(terms) if term.weight and not term.is_stop_word]
        votes = _votes(documents, links.likeness(weights), pages[firsts], places)
        self.kinds = {
            "coverage": (weights @ present) ** 2,
            "body": weights @ saturated(bodies.counts, bodies.lengths, 150, 1.2),
            "nearness": bodies.nearness(keywords),
            "heading": (weights @ in_heading) ** 1.5 * (0.4 + 0.6 * headings.precision),
            "page": (weights @ saturated(page_counts, page_lengths, 2000, 4))[page],
            "title": titles.likeness(weights).reshape(-1, 3)[:, :2].max(axis=1)[page],
            "about": (weights @ titles.present[:, 2::3])[page],
            "link_text": votes[0][page],
            "links": votes[1][page],
            "links_to_place": votes[2],
            **_names(query, documents, self.is_entry > 0),
        }
        self.coverage = weights @ np.maximum.reduceat(present, firsts, axis=1)

        priors = np.frombuffer(b"".join(it.priors for it in documents), "<f4").reshape(-1, 3)
        # Whoever types the numbers that a title has wants that release.
        numbers = [row for row, term in enumerate(terms) if term.text.isdigit()]
        is_asked_for = in_title[numbers].all(axis=0) & bool(numbers)
        self.priors = priors[:, :2].prod(axis=1, dtype=float) * np.where(
            is_asked_for, 1, priors[:, 2]
        )


def _titles(query: Query, documents: Sequence[RankingFeatures]) -> Matches:
    """A word also counts within a longer one: "Drucker" in "Druckereinrichtung"."""
    titles = Matches([(it.titles, it.title_lengths) for it in documents], query.terms)
    for row, term in enumerate(query.terms):
        parts = [it.encode() for it in (*term.stems, *term.corrections) if len(it) >= 5]
        for at, document in enumerate(documents if parts else ()):
            if any(part in document.title_text for part in parts):
                present = titles.present[row, 3 * at : 3 * at + 3]
                np.maximum(present, _IN_A_COMPOUND, out=present)
    return titles


def _names(query: Query, documents: Sequence[RankingFeatures], is_entry: Array) -> dict[str, Array]:
    """A passage that defines the name counts for more if the query is written as code is."""
    names = joined(it.names for it in documents)
    owners = np.repeat(np.arange(len(is_entry)), joined(it.name_lengths for it in documents))
    ends_so, has_case, is_whole = matches = np.zeros((3, len(is_entry)), bool)
    for match, key in zip(matches, name_keys(query.name), strict=True):
        match[owners[names == key]] = bool(query.name)
    amount = (0.3 * ends_so + 0.55 * has_case + 0.15 * is_whole) * np.where(is_entry, 1, 0.8)
    is_code = query.is_identifier | (has_case & is_entry & (not query.name.islower()))
    return {"identifier": amount * is_code, "name": amount * ~is_code}


def _votes(
    documents: Sequence[RankingFeatures], likeness: Array, pages: Array, places: Array
) -> tuple[Array, Array, Array]:
    """From the candidates' own links: for each page, those whose text is like the query, and all
    of them; for each passage, the former. A page that mentions a subject links to its home.
    """
    targets = joined(each.link_targets for each in documents).reshape(-1, 2)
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
