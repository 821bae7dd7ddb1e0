"""The `extract` rules of /scrape: selectors, modes and transforms."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import orjson
from selectolax.lexbor import LexborHTMLParser, LexborNode

from scrapix_scrapy.config import scraping
from scrapix_scrapy.content.text import text_of
from scrapix_scrapy.content.tree import parse
from scrapix_scrapy.errors import PageRefusedError

MAX_EXTRACTED_CHARACTERS = 32 * 2**20

_NUMBER = re.compile(r"([-\u2212][$£€¥₹]?)?(\.?[0-9]+(?:[.,][0-9]+)*)")
_ENGLISH_DIGITS = re.compile(r"(?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]*)(?:\.[0-9]+)?")
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


def extract_values(html: str, rules: Mapping[str, scraping.Rule]) -> dict[str, Any]:
    """A rule that finds nothing, and has no default, gives no key."""
    tree, extractor = parse(html), _Extractor()
    values = {name: extractor.value(tree, rule) for name, rule in rules.items()}
    return {name: value for name, value in values.items() if value is not None}


class _Extractor:
    """Nested matches and replacements multiply text, so the output's size is limited."""

    def __init__(self) -> None:
        self._characters_left = MAX_EXTRACTED_CHARACTERS

    def value(self, tree: LexborHTMLParser, rule: scraping.Rule) -> Any:
        selectors = filter(None, [rule.selector, *rule.selectors])
        nodes: list[LexborNode] = next(filter(None, map(tree.css, selectors)), [])
        if rule.mode == "list_of_objects":
            value: Any = [self._object(node, rule.fields) for node in nodes]
        else:
            value = self._read(nodes, rule.mode)
        for transform in rule.transform:
            value = self._transformed(value, transform)
        return rule.default if value in (None, []) and rule.default is not None else value

    def _count_output(self, characters: int) -> None:
        self._characters_left -= characters
        if self._characters_left < 0:
            raise PageRefusedError(f"extract gives over {MAX_EXTRACTED_CHARACTERS // 2**20} MB")

    def _object(self, node: LexborNode, fields: Mapping[str, scraping.FieldRule]) -> dict[str, Any]:
        self._count_output(sum(len(name) + 8 for name in fields))
        return {name: self._read(node.css(it.selector), it.mode) for name, it in fields.items()}

    def _read(self, nodes: list[LexborNode], mode: scraping.Mode) -> Any:
        if mode == "count":
            return len(nodes)
        if mode == "list":
            return [self._read([node], "text") for node in nodes]
        if not nodes:
            return None
        if isinstance(mode, scraping.Attribute):
            holders = (node.attributes for node in nodes if mode.attribute in node.attributes)
            text = next((each[mode.attribute] or "" for each in holders), None)
        elif mode == "html":
            text = nodes[0].inner_html
        elif mode == "outer_html":
            text = nodes[0].html
        elif nodes[0].tag in ("script", "style", "title", "pre"):
            text = nodes[0].text().strip()
        else:
            text = text_of(nodes[0])
        self._count_output(len(text or "") + 1)
        return text

    def _transformed(self, value: Any, transform: scraping.Transform) -> Any:
        if isinstance(value, list) and isinstance(transform, scraping.Join):
            self._count_output(len(value) * len(transform.join))
            return transform.join.join(map(_as_text, value))
        if isinstance(value, list):
            items = (self._transformed(item, transform) for item in value)
            return [item for item in items if item is not None]
        if isinstance(value, dict):
            return {name: self._transformed(item, transform) for name, item in value.items()}
        if not isinstance(value, str):
            return value
        match transform:
            case str():
                return _NAMED[transform](value)
            case scraping.Truncate():
                return value[: transform.truncate]
            case scraping.Split():
                self._count_output(8 * value.count(transform.split))
                return [piece.strip() for piece in value.split(transform.split)]
            case scraping.Regex():
                found = scraping.compile_pattern(transform.regex).search(value)
                return found and found.group(1 if found.re.groups else 0)
            case scraping.Replace(replace=change):
                self._count_output(value.count(change.from_) * len(change.to))
                return value.replace(change.from_, change.to)
        return value


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _number(text: str) -> float | None:
    """The first number, with commas between thousands and a point before decimals.

    One in another form, such as `1.299,50`, gives none, and not a wrong one.
    """
    found = _NUMBER.search(text)
    if not found or not _ENGLISH_DIGITS.fullmatch(found[2]):
        return None
    number = float(found[2].replace(",", "")) * (-1 if found[1] else 1)
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _without_tags(html: str) -> str:
    body = parse(html).body
    return text_of(body) if body else ""


_NAMED: dict[str, Callable[[str], Any]] = {
    "trim": str.strip,
    "lowercase": str.lower,
    "uppercase": str.upper,
    "normalize_whitespace": lambda text: " ".join(text.split()),
    "parse_number": _number,
    "parse_boolean": lambda text: _BOOLEANS.get(text.strip().lower()),
    "strip_tags": _without_tags,
}
