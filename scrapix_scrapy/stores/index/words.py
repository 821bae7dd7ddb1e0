"""The words of a query, and the snippet that shows where they matched."""

import re
import unicodedata

MAX_QUERY_CHARACTERS = 1000
MAX_QUERY_WORDS = 32

# Noncharacters: Unicode keeps them for a program's internal use.
MATCH_START, MATCH_END = "\ufdd0", "\ufdd1"

_MATCH = re.compile(f"{MATCH_START}([^{MATCH_START}{MATCH_END}]*){MATCH_END}")
_SNIPPET_CHARACTERS = 200
_LEAD_CHARACTERS = 50


def query_words(query: str) -> list[str]:
    """The words of a query, without the quotes and minus signs that act as operators."""
    text = unicodedata.normalize("NFC", query[:MAX_QUERY_CHARACTERS])
    words = re.split(r'[\s"\x00-\x1f\ud800-\udfff]+', text)
    return [word.lstrip("-") for word in words if re.search(r"[^\W_]", word)][:MAX_QUERY_WORDS]


def snippet(marked: str) -> list[tuple[str, bool]]:
    """The passage of a text, with its matches marked, that shows the most different words."""
    marked = " ".join(marked.split())
    start = max(0, _best_match(marked) - _LEAD_CHARACTERS)
    if start:
        start = marked.find(" ", start - 1, start + _LEAD_CHARACTERS) + 1 or start
    end = start + _SNIPPET_CHARACTERS
    if end < len(marked):
        end = max(marked.rfind(" ", end - _LEAD_CHARACTERS, end), 0) or end
    passage = marked[start:end]
    if passage.rfind(MATCH_START) > passage.rfind(MATCH_END):
        passage += MATCH_END
    passage = ("…" if start else "") + passage + ("…" if end < len(marked) else "")
    pieces = [
        piece.replace(MATCH_START, "").replace(MATCH_END, "") for piece in _MATCH.split(passage)
    ]
    return [(piece, number % 2 == 1) for number, piece in enumerate(pieces) if piece]


def _best_match(marked: str) -> int:
    matches = [(match.start(), match[1].casefold()) for match in _MATCH.finditer(marked)][:1000]
    reach = _SNIPPET_CHARACTERS - 2 * _LEAD_CHARACTERS

    def variety(first: int) -> int:
        end = matches[first][0] + reach
        return len({word for start, word in matches[first : first + 20] if start < end})

    return matches[max(range(len(matches)), key=variety)][0] if matches else 0
