"""Which page is kept from each group of duplicates."""

from collections.abc import Sequence
from typing import NamedTuple

import orjson
from xxhash import xxh3_64_digest

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.features import Dedup
from scrapix_scrapy.content.fingerprints import Fingerprint
from scrapix_scrapy.stores.state.base import Buckets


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
        record = url.encode() + b"\0" + fingerprint.to_bytes()
        buckets = fingerprint.buckets(self._rules)
        if fields := self._fields(url):
            # A bucket holds few pages, and a site may have many versions of each.
            buckets = [xxh3_64_digest(bucket + fields) for bucket in buckets]
        for other, its_record in self._buckets.file(key, record, buckets):
            its_url, _, packed = its_record.partition(b"\0")
            candidate = Fingerprint.from_bytes(packed)
            # The other may have been stored before the config gave it fields.
            if fingerprint.matches(candidate, self._rules) and fields == self._fields(
                its_url.decode()
            ):
                self._buckets.remove([key])
                return KeptPage(other, its_url.decode(), candidate.text_hash)
        return None

    def forget(self, keys: Sequence[str]) -> None:
        self._buckets.remove(keys)

    def _fields(self, url: str) -> bytes:
        fields = self._config.options_for(url).fields if self._config and url else {}
        return orjson.dumps(fields, option=orjson.OPT_SORT_KEYS) if fields else b""
