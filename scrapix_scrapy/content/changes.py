"""How a page's text has changed, and which texts are nearly the same."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self
from urllib.parse import unquote, urlsplit

from xxhash import xxh32_intdigest

from scrapix_scrapy.content.fingerprints import UNSPACED, words_of

SMALL_EDIT = 0.1
"""The share of its words that a page may lose in a small edit."""
NOTICE_LENGTH = 1000
"""Characters."""
_RELATED = 1 / 3
"""The share of a new text's word pairs that the old text has, from which the two are related."""
_NEAR = 0.15
"""The share of their words in which texts that are nearly the same may differ."""
_SKETCH_SIZE = 256
_BUCKETS, _GROUPS_IN_A_BUCKET = 4, 8
_PASSAGE_PAIRS, _PASSAGE_SHARE = 5, 1 / 4
"""The fewest word pairs in a shared passage, and its least share of what a page has gained."""
_PASSAGES_TRIED = 20

_ASCII_RUN = re.compile(r"[!-~]+")
_TOKEN = re.compile(r"[A-Za-z0-9_+=-]+")
_NAME_WITH_NUMBER = re.compile(r"[A-Za-z][A-Za-z_-]*[0-9]{0,5}")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")


@dataclass(frozen=True)
class Sketch:
    """The smallest 16-bit hashes of a text's words: a sample that two texts can be compared by."""

    packed: bytes = b""

    @classmethod
    def of(cls, words: Iterable[bytes]) -> Self:
        hashes = sorted({xxh32_intdigest(word) >> 16 for word in words})[:_SKETCH_SIZE]
        return cls(b"".join(value.to_bytes(2, "little") for value in hashes))

    @property
    def hashes(self) -> Sequence[int]:
        return memoryview(self.packed).cast("H")

    def distance(self, other: Self) -> float:
        """The share of the longer text's words that the other lacks."""
        shared, size = self._overlap(other)
        return 1 - shared / size if size else 0

    def is_near(self, other: Self) -> bool:
        shared, size = self._overlap(other)
        # In a text of a few words, one id that looks like a word is a large share.
        return size - shared <= max(_NEAR * size, min(2, shared // 3))

    def _overlap(self, other: Self) -> tuple[int, int]:
        both = self.hashes, other.hashes
        # A full sketch says nothing of the hashes above its last.
        limit = min((each[-1] for each in both if len(each) == _SKETCH_SIZE), default=0xFFFF)
        ours, theirs = ({value for value in each if value <= limit} for each in both)
        return len(ours & theirs), max(len(ours), len(theirs))


@dataclass(frozen=True)
class TextChange:
    """A page's text against the one that the index has, with ids and its own path set aside."""

    sketch: Sketch
    old_sketch: Sketch
    """Empty for a new page."""
    is_small: bool = False
    is_unrelated: bool = False
    is_notice: bool = False
    """It has shrunk to a short, unrelated text."""
    gained: Sketch = Sketch()
    """The word pairs that are new to it, if it has lost half of its length."""

    @classmethod
    def between(cls, old: str, new: str, url: str) -> Self:
        before, after = _own_words(old, url), _own_words(new, url)
        had, has, pairs = set(before), set(after), set(pairwise(after))
        is_small = len(had - has) <= SMALL_EDIT * len(had) and bool(had or not has)
        gained = pairs.difference(pairwise(before))
        kept_pairs = len(pairs) - len(gained)
        is_unrelated = bool(old) and not is_small and kept_pairs <= _RELATED * len(pairs)
        has_halved = len(new) <= len(old) / 2
        return cls(
            Sketch.of(has),
            Sketch.of(had),
            is_small,
            is_unrelated,
            is_notice=is_unrelated and has_halved and len(new) <= NOTICE_LENGTH,
            gained=Sketch.of(map(b" ".join, gained if has_halved else ())),
        )

    def to_stored(self) -> dict[str, str | bool]:
        return {
            "sketch": self.sketch.packed.hex(),
            "old_sketch": self.old_sketch.packed.hex(),
            "unrelated": self.is_unrelated,
            "notice": self.is_notice,
            "gained": self.gained.packed.hex(),
        }

    @classmethod
    def from_stored(cls, stored: Mapping[str, object]) -> Self:
        if "sketch" not in stored:
            # From a job that was begun under state format 1, which kept a hash of the text.
            return cls(Sketch(str(stored["text"]).encode()), Sketch(), is_unrelated=True)
        new, old, gained = (
            Sketch(bytes.fromhex(str(stored.get(name, ""))))
            for name in ("sketch", "old_sketch", "gained")
        )
        return cls(new, old, False, bool(stored["unrelated"]), bool(stored["notice"]), gained)


def indexed_text(documents: Iterable[Mapping[str, object]]) -> str:
    """The text of a page, from its one document or from its parts."""
    return " ".join(str(document.get("content") or "") for document in documents).strip()


def without_random_tokens(text: str) -> str:
    """Less its numbers, times and random tokens. Names such as `utf8` and `x86` stay."""
    return _TOKEN.sub(lambda token: token[0] if _NAME_WITH_NUMBER.fullmatch(token[0]) else "", text)


def near_groups(sketches: Iterable[Sketch]) -> dict[Sketch, Sketch]:
    """For each sketch, the first of its group. Each is compared with a bounded number of others."""
    firsts: dict[Sketch, Sketch] = {}
    buckets: defaultdict[int, deque[Sketch]] = defaultdict(
        lambda: deque(maxlen=_GROUPS_IN_A_BUCKET)
    )
    for sketch in sorted(set(sketches), key=lambda each: each.packed):
        own = [buckets[value] for value in sketch.hashes[:_BUCKETS]]
        candidates = dict.fromkeys(first for bucket in own for first in bucket)
        first = firsts[sketch] = next(filter(sketch.is_near, candidates), sketch)
        for bucket in own:
            if first not in bucket:
                bucket.append(first)
    return firsts


def passage_groups(changes: Iterable[TextChange], min_pages: int) -> Iterator[list[TextChange]]:
    """Pages that have one passage in the place of most of their text, whatever else they show."""
    rest = {change: set(change.gained.hashes) for change in changes if change.gained.packed}
    tried: set[int] = set()
    for _ in range(_PASSAGES_TRIED):
        counts = Counter(pair for pairs in rest.values() for pair in pairs - tried)
        seed = max(counts, key=lambda pair: (counts[pair], pair), default=None)
        if seed is None or counts[seed] < min_pages:
            return
        # The passage is what most of the pages with the commonest pair have gained.
        shared = Counter(pair for pairs in rest.values() if seed in pairs for pair in pairs)
        passage = {pair for pair, count in shared.items() if 2 * count > shared[seed]}
        group = [
            change
            for change, pairs in rest.items()
            if len(pairs & passage) >= max(_PASSAGE_PAIRS, _PASSAGE_SHARE * len(pairs))
        ]
        tried |= passage
        if len(group) >= min_pages:
            yield group
            for change in group:
                del rest[change]


def _own_words(text: str, url: str) -> list[bytes]:
    path = unquote(urlsplit(url).path).rstrip("/")
    if path:
        text = text.replace(path, "/")
    if name := re.findall(r"[^\W_]+", path.rpartition("/")[2].partition(".")[0]):
        phrase = r"[\W_]+".join(map(re.escape, name))
        text = re.sub(rf"\b{phrase}\b", " ", text, flags=re.IGNORECASE)
    text = _ASCII_RUN.sub(lambda run: " " if "/" in run[0] or "%" in run[0] else run[0], text)
    text = without_random_tokens(text)
    # Any two Thai texts have the same letters, so a "word" of such a script is three in a row.
    triples = [
        run[at : at + 3].encode()
        for run in _UNSPACED_RUN.findall(text)
        for at in range(max(len(run) - 2, 1))
    ]
    return words_of(_UNSPACED_RUN.sub(" ", text)) + triples
