"""Which of an item's fields are its URL, its HTML and its key."""

from dataclasses import dataclass
from typing import Any, Self

from itemadapter import ItemAdapter, is_item
from pydantic import AnyUrl
from scrapy.settings import BaseSettings
from w3lib.encoding import html_to_unicode

from scrapix_scrapy.errors import ConfigError, PageRefusedError
from scrapix_scrapy.stores.index import Document

TEXT_FIELDS = ("title", "content", "markdown")
_SCALARS = frozenset({str, int, float, bool, type(None)})
_EXAMPLE = '{"url": "link", "html": "body", "key": "sku"}'


@dataclass(frozen=True)
class ItemFields:
    """Reads items of any type, with their values as they are or as an ItemLoader leaves them.

    Where an item has no value under the user's name for a field, the standard name is read.
    """

    url: str = "url"
    html: str = "html"
    key: str = "key"

    @classmethod
    def from_settings(cls, settings: BaseSettings) -> Self:
        """Raises ConfigError."""
        try:
            names = settings.getdict("SCRAPIX_ITEM_FIELDS")
        except (TypeError, ValueError):
            raise ConfigError(f"SCRAPIX_ITEM_FIELDS must be a dict, such as {_EXAMPLE}") from None
        for role, name in names.items():
            if role not in ("url", "html", "key"):
                raise ConfigError(
                    f"SCRAPIX_ITEM_FIELDS: {role!r} is not url, html or key. The values are the "
                    f"names of your fields, as in {_EXAMPLE}"
                )
            if not (isinstance(name, str) and name):
                raise ConfigError(f"SCRAPIX_ITEM_FIELDS: {role} must be the name of a field")
        fields = cls(**names)
        if fields.html in (fields.url, fields.key):
            raise ConfigError(f"SCRAPIX_ITEM_FIELDS: {fields.html!r} cannot be html and url or key")
        return fields

    def url_of(self, item: Any) -> str:
        """As it was given, so perhaps relative or empty. Raises PageRefusedError for several."""
        url = _read(item, self.url, "url")
        if isinstance(url, list | tuple):
            raise PageRefusedError(
                f"an item's `{self.url}` holds {len(url)} values, and must hold one URL: "
                "in an ItemLoader, use TakeFirst"
            )
        return str(url or "")

    def key_of(self, item: Any) -> Any:
        """None if it has none."""
        return _read(item, self.key, "key")

    def html_of(self, item: Any) -> str:
        return as_text(_read(item, self.html, "html"))

    def document(self, item: Any) -> Document:
        """The fields to index: all but the HTML, and with `url` and `key` where it has those."""
        # A typed item holds None in the fields that were not filled.
        keeps_none = isinstance(item, dict)
        document = {
            name: _plain(_only(value) if name in TEXT_FIELDS else value)
            for name, value in _mapping(item).items()
            if name not in (self.html, "html", "url", "key") and (keeps_none or value is not None)
        }
        if url := self.url_of(item):
            document["url"] = url
        if (key := self.key_of(item)) is not None:
            document["key"] = _plain(key)
        return document


def as_text(value: object) -> str:
    """A field that should be text, and may be bytes or a list of fragments."""
    if isinstance(value, list | tuple):
        return "\n".join(map(as_text, value))
    if isinstance(value, bytes):
        return html_to_unicode(None, value)[1]
    return "" if value is None else str(value)


def _mapping(item: Any) -> Any:
    return item if isinstance(item, dict) else ItemAdapter(item)


def _read(item: Any, name: str, standard_name: str) -> Any:
    fields = _mapping(item)
    value = _only(fields.get(name))
    return _only(fields.get(standard_name)) if value is None else value


def _only(value: Any) -> Any:
    if isinstance(value, list) and len(value) <= 1:
        return value[0] if value else None
    return value


def _plain(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if type(value) is dict:
        return {name: it if type(it) in _SCALARS else _plain(it) for name, it in value.items()}
    if is_item(value):
        return {name: _plain(each) for name, each in _mapping(value).items()}
    return str(value) if isinstance(value, AnyUrl) else value
