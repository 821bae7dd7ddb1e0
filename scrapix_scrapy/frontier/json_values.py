"""The values that spiders put in requests, as JSON.

What JSON has no type for is written as `{"$": [tag, *arguments]}`. Reading imports nothing and
calls no constructor that the data names: a class is looked up among the modules already imported,
and must be of the kind that its tag stands for.
"""

import inspect
import json
import sys
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cache
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from itemadapter import ItemAdapter
from pydantic import AnyHttpUrl, AnyUrl, HttpUrl
from scrapy.link import Link

from scrapix_scrapy.errors import PageRefusedError

_TAG = "$"
_SCALARS = frozenset({str, int, float, bool, type(None)})
_AS_TEXT: dict[type, Callable[[str], Any]] = {
    date: date.fromisoformat,
    **{cls: cls for cls in (Decimal, UUID, AnyUrl, AnyHttpUrl, HttpUrl)},
}
# The usual factories of a defaultdict.
_FACTORIES = {cls.__name__: cls for cls in (list, set, dict, int, float, str)}
_PAGE_METHOD = "scrapy_playwright.page:PageMethod"


def is_plain(value: object) -> bool:
    """Whether JSON alone gives it back, with the same types."""
    if type(value) is dict:
        return all(type(key) is str and is_plain(each) for key, each in value.items())
    if type(value) is list:
        return all(map(is_plain, value))
    return type(value) in _SCALARS


def encode(value: Any, path: str) -> Any:
    """Raises PageRefusedError, naming the path, for a value that cannot be carried."""
    cls = type(value)
    if cls in _SCALARS:
        return value
    if cls is list:
        return [encode(each, f"{path}[{n}]") for n, each in enumerate(value)]
    if cls is dict and _TAG not in value and all(type(key) is str for key in value):
        return {key: encode(each, f"{path}[{key!r}]") for key, each in value.items()}
    if tagged := _standard(value, path) or _instance(value, path):
        return {_TAG: tagged}
    # Such as the strings of lxml and Beautiful Soup, which come back as plain text.
    if isinstance(value, str | int | float):
        return json.loads(json.dumps(value))
    if isinstance(value, list | dict):
        return encode(list(value) if isinstance(value, list) else dict(value), path)
    raise PageRefusedError(
        f"its {path}, a {cls.__name__}, cannot be stored as JSON: carry text, numbers, dates, "
        "bytes, and items or collections of those"
    )


def decode(value: Any) -> Any:
    """Raises PageRefusedError if a class that the value needs is gone."""
    if isinstance(value, list):
        return [decode(each) for each in value]
    if not isinstance(value, dict):
        return value
    if _TAG not in value:
        return {key: decode(each) for key, each in value.items()}
    tag, *arguments = value[_TAG]
    return _READERS[tag](*decode(arguments))


def name_of(cls: type, path: str) -> str:
    name = f"{cls.__module__}:{cls.__qualname__}"
    if _imported(name) is not cls:
        raise PageRefusedError(
            f"its {path}, a {cls.__name__}, cannot be stored: another process would not find the "
            "class, so define it at the top level of a module"
        )
    return name


def class_named(name: str, is_expected: Callable[[type], bool]) -> Any:
    cls = _imported(name)
    if not (isinstance(cls, type) and is_expected(cls)):
        raise PageRefusedError(
            f"it was queued with the class {name}, which is gone or not imported: import it at "
            "the top of the spider's module"
        )
    return cls


def _imported(name: str) -> object:
    module, _, qualified = name.partition(":")
    found: object = sys.modules.get(module)
    for part in qualified.split("."):
        # A module's `__getattr__` may import.
        found = inspect.getattr_static(found, part, None)
    return found


