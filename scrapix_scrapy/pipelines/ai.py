"""Fields that a model makes: `ai_summary`, `ai_extraction` and `_vectors`."""

import asyncio
import logging
from collections.abc import Awaitable
from contextlib import closing
from typing import Any

from itemadapter import ItemAdapter
from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem, NotConfigured

from scrapix_scrapy.ai import CallContext, CallFailedError, local_model, questions
from scrapix_scrapy.ai.cache import CACHE_TABLE
from scrapix_scrapy.ai.embedder import Embedder
from scrapix_scrapy.ai.models import Models
from scrapix_scrapy.config.features import Embeddings, Feature, is_on
from scrapix_scrapy.config.needs import require_ai
from scrapix_scrapy.config.views import site_id
from scrapix_scrapy.content.documents import applies
from scrapix_scrapy.errors import ScrapixError, printable
from scrapix_scrapy.exports.pages import IndexedPage, content_of, is_part, text_field
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.pipelines.base import Pipeline
from scrapix_scrapy.pipelines.item_view import ItemView
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.stores.index.vectors import EMBEDDER
from scrapix_scrapy.worker.page.item_fields import TEXT_FIELDS
from scrapix_scrapy.worker.page.items import PageItems
from scrapix_scrapy.worker.worker import Worker

logger = logging.getLogger(__name__)


class AiPipeline(Pipeline):
    """Reads an item's `title`, and its `markdown` or `content`. A field that it has is kept.

    A page that is split is asked about once, and its first document gets the answers.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._state: State | None = None
        if self.worker:
            context = self.worker.context
            self.config = context.config
            if not self._has_work():
                raise NotConfigured
            self._models = self.worker.enrichment.models
            self._embedder = Embedder(self._embeddings(), self._models, context.local_model)

    def _has_work(self) -> bool:
        features = self.config.features
        return any(map(is_on, (features.ai_summary, features.ai_extraction, features.embeddings)))

    def _embeddings(self) -> Embeddings:
        return self.config.features.embeddings or Embeddings(enabled=False)

    def open_standalone(self) -> None:
        if self._has_work():
            require_ai(self.config, self.environment)
            local = local_model(self._embeddings())
            self._state = State.open(self.environment, self.crawler.settings)
            cache = self._state.store.table(site_id(self.config), CACHE_TABLE)
            self._models = Models.without_job(self.config.ai, self.environment, cache)
            self._embedder = Embedder(self._embeddings(), self._models, local)

    async def close_spider(self) -> None:
        if self._state:
            with closing(self._state):
                await self._models.close()

    async def process_item(self, item: Any) -> Any:
        if self.worker:
            await self._in_job(self.worker, item)
        elif self._state:
            await self._standalone(item)
        return item

    async def _in_job(self, worker: Worker, item: Any) -> None:
        items = worker.items.of(item)
        if items.is_from_index or items.page.is_processed:
            return
        with worker.enrichment.call_context(items.page) as call_context:
            url = items.page.task.url
            items.add_missing(await self._enrich(self._view(item), url, call_context, items))

    async def _standalone(self, item: Any) -> None:
        view, call_context = self._view(item), CallContext()
        url = self._url(view)
        try:
            missing = await self._enrich(view, url or "http://localhost/", call_context, None)
        except ScrapixError as error:
            if self._closing is None:
                self._stop(error)
            raise DropItem(str(error), log_level="DEBUG") from None
        for field in missing:
            logger.warning("%s lacks %s", printable(url or "An item"), printable(field))
        for name, count in (call_context.counters | {"ai_failures": len(missing)}).items():
            self.crawler.stats.inc_value(f"scrapix/{name}", count)

    async def _enrich(
        self, view: ItemView, url: str, call_context: CallContext, items: PageItems | None
    ) -> list[str]:
        """Fill the item in. Returns what it could not get, and why."""
        features = self.config.features
        document = dict(ItemAdapter(view.item)) | {name: view.text(name) for name in TEXT_FIELDS}
        work: dict[str, Awaitable[Any]] = {}

        def wants(feature: Feature, name: str) -> bool:
            return view.get(name) in (None, "", {}, []) and applies(feature, url, self.config)

        if whole := _page_text(document, items):
            if (summary := features.ai_summary) and wants(summary, "ai_summary"):
                work["ai_summary"] = self._models.ask(
                    questions.summary(summary, whole), call_context
                )
            if (extraction := features.ai_extraction) and wants(extraction, "ai_extraction"):
                question = questions.extraction(extraction, whole)
                work["ai_extraction"] = self._models.ask(question, call_context)
        if wants(self._embeddings(), "_vectors") and (text := _text_to_embed(document)):
            work["_vectors"] = self._vectors(text, call_context, items)

        missing = []
        results = await asyncio.gather(*work.values(), return_exceptions=True)
        for name, result in zip(work, results, strict=True):
            if isinstance(result, CallFailedError):
                missing.append(f"{name} ({result})")
            elif isinstance(result, BaseException):
                raise result
            elif result is not None:
                view.fill(name, result)
        return missing

    async def _vectors(
        self, text: str, call_context: CallContext, items: PageItems | None
    ) -> Document:
        """A page's items come one at a time, so the first fetches the vectors of them all."""
        known = {}
        if items and len(items.extracted.documents) > 1:
            if items.vectors is None:
                texts = filter(None, map(_text_to_embed, items.extracted.documents))
                items.vectors = asyncio.ensure_future(
                    self._embedder.of_documents(texts, call_context)
                )
            known = await items.vectors
        return {EMBEDDER: known.get(text) or await self._embedder.of_document(text, call_context)}


def _page_text(document: Document, items: PageItems | None) -> str:
    """Nothing for the later parts of a split page."""
    whole = IndexedPage([document])
    if items and items.extracted.documents and is_part(document):
        if document.get("page_block"):
            return ""
        whole = IndexedPage(items.extracted.documents)
    text = whole.markdown.strip()
    return _encodable(f"{whole.title}\n\n{text}".strip()) if text else ""


def _text_to_embed(document: Document) -> str:
    text = content_of(document) or text_field(document, "markdown")
    return _encodable(f"{text_field(document, 'title')}\n{text}".strip())


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
