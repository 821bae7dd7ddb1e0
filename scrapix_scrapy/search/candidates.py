"""From the documents that an index has found to hits, each at its best section."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from scrapix_scrapy.search.analysis import language_code
from scrapix_scrapy.search.features import RankingFeatures, features_of
from scrapix_scrapy.search.hits import Hit
from scrapix_scrapy.search.literals import Phrases
from scrapix_scrapy.search.passages import passages
from scrapix_scrapy.search.query import Query, read_query
from scrapix_scrapy.search.ranking import Score, rank
from scrapix_scrapy.search.snippets import marked, snippet

MIN_COVERAGE = 0.25
"""A page is no hit if it has less of the query than this, against the page that has most."""


class Candidate(NamedTuple):
    uid: str
    group: str
    """Documents of one group make one hit."""
    features: RankingFeatures


def best_first(query: Query, candidates: Sequence[Candidate]) -> list[tuple[Candidate, Score]]:
    """The best document of each group. Those that score the same keep their order."""
    scored = zip(candidates, rank(query, [each.features for each in candidates]), strict=True)
    best: dict[str, tuple[Candidate, Score]] = {}
    for candidate, score in sorted(scored, key=lambda pair: -pair[1].value):
        best.setdefault(candidate.group, (candidate, score))
    return list(best.values())


def hit_for(document: dict[str, Any], query: Query, score: Score | None = None) -> Hit:
    score = score or rank(query, [features_of(document)])[0]
    found = passages(document)
    # The document may have been replaced since it was scored.
    at = Phrases(query.text).section(document, min(score.passage, len(found) - 1))
    # A heading may have no text of its own before the next.
    texts = (each.text.removeprefix(each.heading).strip() for each in found[at:])
    text = next(filter(None, texts), found[at].text)
    pieces = snippet(marked(text, query, language_code(document.get("language"))))
    return Hit(document, pieces, found[at].heading, found[at].anchor, score.coverage)


def with_sections(text: str, hits: Iterable[Hit]) -> list[Hit]:
    """For hits that were found in another way. One keeps its own snippet if that shows a match."""
    placed = []
    for hit in hits:
        query = read_query(text, [language_code(hit.document.get("language"))])
        for term in query.keywords:
            term.weight = 1
        ours = hit_for(hit.document, query)
        shows_match = [any(matched for _, matched in each.snippet) for each in (ours, hit)]
        placed.append(replace(ours, snippet=hit.snippet) if shows_match == [False, True] else ours)
    return placed
