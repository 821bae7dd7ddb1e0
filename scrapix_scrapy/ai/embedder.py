"""Vectors for texts, from the endpoint or from a local model."""

import asyncio
import struct
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from scrapix_scrapy.ai import (
    Call,
    CallCancelledError,
    CallContext,
    CallFailedError,
    InputRefusedError,
)
from scrapix_scrapy.ai.cache import key_of
from scrapix_scrapy.ai.models import Models
from scrapix_scrapy.ai.questions import estimated_tokens
from scrapix_scrapy.config.features import Embeddings

if TYPE_CHECKING:
    from scrapix_scrapy.ai import replies
    from scrapix_scrapy.ai.local import LocalModel

_BATCH_SIZE = 32


class Embedder:
    def __init__(self, options: Embeddings, models: Models, local: "LocalModel | None") -> None:
        self._options, self._models = options, models
        self._local, self._local_lock = local, asyncio.Lock()

    async def of_query(self, query: str) -> list[float]:
        return (await self._embed([query], self._options.query_prefix, CallContext()))[query]

    async def of_document(self, text: str, call_context: CallContext) -> list[float]:
        return (await self._embed([text], self._options.document_prefix, call_context))[text]

    async def of_documents(
        self, texts: Iterable[str], call_context: CallContext
    ) -> dict[str, list[float]]:
        """One bad text has its whole batch refused. Those are left out, to be asked for singly."""
        return await self._embed(texts, self._options.document_prefix, call_context)

    async def _embed(
        self, texts: Iterable[str], prefix: str, call_context: CallContext
    ) -> dict[str, list[float]]:
        options, cache = self._options, self._models.cache
        model = self._local.identity if self._local else options.model_name
        inputs = {text: text[: options.max_chars] for text in texts}
        keys = {each: key_of(model, options.dimensions, prefix, each) for each in inputs.values()}
        packed = await cache.get_many(list(keys.values()))
        missing = [each for each, key in keys.items() if key not in packed]
        call_context.count(cached=len(packed))
        for start in range(0, len(missing), _BATCH_SIZE):
            batch = missing[start : start + _BATCH_SIZE]
            try:
                vectors = await self._compute(batch, prefix, call_context)
            except InputRefusedError:
                if len(inputs) == 1:
                    raise
                continue
            fresh = {
                keys[each]: struct.pack(f"<{len(vector)}f", *vector)
                for each, vector in zip(batch, vectors, strict=True)
            }
            await cache.put_many(fresh)
            packed |= fresh
        found = {text: packed.get(keys[each]) for text, each in inputs.items()}
        return {text: _unpacked(vector) for text, vector in found.items() if vector}

    async def _compute(
        self, texts: list[str], prefix: str, call_context: CallContext
    ) -> list[list[float]]:
        if local := self._local:
            # The model uses every core for one text.
            async with self._local_lock:
                if not call_context.is_wanted():
                    raise CallCancelledError
                return await asyncio.to_thread(lambda: [local.embed(t, prefix) for t in texts])
        options, inputs = self._options, [prefix + text for text in texts]
        provider = self._models.environment.provider(options.provider_name)
        return await self._models.call(
            Call("embeddings", provider, options.model_name),
            lambda endpoint: endpoint.embed(options.model_name, inputs, options.dimensions),
            partial(_read_vectors, len(texts), options.dimensions),
            sum(map(estimated_tokens, inputs)),
            call_context,
        )


def _read_vectors(
    count: int, dimensions: int | None, reply: "replies.Embeddings"
) -> list[list[float]]:
    vectors = reply.vectors
    if len(vectors) != count:
        raise CallFailedError(f"the reply has {len(vectors)} vectors for {count} texts")
    if dimensions and len(vectors[0]) != dimensions:
        raise CallFailedError(f"the model gave {len(vectors[0])} dimensions, not {dimensions}")
    return vectors


def _unpacked(vector: bytes) -> list[float]:
    """Six places keep the JSON short."""
    return [round(value, 6) for (value,) in struct.iter_unpack("<f", vector)]
