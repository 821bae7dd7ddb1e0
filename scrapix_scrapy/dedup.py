"""Near-duplicate detection, as a library."""

from typing import Literal

from scrapix_scrapy.config.features import Dedup
from scrapix_scrapy.content.fingerprints import Fingerprint, MinHash, SimHash
from scrapix_scrapy.stores.duplicates import Duplicates
from scrapix_scrapy.stores.state.sqlite import SqliteStore
from scrapix_scrapy.urls.identity import short_hash

__all__ = ["DuplicateDetector", "MinHash", "SimHash"]


class DuplicateDetector:
    """Finds duplicates as a crawl does. Fingerprints are kept in a temporary file."""

    def __init__(
        self,
        *,
        method: Literal["minhash", "simhash", "both"] = "minhash",
        minhash_threshold: float = 0.9,
        simhash_threshold: int = 3,
    ) -> None:
        self._rules = Dedup(
            method=method, minhash_threshold=minhash_threshold, simhash_threshold=simhash_threshold
        )
        self._duplicates = Duplicates(SqliteStore(None).buckets(""), self._rules)

    def check_and_add(self, url: str, text: str, *, title: str = "") -> str | None:
        """The URL of an earlier text that this one duplicates, or else None, and it is recorded.

        A URL never duplicates its own earlier text. Near-duplicates must have the same title.
        """
        fingerprint = Fingerprint.of(text, title, "", self._rules)
        kept = self._duplicates.check_and_add(short_hash(url), url, fingerprint)
        return kept.url if kept else None
