"""Raw responses, as WARC segments in a directory or on S3."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Headers, Response
from xxhash import xxh3_128_hexdigest

from scrapix_scrapy.pipelines.base import Pipeline
from scrapix_scrapy.stores.archive import Capture, open_archive
from scrapix_scrapy.stores.ledger import PAYLOAD_HASH_LENGTH
from scrapix_scrapy.urls.identity import request_key
from scrapix_scrapy.worker.batcher import Batcher
from scrapix_scrapy.worker.fetch import credentials
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.results import Archived

_RESPONSES_IN_A_SEGMENT = 1000


class ArchivePipeline(Pipeline):
    """Keeps every 2xx response, whether it gives items or not, and passes items on untouched."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._batcher: Batcher[Capture] | None = None
        if self.worker:
            self.worker.reader.archive = self._capture_for_job

    def open_standalone(self) -> None:
        if self.config.archive.enabled:
            archive = open_archive(self.config, self.environment.state_dir)
            archive.check()
            self._batcher = self.batcher(archive.write, _RESPONSES_IN_A_SEGMENT)
            self.crawler.signals.connect(self._capture_standalone, signals.response_received)

    async def process_item(self, item: Any) -> Any:
        if self._batcher:
            await self._batcher.wait_for_room()
        return item

    async def close_spider(self) -> None:
        if self._batcher:
            await self._batcher.drain()

    def _capture_standalone(self, response: Response, request: Request) -> None:
        if self._batcher and 200 <= response.status < 300:
            key = request_key(response.url, request.method, request.body)
            self._batcher.add(_capture(key, response, request, {}), len(response.body))

    def _capture_for_job(self, page: PageContext, response: Response) -> Archived:
        assert self.worker and response.request
        task = page.task
        if not (self.worker.context.writes_archive or task.capture):
            return Archived()
        request = credentials.for_archive(task.request)
        # Besides the body, these decide what re-extraction makes of the capture.
        deciding = [
            request and json.dumps(json.loads(request), sort_keys=True),
            response.status,
            *map(response.headers.getlist, ("Content-Type", "X-Robots-Tag")),
        ]
        digest = xxh3_128_hexdigest(repr(deciding).encode() + response.body)
        payload_hash = digest[:PAYLOAD_HASH_LENGTH]
        if task.capture or payload_hash == page.previous.payload_hash:
            return Archived(payload_hash)
        details, unrendered = {"request": request} if request else {}, page.download.unrendered
        capture = _capture(task.key, unrendered or response, response.request, details)
        return Archived(
            payload_hash, replace(capture, rendered=response.body) if unrendered else capture
        )


def _capture(key: str, response: Response, request: Request, task: dict[str, Any]) -> Capture:
    return Capture(
        key=key,
        url=response.url,
        fetched_at=datetime.now(UTC),
        status=response.status,
        headers=_pairs(response.headers),
        body=response.body,
        method=request.method,
        request_headers=[
            (name, credentials.HIDDEN if credentials.is_secret_header(name) else value)
            for name, value in _pairs(request.headers)
        ],
        request_body=credentials.hide_passwords(request.body.decode("latin-1")).encode("latin-1"),
        task=task,
    )


def _pairs(headers: Headers) -> list[tuple[str, str]]:
    return [
        (name.decode("latin-1"), value.decode("latin-1"))
        for name, values in headers.items()
        for value in values
    ]
