"""A scrapy-redis serializer that stores requests as JSON, where the stock one pickles them."""

import json
from typing import Any

from scrapix_scrapy.errors import PageRefusedError

_KEPT = ("callback", "errback", "method", "cookies", "meta", "cb_kwargs", "flags", "encoding")
_DEFAULTS = {"method": "GET", "encoding": "utf-8"}


def dumps(request: dict[str, Any]) -> str:
    """From `Request.to_dict`. The class is left out: stored data never names code to load."""
    for part in ("meta", "cb_kwargs"):
        for name, value in request[part].items():
            _require_json(f"{part}[{name!r}]", value)
    fields = {name: request.get(name) for name in _KEPT if request.get(name) != _DEFAULTS.get(name)}
    fields["body"] = request["body"].decode("latin-1")
    fields["headers"] = {
        name.decode("latin-1"): [value.decode("latin-1") for value in values]
        for name, values in request["headers"].items()
    }
    _require_json("cookies", fields.get("cookies"))
    return json.dumps({name: value for name, value in fields.items() if value}, sort_keys=True)


def loads(text: str) -> dict[str, Any]:
    fields = json.loads(text)
    request = {name: fields[name] for name in _KEPT if name in fields}
    request["body"] = fields.get("body", "").encode("latin-1")
    request["headers"] = {
        name.encode("latin-1"): [value.encode("latin-1") for value in values]
        for name, values in fields.get("headers", {}).items()
    }
    return request


def _require_json(name: str, value: object) -> None:
    try:
        survives = json.loads(json.dumps(value)) == value
    except (TypeError, ValueError, RecursionError):
        survives = False
    if not survives:
        raise PageRefusedError(
            f"its {name}, a {type(value).__name__}, would not come back the same from JSON: carry "
            "only text, numbers, booleans, None, lists, and dicts with text keys"
        )
