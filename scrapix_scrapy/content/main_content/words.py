"""The words of a page's text and of its class names, hashed to numbers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scrapix_scrapy.content.main_content.translations import TRANSLATIONS

Ints = NDArray[np.intp]
Floats = NDArray[np.floating]

BUCKETS = 1 << 18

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


def _letter_table() -> bytes:
    """Lower-cases ASCII, makes all digits alike and the rest of ASCII zero."""
    ascii_part = (
        c.lower() if c.isalpha() else "0" if c.isdigit() else "\0" for c in map(chr, range(128))
    )
    return "".join(ascii_part).encode() + bytes(range(128, 256))


def _pair_table() -> NDArray[np.uint32]:
    """A number that looks random for each pair of bytes, and zero unless the second is a letter."""
    pairs = np.arange(1 << 16, dtype=np.uint32)
    mixed = pairs
    for _ in range(3):
        mixed = mixed * np.uint32(0x9E3779B1)
        mixed ^= mixed >> 15
    return np.where(pairs & 0xFF, mixed, np.uint32(0))


_LETTERS = _letter_table()
_PAIRS = _pair_table()


def _hash_words(texts: list[str]) -> tuple[Ints, Ints]:
    """Each word's bucket, and the text it is in. `postBody` and `post-body` are both two words.

    A word's hash is the sum over its pairs of bytes, so numpy does a whole page at once.
    """
    joined = "\0".join(["", *texts, ""]).encode()
    raw = np.frombuffer(joined, np.uint8)
    letters = np.frombuffer(joined.translate(_LETTERS), np.uint8)
    before, current = letters[:-1].astype(np.uint16), letters[1:]
    is_capital = raw != letters
    before[is_capital[1:] & ~is_capital[:-1]] = 0
    starts = np.flatnonzero((before == 0) & (current != 0))
    pairs = _PAIRS.take(before << 8 | current)
    running = np.cumsum(pairs, dtype=np.uint32)
    sums = np.diff(running[starts] - pairs[starts], append=running[-1:])
    words_in_each = np.diff(starts.searchsorted(np.flatnonzero(raw == 0)))
    owners = np.arange(len(words_in_each)).repeat(words_in_each)
    return (sums % BUCKETS).astype(np.intp), owners


def translated_buckets() -> tuple[Ints, Ints]:
    """The buckets of some foreign words, and for each, that of the English word."""
    foreign, owners = _hash_words(list(TRANSLATIONS.values()))
    return foreign, _hash_words(list(TRANSLATIONS))[0][owners]


def _role_table() -> NDArray[np.int8]:
    table = np.full(BUCKETS, -1, np.int8)
    words, roles = _hash_words(list(_ROLES))
    table[words] = roles
    foreign, english = translated_buckets()
    table[foreign] = table[english]
    return table


_ROLE_OF_BUCKET = _role_table()


@dataclass(frozen=True)
class Marks:
    """Hashed words, each of which applies to the runs from its start up to its end."""

    words: Ints
    starts: Ints
    ends: Ints

    @classmethod
    def of(cls, texts: list[str], starts: Ints, ends: Ints) -> "Marks":
        words, owners = _hash_words(texts)
        return cls(words, starts[owners], ends[owners])

    @classmethod
    def of_runs(cls, texts: list[str]) -> "Marks":
        """From one text for each run."""
        words, owners = _hash_words(texts)
        return cls(words, owners, owners + 1)

    def total(self, values: Floats, run_count: int) -> Floats:
        """For each run, the sum of the values of the marks that apply to it."""
        size = run_count + 1
        steps = np.bincount(self.starts, values, size) - np.bincount(self.ends, values, size)
        return np.cumsum(steps[:-1], dtype=float)

    def outermost(self, run_count: int) -> "Marks":
        """Without the marks that lie within an earlier mark of the same word."""
        count = len(self.words)
        order = np.sort(self.words * count + np.arange(count)) % count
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
