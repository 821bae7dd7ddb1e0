"""Building webhook messages from a job's events."""

import json
import time
import uuid
from typing import Any

import orjson

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.extensions.webhooks.receiver import JOB_STATUSES, Message, Receiver
from scrapix_scrapy.jobs.job import rfc3339

_NAMES = {
    "job_started": "crawl_started",
    "job_completed": "crawl_completed",
    "job_failed": "crawl_failed",
    "job_cancelled": "crawl_failed",
    "page_crawled": "page_crawled",
    "document_indexed": "page_indexed",
    "page_failed": "page_error",
    "batch_sent": "batch_sent",
}
_PROGRESS = (
    "pages_crawled",
    "pages_indexed",
    "documents_sent",
    "errors",
    "queued",
    "crawl_rate",
    "eta_seconds",
)
_TYPESCRIPT_NAMES = {
    "pages_crawled": "nb_page_crawled",
    "pages_indexed": "nb_page_indexed",
    "documents_sent": "nb_documents_sent",
    "documents_indexed": "nb_documents_sent",
}


class Messages:
    """Each method gives None for an event that the receiver has not asked for."""

    def __init__(self, config: CrawlConfig, receiver: Receiver, job_id: str | None) -> None:
        self._config, self._receiver, self._job_id = config, receiver, job_id

    def logged(self, number: int, event: str) -> Message | None:
        fields = orjson.loads(event)
        kind = fields.pop("type")
        if kind == "job_cancelled":
            fields |= {"error": "the job was cancelled", "cancelled": True}
        return self._message(_NAMES.get(kind, ""), str(number), fields)

    def progress(self, status: dict[str, Any]) -> Message | None:
        fields = {name: status[name] for name in _PROGRESS if name in status}
        return self._message("progress_update", str(uuid.uuid4()), fields)

    def stopped(self, error: str) -> Message | None:
        """The job has not ended, but a fault has stopped its last worker."""
        fields = {"error": error, "resumable": True}
        return self._message("crawl_failed", str(uuid.uuid4()), fields)

    def _message(self, name: str, identity: str, fields: dict[str, Any]) -> Message | None:
        hook, config = self._receiver.hook, self._config
        if name not in hook.events:
            return None
        delivery = uuid.uuid5(uuid.NAMESPACE_URL, f"{self._job_id} {self._receiver.key} {identity}")
        body: dict[str, Any] = {
            "event": name,
            "delivery_id": str(delivery),
            "job_id": self._job_id,
            "index_uid": config.index,
            "timestamp": time.time_ns() // 1_000_000,
        } | fields
        if name in JOB_STATUSES:
            body |= {old: fields[new] for new, old in _TYPESCRIPT_NAMES.items() if new in fields}
            body |= {"status": JOB_STATUSES[name], "date": rfc3339(body["timestamp"] / 1000)}
            if config.meilisearch:
                body["meilisearch_url"] = config.meilisearch.url
                body["meilisearch_index_uid"] = config.index
        if hook.payload is not None:
            body["webhook_payload"] = hook.payload
        return Message(name, str(delivery), json.dumps(body, separators=(",", ":")).encode())
