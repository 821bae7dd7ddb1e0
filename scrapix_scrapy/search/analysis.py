"""From text to words, and from a word to its key: a 32-bit hash of its folded stem."""

import re
import struct
import unicodedata
from collections.abc import Collection, Sequence
from functools import cache, lru_cache

import Stemmer  # type: ignore[import-not-found]
from xxhash import xxh32_intdigest

# Scripts written without spaces (Thai, Lao, Burmese, Khmer, kana, Han, and Hangul for its
# particles) are indexed as characters and pairs of characters.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]+"
)
DEFAULT_LANGUAGE = "en"
MAX_WORD_LENGTH = 60

_MAX_CACHED_TOKENS = 200_000
# Accents, and the vowel points of Hebrew and Arabic. The vowel signs of Indic scripts are letters.
_OPTIONAL_MARKS = re.compile(
    "[\u0300-\u036f\u0483-\u0489\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\u06d6-\u06ed"
    "\u093c\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe0f\ufe20-\ufe2f]"
)
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"}
    | {"\u06cc": "\u064a", "\u06a9": "\u0643"}  # Persian and Arabic forms of yeh and kaf
)
_ASCII_SEPARATORS = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte == ord("_") else 32 for byte in range(256)
)
_PART_BOUNDARY = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_INVISIBLE = re.compile("[\u00ad\u200c\u200d\u2060]")


class _Separators(dict[int, str]):
    def __missing__(self, code: int) -> str:
        char = chr(code)
        is_in_word = char == "_" or unicodedata.category(char)[0] in "LNM" or _INVISIBLE.match(char)
        self[code] = char if is_in_word else " "
        return self[code]


_SEPARATORS = _Separators()


def fold(text: str) -> str:
    """Without case, and without the marks that people leave out when they type."""
    if text.isascii():
        return text.lower()
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", bare).translate(_PLAIN_LETTERS))


def key_of(text: str) -> int:
    return xxh32_intdigest(text.encode(errors="replace"))


def tokens(text: str) -> list[bytes]:
    """Split at ASCII spaces and signs only, which is several times faster than a pattern."""
    return text.encode(errors="replace").translate(_ASCII_SEPARATORS).split()


def split_words(text: str) -> list[str]:
    """Words as they are written. A run of a script without spaces is one."""
    return UNSPACED.sub(r" \g<0> ", text.translate(_SEPARATORS)).split()


def identifier_parts(word: str) -> list[str]:
    """`get_QuerySet` has three, and a plain word none."""
    if word.isalpha() and word[1:].islower():
        return []
    parts = list(filter(None, _PART_BOUNDARY.split(word)))
    return parts if parts != [word] else []


def language_code(language: object) -> str:
    """The language whose stemmer is used. Pages in the others often hold English terms."""
    code = str(language)[:3].rstrip("-_").lower() if language else ""
    code = "no" if code in ("nb", "nn") else code
    return code if len(code) == 2 and _stemmer(code) else DEFAULT_LANGUAGE


@lru_cache(maxsize=1000)
def _stemmer(code: str) -> Stemmer.Stemmer | None:
    try:
        return Stemmer.Stemmer(code, 0) if code.isascii() else None
    except KeyError:
        return None


def stem(word: str, language: str) -> str:
    stemmer = _stemmer(language)
    if stemmer is None or "_" in word or len(word) > MAX_WORD_LENGTH:
        return fold(word)
    # Stemmers need the accents, so the marks go afterwards.
    lower = word if word.isascii() else _INVISIBLE.sub("", unicodedata.normalize("NFKC", word))
    return fold(stemmer.stemWord(lower.lower()))


class Analyser(dict[bytes, bytes]):
    """For one language: each token's keys, packed. Most tokens of a site have been seen before."""

    def __init__(self, language: str) -> None:
        self._language, self._stemmer = language, _stemmer(language)
        self._words: dict[bytes, Sequence[tuple[str, int]]] = {}

    def __missing__(self, token: bytes) -> bytes:
        return self._analyse(token)[0]

    def keys_of(self, text: str) -> bytes:
        return self.keys_of_tokens(tokens(text))

    def keys_of_tokens(self, found: list[bytes]) -> bytes:
        return b"".join(map(self.__getitem__, found))

    def words_of(self, token: bytes) -> Sequence[tuple[str, int]]:
        """As `words_in`, with keys in place of stems."""
        words = self._words.get(token)
        return self._analyse(token)[1] if words is None else words

    def _analyse(self, token: bytes) -> tuple[bytes, Sequence[tuple[str, int]]]:
        is_short = len(token) <= MAX_WORD_LENGTH
        if self._stemmer and is_short and token.isalpha() and token[1:].islower():
            # A plain word, as most are, needs none of the tests that `_stems` makes.
            word = token.decode().lower()
            key = key_of(fold(self._stemmer.stemWord(word)))
            keys = key.to_bytes(4, "little")
            words: Sequence[tuple[str, int]] = ((word, key),)
        else:
            found = [(word, key_of(it)) for word, it in _stems(token, self._language)]
            keys, words = pack([key for _, key in found]), tuple(it for it in found if it[0])
        if len(self) > _MAX_CACHED_TOKENS:
            self.clear()
            self._words.clear()
        if is_short:
            self[token], self._words[token] = keys, words
        return keys, words


@cache
def analyser(language: str) -> Analyser:
    return Analyser(language)


def pack(numbers: Collection[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers)


def words_in(token: bytes, language: str) -> list[tuple[str, str]]:
    """The folded words that a query may be completed or corrected to, with their stems."""
    return [each for each in _stems(token, language) if each[0]]


def _stems(token: bytes, language: str) -> Sequence[tuple[str, str]]:
    if token.isascii() and len(token) <= MAX_WORD_LENGTH:
        return _stems_of_word(token.decode(), language)
    found: list[tuple[str, str]] = []
    for word in split_words(token.decode()):
        if UNSPACED.match(word):
            run = fold(word)
            ends = ((at, at + size) for at in range(len(run)) for size in (1, 2))
            found += [("", run[start:end]) for start, end in ends if end <= len(run)]
        elif len(word) <= MAX_WORD_LENGTH:
            found += _stems_of_word(word, language)
        else:
            found += _stems_of_word.__wrapped__(word, language)
    return found


@lru_cache(maxsize=_MAX_CACHED_TOKENS // 2)
def _stems_of_word(word: str, language: str) -> tuple[tuple[str, str], ...]:
    """An identifier is followed by its parts. A number has a stem, but is no word to correct to."""
    is_word = 1 < len(word) <= MAX_WORD_LENGTH and not word[0].isdigit()
    own = fold(word) if is_word else "", stem(word, language)
    parts = identifier_parts(word)
    return (own, *[_stems_of_word(it, language)[0] for it in parts]) if parts else (own,)
