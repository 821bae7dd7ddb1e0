"""From what a reader typed to terms: each a word, with the keys that count as a match for it."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import log
from typing import NamedTuple, Protocol

from rapidfuzz import process
from rapidfuzz.distance import OSA

from scrapix_scrapy.search.analysis import (
    MAX_WORD_LENGTH,
    UNSPACED,
    fold,
    identifier_parts,
    key_of,
    split_words,
    stem,
)
from scrapix_scrapy.search.stop_words import UNSPACED_STOP_WORD, stop_words

MAX_QUERY_CHARACTERS = 1000
MAX_QUERY_WORDS = 32

_IDENTIFIER = re.compile(r"_|\w[./:]\w|[a-z][A-Z]|[A-Z]{2}|[A-Za-z][0-9]|\(|^--?\w")
_COMPLETIONS = 5
_CORRECTIONS = 3
_RELATIVE = 0.4
_STOP_WORD_WEIGHT = 0.15


class Word(NamedTuple):
    text: str
    key: int
    documents: int


class Vocabulary(Protocol):
    """The words of an index."""

    def has(self, key: int) -> bool: ...

    def starting_with(self, prefix: str, lengths: range, limit: int = -1) -> list[Word]:
        """With a limit, the most frequent."""

    def spellings(self, prefix: str, lengths: range) -> list[str]:
        """Only the texts of those words, which is quicker for thousands."""


@dataclass
class Term:
    text: str
    stems: list[str]
    is_stop_word: bool = False
    is_unspaced: bool = False
    forms: dict[int, float] = field(default_factory=dict)
    """The keys that match, each with how well: 1 for the word itself and its inflections."""
    corrections: list[str] = field(default_factory=list)
    weight: float = _STOP_WORD_WEIGHT

    def add(self, key: int, strength: float) -> None:
        self.forms[key] = max(strength, self.forms.get(key, 0))

    def is_in(self, vocabulary: Vocabulary) -> bool:
        return any(map(vocabulary.has, self.forms))


@dataclass
class Query:
    text: str
    languages: Collection[str]
    terms: list[Term]

    @property
    def keywords(self) -> list[Term]:
        return [term for term in self.terms if not term.is_stop_word]

    def weigh(self, counts: Sequence[int], documents: int) -> None:
        """From how many documents have each keyword. One that none has cannot tell pages apart."""
        terms = self.keywords
        for term, count in zip(terms, counts, strict=True):
            rarity = log(1 + (max(documents - count, 0) + 0.5) / (count + 0.5))
            # Flatter than BM25's, as the rarest word of a question is often beside the point.
            term.weight = rarity**0.6 if count else 0
        # A pair of characters that is rarer than those on both sides joins two words.
        for at in range(1, len(terms) - 1):
            if terms[at].is_unspaced and counts[at] < min(counts[at - 1], counts[at + 1]):
                terms[at].weight *= 0.2

    @property
    def name(self) -> str:
        """The query as the name of an API, if it could be one."""
        name = self.text.strip().removesuffix("()")
        return "" if " " in name else name

    @property
    def is_identifier(self) -> bool:
        return bool(self.name and _IDENTIFIER.search(self.text.strip()))


def query_words(query: str) -> list[str]:
    """The words of a query, without the quotes and minus signs that act as operators."""
    text = unicodedata.normalize("NFC", query[:MAX_QUERY_CHARACTERS])
    words = re.split(r'[\s"\x00-\x1f\ud800-\udfff]+', text)
    return [word.lstrip("-") for word in words if re.search(r"[^\W_]", word)][:MAX_QUERY_WORDS]


def identifiers_in(query: str) -> list[str]:
    """The words that are written as code is. An acronym counts only if it is the whole query."""
    words = [word.strip("?!.,:;()") for word in query_words(query)]
    if len(words) == 1:
        return words if _IDENTIFIER.search(query.strip()) else []
    return [it for it in words if _IDENTIFIER.search(it) and not (it.isalpha() and it.isupper())]


def read_query(text: str, languages: Collection[str]) -> Query:
    """A query does not say its language, so it is read in each that the index has."""
    text, stops = text[:MAX_QUERY_CHARACTERS], stop_words(languages)
    keywords = UNSPACED_STOP_WORD.sub(" ", text)
    terms = [
        term
        for word in split_words(keywords if query_words(keywords) else text)
        if any(map(str.isalnum, word))
        for term in _terms(word, languages, stops)
    ]
    query = Query(text, languages, terms[:MAX_QUERY_WORDS])
    if not query.keywords or query.is_identifier:
        for term in terms:
            term.is_stop_word = False
    return query


def _terms(word: str, languages: Collection[str], stops: Collection[str] = ()) -> Iterator[Term]:
    if UNSPACED.match(word):
        run = fold(word)
        for pair in ["".join(it) for it in pairwise(run)] or [run]:
            yield Term(pair, [pair], is_unspaced=True, forms={key_of(pair): 1})
    else:
        stems = sorted({stem(word, language) for language in languages})
        yield Term(word, stems, fold(word) in stops, forms=dict.fromkeys(map(key_of, stems), 1))


def expand(query: Query, vocabulary: Vocabulary) -> None:
    """Add what else the words may mean: with accents, completed, corrected, joined or split."""
    is_open = query.text[-1:].isalnum() or query.text.endswith("_")
    terms = []
    for term in query.terms:
        is_last = term is query.terms[-1]
        if is_last and is_open and term.is_stop_word and len(term.text) > 1:
            _complete(term, vocabulary, is_known=True, is_typing=False)
        if term.is_stop_word or term.is_unspaced or len(fold(term.text)) > MAX_WORD_LENGTH:
            terms.append(term)
        elif not _expand_word(term, vocabulary, query.languages, is_last and is_open) and (
            parts := identifier_parts(term.text) or _halves(term.text, vocabulary, query.languages)
        ):
            terms += [each for part in parts for each in _terms(part, query.languages)]
        else:
            terms.append(term)
    query.terms = terms[:MAX_QUERY_WORDS]
    for first, second in pairwise(query.terms):
        for language in () if first.is_unspaced else query.languages:
            if vocabulary.has(key := key_of(stem(first.text + second.text, language))):
                first.add(key, 0.9)
                second.add(key, 0.9)


def _expand_word(
    term: Term, vocabulary: Vocabulary, languages: Collection[str], is_typing: bool
) -> bool:
    """Returns whether the index has anything like it."""
    word = fold(term.text)
    for same in _spelt(word, vocabulary):
        term.add(same.key, 1)
    # Stemmers miss some relatives, and a partly translated page has words of another language.
    for root in (it for it in term.stems if len(it) >= 5 and (it != word or len(languages) > 1)):
        for like in vocabulary.starting_with(root, range(len(root), len(root) + 8), 8):
            is_same = any(stem(like.text, language) == root for language in languages)
            if is_same or term.is_in(vocabulary):
                term.add(like.key, 1 if is_same else _RELATIVE)
    is_known = term.is_in(vocabulary)
    is_completed = (is_typing or len(word) >= 5) and _complete(
        term, vocabulary, is_known, is_typing
    )
    if is_known or any(map(str.isdigit, word)):
        return is_known or is_completed
    corrections = _corrections(word, vocabulary)
    term.corrections = [it.text for it in corrections[:1]] * (not is_completed)
    for correction in corrections:
        share = correction.documents / corrections[0].documents
        term.add(correction.key, (0.5 if is_completed else 1) * (0.6 + 0.4 * share))
    return bool(corrections) or is_completed


def _spelt(word: str, vocabulary: Vocabulary) -> list[Word]:
    """One for each stem that it has in the index's languages."""
    return vocabulary.starting_with(word, range(len(word), len(word) + 1))


