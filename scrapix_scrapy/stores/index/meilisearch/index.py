"""An index on a Meilisearch server."""

import logging
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Self

from scrapix_scrapy.config.features import Features, is_on
from scrapix_scrapy.config.services import Meilisearch
from scrapix_scrapy.errors import ConfigError, NotAuthorisedError, ScrapixError
from scrapix_scrapy.search.hits import Results, SearchRequest
from scrapix_scrapy.stores.index.base import Document, Hit, Index, IndexSpec
from scrapix_scrapy.stores.index.documents import Encoded, cut, encode_all, is_uid
from scrapix_scrapy.stores.index.meilisearch.escaping import ESCAPED_FIELDS, escaped, unescaped
from scrapix_scrapy.stores.index.meilisearch.search import Search
from scrapix_scrapy.stores.index.meilisearch.search_fields import (
    with_search_fields,
    without_search_fields,
)
from scrapix_scrapy.stores.index.meilisearch.server import RefusalError, Server
from scrapix_scrapy.stores.index.meilisearch.settings import FACTORY_SETTINGS, settings_changes
from scrapix_scrapy.stores.index.meilisearch.vectors import (
    EmbeddersChangedError,
    Vectors,
    incoming,
    search_by_vector,
)
from scrapix_scrapy.stores.index.words import query_words, snippet

logger = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 20_000_000

_UIDS_PER_REQUEST = 10_000
_DOCUMENTS_PER_PAGE = 200
_CUT_DOCUMENTS_PER_PAGE = 2000
# A filter finds nothing for a long value, and cannot quote every character.
_FILTER_VALUE = re.compile(r"[A-Za-z0-9_.:/~%@#+=\[\]-]{1,200}")
_DOCUMENT_ERROR = re.compile(
    r"invalid_(document|vector)\w+|\w*fields_limit_\w+|malformed_payload|payload_too_large"
    r"|vector_embedding_error"
)
_NOT_FILTERABLE = "invalid_document_filter"


