"""What the ledger, duplicate detection and job records need from a state back end.

Every method blocks and is safe to call from several threads. A back end that is unreachable
raises UnavailableError; a permanent failure raises ScrapixError.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence

from scrapix_scrapy.errors import ScrapixError

FORMAT_VERSION = 2
"""The version of all that the state holds. Format 1 is that of release 0.1.0. Format 2 differs in:

- Encodings: ledger entries are packed tighter (`Entry.from_bytes`), fingerprints are smaller and
  have other keys (`Duplicates.upgrade`), and stored requests may hold typed values.
- Ledger entries: `held_back`, `is_notice`, `refreshed_at`, `seen_simhash`, `superseded_by` and
  `template`, and text sketches in `held`.
- The frontier: a task's `asks`, `if_due` and `new_template`, tasks that hold an item, an outcome's
  `unchecked`, and a host's floor in the queue.
- Job records: `only`.
- Tables of a job: cookies, sitemap dates, moved roots and unconfirmed pages.
- Tables of a site: pages' histories, the template, refreshes and ownership. The AI cache holds its
  own size, under `size`.
- Tables of an index: owners and claims.
- Tables of the server: saved configs.
"""
BUCKET_CAPACITY, OVERFLOW_CAPACITY = 8, 32


class Table(ABC):
    """Bytes by key."""

    @abstractmethod
    def get_many(self, keys: Sequence[str]) -> list[bytes | None]: ...

    @abstractmethod
    def put_many(self, values: Mapping[str, bytes]) -> None: ...

    @abstractmethod
    def delete_many(self, keys: Sequence[str]) -> None: ...

    @abstractmethod
    def swap(self, key: str, expected: bytes | None, value: bytes) -> bool:
        """Atomically store the value if the key holds `expected`, where None means nothing."""

    @abstractmethod
    def swap_many(self, changes: Mapping[str, tuple[bytes | None, bytes]]) -> set[str]:
        """`swap` for each key's expected and new value. Returns the keys that held another.

        Safe to repeat: a key that holds its new value already counts as swapped.
        """

    @abstractmethod
    def scan(self) -> Iterator[dict[str, bytes]]:
        """Every key that is there throughout, in batches. A key may come more than once."""

    @abstractmethod
    def clear(self) -> None: ...

    def get(self, key: str) -> bytes | None:
        return self.get_many([key])[0]

    def read_all(self) -> dict[str, bytes]:
        """For a table that is small enough to hold in memory."""
        return {key: value for batch in self.scan() for key, value in batch.items()}


class Buckets(ABC):
    """Records by key, each listed in some buckets. A key is a `short_hash`, and a bucket 6 bytes.

    The records of state format 1 are kept apart, as *old* ones, until they are filed again.
    """

    @abstractmethod
    def file(
        self,
        key: str,
        record: bytes,
        buckets: Mapping[bytes, Sequence[bytes]],
        *,
        if_old: bool = False,
    ) -> list[tuple[str, bytes]]:
        """Atomically replace the key's record, and return the others in any of these buckets.

        Each bucket comes with its overflow buckets, which list the record instead if it is full.
        Of two writers that race, the later always sees the earlier. With `if_old`, the key's old
        record is removed, and nothing is done if it has none.
        """

    @abstractmethod
    def remove(self, keys: Sequence[str]) -> None:
        """Old records too."""

    @abstractmethod
    def scan(self) -> Iterator[tuple[str, bytes]]: ...

    @abstractmethod
    def scan_old(self) -> Iterator[tuple[str, bytes]]: ...

    @abstractmethod
    def clear_old(self) -> None: ...


class StateStore(ABC):
    location: str
    """Where the state is, for messages. It holds no secret."""

    @abstractmethod
    def table(self, site: str, name: str) -> Table: ...

    @abstractmethod
    def buckets(self, site: str) -> Buckets: ...

    @abstractmethod
    def upgrade(self) -> None:
        """Before a worker writes: raise the stored format, so that older releases refuse it."""

    @abstractmethod
    def close(self) -> None: ...


def require_known_format(version: int, location: str) -> None:
    if version > FORMAT_VERSION:
        raise ScrapixError(
            f"{location} holds state in format {version}, and this release reads up to "
            f"{FORMAT_VERSION}: upgrade scrapix-scrapy"
        )
