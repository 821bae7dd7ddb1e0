"""What every index asks of a document, so that both refuse the same ones."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from scrapix_scrapy.stores.index.base import Document

MAX_DOCUMENT_BYTES = 95_000_000
MAX_DEPTH = 100
"""Meilisearch's JSON parser stops at 128 levels."""

_UID = re.compile(r"[A-Za-z0-9_-]{1,511}")


class Encoded(NamedTuple):
    uid: str
    json: bytes
    document: Document


def is_uid(value: object) -> bool:
    return isinstance(value, str) and _UID.fullmatch(value) is not None


def encode_all(documents: Sequence[Document]) -> tuple[list[Encoded], dict[str, str]]:
    """The last version of each document that can be stored, and why the others cannot."""
    accepted, refused = [], {}
    for uid, document in {str(each.get("uid", "")): each for each in documents}.items():
        try:
            accepted.append(Encoded(uid, _encode(document), document))
        except ValueError as error:
            refused[uid] = str(error)
    return accepted, refused


def _encode(document: Document) -> bytes:
    if not is_uid(document.get("uid")):
        raise ValueError("its uid must be text of 1 to 511 letters, digits, - and _")
    try:
        json = orjson.dumps(document, option=orjson.OPT_NON_STR_KEYS)
    except TypeError as error:
        raise ValueError(f"it cannot be written as JSON: {error}") from None
    if len(json) > MAX_DOCUMENT_BYTES:
        raise ValueError(f"it is larger than {MAX_DOCUMENT_BYTES // 1_000_000} MB")
    if _is_deeper(document, MAX_DEPTH):
        raise ValueError(f"it nests more than {MAX_DEPTH} levels deep")
    return json


def _is_deeper(value: Any, levels: int) -> bool:
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(
        _is_deeper(child, levels - 1)
        for child in children
        if isinstance(child, dict | list | tuple)
    )


def cut(document: Document, fields: Sequence[str] | None) -> Document:
    if fields is None:
        return document
    return {name: document[name] for name in fields if name in document}
