"""The names that a section defines, such as `os.path.join`, `--verbose` or `ALLOWED_HOSTS`."""

import re
from collections.abc import Iterator

from scrapix_scrapy.search.analysis import fold, key_of
from scrapix_scrapy.search.passages import Passage

_NUMBERING = re.compile(r"^(?:\w+\s)?(?:[A-Z]|\d+)(?:\.\d+)*\.\s+|^\d+(?:\.\d+)+\s+|^第.{1,6}章\s*")
_NAME = re.compile(r"[-+]{0,2}\w(?:[\w.:/-]*\w)?")
_NAME_ALONE = re.compile(rf"@?({_NAME.pattern})(?:\(.*\))?(?:$| [—\u2013-]+ )")
_DOTTED_ID = re.compile(r"-([A-Za-z]\w*(?:\.[A-Za-z_]\w*)+)$")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_MAX_QUALIFIERS = 8


def without_numbering(heading: str) -> str:
    return _NUMBERING.sub("", heading)


def name_keys(name: str) -> tuple[int, int, int]:
    """For a name that ends so in any case, one that ends just so, and one that is all of it."""
    return *_ending_keys(name), key_of(f"^ {name}")


def _ending_keys(name: str) -> tuple[int, int]:
    return key_of(f"~ {fold(name)}"), key_of(f"= {name}")


def defined_keys(passage: Passage) -> set[int]:
    keys: set[int] = set()
    for name in _defined(passage):
        parts = name.split(".")[-_MAX_QUALIFIERS:]
        keys.update(name_keys(name))
        for start in range(1, len(parts)):
            keys.update(_ending_keys(".".join(parts[start:])))
    return keys


def _defined(passage: Passage) -> Iterator[str]:
    if passage.is_continued:
        return
    heading, anchor = without_numbering(passage.heading), passage.anchor or ""
    if not passage.is_entry:
        # The id may name it too, as `module-os.path` does.
        found = _NAME_ALONE.match(heading), _DOTTED_ID.search(anchor)
        yield from (each[1] for each in found if each)
        return
    # A signature has keywords, types and parameters too. Its id says which word is the name.
    words, letters = _NAME.findall(heading), _letters(anchor)
    named = [word for word in words if letters.endswith(_letters(word) or " ")]
    name = max(named, key=len, default="") or "".join(_NAME.findall(heading.partition("(")[0])[:1])
    yield anchor if anchor.endswith(f".{name}") else name
    if heading.startswith("-"):
        yield from (word for word in words if word.startswith("-"))


def _letters(text: str) -> str:
    return (text if text.isalnum() else _NOT_ALPHANUMERIC.sub("", text)).lower()
