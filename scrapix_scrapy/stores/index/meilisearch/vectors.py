"""Vectors in the form that a Meilisearch server's version takes."""

import logging
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.stores.index.base import Document
from scrapix_scrapy.stores.index.meilisearch.server import Server
from scrapix_scrapy.stores.index.vectors import EMBEDDER, vector_of, with_vector

logger = logging.getLogger(__name__)

_NAMED, _HIDDEN, _STABLE = (1, 6), (1, 9), (1, 13)
"""The versions from which vectors are named, are returned only on request, and are stable."""


class Vectors:
    def __init__(self, server: Server, path: str, *, is_on: bool) -> None:
        self._server, self._path, self._is_on = server, path, is_on
        self._lock = threading.Lock()
        self._embedder: dict[str, Any] | None = None

    @cached_property
    def _version(self) -> tuple[int, ...]:
        version = self._server.call("get", "version")["pkgVersion"]
        return tuple(map(int, re.findall(r"\d+", version)[:2]))

    def prepare(self, settings: dict[str, Any] | None) -> None:
        """`settings` are the index's, if they have been read."""
        if self._is_on:
            self._switch_on()
            settings = settings or self._server.call("get", f"{self._path}/settings")
        self._embedder = ((settings or {}).get("embedders") or {}).get(EMBEDDER)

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
        elif (self._embedder or {}).get("source") != "userProvided":
            return None
        # An embedder refuses a document that neither has a vector nor says that it has none.
        return [each if "_vectors" in each else with_vector(each, None) for each in documents]

    def _declare(self, dimensions: int, scan: Callable[[], Iterator[Document]]) -> None:
        server, path = self._server, self._path
        wanted = {"source": "userProvided", "dimensions": dimensions}
        if self._embedder is None:
            # Another worker may have been first.
            self.prepare(None)
        if self._embedder is None:
            bare = (with_vector({"uid": x["uid"]}, None) for x in scan() if not vector_of(x))
            while part := list(islice(bare, 10_000)):
                server.finish(server.call("put", f"{path}/documents", part))
            server.finish(
                server.call("patch", f"{path}/settings", {"embedders": {EMBEDDER: wanted}})
            )
            self._embedder = wanted
        if (has := {name: self._embedder.get(name) for name in wanted}) != wanted:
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

    def search(self, vector: Sequence[float]) -> dict[str, Any]:
        hybrid = {"hybrid": {"embedder": EMBEDDER, "semanticRatio": 1.0}}
        return {"vector": list(vector)} | (hybrid if self._version >= _NAMED else {})


def incoming(document: Document) -> Document:
    """The document as it was given to `outgoing`."""
    given = document.get("_vectors")
    if given is None or (isinstance(given, dict) and given.keys() - {EMBEDDER}):
        return document
    vector = vector_of(document)
    del document["_vectors"]
    return with_vector(document, vector) if vector else document
