"""Fingerprints of a text, and when two of them are the same page."""

import operator
import re
import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from copy import copy
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Self

from xxhash import xxh3_64_digest, xxh3_64_intdigest

from scrapix_scrapy.config.features import Dedup
from scrapix_scrapy.urls.identity import short_hash

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MIN_WORDS_FOR_NEAR_MATCH = 50
PERMUTATIONS = 128
MIN_RECALL = 0.95
BUCKET_BYTES = 6
ALIKE_BITS = 14
"""SimHashes of unrelated texts differ in about 32 bits, and those of a page's edits in a few."""
_SHINGLES_AT_ONCE = 1024

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han have no spaces: each character is a word.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_UNSPACED_WORD = re.compile(f"([{UNSPACED}])")
_SIGN_BEYOND_ASCII = re.compile(rf"[^\x00-\x7f{UNSPACED}\w]")
_ASCII_SIGNS_AS_SPACES = re.sub(rb"[^\w\x80-\xff]", b" ", bytes(range(256)))
_PLACE_FACTORS = (0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9)


@dataclass(frozen=True)
class SimHash:
    """64 bits, of which similar texts differ in few."""

    value: int

    @classmethod
    def of(cls, text: str) -> Self:
        return cls(_simhash(_shingle_hashes(words_of(text))))

    def distance(self, other: Self) -> int:
        return (self.value ^ other.value).bit_count()


@dataclass(frozen=True)
class MinHash:
    """128 minimum hashes. The share that match estimates the Jaccard similarity of trigrams."""

    signature: bytes

    @classmethod
    def of(cls, text: str) -> Self:
        return cls(_minhash(_shingle_hashes(words_of(text))))

    def similarity(self, other: Self) -> float:
        ours, theirs = memoryview(self.signature).cast("I"), memoryview(other.signature).cast("I")
        return int(sum(map(operator.eq, ours, theirs))) / PERMUTATIONS


@dataclass(frozen=True)
class Fingerprint:
    text_hash: str
    simhash: SimHash
    names: tuple[int, int]
    """Hashes of the title and the first heading. Both are 0 for a text too short to near-match."""
    sketch: bytes
    """The low four bits of each value of its MinHash. Empty if the rules need none."""

    _HEAD = struct.Struct("<12sIIB")
    _OLD_HEAD = struct.Struct("<16sQQQ")

    @classmethod
    def of(cls, text: str, title: str, heading: str, rules: Dedup) -> Self:
        words = words_of(text)
        shingles = _shingle_hashes(words)
        text_hash, simhash = short_hash(_single_spaced(text)), SimHash(_simhash(shingles))
        if len(words) < MIN_WORDS_FOR_NEAR_MATCH:
            return cls(text_hash, simhash, (0, 0), b"")
        names = (_name_hash(title or heading), _name_hash(heading or title))
        needs_minhash = rules.enabled and rules.method != "simhash"
        return cls(text_hash, simhash, names, _sketch(_minhash(shingles)) if needs_minhash else b"")

    def matches(self, other: Self, rules: Dedup) -> bool:
        if self.text_hash == other.text_hash:
            return True
        if not any(
            ours and ours == theirs for ours, theirs in zip(self.names, other.names, strict=True)
        ):
            return False
        if (
            rules.method != "minhash"
            and self.simhash.distance(other.simhash) <= rules.simhash_threshold
        ):
            return True
        if rules.method == "simhash" or not (self.sketch and other.sketch):
            return False
        return _sketch_similarity(self.sketch, other.sketch) >= rules.minhash_threshold

    def buckets(self, rules: Dedup, seed: int = 0) -> dict[bytes, list[bytes]]:
        """Look-up keys for its text and its names, each with the keys to use once that is full.

        Most names belong to a few pages, which are all compared. The LSH keys are for the others,
        such as thousands of products with one title.
        """
        pieces: list[str] = []
        if digits := self.sketch.hex():
            size = rows_per_band(rules.minhash_threshold)
            pieces += [digits[at : at + size] for at in range(0, len(digits) - size + 1, size)]
        if rules.method != "minhash":
            # Hashes that differ in at most n bits agree on one of n + 1 pieces.
            bits, count = f"{self.simhash.value:064b}", rules.simhash_threshold + 1
            pieces += [bits[start::count] for start in range(count)]
        bands = [f"{number} {piece}".encode() for number, piece in enumerate(pieces)]
        return {_bucket(self.text_hash.encode(), seed): []} | {
            _bucket(b"", seed ^ name): [_bucket(band, seed ^ name) for band in bands]
            for name in self.names
            if name
        }

    def to_bytes(self, rules: Dedup) -> bytes:
        """A SimHash that the rules do not use is left out. It reads as 0, which is near no text."""
        simhash = b"" if rules.method == "minhash" else self.simhash.value.to_bytes(8)
        head = self._HEAD.pack(urlsafe_b64decode(self.text_hash), *self.names, len(simhash))
        return head + simhash + self.sketch

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        text_hash, title, heading, size = cls._HEAD.unpack_from(data)
        rest = data[cls._HEAD.size :]
        simhash = SimHash(int.from_bytes(rest[:size]))
        return cls(urlsafe_b64encode(text_hash).decode(), simhash, (title, heading), rest[size:])

    @classmethod
    def from_old_bytes(cls, data: bytes) -> Self:
        """State format 1 held longer hashes of the names, and the whole MinHash."""
        text_hash, simhash, title, heading = cls._OLD_HEAD.unpack_from(data)
        names, sketch = (_shorten(title), _shorten(heading)), _sketch(data[cls._OLD_HEAD.size :])
        return cls(text_hash.decode(), SimHash(simhash), names, sketch)


