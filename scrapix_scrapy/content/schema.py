"""Structured data: JSON-LD and microdata."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from selectolax.lexbor import LexborHTMLParser, LexborNode

from scrapix_scrapy.config.features import Schema
from scrapix_scrapy.content.links import Addresses
from scrapix_scrapy.content.text import text_of

MAX_DEPTH = 32
MAX_REPAIRED_LENGTH = 100_000
MAX_PROPERTY_LENGTH = 10_000

_COUNTS = "_schema_counts"
_WRAPPING = re.compile(r"\A(?:\s|/[/*]|\*/|<!--|<!\[CDATA\[)+")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ].{2,40})?")
_URL_ATTRIBUTES = {
    **dict.fromkeys(("a", "area", "link"), "href"),
    **dict.fromkeys(("audio", "embed", "iframe", "img", "source", "track", "video"), "src"),
    "object": "data",
}
_VALUE_ATTRIBUTES = {"data": "value", "meter": "value", "time": "datetime"}


@dataclass(frozen=True)
class StructuredData:
    json_ld: list[Any]
    """The value of each script."""
    microdata: list[Any]
    """Each top-level item, in the shape of JSON-LD."""

    def items(self, options: Schema) -> list[Any]:
        """The top-level items that the options keep, out of any array or `@graph`."""
        wanted = {_short_type(name) for name in options.only_types}
        found = _items(self.json_ld + self.microdata)
        return _dated([item for item in found if not wanted or wanted & _types(item)], options)

    def view(self, options: Schema) -> dict[str, Any]:
        """The `schema` of /scrape."""
        lists = {"json_ld": self.json_ld, "items": self.items(options), "microdata": self.microdata}
        counts = {"json_ld_count": len(self.json_ld), "microdata_count": len(self.microdata)}
        return {name: values for name, values in lists.items() if values} | counts

    def document_fields(self, options: Schema) -> dict[str, Any]:
        """`schema`: one value, or an array of several. With counts, where it needs them."""
        json_ld, microdata = (
            StructuredData(values, []).items(options)
            if options.only_types
            else _dated(values, options)
            for values in (self.json_ld, self.microdata)
        )
        if not (whole := json_ld + microdata):
            return {}
        fields = {"schema": whole[0] if len(whole) == 1 else whole}
        if StructuredData.of_document(fields) == StructuredData(json_ld, microdata):
            return fields
        return fields | {_COUNTS: [len(json_ld), len(microdata)]}

    @classmethod
    def of_document(cls, document: Mapping[str, Any]) -> Self:
        """Without counts, each value is a script of JSON-LD."""
        found = document["schema"]
        values = found if isinstance(found, list) else [found]
        scripts, items = document.get(_COUNTS) or (len(values), 0)
        values = [found] if scripts + items == 1 and _COUNTS in document else values
        return cls(values[:scripts], values[scripts:])


def read_structured_data(tree: LexborHTMLParser, addresses: Addresses) -> StructuredData:
    scripts = tree.css('script[type*="ld+json" i]')
    values = [_plain(_parse_leniently(script.text()), MAX_DEPTH) for script in scripts]
    scopes = tree.css("[itemscope]:not([itemprop]), [itemscope]:not([itemscope] *)")
    distinct = {scope.mem_id: scope for scope in scopes}
    items = [_plain(_microdata(scope, addresses), MAX_DEPTH) for scope in distinct.values()]
    return StructuredData(
        json_ld=[value for value in values if value and isinstance(value, dict | list)],
        microdata=[item for item in items if item],
    )


def _parse_leniently(text: str) -> Any:
    """Sites serve comments, raw line breaks, trailing commas and stray quotes. None if invalid."""
    text = _WRAPPING.sub("", text)
    try:
        try:
            return json.loads(text, strict=False)
        except ValueError:
            from json_repair import repair_json

            unclosed = sum(map(text.count, "{[")) - sum(map(text.count, "}]"))
            if len(text) > MAX_REPAIRED_LENGTH or unclosed > MAX_DEPTH:
                return None
            return repair_json(text.partition("]]>")[0].rstrip("/*->; \t\n"), return_objects=True)
    except (RecursionError, ValueError):
        return None


def _plain(value: Any, depth: int) -> Any:
    """Only what every JSON reader accepts: one bad value would fail a whole batch."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**63 else str(value)
    if isinstance(value, dict) and depth:
        return {_plain(str(key), 0): _plain(item, depth - 1) for key, item in value.items()}
    if isinstance(value, list) and depth:
        return [_plain(item, depth - 1) for item in value]
    return None


def _microdata(scope: LexborNode, addresses: Addresses) -> dict[str, Any]:
    values: dict[str, list[Any]] = {}
    if types := scope.attrs.sget("itemtype").split():
        values["@type"] = [_short_type(name) for name in types]
    if identifier := scope.attrs.sget("itemid"):
        values["@id"] = [identifier]
    for node in _properties(scope):
        value = _property_value(node, addresses)
        # Several names share one value; a nested item takes only one, or copies would multiply.
        names = node.attrs.sget("itemprop").split()[: 1 if isinstance(value, dict) else 4]
        for name in names if value else ():
            values.setdefault(name, []).append(value)
    return {name: found[0] if len(found) == 1 else found for name, found in values.items()}


def _properties(parent: LexborNode) -> Iterator[LexborNode]:
    for node in parent.iter():
        if node.is_element_node:
            if "itemprop" in node.attrs:
                yield node
            if "itemscope" not in node.attrs:
                yield from _properties(node)


def _property_value(node: LexborNode, addresses: Addresses) -> Any:
    attributes, tag = node.attrs, node.tag or ""
    if "itemscope" in attributes:
        return _microdata(node, addresses)
    if content := attributes.sget("content").strip():
        return content
    if tag in _URL_ATTRIBUTES and (address := attributes.sget(_URL_ATTRIBUTES[tag])):
        return addresses.absolute(address)
    written = attributes.sget(_VALUE_ATTRIBUTES[tag]) if tag in _VALUE_ATTRIBUTES else ""
    return written or text_of(node)[:MAX_PROPERTY_LENGTH]


def _items(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, list):
        for each in value:
            yield from _items(each)
    elif isinstance(value, dict):
        if "@type" in value or "@graph" not in value:
            yield value
        yield from _items(value.get("@graph"))


def _types(item: dict[str, Any]) -> set[str]:
    named = item.get("@type")
    names = named if isinstance(named, list) else [named]
    return {_short_type(name) for name in names if isinstance(name, str)}


def _short_type(name: str) -> str:
    return re.sub(r"^(https?://(www\.)?schema\.org/|schema:)", "", name.strip())


def _dated(values: list[Any], options: Schema) -> list[Any]:
    if not options.convert_dates:
        return values
    return [_with_timestamps(value, under_date_key=False) for value in values]


def _with_timestamps(value: Any, *, under_date_key: bool) -> Any:
    if isinstance(value, dict):
        return {
            key: _with_timestamps(item, under_date_key=bool(re.search("(?i)date|time", key)))
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_with_timestamps(item, under_date_key=under_date_key) for item in value]
    if under_date_key and isinstance(value, str) and _ISO_DATE.fullmatch(value.strip()):
        try:
            moment = datetime.fromisoformat(value.strip())
        except ValueError:
            return value
        return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    return value
