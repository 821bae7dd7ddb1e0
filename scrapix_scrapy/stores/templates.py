"""A site's learnt template, and the pages that are kept to learn it from."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self
from urllib.parse import urlsplit

import orjson
from xxhash import xxh3_64_hexdigest

from scrapix_scrapy.stores.state.base import StateStore
from scrapix_scrapy.urls.identity import short_hash

TEMPLATE_TABLES = ("template", "template digests", "template pages")
SAMPLE_SIZE = 32
KEPT_PAGES = SAMPLE_SIZE + 8
"""The pages with the lowest keys. The spare ones replace those that turn out to be gone."""


def sample_key(key: str, url: str) -> str:
    """A page's key, after a hash that orders pages alike on whichever port the site is served."""
    parts = urlsplit(url)
    return f"{short_hash(f'{parts.hostname}{parts.path}?{parts.query}')} {key}"


def ledger_key(sample_key: str) -> str:
    return sample_key.partition(" ")[2]


@dataclass(frozen=True)
class SavedPage:
    """As much of a response as reading it again takes."""

    url: str
    headers: dict[str, list[str]]
    body: bytes
    fetched_at: float
    job: str
    is_rendered: bool

    @property
    def content_type(self) -> str:
        return "".join(self.headers.get("Content-Type", [])[-1:])

    @cached_property
    def digest(self) -> str:
        return xxh3_64_hexdigest(self.body)

    def to_bytes(self) -> bytes:
        about = orjson.dumps([self.url, self.headers, self.fetched_at, self.job, self.is_rendered])
        return zlib.compress(about + b"\n" + self.body, 1)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        about, _, body = zlib.decompress(data).partition(b"\n")
        url, headers, *rest = orjson.loads(about)
        return cls(url, headers, body, *rest)


class Learnt(NamedTuple):
    rules: str = ""
    """A `Template`, as JSON."""
    source: str = ""
    """A digest of the sample and the config that it was learnt from."""


class TemplateStore:
    def __init__(self, store: StateStore, site: str) -> None:
        self._template, self._digests, self._pages = (
            store.table(site, name) for name in TEMPLATE_TABLES
        )

    def learnt(self) -> Learnt:
        data = self._template.get("learnt")
        return Learnt(*orjson.loads(data)) if data else Learnt()

    def set_learnt(self, learnt: Learnt) -> None:
        self._template.put_many({"learnt": orjson.dumps(list(learnt))})

    def save(self, key: str, page: SavedPage) -> None:
        self._pages.put_many({key: page.to_bytes()})
        self._digests.put_many({key: page.digest.encode()})

    def digests(self) -> dict[str, str]:
        """Of every saved page, by its key."""
        return {key: it.decode() for key, it in self._digests.read_all().items()}

    def pages(self, keys: Sequence[str]) -> list[SavedPage]:
        return [SavedPage.from_bytes(data) for data in self._pages.get_many(keys) if data]

    def forget(self, keys: Collection[str]) -> None:
        if keys:
            self._pages.delete_many(list(keys))
            self._digests.delete_many(list(keys))
