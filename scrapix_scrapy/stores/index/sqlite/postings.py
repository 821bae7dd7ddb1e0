"""Which documents have which words: FTS5 as a store of posting lists.

FTS5's own BM25 spends microseconds on each match, which is too slow for a common word in a large
index. So each key of a document is stored once, with a digit for how much it counts there, and a
search adds those up in arrays.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from scrapix_scrapy.search.analysis import analyser, language_code
from scrapix_scrapy.search.features import RankingFeatures, distinct_tokens, keys_in
from scrapix_scrapy.search.matches import saturated
from scrapix_scrapy.search.names import name_keys
from scrapix_scrapy.search.query import Query, Word
from scrapix_scrapy.stores.index.base import Document
from scrapix_scrapy.stores.index.sqlite import common_keys

Array = NDArray[Any]

# What each digit stands for. They are part of the stored format.
_IMPACTS = 0.1 * 1.6 ** np.arange(common_keys.DIGITS)
_MATCHED = 0.5
"""What a word counts for by being there at all."""
_NAME_WEIGHT = 0.4

_COUNT_WORD = """
INSERT INTO vocabulary VALUES (?, ?, ?)
ON CONFLICT DO UPDATE SET documents = documents + excluded.documents
"""
_COUNT_LANGUAGE = """
INSERT INTO languages VALUES (?, ?)
ON CONFLICT DO UPDATE SET documents = documents + excluded.documents
"""
_WORDS = """
FROM vocabulary
WHERE word >= :prefix AND word < :end AND length(word) BETWEEN :shortest AND :longest
"""


def postings_of(features: RankingFeatures) -> str:
    """A list with a token for each distinct key: its number, and a last digit for its impact."""
    body, title_keys = keys_in(features.bodies), keys_in(features.titles)
    headings, names = keys_in(features.headings), keys_in(features.names)
    others = [title_keys, headings, names, keys_in(features.outer_headings)]
    # The keys of other texts count as one more match each, which makes little difference.
    keys, counts = np.unique(np.concatenate([body, *others]), return_counts=True)
    impacts = saturated(counts, len(body), 2000, 3)
    impacts[keys.searchsorted(headings)] += 0.7
    impacts[keys.searchsorted(names)] += 2
    first, second, _ = keys_in(features.title_lengths).tolist()
    impacts[keys.searchsorted(title_keys)] += 0.4
    impacts[keys.searchsorted(title_keys[: first + second])] += 0.8 + 3 / max(first + second, 2)
    digits = (_IMPACTS[1:] / 1.26).searchsorted(impacts * features.prior)
    return orjson.dumps((keys.astype(np.int64) * 10 + digits).tolist()).decode()


def highest_first(rows: Array, values: Array) -> Array:
    """By their values, which are 32-bit floats and not negative, and then by id."""
    # Such floats sort as their bits do. Sorting integers is many times faster than `argsort`.
    ordered: Array = np.sort(-values[rows].view(np.int32).astype(np.int64) << 32 | rows)
    return ordered & 0xFFFFFFFF


class WordCounts:
    """Changes to the vocabulary, and to the number of documents in each language."""

    def __init__(self) -> None:
        self._languages: Counter[str] = Counter()
        self._tokens: dict[tuple[str, int], Counter[bytes]] = defaultdict(Counter)
        self._words: dict[tuple[str, int], int] = {}

    def add(self, document: Document, tokens: set[bytes], sign: int = 1) -> None:
        language = language_code(document.get("language"))
        self._languages[language] += sign
        self._tokens[language, sign].update(tokens)

    def subtract(self, documents: Iterable[Document]) -> None:
        for document in documents:
            self.add(document, distinct_tokens(document), -1)

    def count_words(self) -> None:
        """Turn the tokens so far into words, in the process whose analysers have seen them."""
        words = self._words
        for (language, sign), tokens in self._tokens.items():
            words_of = analyser(language).words_of
            for token, count in tokens.items():
                for word in words_of(token):
                    words[word] = words.get(word, 0) + sign * count
        self._tokens.clear()

    def merge(self, other: "WordCounts") -> None:
        other.count_words()
        self._languages.update(other._languages)
        for word, count in other._words.items():
            self._words[word] = self._words.get(word, 0) + count

    def store(self, db: sqlite3.Connection) -> None:
        self.count_words()
        rows = [(word, key, count) for (word, key), count in self._words.items() if count]
        rows.sort(key=itemgetter(0))
        db.executemany(_COUNT_WORD, rows)
        db.executemany(
            "DELETE FROM vocabulary WHERE word = ? AND key = ? AND documents <= 0",
            (row[:2] for row in rows if row[2] < 0),
        )
        db.executemany(_COUNT_LANGUAGE, self._languages.items())


class Postings:
    """The index as one search reads it."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._has: dict[int, bool] = {}
        self.languages = dict(db.execute("SELECT * FROM languages WHERE documents > 0"))
        self._size = common_keys.size_of(db)

    def has(self, key: int) -> bool:
        if key not in self._has:
            match = " OR ".join(str(key * 10 + digit) for digit in range(len(_IMPACTS)))
            found = self._db.execute("SELECT rowid FROM postings(?) LIMIT 1", (match,))
            self._has[key] = bool(found.fetchall())
        return self._has[key]

    def starting_with(self, prefix: str, lengths: range, limit: int = -1) -> list[Word]:
        order = "" if limit < 0 else "ORDER BY documents DESC, word LIMIT :limit"
        values = _bounds(prefix, lengths) | {"limit": limit}
        rows = self._db.execute(f"SELECT word, key, documents {_WORDS} {order}", values)
        words = list(map(Word._make, rows))
        self._has |= {word.key: True for word in words}
        return words

    def spellings(self, prefix: str, lengths: range) -> list[str]:
        query = f"SELECT group_concat(word, char(10)) {_WORDS}"
        (lines,) = self._db.execute(query, _bounds(prefix, lengths)).fetchone()
        return lines.split("\n") if lines else []

    def score(self, query: Query) -> tuple[Array, Array]:
        """Weighs the terms, and gives each row's score and the share of the query that it has."""
        scores, coverage = np.zeros((2, self._size), np.float32)
        found = [self._impacts(term.forms) for term in query.keywords]
        counts = [np.count_nonzero(it >= 0.8) or np.count_nonzero(it > 0) for _, it in found]
        query.weigh(list(map(int, counts)), sum(self.languages.values()))
        for term, (impacts, strengths) in zip(query.keywords, found, strict=True):
            scores += term.weight * (impacts + _MATCHED * strengths)
            coverage += np.float32(term.weight) * (strengths > 0)
        total = sum(term.weight for term in query.keywords) or 1
        for key in name_keys(query.name) if query.name else ():
            scores += total * _NAME_WEIGHT * self._impacts({key: 1})[0]
        coverage /= total
        scores *= coverage
        return scores, coverage

    def _impacts(self, forms: dict[int, float]) -> tuple[Array, Array]:
        impacts, strengths = np.zeros((2, self._size), np.float32)
        for key, strength in sorted(forms.items(), key=lambda form: form[1]):
            worth = np.array([0, *(strength * _IMPACTS)], np.float32)
            if (digits := common_keys.array_of(self._db, key, self._size)) is not None:
                np.maximum(impacts, worth.take(digits), out=impacts)
                np.maximum(strengths, (digits > 0) * np.float32(strength), out=strengths)
                continue
            for digit, rows in common_keys.listed(self._db, key):
                impacts[rows] = np.maximum(impacts[rows], worth[digit + 1])
                strengths[rows] = strength
        return impacts, strengths


def _bounds(prefix: str, lengths: range) -> dict[str, str | int]:
    end = prefix + ("\U0010ffff" if lengths[-1] > len(prefix) else " ")
    return {"prefix": prefix, "end": end, "shortest": lengths[0], "longest": lengths[-1]}
