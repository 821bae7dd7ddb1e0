"""Which page is kept from each group of duplicates."""

from collections.abc import Sequence
from typing import NamedTuple

import orjson
from xxhash import xxh3_64_intdigest

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.features import Dedup
from scrapix_scrapy.content.fingerprints import Fingerprint
from scrapix_scrapy.stores.state.base import Buckets

# A record's first byte stands for the start of its URL. No URL holds these bytes, and a record of
# state format 1 begins with its whole URL.
_URL_STARTS = {b"\xfd": "https://", b"\xfe": "http://", b"\xff": ""}


class KeptPage(NamedTuple):
    key: str
    url: str
    text_hash: str
    """The text that it had when it was matched."""


class Duplicates:
    def __init__(self, buckets: Buckets, rules: Dedup, config: CrawlConfig | None = None) -> None:
        """With a config, pages whose `sections` give them different fields are never duplicates."""
        self._buckets, self._rules, self._config = buckets, rules, config

    def check_and_add(self, key: str, url: str, fingerprint: Fingerprint) -> KeptPage | None:
        """The page that this one duplicates. If there is none, this one is kept from now on.

        It is stored before it is compared, so two workers with the same text never both keep it.
        """
        for other, record in self._file(key, url, fingerprint):
            its_url, candidate = _unpack(record)
            # The other may have been stored before the config gave it fields.
            if fingerprint.matches(candidate, self._rules) and (
                self._fields(url) == self._fields(its_url)
            ):
                self._buckets.remove([key])
                return KeptPage(other, its_url, candidate.text_hash)
        return None

    def forget(self, keys: Sequence[str]) -> None:
        self._buckets.remove(keys)

    def upgrade(self) -> None:
        """Convert the records of state format 1. Safe to interrupt, and to run in many workers."""
        for key, record in self._buckets.scan_old():
            self._file(key, *_unpack(record), if_old=True)
        self._buckets.clear_old()

    def copy_from(self, source: Buckets) -> None:
        for records in (source.scan_old(), source.scan()):
            for key, record in records:
                self._file(key, *_unpack(record))

    def _file(
        self, key: str, url: str, fingerprint: Fingerprint, *, if_old: bool = False
    ) -> list[tuple[str, bytes]]:
        mark, start = next(each for each in _URL_STARTS.items() if url.startswith(each[1]))
        record = mark + url.removeprefix(start).encode() + b"\0" + fingerprint.to_bytes(self._rules)
        # A bucket holds few pages, and a site may have many versions of each.
        buckets = fingerprint.buckets(self._rules, xxh3_64_intdigest(self._fields(url)))
        return self._buckets.file(key, record, buckets, if_old=if_old)

    def _fields(self, url: str) -> bytes:
        fields = self._config.options_for(url).fields if self._config and url else {}
        return orjson.dumps(fields, option=orjson.OPT_SORT_KEYS) if fields else b""


def _unpack(record: bytes) -> tuple[str, Fingerprint]:
    url, _, packed = record.partition(b"\0")
    if (start := _URL_STARTS.get(url[:1])) is None:
        return url.decode(), Fingerprint.from_old_bytes(packed)
    return start + url[1:].decode(), Fingerprint.from_bytes(packed)
