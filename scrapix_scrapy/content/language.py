"""The language of a page, as an ISO 639-1 code."""

import re

_DECLARED = re.compile(r"\s*([a-z]{2})(?![a-z])", re.IGNORECASE)
_RETIRED_CODES = {"iw": "he", "jw": "jv", "in": "id", "ji": "yi"}
_SAMPLE_LENGTH = 2000
_SAMPLE_PARTS = 8
_LATIN = re.compile("[A-Za-z\u00c0-\u024f\u1e00-\u1eff]+")
_OTHER_LETTERS = re.compile(r"[^\W\d_]+")
_SYLLABLES = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")


def language_of(declared: str, text: str) -> str | None:
    """The declared language, or else the detected one if detection is reliable."""
    match = _DECLARED.match(declared) or _DECLARED.match(_detect(text))
    return _RETIRED_CODES.get(code := match[1].lower(), code) if match else None


def _detect(text: str) -> str:
    import pycld2

    sample = _sample(text)
    if not sample.isascii():
        sample = _in_own_script(sample)
    # The detector rejects control characters and noncharacters.
    sample = sample if sample.isprintable() else "".join(filter(str.isprintable, sample))
    reliable, _, guesses = pycld2.detect(sample, isPlainText=True)
    code: str = guesses[0][1]
    return code if reliable and code not in ("un", "xx") and not code.startswith("xx-") else ""


def _sample(text: str) -> str:
    """From all over the text, whose start may be a table of contents or a listing."""
    if len(text) <= _SAMPLE_LENGTH:
        return text
    step, length = len(text) // _SAMPLE_PARTS, _SAMPLE_LENGTH // _SAMPLE_PARTS
    return " ".join(text[at * step : at * step + length] for at in range(_SAMPLE_PARTS))


def _in_own_script(sample: str) -> str:
    """Text in other scripts has commands and names in Latin letters, but seldom the reverse."""
    rest = _LATIN.sub(" ", sample)
    if not (letters := _length_of(_OTHER_LETTERS, rest)):
        return sample
    # A Chinese, Japanese or Korean character says about as much as three letters.
    weight = letters + 2 * _length_of(_SYLLABLES, rest)
    return rest if 3 * weight >= _length_of(_LATIN, sample) else sample


def _length_of(pattern: re.Pattern[str], text: str) -> int:
    return sum(map(len, pattern.findall(text)))
