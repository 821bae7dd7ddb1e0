"""Splits text into search terms. PostgreSQL's own parser does not split Chinese or Japanese."""

import re
import unicodedata

from scrapix_scrapy.stores.index.words import MATCH_END, MATCH_START

_KANA_AND_HAN = "\u3040-\u30ff\u3400-\u9fff"
_TERM = re.compile(rf"[{_KANA_AND_HAN}]|[^\W_{_KANA_AND_HAN}]+")
_MAX_TERM_CHARACTERS = 100


def terms(text: str) -> list[str]:
    """The distinct terms, in order, without case or accents."""
    decomposed = unicodedata.normalize("NFD", text.casefold())
    plain = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", decomposed))
    return list(dict.fromkeys(term[:_MAX_TERM_CHARACTERS] for term in _TERM.findall(plain)))


def tsquery(wanted: list[str], operator: str) -> str:
    """The last term is a prefix. Terms hold only letters and digits, so they need no escaping."""
    return f" {operator} ".join(f"'{term}'" for term in wanted) + ":*"


def mark_matches(text: str, wanted: list[str]) -> str:
    def mark(word: re.Match[str]) -> str:
        is_match = any(term in wanted or term.startswith(wanted[-1]) for term in terms(word[0]))
        return MATCH_START + word[0] + MATCH_END if is_match else word[0]

    return _TERM.sub(mark, text).replace(MATCH_END + MATCH_START, "")
