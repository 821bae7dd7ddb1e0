"""A search of the embedded index: the posting lists give candidates, and the best are ranked."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import orjson

from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.search.candidates import MIN_COVERAGE, Candidate, best_first, hit_for
from scrapix_scrapy.search.facets import count_facets
from scrapix_scrapy.search.features import Features
from scrapix_scrapy.search.filters import parse_filter
from scrapix_scrapy.search.hits import Results, SearchRequest
from scrapix_scrapy.search.query import expand, read_query
from scrapix_scrapy.search.ranking import CANDIDATES
from scrapix_scrapy.stores.index.base import Document
from scrapix_scrapy.stores.index.sqlite.postings import Array, Postings, highest_first
from scrapix_scrapy.stores.index.sqlite.tables import LONG_FIELDS
from scrapix_scrapy.stores.index.text import group

_LATER_COVERAGE = 0.6
"""Past the first candidates, a page must have this much of the query."""
_PIECES_OF_A_PAGE = 4
_ROWS_AT_ONCE = 64
_SUMMARIES = """
SELECT summaries.id, page, summaries.json FROM json_each(?) JOIN summaries ON summaries.id = value
ORDER BY key
"""


class _Match(NamedTuple):
    id: int
    group: str
    summary: Document
    position: int
    """How many rows were read to reach it."""


def find(db: sqlite3.Connection, request: SearchRequest, *, by_section: bool = False) -> Results:
    """The caller holds a transaction, so that all is read from one state of the file."""
    if request.sort:
        raise ConfigError("`sort` needs Meilisearch or another back end that supports it")
    if long := LONG_FIELDS.intersection(request.facets):
        raise ConfigError(f"facets: {min(long)} cannot be one")
    parse_filter(request.filter, LONG_FIELDS)
    postings = Postings(db)
    query = read_query(request.query, postings.languages)
    expand(query, postings)
    scores, coverage = postings.score(query)

    rows = np.flatnonzero(coverage > 0)
    if request.filter:
        # The measure is the page that has most of the query among those that pass.
        by_coverage = highest_first(rows, coverage)
        first = next(_matches(db, by_coverage, request, by_section), None)
        most = coverage[first.id] if first else np.inf
        rows = rows[coverage[rows] <= most] if first else rows[:0]
    else:
        most = coverage.max()
    rows = highest_first(rows[coverage[rows] >= MIN_COVERAGE * most], scores)

    groups: dict[str, _Match] = {}
    candidates, pieces, read = [], Counter[str](), len(rows)
    for match in _matches(db, rows, request, by_section):
        if match.group not in groups and len(groups) == CANDIDATES:
            read = match.position - 1
            break
        groups.setdefault(match.group, match)
        pieces[match.group] += 1
        if pieces[match.group] <= _PIECES_OF_A_PAGE:
            candidates.append(_candidate(db, match))

    end, unread = request.offset + request.limit, 0
    rows = rows[read:][coverage[rows[read:]] >= _LATER_COVERAGE * most]
    for match in _matches(db, rows, request, by_section):
        groups.setdefault(match.group, match)
        if len(groups) > max(CANDIDATES, end) and not request.facets:
            unread = round((len(rows) - match.position) * len(groups) / (read + match.position))
            break
    ranked = [(each.uid, score) for each, score in best_first(query, candidates)]
    later = [(match.summary["uid"], None) for match in list(groups.values())[CANDIDATES:end]]
    shown = [*ranked, *later][request.offset : end]
    return Results(
        [hit_for(_document(db, uid), query, score) for uid, score in shown],
        len(groups) + unread,
        count_facets((match.summary for match in groups.values()), request.facets),
    )


def _matches(
    db: sqlite3.Connection, rows: Array, request: SearchRequest, by_section: bool
) -> Iterator[_Match]:
    passes = parse_filter(request.filter)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        ids = orjson.dumps(rows[start : start + _ROWS_AT_ONCE].tolist()).decode()
        found = db.execute(_SUMMARIES, (ids,)).fetchall()
        for position, (row_id, page, json) in enumerate(found, start + 1):
            if passes(summary := orjson.loads(json)):
                yield _Match(row_id, group(summary) if by_section else page, summary, position)


def _candidate(db: sqlite3.Connection, match: _Match) -> Candidate:
    (packed,) = db.execute("SELECT packed FROM features WHERE id = ?", (match.id,)).fetchone()
    return Candidate(match.summary["uid"], match.group, Features.from_bytes(packed))


def _document(db: sqlite3.Connection, uid: str) -> Document:
    query = "SELECT CAST(json AS BLOB) FROM documents WHERE uid = ?"
    document: Document = orjson.loads(db.execute(query, (uid,)).fetchone()[0])
    return document
