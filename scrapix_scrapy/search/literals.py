"""What a query asks for as it is written: phrases in quotes, and names with signs, as `C++`."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from scrapix_scrapy.search.analysis import UNSPACED, fold, split_words
from scrapix_scrapy.search.passages import HEADING_FIELDS, Document, other_text, passages, text_in
from scrapix_scrapy.search.query import MAX_QUERY_CHARACTERS, query_words

T = TypeVar("T")

_QUOTES = str.maketrans(dict.fromkeys("“”„«»", '"'))
_QUOTED = re.compile(r'"([^"]*)"')
_SIGNED = re.compile(r"(?<![\w+#])[a-z]+(?:\+\+|#)(?![a-z_+#])")
_SPACED_LETTER = rf"[^\W_{UNSPACED.pattern[1:-2]}]"


def with_plain_quotes(query: str) -> str:
    """Phones and word processors type curly ones."""
    return query.translate(_QUOTES)


class Phrases:
    """One quoted word among others is no phrase: pasted error messages quote the reader's names."""

    def __init__(self, query: str) -> None:
        query = with_plain_quotes(query[:MAX_QUERY_CHARACTERS])
        self._patterns = [
            _pattern(words)
            for quoted in _QUOTED.findall(query)
            if (words := split_words(fold(quoted).replace("_", " ")))
            and (len(query_words(quoted)) > 1 or query_words(quoted) == query_words(query))
        ]

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def are_in(self, document: Document) -> bool:
        texts = list(map(fold, _texts_of(document)))
        return all(any(map(pattern.search, texts)) for pattern in self._patterns)

    def section(self, document: Document, best: int) -> int:
        """The best passage if it has a phrase, or else the first that does."""
        texts = [fold(each.text) for each in passages(document)] if self else []
        having = [at for at, it in enumerate(texts) if any(p.search(it) for p in self._patterns)]
        return having[0] if having and best not in having else best


def signed_names(query: str) -> set[str]:
    return set(_SIGNED.findall(query[:MAX_QUERY_CHARACTERS].lower()))


def signed_first(query: str, ranked: Sequence[T], document_of: Callable[[T], Document]) -> list[T]:
    """Keys have no signs, so `C++` has found `C`. Pages that have it as typed are moved up."""
    names = signed_names(query)

    def lacking(each: T) -> tuple[int, int]:
        document = document_of(each)
        texts = text_in(document.get("title")), "\n".join(_texts_of(document))
        in_title, in_text = (
            {name for name in names if name in lower and name in _SIGNED.findall(lower)}
            for lower in map(str.lower, texts)
        )
        return len(names - in_text), len(names - in_title)

    return sorted(ranked, key=lacking) if names else list(ranked)


def _texts_of(document: Document) -> list[str]:
    names = ("title", *HEADING_FIELDS, "content" if "content" in document else "markdown")
    return [*(text_in(document.get(name)) for name in names), other_text(document)]


def _pattern(words: list[str]) -> re.Pattern[str]:
    parts = [
        re.escape(it)
        if UNSPACED.match(it)
        # The word comes before the look-behind, so that the search can skip to it.
        else f"{re.escape(it)}(?<!{_SPACED_LETTER}.{{{len(it)}}})(?!{_SPACED_LETTER})"
        for it in words
    ]
    return re.compile(r"[\W_]*+".join(parts))
