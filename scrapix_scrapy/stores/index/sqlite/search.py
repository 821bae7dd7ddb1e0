"""A search of the embedded index: the posting lists give candidates, and the best are ranked."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import orjson

from scrapix_scrapy.errors import ConfigError, printable
from scrapix_scrapy.search.candidates import MIN_COVERAGE, Candidate, best_first, hit_for
from scrapix_scrapy.search.facets import USUAL_FACETS, count_facets
from scrapix_scrapy.search.features import RankingFeatures
from scrapix_scrapy.search.filters import fields_in, parse_filter
from scrapix_scrapy.search.hits import Results, SearchRequest
from scrapix_scrapy.search.literals import Phrases, signed_first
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
_READ_FOR_PHRASES = 1000
_ALWAYS_FILTERABLE = (*USUAL_FACETS, "crawled_at", "uid", "_crawl_job_id", "_owner")
_NO_SUMMARY_HAS = """
SELECT EXISTS (SELECT 1 FROM summaries)
AND NOT EXISTS (SELECT 1 FROM summaries WHERE instr(json, ?))
"""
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
    _check(db, request)
    postings = Postings(db)
    query = read_query(request.query, postings.languages)
    expand(query, postings)
    scores, coverage = postings.score(query)

    rows = np.flatnonzero(coverage > 0)
    if not by_section and (phrases := Phrases(request.query)):
        rows = _with_phrases(db, highest_first(rows, scores), request, phrases)
    if request.filter:
        # The measure is the page that has most of the query among those that pass.
        by_coverage = highest_first(rows, coverage)
        first = next(_matches(db, by_coverage, request, by_section), None)
        most = coverage[first.id] if first else np.inf
        rows = rows[coverage[rows] <= most] if first else rows[:0]
    else:
        most = coverage[rows].max(initial=0)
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
    ranked = signed_first(request.query, ranked, lambda it: _document(db, it[0]))
    later = [(match.summary["uid"], None) for match in list(groups.values())[CANDIDATES:end]]
    shown = [*ranked, *later][request.offset : end]
    return Results(
        [hit_for(_document(db, uid), query, score) for uid, score in shown],
        len(groups) + unread,
        count_facets((match.summary for match in groups.values()), request.facets),
    )


def _check(db: sqlite3.Connection, request: SearchRequest) -> None:
    if request.sort:
        raise ConfigError("`sort` needs Meilisearch or another back end that supports it")
    if long := LONG_FIELDS.intersection(request.facets):
        raise ConfigError(f"facets: {min(long)} cannot be one")
    parse_filter(request.filter, LONG_FIELDS)
    for option, fields in ("filter", fields_in(request.filter)), ("facets", {*request.facets}):
        for field in sorted(fields - {"*", *_ALWAYS_FILTERABLE}):
            # A misspelt name would give no hits, or with `!=` all of them, and no sign of why.
            ending = printable(field).rpartition(".")[2]
            if db.execute(_NO_SUMMARY_HAS, (orjson.dumps(ending)[1:] + b":",)).fetchone()[0]:
                raise ConfigError(f"{option}: no document has `{printable(field[:80])}`")


def _with_phrases(
    db: sqlite3.Connection, rows: Array, request: SearchRequest, phrases: Phrases
) -> Array:
    """The posting lists have no positions, so the best documents are read."""
    read = islice(_matches(db, rows, request, False), _READ_FOR_PHRASES)
    return np.array([it.id for it in read if phrases.are_in(_document(db, it.summary["uid"]))], int)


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
    return Candidate(match.summary["uid"], match.group, RankingFeatures.from_bytes(packed))


def _document(db: sqlite3.Connection, uid: str) -> Document:
    query = "SELECT CAST(json AS BLOB) FROM documents WHERE uid = ?"
    document: Document = orjson.loads(db.execute(query, (uid,)).fetchone()[0])
    return document