def _standard(value: Any, path: str) -> list[Any] | None:
    cls = type(value)
    if cls in _AS_TEXT:
        return [cls.__name__, str(value)]
    if cls is dict:
        return ["dict", _pairs(value, path)]
    if cls is tuple:
        return ["tuple", encode(list(value), path)]
    if cls in (set, frozenset):
        return [cls.__name__, sorted((encode(v, f"{path}{{}}") for v in value), key=json.dumps)]
    if cls is bytes:
        return ["bytes", b64encode(value).decode()]
    if cls in (datetime, time):
        zone = value.tzinfo.key if isinstance(value.tzinfo, ZoneInfo) else None
        return [cls.__name__, value.isoformat(), zone, value.fold]
    if cls is timedelta:
        return ["timedelta", value.days, value.seconds, value.microseconds]
    if cls is type and value in _FACTORIES.values():
        return ["type", value.__name__]
    if cls is Link:
        return ["Link", value.url, value.text, value.fragment, value.nofollow]
    if cls is _imported(_PAGE_METHOD):
        parts = ("method", "args", "kwargs")
        return ["PageMethod", *(encode(getattr(value, name), f"{path}.{name}") for name in parts)]
    return None


def _instance(value: Any, path: str) -> list[Any] | None:
    """An enum or an item, with the name of its class."""
    cls = type(value)
    try:
        if isinstance(value, Enum):
            # A combination of flags is no member, and has only a value.
            member = value.name if value.name in cls.__members__ else value.value
            return ["enum", name_of(cls, path), member]
        if not ItemAdapter.is_item_class(cls):
            return None
        name, state = name_of(cls, path), _state(value, path)
    except PageRefusedError:
        if isinstance(value, str | int | float | dict):
            return None  # It comes back equal, as its base type.
        raise
    return ["item", name, state, _pairs(value, path) if isinstance(value, dict) else []]


def _pairs(mapping: dict[Any, Any], path: str) -> list[list[Any]]:
    return [
        [encode(key, f"{path} key"), encode(each, f"{path}[{key!r}]")]
        for key, each in mapping.items()
    ]


def _state(item: Any, path: str) -> dict[str, Any]:
    state = dict(getattr(item, "__dict__", {}))
    for name in _slots(item.__class__):
        with suppress(AttributeError):
            state[name] = object.__getattribute__(item, name)
    # A scrapy.Item keeps its fields in `_values`, which its user never sees.
    return {
        name: encode(each, path if name == "_values" else f"{path}.{name}")
        for name, each in state.items()
    }


@cache
def _slots(cls: type) -> list[str]:
    members = (member for base in cls.__mro__ for member in vars(base).items())
    return [name for name, each in members if inspect.ismemberdescriptor(each)]


def _item(name: str, state: dict[str, Any], pairs: list[list[Any]]) -> object:
    """Made without `__init__`, whose converters and validators have already run once."""
    cls = class_named(name, ItemAdapter.is_item_class)
    item = cls.__new__(cls)
    for attribute, value in state.items():
        if attribute in _slots(cls):
            object.__setattr__(item, attribute, value)
        elif hasattr(item, "__dict__"):
            vars(item)[attribute] = value
        else:
            raise PageRefusedError(f"it was queued with the field {name}.{attribute}, now gone")
    for key, value in pairs:
        item[key] = value
    return item


def _member(name: str, member: str | int) -> object:
    cls = class_named(name, lambda found: issubclass(found, Enum))
    try:
        return cls[member] if isinstance(member, str) else cls(member)
    except (KeyError, ValueError):
        raise PageRefusedError(f"it was queued with {name}.{member}, now gone") from None


def _moment(cls: type[datetime | time]) -> Callable[[str, str | None, int], object]:
    def read(text: str, zone: str | None, fold: int) -> object:
        moment = cls.fromisoformat(text).replace(fold=fold)
        return moment.replace(tzinfo=ZoneInfo(zone)) if zone else moment

    return read


def _page_method(method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
    return class_named(_PAGE_METHOD, callable)(method, *args, **kwargs)


_READERS: dict[str, Callable[..., Any]] = {
    **{cls.__name__: read for cls, read in _AS_TEXT.items()},
    **{cls.__name__: cls for cls in (dict, tuple, set, frozenset, timedelta, Link)},
    "bytes": b64decode,
    "datetime": _moment(datetime),
    "time": _moment(time),
    "type": _FACTORIES.__getitem__,
    "PageMethod": _page_method,
    "enum": _member,
    "item": _item,
}
