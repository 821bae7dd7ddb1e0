"""Search indexes: Meilisearch, or SQLite FTS5 where none is configured."""

from pathlib import Path

from scrapy.settings import BaseSettings

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.features import Features
from scrapix_scrapy.config.services import Meilisearch
from scrapix_scrapy.stores.index.base import Document, Hit, Index
from scrapix_scrapy.stores.index.files import safe_name

__all__ = ["Document", "Hit", "Index", "open_index", "open_index_by_uid"]


def open_index(config: CrawlConfig, state_dir: Path, settings: BaseSettings | None = None) -> Index:
    """The index that a config writes. Opening it touches neither disk nor network."""
    return _open(config.index, config.meilisearch, state_dir, config.features)


def open_index_by_uid(uid: str, meilisearch: Meilisearch | None, state_dir: Path) -> Index:
    """An index to search or export, where there is no config."""
    return _open(uid, meilisearch, state_dir, Features())


def _open(uid: str, meilisearch: Meilisearch | None, state_dir: Path, features: Features) -> Index:
    if meilisearch is not None:
        from scrapix_scrapy.stores.index.meili import MeilisearchIndex

        return MeilisearchIndex(uid, meilisearch, features)

    from scrapix_scrapy.stores.index.sqlite import SqliteIndex

    return SqliteIndex(state_dir / "indexes" / f"{safe_name(uid)}.sqlite3")
