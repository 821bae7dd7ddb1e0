"""A scrapy-redis serializer that stores requests as JSON, where the stock one pickles them.

A request that holds only JSON's own types has no `format`, and is read as it stands. In format 2,
its values are tagged as `json_values` describes.
"""

import json
from collections.abc import Collection
from typing import Any

from scrapy import Request

from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.frontier.json_values import class_named, decode, encode, is_plain, name_of

_KEPT = ("callback", "errback", "method", "cookies", "meta", "cb_kwargs", "flags", "encoding")
_OPTIONAL = ("dont_filter", "priority", "url")
_DEFAULTS = {"method": "GET", "encoding": "utf-8"}
_TAGGED = 2


def dumps(request: dict[str, Any], keep: Collection[str] | None = None) -> str:
    """From `Request.to_dict` or `loads`. Raises PageRefusedError for what cannot be stored.

    `keep` adds any of `dont_filter`, `priority`, `url` and `_class`. With it, even empty, dicts
    keep the order of their keys. Without it plain dicts are sorted, since the keys of stored
    tasks were hashed from that text.
    """
    names = [*_KEPT, *(name for name in _OPTIONAL if name in (keep or ()))]
    fields = {name: request.get(name) for name in names if request.get(name) != _DEFAULTS.get(name)}
    fields["body"] = request["body"].decode("latin-1")
    fields["headers"] = {
        name.decode("latin-1"): [value.decode("latin-1") for value in values]
        for name, values in request["headers"].items()
    }
    if keep and "_class" in keep and "_class" in request:
        fields |= _subclass_fields(request)
    fields = {name: value for name, value in fields.items() if value}
    try:
        if is_plain(fields):
            return json.dumps(fields, sort_keys=keep is None)
        tagged = {name: encode(value, name) for name, value in fields.items()}
        return json.dumps({"format": _TAGGED, **tagged})
    except RecursionError:
        raise PageRefusedError("a value in it contains itself, or is nested too deeply") from None
    except ValueError as error:
        raise PageRefusedError(f"a value in it cannot be stored as JSON: {error}") from None


def loads(text: str) -> dict[str, Any]:
    """`_class` is the class itself. Raises PageRefusedError if a class that it needs is gone."""
    fields = json.loads(text)
    if fields.get("format") == _TAGGED:
        fields = decode(fields)
    request = {name: fields[name] for name in (*_KEPT, *_OPTIONAL) if name in fields}
    request["body"] = fields.get("body", "").encode("latin-1")
    request["headers"] = {
        name.encode("latin-1"): [value.encode("latin-1") for value in values]
        for name, values in fields.get("headers", {}).items()
    }
    if "_class" in fields:
        cls = request["_class"] = class_named(fields["_class"], _is_request_class)
        request |= {n: v for n, v in fields.get("attributes", {}).items() if n in cls.attributes}
    return request


def _subclass_fields(request: dict[str, Any]) -> dict[str, Any]:
    cls = request["_class"]
    if isinstance(cls, str):
        cls = _subclass_named(cls)
    extra = [name for name in cls.attributes if name in request and name not in Request.attributes]
    return {
        "_class": name_of(cls, "class"),
        "attributes": {name: request[name] for name in extra},
        # A subclass may have other defaults.
        **{name: request.get(name) for name in _DEFAULTS},
    }


def _subclass_named(dotted: str) -> Any:
    module, _, name = dotted.rpartition(".")
    try:
        return class_named(f"{module}:{name}", _is_request_class)
    except PageRefusedError:
        raise PageRefusedError(f"its class, {name}, must be at the top level of a module") from None


def _is_request_class(cls: type) -> bool:
    return issubclass(cls, Request)