def _halves(word: str, vocabulary: Vocabulary, languages: Collection[str]) -> list[str]:
    """The two words that the site writes apart, for "dryrun", "utf8" or a German compound."""
    for at in sorted(range(3, len(word)), key=lambda at: abs(2 * at - len(word))):
        halves = [word[:at], word[at:]]
        may_split = not word[at - 1].isdigit() and (len(word) - at >= 3 or word[at:].isdigit())
        terms = (term for half in halves for term in _terms(half, languages))
        if may_split and all(term.is_in(vocabulary) for term in terms):
            return halves
    return []


def _complete(term: Term, vocabulary: Vocabulary, is_known: bool, is_typing: bool) -> bool:
    word = fold(term.text)
    found = vocabulary.starting_with(word, range(len(word), MAX_WORD_LENGTH + 1), 4 * _COMPLETIONS)
    own = max((it.documents for it in found if term.forms.get(it.key) == 1), default=0)
    longer: dict[int, int] = {}
    for it in found:
        if term.forms.get(it.key) != 1 and len(longer) < _COMPLETIONS:
            longer.setdefault(it.key, it.documents)
    for key, documents in longer.items():
        term.add(key, 1 if not is_known else 0.8 if is_typing and documents > own else _RELATIVE)
    return bool(longer)


def _corrections(word: str, vocabulary: Vocabulary) -> list[Word]:
    """The nearest words, most frequent first. One edit is allowed from 4 letters, two from 8."""
    if not (edits := min(len(word) // 4, 2)):
        return []
    # The first letter is seldom wrong, unless it was swapped with the second, or is one too many.
    for initial in word[:2]:
        texts = vocabulary.spellings(initial, range(len(word) - edits, len(word) + edits + 1))
        if near := process.extract(word, texts, scorer=OSA.distance, score_cutoff=edits, limit=50):
            best = dict.fromkeys(text for text, distance, _ in near if distance == near[0][1])
            nearest = [it for text in best for it in _spelt(text, vocabulary)]
            return sorted(nearest, key=lambda it: -it.documents)[:_CORRECTIONS]
    return []
