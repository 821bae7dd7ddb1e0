"""Meilisearch's filter expressions, parsed into a test of a document."""

import operator
import re
import unicodedata
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from scrapix_scrapy.errors import ConfigError, printable

Filter = str | Sequence[str | Sequence[str]]
"""An expression, or a list of which all must hold. Of a list within it, one must."""
Predicate = Callable[[Mapping[str, Any]], bool]

MAX_FILTER_CHARACTERS = 100_000
MAX_FILTER_DEPTH = 100

_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[\w.-]+|[!<>]=|\S""", re.DOTALL)
_BARE = re.compile(r"[\w.-]+")
_NUMBER = re.compile(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE]-?[0-9]+)?")
_KEYWORDS = {"AND", "OR", "NOT", "IN", "TO", "EXISTS", "IS", "NULL", "EMPTY"}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def parse_filter(given: Filter | None, unfilterable: Container[str] = ()) -> Predicate:
    """Raises ConfigError for a wrong expression. An empty one lets every document through."""
    return _parsed(given, unfilterable, set())


def fields_in(given: Filter | None) -> set[str]:
    fields: set[str] = set()
    _parsed(given, (), fields)
    return fields


def _parsed(given: Filter | None, unfilterable: Container[str], fields: set[str]) -> Predicate:
    parts = [given] if isinstance(given, str) else given or []
    groups = [[part] if isinstance(part, str) else part for part in parts]
    if sum(len(text) for group in groups for text in group) > MAX_FILTER_CHARACTERS:
        raise ConfigError(f"filter: it is longer than {MAX_FILTER_CHARACTERS:,} characters")
    parsed = [
        [_Parser(text, unfilterable, fields).parse() for text in group if text.strip()]
        for group in groups
    ]
    return _joined(all, [_joined(any, group) for group in parsed if group])


def values_at(value: Any, field: str) -> Iterator[Any]:
    """What a dotted name leads to, through any lists on the way."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from values_at(item, field)
    elif isinstance(value, Mapping):
        if field in value:
            yield value[field]
        if "." in field:
            for key, child in value.items():
                if field.startswith(f"{key}."):
                    yield from values_at(child, field[len(str(key)) + 1 :])


def scalars_at(document: Mapping[str, Any], field: str) -> Iterator[str | float]:
    """A field's texts and numbers. True and false are texts, as they are in Meilisearch."""
    pending = list(values_at(document, field))
    while pending:
        value = pending.pop()
        if isinstance(value, list | tuple):
            pending += value
        elif isinstance(value, bool):
            yield str(value).lower()
        elif isinstance(value, str | int | float):
            yield value


def comparable(text: str) -> str:
    return unicodedata.normalize("NFKD", text.strip()).lower()


class _Parser:
    def __init__(self, text: str, unfilterable: Container[str], fields: set[str]) -> None:
        self._unfilterable, self._fields = unfilterable, fields
        self._tokens = list(_TOKEN.finditer(text))
        self._next = 0

    def parse(self) -> Predicate:
        predicate = self._either(0)
        if self._peek():
            self._fail("AND, OR or the end")
        return predicate

    def _either(self, depth: int) -> Predicate:
        options = [[self._operand(depth)]]
        while joiner := self._take("AND", "OR"):
            if joiner == "OR":
                options.append([])
            options[-1].append(self._operand(depth))
        return _joined(any, [_joined(all, option) for option in options])

    def _operand(self, depth: int) -> Predicate:
        if depth > MAX_FILTER_DEPTH:
            raise ConfigError(f"filter: it nests more than {MAX_FILTER_DEPTH} levels deep")
        if self._take("NOT"):
            return _negated(self._operand(depth + 1))
        if self._take("("):
            inner = self._either(depth + 1)
            self._expect(")")
            return inner
        field = self._value("a field's name")
        if field.startswith("_geo") and self._peek() == "(":
            raise ConfigError(f"filter: only Meilisearch has {field}")
        if field in self._unfilterable:
            raise ConfigError(f"filter: {field} is not filterable")
        self._fields.add(field)
        return self._condition(field)

    def _condition(self, field: str) -> Predicate:
        if sign := self._take("=", "!="):
            return _negated(_one_of(field, [self._value()]), sign == "!=")
        if sign := self._take(*_ORDERS):
            return _within(field, {sign: self._value()})
        if self._take("IS"):
            is_negated = bool(self._take("NOT"))
            wanted: Any = [None] if self._expect("NULL", "EMPTY") == "NULL" else ["", [], {}]
            return _negated(lambda it: any(v in wanted for v in values_at(it, field)), is_negated)
        is_negated = bool(self._take("NOT"))
        if self._take("EXISTS"):
            return _negated(lambda it: any(True for _ in values_at(it, field)), is_negated)
        if self._take("IN"):
            return _negated(_one_of(field, self._list()), is_negated)
        if is_negated:
            self._fail("IN or EXISTS")
        if [token[0] for token in self._tokens[self._next + 1 : self._next + 2]] != ["TO"]:
            self._fail("=, !=, <, <=, >, >=, IN, EXISTS, IS or a range with TO")
        low = self._value()
        self._expect("TO")
        return _within(field, {">=": low, "<=": self._value()})

    def _list(self) -> list[str]:
        self._expect("[")
        values = []
        while not self._take("]"):
            values.append(self._value())
            if self._peek() != "]":
                self._expect(",", "]")
        return values

    def _value(self, what: str = "a value") -> str:
        token = self._peek()
        if len(token) > 1 and (quote := token[0]) in "\"'":
            token = token[1:-1].replace(f"\\{quote}", quote)
        elif token in _KEYWORDS or not _BARE.fullmatch(token):
            self._fail(f"{what}, in quotes unless it has only letters, digits, _, - and .")
        self._next += 1
        return token

    def _peek(self) -> str:
        return self._tokens[self._next][0] if self._next < len(self._tokens) else ""

    def _take(self, *wanted: str) -> str:
        if (token := self._peek()) not in wanted:
            return ""
        self._next += 1
        return token

    def _expect(self, *wanted: str) -> str:
        return self._take(*wanted) or self._fail(" or ".join(wanted))

    def _fail(self, expected: str) -> NoReturn:
        place = "at the end"
        if token := self._peek():
            start = self._tokens[self._next].start() + 1
            place = f"at `{printable(token[:40])}` (character {start})"
        raise ConfigError(f"filter: {place}, expected {expected}")


def _joined(how: Callable[[Iterator[bool]], bool], parts: list[Predicate]) -> Predicate:
    return parts[0] if len(parts) == 1 else lambda it: how(part(it) for part in parts)


def _negated(predicate: Predicate, is_negated: bool = True) -> Predicate:
    return (lambda it: not predicate(it)) if is_negated else predicate


def _one_of(field: str, values: list[str]) -> Predicate:
    texts = set(map(comparable, values))
    numbers = {float(value) for value in values if _NUMBER.fullmatch(value)}
    return lambda it: any(
        comparable(value) in texts if isinstance(value, str) else value in numbers
        for value in scalars_at(it, field)
    )


def _within(field: str, bounds: dict[str, str]) -> Predicate:
    """Numbers are compared with numbers, and any other bound, such as a date, with texts."""
    by_number = all(map(_NUMBER.fullmatch, bounds.values()))
    convert: Callable[[Any], Any] = float if by_number else comparable
    tests = [(_ORDERS[sign], convert(bound)) for sign, bound in bounds.items()]
    return lambda it: any(
        all(holds(convert(value), bound) for holds, bound in tests)
        for value in scalars_at(it, field)
        if isinstance(value, str) != by_number
    )
