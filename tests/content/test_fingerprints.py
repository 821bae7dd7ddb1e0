import math
import random

import pytest

from scrapix_scrapy.config.features import Dedup
from scrapix_scrapy.content.fingerprints import Fingerprint
from scrapix_scrapy.dedup import DuplicateDetector, MinHash, SimHash
from tests.support.site import prose

METHODS = pytest.mark.parametrize("method", ["minhash", "simhash", "both"])


def lsh_keys(fingerprint, rules):
    return {key for overflow in fingerprint.buckets(rules).values() for key in overflow}


@METHODS
def test_near_duplicates_are_found_among_many_pages_of_one_title(method):
    detector, texts = DuplicateDetector(method=method), [prose(n, 3000) for n in range(45)]
    for number, text in enumerate(texts):
        assert detector.check_and_add(f"{number}", text, title="Shop") is None
    for number, text in enumerate(texts):
        assert detector.check_and_add("copy", text + " more", title="Shop") == f"{number}"


@pytest.mark.parametrize("threshold", [0.5, 0.9])
@pytest.mark.parametrize(("distance", "share"), [(-0.09, 0), (0, 0.5), (0.09, 1)])
def test_matches_follow_the_true_share_of_trigrams(threshold, distance, share):
    rules, similarity = Dedup(minhash_threshold=threshold), threshold + distance
    common = round(800 * similarity / (1 + similarity))

    def matches(pair):
        texts = (f"{prose(pair, common + 2)} {prose(f'{pair}{end}', 400 - common)}" for end in "ab")
        first, second = (Fingerprint.of(text, "Title", "", rules) for text in texts)
        return first.matches(Fingerprint.from_bytes(second.to_bytes(rules)), rules)

    assert sum(map(matches, range(200))) / 200 == pytest.approx(
        share, abs=0.12 if share % 1 else 0.04
    )


@METHODS
def test_near_duplicates_are_found_and_other_texts_are_not(method):
    detector, text = DuplicateDetector(method=method), prose(1, 3000)
    assert detector.check_and_add("a", text) is None
    assert detector.check_and_add("b", text.upper() + " more") == "a"
    assert detector.check_and_add("c", prose(2, 3000)) is None
    assert detector.check_and_add("d", text + " more", title="Another") is None


@METHODS
def test_text_without_spaces(method):
    pick = random.Random(1)
    text, other = ("".join(chr(0x4E00 + pick.randrange(3000)) for _ in range(3000)) for _ in "ab")
    detector = DuplicateDetector(method=method)
    verdicts = [
        detector.check_and_add(*page) for page in [("a", text), ("b", f"新{text}"), ("c", other)]
    ]
    assert verdicts == [None, "a", None]


@pytest.mark.parametrize(
    "sign", [", ", "\u2014", "\u00a0", "\u3000", "\ud800", "\0", "\U0001f600"], ids=ascii
)
def test_any_sign_parts_words_as_a_space_does(sign):
    words = ["un", "café", "très", "noir", "日", "本", "x_1"]
    assert MinHash.of(sign.join(words)) == MinHash.of(" ".join(words))
    assert MinHash.of("".join(words)) != MinHash.of(" ".join(words))


def test_the_order_of_words_counts_in_a_text_of_any_length():
    texts = ["", "a", "b", "a b", "b a", "a b c", "c b a", "b a c", "a b c d"]
    assert len({MinHash.of(text) for text in texts}) == len(texts)


def test_a_page_is_no_duplicate_of_itself_and_its_old_text_is_forgotten():
    detector = DuplicateDetector()
    for url, text in [("a", prose(1)), ("a", prose(1)), ("a", prose(2)), ("b", prose(1))]:
        assert detector.check_and_add(url, text) is None


def test_short_texts_match_only_exactly():
    detector = DuplicateDetector(minhash_threshold=0.5)
    verdicts = [
        detector.check_and_add(*page) for page in [("a", "C++"), ("b", "C"), ("c", " C++\n")]
    ]
    assert verdicts == [None, None, "a"]


@pytest.mark.parametrize("threshold", [0.7, 0.9])
def test_the_bands_find_95_percent_of_pairs_at_the_threshold(threshold):
    rules, found, pairs = Dedup(minhash_threshold=threshold), 0, 400
    # Two texts of 200 trigrams that share `common` have a similarity of common / (400 - common).
    common = math.ceil(400 * threshold / (1 + threshold))
    for pair in range(pairs):
        first, second = (
            Fingerprint.of(
                f"{prose(pair, common + 2)} {prose(f'{pair}{end}', 200 - common)}", "", "", rules
            )
            for end in "ab"
        )
        found += bool(lsh_keys(first, rules) & lsh_keys(second, rules))
    assert found / pairs >= 0.95


def test_simhashes_within_the_threshold_always_share_a_bucket():
    rules, pick = Dedup(method="simhash", simhash_threshold=5), random.Random(1)
    for _ in range(200):
        value = pick.getrandbits(64)
        flipped = value ^ sum(1 << bit for bit in pick.sample(range(64), 5))
        first, second = (
            Fingerprint(str(each), SimHash(each), (1, 1), b"") for each in (value, flipped)
        )
        assert first.simhash.distance(second.simhash) == 5
        assert lsh_keys(first, rules) & lsh_keys(second, rules)


def test_fingerprints_are_stored_so_they_never_change():
    text = "the quick brown fox jumps over the lazy dog"
    assert SimHash.of(text).value == 0x26BBDD6EEA86936F
    assert MinHash.of(text).signature[:8].hex() == "16ba253858875d24"
    assert MinHash.of(text).similarity(MinHash.of(text.title())) == 1
