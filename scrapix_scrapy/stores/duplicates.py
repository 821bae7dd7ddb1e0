"""Which page is kept from each group of duplicates."""

from collections.abc import Sequence
from typing import NamedTuple

from scrapix_scrapy.config.features import Dedup
from scrapix_scrapy.content.fingerprints import Fingerprint
from scrapix_scrapy.stores.state.base import Buckets


class KeptPage(NamedTuple):
    key: str
    url: str
    text_hash: str
    """The text that it had when it was matched."""


class Duplicates:
    def __init__(self, buckets: Buckets, rules: Dedup) -> None:
        self._buckets, self._rules = buckets, rules

    def check_and_add(self, key: str, url: str, fingerprint: Fingerprint) -> KeptPage | None:
        """The page that this one duplicates. If there is none, this one is kept from now on.

        It is stored before it is compared, so two workers with the same text never both keep it.
        """
        record = url.encode() + b"\0" + fingerprint.to_bytes()
        for other, its_record in self._buckets.file(key, record, fingerprint.buckets(self._rules)):
            its_url, _, packed = its_record.partition(b"\0")
            candidate = Fingerprint.from_bytes(packed)
            if fingerprint.matches(candidate, self._rules):
                self._buckets.remove([key])
                return KeptPage(other, its_url.decode(), candidate.text_hash)
        return None

    def forget(self, keys: Sequence[str]) -> None:
        self._buckets.remove(keys)
