"""The interface of an index back end. scrapix_scrapy.testing.IndexContract tests it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

from scrapix_scrapy.config.features import Features
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.search.hits import Hit as Hit
from scrapix_scrapy.search.hits import Results, SearchRequest

Document = dict[str, Any]


@dataclass(frozen=True)
class IndexSpec:
    """Which index to open, and how to reach it."""

    uid: str
    """The index's name. An API caller can choose it, so it must select only Scrapix's own data."""
    options: Mapping[str, Any] = field(repr=False)
    """`index_backend.options`, unchecked. They may hold secrets."""
    features: Features
    """The crawl's features, which decide the documents' fields. All off where there is no crawl."""
    state_dir: Path
    fields: tuple[str, ...] = ()
    """The names of the fields that the config's `sections` add. They should be filterable."""


class IndexRequestError(ScrapixError):
    """The service understood a request and rejected it. The API answers 400."""


class Index(ABC):
    """Documents by `uid`. Every method blocks, and may be called from several threads at once.

    An unreachable service raises UnavailableError, and the call is safe to repeat. Wrong
    credentials raise NotAuthorisedError, and any other permanent failure, such as a full disk,
    ScrapixError. Messages reach logs and API callers, so they must hold no secret.
    """

    service: str
    """What holds the index, for messages: "Meilisearch at http://localhost:7700/"."""
    location: str
    """Where this one index is, for messages."""
    is_local: ClassVar[bool] = False
    """Whether it is kept in the state directory, so that workers on other machines miss it."""
    batch_size: int = 1000
    """The most documents that a crawl collects before it calls `write`."""

    @classmethod
    @abstractmethod
    def from_spec(cls, spec: IndexSpec) -> Self:
        """Raise ConfigError for a wrong option. Must neither connect nor create anything."""

    @abstractmethod
    def check(self) -> None:
        """Raise unless the service answers and accepts the credentials. Writes nothing."""

    @abstractmethod
    def exists(self) -> bool:
        """Whether it was prepared or written to. Reading and deleting create nothing."""

    @abstractmethod
    def prepare(self) -> None:
        """Create the index if it is missing, and update its settings to match the config."""

    @abstractmethod
    def write(self, documents: Sequence[Document]) -> dict[str, str]:
        """Add or replace documents, and return once they are durable and searchable.

        Returns the reason for each uid that was refused. The others are still written.
        Prepares the index if it does not exist and there is a document to write.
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

        `owner` is compared exactly with the field `_owner`. An index that does not exist has none.
        """

    @abstractmethod
    def search(self, query: str, limit: int = 20, offset: int = 0) -> list[Hit]:
        """The best matches first, one for each page or section. The query has no operators."""

    def native_search(self, request: Mapping[str, Any]) -> dict[str, Any] | None:
        """Search with the service's own filters and sorting.

        `request` has `q`, `limit`, `offset`, `filter` and `sort`, and `facets` if any are wanted.
        The reply has the shape of the API's. None means that the back end has no such search.
        """
        return None

    def find(self, request: SearchRequest) -> Results:
        """What the CLI, the API and Python call: each page once, at its best section.

        By default, this takes the hits of `native_search`, or else filters those of `search`.
        """
        from scrapix_scrapy.stores.index.plain_search import find

        return find(self, request)

    def find_nearest(self, vector: Sequence[float], request: SearchRequest) -> list[Hit]:
        """Like `nearest`, among the documents that pass the request's filter."""
        from scrapix_scrapy.stores.index.plain_search import find_nearest

        return find_nearest(self, vector, request)

    @abstractmethod
    def nearest(self, vector: Sequence[float], limit: int) -> list[Hit]:
        """Those whose vectors are closest to this one first, one for each page or section."""

    @abstractmethod
    def close(self) -> None:
        """Release its connections and files."""

    @abstractmethod
    def drop(self) -> None:
        """Delete the index, which nobody may be writing. One that does not exist is no error."""
