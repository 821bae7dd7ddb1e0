"""The few words of a passage that show where a query matched."""

import re
from collections.abc import Iterator

from scrapix_scrapy.search.analysis import UNSPACED, analyser, pack, split_words, tokens
from scrapix_scrapy.search.query import Query

# Noncharacters: Unicode keeps them for a program's internal use.
MATCH_START, MATCH_END = "\ufdd0", "\ufdd1"

_MATCH = re.compile(f"{MATCH_START}([^{MATCH_START}{MATCH_END}]*){MATCH_END}")
_LETTER = re.compile(rf"[^\W{UNSPACED.pattern[1:-2]}]")
_SNIPPET_CHARACTERS = 200
_LEAD_CHARACTERS = 50


def marked(text: str, query: Query, language: str) -> str:
    """The text with each word that matches between MATCH_START and MATCH_END."""
    text = text.replace(MATCH_START, " ").replace(MATCH_END, " ")
    pieces, done = [], 0
    words = _matching_words(text, query, language)
    for start, end in sorted(span for word in words for span in _spans(text, word)):
        if start >= done:
            pieces += [text[done:start], MATCH_START, text[start:end], MATCH_END]
            done = end
    text = "".join([*pieces, text[done:]])
    # Pairs of characters overlap, so each character is tested as the first and the second of one.
    runs = [re.escape(it.text) for it in query.keywords if it.is_unspaced]
    pattern = "(?:{})+".format("|".join(f"(?={it}).|.(?<={it})" for it in runs))
    return re.sub(pattern, rf"{MATCH_START}\g<0>{MATCH_END}", text) if runs else text


def _matching_words(text: str, query: Query, language: str) -> set[str]:
    analysed = analyser(language)
    keys = {pack([key]) for it in query.keywords if not it.is_unspaced for key in it.forms}

    def has_key(packed: bytes) -> bool:
        return any(packed[at : at + 4] in keys for at in range(0, len(packed), 4))

    return {
        word
        for token in (set(tokens(text)) if keys else ())
        if (packed := analysed[token]) in keys or (len(packed) > 4 and has_key(packed))
        for word in split_words(token.decode())
        if has_key(analysed.keys_of(word))
    }


def _spans(text: str, word: str) -> Iterator[tuple[int, int]]:
    """Where it is a whole word. Compiling a pattern for each hit would take far longer."""
    start = -1
    while (start := text.find(word, start + 1)) >= 0:
        end = start + len(word)
        if not (_LETTER.match(text, end) or (start and _LETTER.match(text, start - 1))):
            yield start, end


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