class MeilisearchIndex(Index):
    def __init__(
        self, uid: str, config: Meilisearch, features: Features, fields: Sequence[str] = ()
    ) -> None:
        if not is_uid(uid):
            raise ConfigError(f"{uid!r} is not an index uid: use only letters, digits, - and _")
        self._server = Server(config.url, config.api_key)
        self.service = f"Meilisearch at {config.url}"
        self.location = f"index {uid} on Meilisearch at {self._server.url}"
        self.batch_size = config.batch_size
        self._uid, self._path = uid, f"indexes/{uid}"
        self._config = config
        self._features, self._fields = features, fields
        self._vectors = Vectors(self._server, self._path, is_on=is_on(features.embeddings))
        self._may_get = True
        self._preparing = threading.Lock()
        self._prepared: str | None = None
        """When the index that we prepared was created: another time means another index."""

    @classmethod
    def from_spec(cls, spec: IndexSpec) -> Self:
        return cls(spec.uid, Meilisearch.model_validate(spec.options), spec.features, spec.fields)

    def check(self) -> None:
        self._info()

    def has_search_key(self) -> bool:
        """Whether the key may search some index of the server, though perhaps not this one."""
        with suppress(NotAuthorisedError):
            return "results" in self._server.call("post", "multi-search", {"queries": []})
        return False

    def exists(self) -> bool:
        try:
            return self._info() is not None
        except NotAuthorisedError:
            # A search-only key may ask nothing else.
            with _ignoring("index_not_found"):
                return "hits" in self._post("search", {"limit": 0})
            return False

    def prepare(self) -> None:
        with self._preparing:
            self._prepare()

    def write(self, documents: Sequence[Document]) -> dict[str, str]:
        accepted, refused = encode_all(documents)
        accepted, too_large = encode_all(
            [escaped(with_search_fields(it.document)) for it in accepted]
        )
        refused |= too_large
        if not accepted:
            return refused
        self._prepare_if_replaced(after_write=False)
        while True:
            stored = partial(self.scan, None, ["uid", "_vectors"])
            embedders = self._vectors.user_provided
            if changed := self._vectors.outgoing([each.document for each in accepted], stored):
                accepted = encode_all(changed)[0]
            # All are sent before any is awaited, so that the server can index them as one.
            sent = [(batch, self._send(batch)) for batch in self._batches(accepted)]
            try:
                for batch, outcome in sent:
                    refused |= self._await_batch(batch, outcome, embedders)
            except EmbeddersChangedError:
                continue
            if not self._prepare_if_replaced(after_write=True):
                return refused

    def delete(self, uids: Sequence[str]) -> None:
        with _ignoring("index_not_found"):
            for part in _parts(list(filter(is_uid, uids)), _UIDS_PER_REQUEST):
                self._server.finish(self._post("documents/delete-batch", part))

    def get(self, uids: Sequence[str]) -> list[Document]:
        found = {
            document.get("uid"): document
            for part in _parts(list(filter(is_uid, uids)), _DOCUMENTS_PER_PAGE)
            for document in self._fetch_by_uid(part)
        }
        return [found[uid] for uid in uids if uid in found]

    def scan(
        self, owner: str | None = None, fields: Sequence[str] | None = None
    ) -> Iterator[Document]:
        request: dict[str, Any] = {"limit": _DOCUMENTS_PER_PAGE}
        if fields is not None:
            wanted = [*fields, "_owner", ESCAPED_FIELDS]
            request = {"limit": _CUT_DOCUMENTS_PER_PAGE, "fields": wanted}
        with _ignoring("index_not_found"):
            if owner is not None and _FILTER_VALUE.fullmatch(owner):
                with _ignoring(_NOT_FILTERABLE):
                    narrowed = {"filter": f'_owner = "{owner}"'}
                    self._post("documents/fetch", narrowed | {"limit": 0})
                    request |= narrowed
            for document in self._fetch(request):
                # Filters ignore case, so they only narrow the scan.
                if owner is None or document.get("_owner") == owner:
                    yield cut(document, fields)

    def search(self, query: str, limit: int = 20, offset: int = 0) -> list[Hit]:
        words = " ".join(query_words(query))
        return self._find(SearchRequest(words, limit, offset), True).hits if words else []

    def find(self, request: SearchRequest) -> Results:
        return self._find(request, by_section=False)

    def native_search(self, request: Mapping[str, Any]) -> dict[str, Any]:
        reply = self._post("search", dict(request))
        return reply | {"hits": list(map(_as_written, reply["hits"]))}

    def nearest(self, vector: Sequence[float], limit: int) -> list[Hit]:
        return self.find_nearest(vector, SearchRequest("", limit))

    def find_nearest(self, vector: Sequence[float], request: SearchRequest) -> list[Hit]:
        asked: dict[str, Any] = {"vector": list(vector), "limit": request.limit}
        asked |= {"filter": request.filter} if request.filter else {}
        with _ignoring("index_not_found"):
            reply = search_by_vector(self.native_search, asked)
            for document in reply["hits"]:
                document.pop("_semanticScore", None)
            return [Hit(it, snippet(str(it.get("content") or ""))) for it in reply["hits"]]
        return []

    def close(self) -> None:
        """Connections belong to the process, which keeps a few for each server."""

    def drop(self) -> None:
        with _ignoring("index_not_found"):
            self._server.finish(self._server.call("delete", self._path))

    def _find(self, request: SearchRequest, by_section: bool) -> Results:
        with _ignoring("index_not_found"):
            search = Search(self, self._server, self._uid, request, self._get_hits)
            return search.run(by_section=by_section)
        return Results()

    def _get_hits(self, uids: Sequence[str]) -> list[Document]:
        """Like `get`, for a search-only key too. Then `uid` must be filterable."""
        if self._may_get:
            with suppress(NotAuthorisedError):
                return self.get(uids)
            self._may_get = False
        # A query for each, since one for all would give only one document of each page.
        asked = [{"indexUid": self._uid, "filter": f'uid = "{it}"'} for it in filter(is_uid, uids)]
        if not asked:
            return []
        replies = self._server.call("post", "multi-search", {"queries": asked})["results"]
        return [_as_written(hit) for reply in replies for hit in reply["hits"]]

    def _post(self, route: str, body: Any) -> dict[str, Any]:
        return self._server.call("post", f"{self._path}/{route}", body)

    def _info(self) -> dict[str, Any] | None:
        with _ignoring("index_not_found"):
            info = self._server.call("get", self._path)
            if "createdAt" not in info:
                raise ScrapixError(f"{self._server.url} does not seem to be Meilisearch")
            return info
        return None

    def _prepare(self, may_be_recreated: bool = False) -> None:
        """A write to a just-deleted index creates it with default settings, which are not kept."""
        server, given = self._server, self._config.settings
        info, current = self._info(), None
        if info is None:
            # Sending settings makes the index, so it never exists without them.
            changes = settings_changes(FACTORY_SETTINGS, True, self._features, given, self._fields)
            server.finish(server.call("patch", f"{self._path}/settings", changes))
            server.finish(self._post("documents?primaryKey=uid", b"[]"))
            info = server.call("get", self._path)
        elif info["primaryKey"] not in (None, "uid"):
            raise ConfigError(
                f"The {self.location} has the primary key {info['primaryKey']!r}, and Scrapix "
                "needs 'uid': choose another index_uid, or delete that index"
            )
        elif may_be_recreated or not self._config.keep_settings:
            current = server.call("get", f"{self._path}/settings")
            is_recreated = may_be_recreated and current["searchableAttributes"] == ["*"]
            is_unused = is_recreated or not self._post("documents/fetch", {"limit": 0})["total"]
            changes = settings_changes(current, is_unused, self._features, given, self._fields)
            if changes and (is_recreated or not self._config.keep_settings):
                server.finish(server.call("patch", f"{self._path}/settings", changes))
        self._vectors.prepare(current)
        self._prepared = info["createdAt"]

    def _prepare_if_replaced(self, after_write: bool) -> bool:
        with self._preparing:
            info = self._info()
            if info is not None and info["createdAt"] == self._prepared:
                return False
            if self._prepared is not None:
                logger.warning(
                    "The %s was deleted or replaced during the job. It is set up again, and "
                    "the next crawl restores the documents that it lost.",
                    self.location,
                )
            self._prepare(may_be_recreated=after_write)
            return True

    def _batches(self, documents: list[Encoded]) -> Iterator[list[Encoded]]:
        batch: list[Encoded] = []
        size = 0
        for document in documents:
            size += len(document.json) + 1
            if batch and (size > MAX_REQUEST_BYTES or len(batch) == self._config.batch_size):
                yield batch
                batch, size = [], len(document.json) + 1
            batch.append(document)
        yield batch

    def _send(self, batch: list[Encoded]) -> dict[str, Any] | RefusalError:
        body = b"[" + b",".join(document.json for document in batch) + b"]"
        try:
            return self._post("documents?primaryKey=uid", body)
        except RefusalError as refusal:
            return refusal

    def _await_batch(
        self,
        batch: list[Encoded],
        outcome: dict[str, Any] | RefusalError,
        embedders: set[str],
        is_last_try: bool = False,
    ) -> dict[str, str]:
        """Wait for a batch. If its content is refused, bisect it to find the bad documents."""
        try:
            if isinstance(outcome, RefusalError):
                raise outcome
            self._server.finish(outcome)
        except RefusalError as refusal:
            if not _DOCUMENT_ERROR.fullmatch(refusal.code):
                raise
            if refusal.code == "vector_embedding_error":
                self._vectors.raise_unless_about_a_document(refusal, embedders)
            if is_last_try:
                return {batch[0].uid: refusal.reason}
        else:
            return {}
        # A single document gets a second try: tasks that the server runs as one can fail as one.
        refused: dict[str, str] = {}
        for half in _parts(batch, (len(batch) + 1) // 2):
            refused |= self._await_batch(
                half, self._send(half), embedders, is_last_try=len(batch) == 1
            )
        return refused

    def _fetch(self, request: dict[str, Any]) -> Iterator[Document]:
        offset, request = 0, request | self._vectors.retrieval
        while True:
            page = self._post("documents/fetch", request | {"offset": offset})
            yield from map(_as_written, page["results"])
            offset += len(page["results"])
            if not page["results"] or offset >= page["total"]:
                return

    def _fetch_by_uid(self, uids: list[str]) -> Iterator[Document]:
        with _ignoring("index_not_found"):
            if all(map(_FILTER_VALUE.fullmatch, uids)):
                listed = ",".join(f'"{uid}"' for uid in uids)
                with _ignoring(_NOT_FILTERABLE):
                    yield from self._fetch({"filter": f"uid IN [{listed}]", "limit": len(uids)})
                    return
            for uid in uids:
                with _ignoring("document_not_found"):
                    query = "?retrieveVectors=true" * bool(self._vectors.retrieval)
                    path = f"{self._path}/documents/{uid}{query}"
                    yield _as_written(self._server.call("get", path))


@contextmanager
def _ignoring(code: str) -> Iterator[None]:
    try:
        yield
    except RefusalError as refusal:
        if refusal.code != code:
            raise


def _parts(items: list[Any], size: int) -> Iterator[list[Any]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _as_written(document: Document) -> Document:
    return incoming(unescaped(without_search_fields(document)))
