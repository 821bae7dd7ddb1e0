"""The limits on a document, shared so that every back end refuses the same ones."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from scrapix_scrapy.stores.index.base import Document

MAX_DOCUMENT_BYTES = 95_000_000
MAX_DEPTH = 100
"""Meilisearch's JSON parser stops at 128 levels."""
MAX_FIELDS = 10_000
"""A Meilisearch index has room for 65,535 field names, and one page must not use them up."""

_CONTAINERS = (dict, list, tuple)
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
    _check_shape(document, 0, 1, {})
    return json


def _check_shape(value: Any, field: int, depth: int, fields: dict[tuple[int, Any], int]) -> None:
    """`fields` numbers each dotted name, such as `schema.author.name`, by its parent and key."""
    if depth > MAX_DEPTH:
        raise ValueError(f"it nests more than {MAX_DEPTH} levels deep")
    if isinstance(value, dict):
        children = [
            (fields.setdefault((field, key), len(fields) + 1), child)
            for key, child in value.items()
        ]
    else:
        children = [(field, child) for child in value]
    if len(fields) > MAX_FIELDS:
        raise ValueError(f"it has more than {MAX_FIELDS:,} different fields")
    for number, child in children:
        if isinstance(child, _CONTAINERS):
            _check_shape(child, number, depth + 1, fields)


def cut(document: Document, fields: Sequence[str] | None) -> Document:
    if fields is None:
        return document
    return {name: document[name] for name in fields if name in document}
