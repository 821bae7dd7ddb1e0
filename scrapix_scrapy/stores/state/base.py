"""What the ledger, duplicate detection and job records need from a state back end.

Every method blocks and is safe to call from several threads. A back end that is unreachable
raises UnavailableError; a permanent failure raises ScrapixError.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence

from scrapix_scrapy.errors import ScrapixError

FORMAT_VERSION = 2
"""2 adds to 1: typed values in stored requests, tasks that hold an item, and shared cookies.

Ledger entries gain `seen_simhash`, `held_back` and `is_notice`, and `held` has text sketches.
They gain `refreshed_at` and `template` too, and job records gain `only`. Tasks gain `if_due` and
`new_template`, and outcomes `unchecked`. There are tables of saved configs, of pages' histories,
of each site's template, of each job's unconfirmed pages and moved roots, and of each index's
owners and claims. Hosts gain a floor in the queue. Ledger entries are packed tighter, and
fingerprints are smaller and have new keys: see `Entry.from_bytes` and `Duplicates.upgrade`.
The AI cache holds its own size, under `size`.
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
