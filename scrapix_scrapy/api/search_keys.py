"""Keys that may only search some indexes, and so can be published in a page."""

import re
from typing import Annotated

from pydantic import BeforeValidator

SEARCH_PATH = "/search"
MAX_BODY_BYTES = 8 * 1024

_KEY_AND_INDEXES = re.compile(r"([\w-]{1,200})=([\w-]{1,511}(?:,[\w-]{1,511})*)", re.ASCII)


def _parse(text: object) -> object:
    if not isinstance(text, str):
        return text
    keys: dict[str, tuple[str, ...]] = {}
    for entry in re.sub(r"\s?([,=])\s?", r"\1", " ".join(text.split())).split():
        if not (match := _KEY_AND_INDEXES.fullmatch(entry)):
            raise ValueError(
                "must be KEY=INDEX or KEY=INDEX,INDEX, of letters, digits, - and _, "
                "with a space before each further key"
            )
        keys[match[1]] = tuple(dict.fromkeys((*keys.get(match[1], ()), *match[2].split(","))))
    return keys


SearchKeys = Annotated[dict[str, tuple[str, ...]], BeforeValidator(_parse)]
"""The uids of the indexes that each key may search."""
