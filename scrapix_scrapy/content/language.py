"""The language of a page, as an ISO 639-1 code."""

import re

_DECLARED = re.compile(r"\s*([a-z]{2})(?![a-z])", re.IGNORECASE)
_RETIRED_CODES = {"iw": "he", "jw": "jv", "in": "id", "ji": "yi"}
_SAMPLE_LENGTH = 2000


def language_of(declared: str, text: str) -> str | None:
    """The declared language, or else the detected one if detection is reliable."""
    match = _DECLARED.match(declared) or _DECLARED.match(_detect(text))
    return _RETIRED_CODES.get(code := match[1].lower(), code) if match else None


def _detect(text: str) -> str:
    import pycld2

    # The detector rejects control characters and noncharacters.
    sample = text[:_SAMPLE_LENGTH]
    sample = sample if sample.isprintable() else "".join(filter(str.isprintable, sample))
    reliable, _, guesses = pycld2.detect(sample, isPlainText=True)
    code: str = guesses[0][1]
    return code if reliable and code not in ("un", "xx") and not code.startswith("xx-") else ""
