"""Finds an index back end by name: in SCRAPIX_INDEXES, built in, or through an entry point."""

from importlib.metadata import entry_points
from inspect import isabstract
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.features import Features
from scrapix_scrapy.config.indexes import backend_of
from scrapix_scrapy.config.services import EMBEDDED, MEILISEARCH, IndexBackend
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.stores.index.base import Index, IndexSpec

if TYPE_CHECKING:
    from scrapy.settings import BaseSettings

ENTRY_POINT_GROUP = "scrapix.indexes"

_BUILT_IN = {
    EMBEDDED: "scrapix_scrapy.stores.index.sqlite.index.SqliteIndex",
    MEILISEARCH: "scrapix_scrapy.stores.index.meilisearch.index.MeilisearchIndex",
}


def open_index(
    config: CrawlConfig, state_dir: Path, settings: "BaseSettings | None" = None
) -> Index:
    """The index that a config writes. Opening it neither connects nor creates anything."""
    backend = backend_of(config)
    spec = IndexSpec(config.index, backend.options, config.features, state_dir, config.field_names)
    return _index_class(backend.name, settings).from_spec(spec)


def open_index_by_uid(
    uid: str, backend: IndexBackend | None, state_dir: Path, features: Features | None = None
) -> Index:
    """An index, where there is no config. None means the embedded back end."""
    backend = backend or IndexBackend(name=EMBEDDED)
    spec = IndexSpec(uid, backend.options, features or Features(), state_dir)
    return _index_class(backend.name, None).from_spec(spec)


def _index_class(name: str, settings: "BaseSettings | None") -> type[Index]:
    target = _find(name, settings)
    try:
        found = resolve_name(target) if isinstance(target, str) else target
    except Exception as error:
        raise ConfigError(
            f"the index back end {name!r} ({target}) cannot be imported: "
            f"{type(error).__name__}: {error}"
        ) from error
    if not (isinstance(found, type) and issubclass(found, Index)):
        raise ConfigError(
            f"the index back end {name!r} ({target}) is not a subclass of "
            "scrapix_scrapy.stores.index.Index"
        )
    if isabstract(found):
        missing = ", ".join(sorted(found.__abstractmethods__))
        raise ConfigError(f"the index back end {name!r} ({target}) does not implement {missing}")
    return found


def _find(name: str, settings: "BaseSettings | None") -> object:
    """The class, or its import path."""
    known = _BUILT_IN | (settings.getdict("SCRAPIX_INDEXES") if settings else {})
    if name in known:
        if known[name] is None:
            raise ConfigError(f"the index back end {name!r} is disabled in SCRAPIX_INDEXES")
        return known[name]
    installed = entry_points(group=ENTRY_POINT_GROUP)
    paths = sorted({each.value for each in installed.select(name=name)})
    if len(paths) > 1:
        raise ConfigError(
            f"several packages provide the index back end {name!r} ({', '.join(paths)}): "
            "uninstall all but one"
        )
    if not paths:
        names = sorted(installed.names | {each for each in known if known[each]})
        raise ConfigError(
            f"there is no index back end {name!r} (found: {', '.join(names)}): "
            "install its package, or add it to SCRAPIX_INDEXES in a Scrapy project"
        )
    return paths[0]
