"""Vectors in the form that a Meilisearch server's version takes."""

import logging
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from scrapix_scrapy.errors import ConfigError, ScrapixError, UnavailableError
from scrapix_scrapy.stores.index.base import Document
from scrapix_scrapy.stores.index.meilisearch.server import RefusalError, Server
from scrapix_scrapy.stores.index.vectors import EMBEDDER, vector_of, with_vector

logger = logging.getLogger(__name__)

_NAMED, _HIDDEN, _STABLE = (1, 6), (1, 9), (1, 13)
"""The versions from which vectors are named, are returned only on request, and are stable."""

# One error code covers all of these, so only the server's words tell them apart.
_EMBEDDING_FAULT = re.compile(
    r"(?P<missing>no vectors provided|must be user provided)"
    r"|(?P<setup>could not authenticate|model not found)"
    r"|(?P<outage>could not reach|too many requests|received internal error)"
    r"|bad request"
)


class EmbeddersChangedError(ScrapixError):
    """The documents must be sent again, in the form that the index's embedders now call for."""


class Vectors:
    def __init__(self, server: Server, path: str, *, is_on: bool) -> None:
        self._server, self._path, self._is_on = server, path, is_on
        self._lock = threading.Lock()
        self._embedders: dict[str, dict[str, Any]] = {}

    @cached_property
    def _version(self) -> tuple[int, ...]:
        version = self._server.call("get", "version")["pkgVersion"]
        return tuple(map(int, re.findall(r"\d+", version)[:2]))

    def prepare(self, settings: dict[str, Any] | None) -> None:
        """`settings` are the index's, if they have been read."""
        if self._is_on:
            self._switch_on()
            settings = settings or self._server.call("get", f"{self._path}/settings")
        self._embedders = (settings or {}).get("embedders") or {}

    @property
    def user_provided(self) -> set[str]:
        """The embedders that refuse a document unless it has a vector or says that it has none."""
        return {name for name, it in self._embedders.items() if it.get("source") == "userProvided"}

    def raise_unless_about_a_document(self, refusal: RefusalError, known: set[str]) -> None:
        """For a `vector_embedding_error`. `known` is `user_provided` as it was for the request."""
        found = _EMBEDDING_FAULT.search(refusal.reason)
        fault, url = found and found.lastgroup, self._server.url
        if fault == "outage":
            raise UnavailableError(f"An embedder of Meilisearch at {url} is down: {refusal.reason}")
        if fault == "setup":
            raise ScrapixError(f"{refusal}: check the `embedders` in the index's settings")
        if fault == "missing":
            self.prepare(self._server.call("get", f"{self._path}/settings"))
            if self.user_provided - known:
                raise EmbeddersChangedError(str(refusal))

    def _switch_on(self) -> None:
        route, server = "experimental-features", self._server
        if self._version < _STABLE and not server.call("get", route)["vectorStore"]:
            logger.warning("Switching on vectorStore, an experimental feature, at %s", server.url)
            server.call("patch", route, {"vectorStore": True})

    def outgoing(
        self, documents: Sequence[Document], scan: Callable[[], Iterator[Document]]
    ) -> list[Document] | None:
        """The documents as the server takes them, if that differs. `scan` gives those it has."""
        if self._is_on:
            vectors = list(map(vector_of, documents))
            if self._version < _NAMED:
                return [
                    each | {"_vectors": vector} if vector else each
                    for each, vector in zip(documents, vectors, strict=True)
                ]
            if vector := next(filter(None, vectors), None):
                with self._lock:
                    self._declare(len(vector), scan)
        if not (none := dict.fromkeys(sorted(self.user_provided))):
            return None
        return [
            each | {"_vectors": none | given} if isinstance(given, dict) else each
            for each in documents
            for given in [each.get("_vectors") or {}]
        ]

    def _declare(self, dimensions: int, scan: Callable[[], Iterator[Document]]) -> None:
        server, path = self._server, self._path
        wanted = {"source": "userProvided", "dimensions": dimensions}
        if EMBEDDER not in self._embedders:
            # Another worker may have been first.
            self.prepare(None)
        if EMBEDDER not in self._embedders:
            # The update replaces the whole field, which has the vectors of other embedders too.
            none = dict.fromkeys([*self.user_provided, EMBEDDER])
            bare = (
                {"uid": each["uid"], "_vectors": none | (each.get("_vectors") or {})}
                for each in scan()
                if not vector_of(each)
            )
            while part := list(islice(bare, 10_000)):
                server.finish(server.call("put", f"{path}/documents", part))
            server.finish(
                server.call("patch", f"{path}/settings", {"embedders": {EMBEDDER: wanted}})
            )
            self._embedders = self._embedders | {EMBEDDER: wanted}
        if (has := {name: self._embedders[EMBEDDER].get(name) for name in wanted}) != wanted:
            raise ConfigError(
                f"The index's embedder {EMBEDDER!r} is {has}, and features.embeddings needs "
                f"{wanted}: choose another index_uid, or delete that index"
            )

    @property
    def retrieval(self) -> dict[str, Any]:
        """What makes a request for documents return their vectors."""
        if not self._is_on or self._version < _HIDDEN:
            return {}
        is_allowed = (
            self._version >= _STABLE
            or self._server.call("get", "experimental-features")["vectorStore"]
        )
        return {"retrieveVectors": True} if is_allowed else {}


def search_by_vector(
    search: Callable[[dict[str, Any]], dict[str, Any]], request: dict[str, Any]
) -> dict[str, Any]:
    """The newer form is tried first, as a search-only key may not read the server's version."""
    try:
        return search(request | {"hybrid": {"embedder": EMBEDDER, "semanticRatio": 1.0}})
    except RefusalError as refusal:
        if not refusal.reason.startswith("Unknown field `hybrid`"):
            raise
    return search(request)


def incoming(document: Document) -> Document:
    """The document as it was given to `outgoing`."""
    given = document.get("_vectors")
    if given is None:
        return document
    if isinstance(given, dict):
        kept = {name: it for name, it in given.items() if vector_of({"_vectors": {EMBEDDER: it}})}
        if kept.keys() - {EMBEDDER}:
            return document | {"_vectors": kept}
    vector = vector_of(document)
    del document["_vectors"]
    return with_vector(document, vector) if vector else document
