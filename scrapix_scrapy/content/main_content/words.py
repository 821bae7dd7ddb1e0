"""The words of a page's text and of its class names, hashed to numbers."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.intp]
Floats = NDArray[np.floating]

BUCKETS = 1 << 18
_MOST_BYTES_READ = 240
_NAME_WORD = re.compile(r"[A-Z]?[a-z]{2,}[1-6]?|[A-Z]{2,}(?![a-z])")
# Lower-cases ASCII, makes every digit 0 and punctuation a space; other scripts pass as they are.
_FOLD = bytes(
    byte
    if byte > 127
    else ord("0")
    if char.isdigit()
    else ord(char.lower() if char.isalpha() else " ")
    for byte, char in enumerate(map(chr, range(256)))
)

_ROLES = (
    "comment comments commentlist disqus respond replies discussion",
    "related recommended recommendations similar popular trending recent latest more recirc",
    "share sharing social follow",
    "sidebar tagaside aside complementary rail widget",
    "footer tagfooter contentinfo copyright legal disclaimer disclosure",
    "header tagheader masthead banner hero",
    "nav navbar navigation menu breadcrumb breadcrumbs pagination pager toc dropdown",
    "caption tagfigcaption credit credits gallery",
    "author byline bio meta date timestamp tags",
    "newsletter subscribe signup cta promo ad ads advertisement sponsored",
    "cookie cookies consent modal popup overlay drawer",
    "hidden ariahidden hide mobile sr",
    "tagmain main",
    "tagarticle",
    "article entry story prose rich richtext markdown wysiwyg",
    "post message thread topic answer",
    "product products price description",
    "review reviews testimonial testimonials rating",
    "card teaser carousel slider swiper slide",
    "faq accordion tagdetails tabpanel",
    "tagform filter filters facet",
    "tagtable",
    "tagli",
    "tagblockquote quote",
    "tagfigure",
)
ROLE_COUNT = len(_ROLES)


def _bucket(word: str) -> int:
    return crc32(word.encode()) % BUCKETS


_ROLE_OF_BUCKET = np.full(BUCKETS, -1, np.int8)
for _role, _words in enumerate(_ROLES):
    _ROLE_OF_BUCKET[[_bucket(word) for word in _words.split()]] = _role


@dataclass(frozen=True)
class Marks:
    """Hashed words, each of which applies to the runs from its start up to its end."""

    words: Ints
    starts: Ints
    ends: Ints

    def total(self, values: Floats, run_count: int) -> Floats:
        """For each run, the sum of the values of the marks that apply to it."""
        size = run_count + 1
        steps = np.bincount(self.starts, values, size) - np.bincount(self.ends, values, size)
        return np.cumsum(steps[:-1], dtype=float)

    def outermost(self, run_count: int) -> "Marks":
        """Without the marks that lie within an earlier mark of the same word."""
        order = np.argsort(self.words, kind="stable")
        words, starts, ends = self.words[order], self.starts[order], self.ends[order]
        offsets = words * (run_count + 1)
        new = np.diff(np.maximum.accumulate(offsets + ends), prepend=-1) > 0
        return Marks(words[new], starts[new], ends[new])

    def roles(self, run_count: int) -> Floats:
        """For each well-known role and run, how many marks name that role."""
        roles = _ROLE_OF_BUCKET[self.words].astype(np.intp)
        known = roles >= 0
        rows = roles[known] * (run_count + 1)
        size = ROLE_COUNT * (run_count + 1)
        steps = np.bincount(rows + self.starts[known], minlength=size)
        steps -= np.bincount(rows + self.ends[known], minlength=size)
        return np.cumsum(steps.reshape(ROLE_COUNT, -1)[:, :-1], axis=1, dtype=float)


def name_marks(names: list[str], starts: Ints, ends: Ints) -> Marks:
    words = list(map(_name_words, names))
    counts = np.fromiter(map(len, words), np.intp, len(words))
    flat = np.fromiter(chain.from_iterable(words), np.intp)
    return Marks(flat, starts.repeat(counts), ends.repeat(counts))


def text_marks(texts: list[bytes]) -> Marks:
    """The opening words of each text."""
    words = [text[:_MOST_BYTES_READ].translate(_FOLD).split() for text in texts]
    counts = np.fromiter(map(len, words), np.intp, len(words))
    flat = np.fromiter(map(crc32, chain.from_iterable(words)), np.intp) % BUCKETS
    runs = np.arange(len(texts)).repeat(counts)
    return Marks(flat, runs, runs + 1)


@lru_cache(maxsize=8192)
def _name_words(name: str) -> tuple[int, ...]:
    return tuple(set(map(_name_bucket, _NAME_WORD.findall(name))))


@lru_cache(maxsize=8192)
def _name_bucket(word: str) -> int:
    return _bucket(word.lower())
