"""The contract of a search index."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

Document = dict[str, Any]


@dataclass(frozen=True)
class Hit:
    document: Document
    snippet: list[tuple[str, bool]]
    """A few words around the match, in pieces: each is plain text and whether it matched."""


class Index(ABC):
    """Documents by `uid`. Every method blocks, and may be called from several threads at once.

    A service that is away raises UnavailableError, and the call is safe to repeat. A wrong key
    raises NotAuthorisedError, and any other lasting fault, such as a full disk, ScrapixError.
    """

    location: str
    """Where the index is, in words for a person, with no secret."""
    batch_size: int = 1000
    """The most documents that a crawl collects before it calls `write`."""

    @abstractmethod
    def check(self) -> None:
        """Raise unless the service answers and takes our key. Writes nothing."""

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def prepare(self) -> None:
        """Create the index if need be, and bring its settings in line with the config."""

    @abstractmethod
    def write(self, documents: Sequence[Document]) -> dict[str, str]:
        """Add or replace documents, and return once they are durable and searchable.

        Returns the reason for each uid that was refused. The others are written all the same.
        """

    @abstractmethod
    def delete(self, uids: Sequence[str]) -> None:
        """Remove documents, and return once that is durable. Unknown uids are no error."""

    @abstractmethod
    def get(self, uids: Sequence[str]) -> list[Document]:
        """Those of the documents that exist, in the order asked."""

    @abstractmethod
    def scan(
        self, owner: str | None = None, fields: Sequence[str] | None = None
    ) -> Iterator[Document]:
        """Stream every document, or one owner's, whole or cut to `fields`, in constant memory.

        An index that does not exist has none.
        """

    @abstractmethod
    def search(self, query: str, limit: int = 20, offset: int = 0) -> list[Hit]:
        """The best matches first, one for each page or section. The query is only ever words."""

    @abstractmethod
    def nearest(self, vector: Sequence[float], limit: int) -> list[Hit]:
        """Those whose vectors are closest to this one first, one for each page or section."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def drop(self) -> None:
        """Delete the index, which nobody may be writing. One that does not exist is no error."""