def are_alike(simhash: int | None, other: int | None) -> bool:
    """Whether two texts are versions of one page. None is a text that is not known."""
    return simhash is not None and other is not None and (simhash ^ other).bit_count() <= ALIKE_BITS


@cache
def rows_per_band(threshold: float) -> int:
    """The widest LSH bands that still find 95% of the pairs that lie just at the threshold."""
    return max(
        rows
        for rows in range(1, PERMUTATIONS + 1)
        if 1 - (1 - threshold**rows) ** (PERMUTATIONS // rows) >= MIN_RECALL
    )


def words_of(text: str) -> list[bytes]:
    """Bytes split in half the time that a pattern takes to find the same words."""
    text = text.lower()
    if not text.isascii():
        text = " ".join(_UNSPACED_WORD.split(_SIGN_BEYOND_ASCII.sub(" ", text)))
    return text.encode().translate(_ASCII_SIGNS_AS_SPACES).split()


def _single_spaced(text: str) -> str:
    """A page's text is so already, and no other white space than the space is printable."""
    is_so = text.isprintable() and "  " not in text
    return text.strip() if is_so else " ".join(text.split())


def _bucket(content: bytes, seed: int) -> bytes:
    """A collision only adds a candidate to compare."""
    return xxh3_64_digest(content, seed)[:BUCKET_BYTES]


def _name_hash(name: str) -> int:
    return _shorten(xxh3_64_intdigest(" ".join(name.lower().split()).encode(errors="replace")))


def _shorten(name_hash: int) -> int:
    """To 32 bits, which are 0 only for no name."""
    return name_hash and (name_hash & 0xFFFF_FFFF or 1)


def _sketch(signature: bytes) -> bytes:
    return bytes.fromhex(signature[::4].hex()[1::2])


def _sketch_similarity(ours: bytes, theirs: bytes) -> float:
    """One in 16 of the values that differ agree in four bits by chance (Li and König, 2010)."""
    differences = f"{int.from_bytes(ours) ^ int.from_bytes(theirs):x}"
    differing = len(differences) - differences.count("0")
    return 1 - differing / (PERMUTATIONS * 15 / 16)


def _shingle_hashes(words: list[bytes]) -> "NDArray[np.uint64]":
    """One for each distinct run of three words, mixed from the hashes of those words."""
    import numpy as np

    each = np.fromiter(map(xxh3_64_intdigest, words + [b""] * (3 - len(words))), dtype="<u8")
    first, second, third = np.array(_PLACE_FACTORS, dtype="<u8")
    mixed = each[:-2] * first + each[1:-1] * second + each[2:] * third
    # A sum's low bits depend on few of the words' bits, and SimHash gives every bit a vote.
    mixed = np.sort((mixed ^ (mixed >> 32)) * first)
    # `np.unique` takes ten times as long.
    distinct: NDArray[np.uint64] = mixed[np.append(True, mixed[1:] != mixed[:-1])]
    return distinct


def _simhash(shingles: "NDArray[np.uint64]") -> int:
    import numpy as np

    votes = np.unpackbits(shingles.view(np.uint8)).reshape(-1, 64).sum(axis=0, dtype=np.uint32)
    return int.from_bytes(np.packbits(votes > len(shingles) / 2).tobytes())


@cache
def empty_sketch() -> Any:
    from datasketch.minhash import MinHash as Sketch

    # Signatures are stored, so the scheme must not follow the library's default.
    return Sketch(num_perm=PERMUTATIONS, scheme="affine32", hashfunc=int)


def _minhash(shingles: "NDArray[np.uint64]") -> bytes:
    # Its own `copy` checks the permutations again, which takes longer than hashing a short page.
    sketch = copy(empty_sketch())
    sketch.clear()
    for start in range(0, len(shingles), _SHINGLES_AT_ONCE):
        sketch.update_batch((shingles[start : start + _SHINGLES_AT_ONCE] >> 32).tolist())
    return bytes(sketch.hashvalues.astype("<u4").tobytes())
