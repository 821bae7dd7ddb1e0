"""Feeds that keep their items when a worker is killed, and when its job is resumed."""

import csv
import logging
import uuid
from pathlib import Path
from typing import Self
from weakref import WeakSet

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.exporters import CsvItemExporter, JsonLinesItemExporter
from scrapy.extensions.feedexport import (
    FeedExporter,
    FeedSlot,
    FileFeedStorage,
    FTPFeedStorage,
    GCSFeedStorage,
    S3FeedStorage,
    StdoutFeedStorage,
)
from scrapy.utils.misc import build_from_crawler

from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.extensions import feed_files
from scrapix_scrapy.signals import page_finished
from scrapix_scrapy.worker.attachment import worker_of
from scrapix_scrapy.worker.worker import Worker

logger = logging.getLogger(__name__)

_UPLOADED = (FTPFeedStorage, GCSFeedStorage, S3FeedStorage)
_ADVICE = "A local jsonlines or csv file, with no postprocessing, survives a kill and is continued"


class DurableFeeds:
    """Its order must come after FeedExporter's, so that its signal handlers run after those."""

    def __init__(self, crawler: Crawler, worker: Worker) -> None:
        self._crawler, self._worker = crawler, worker
        # Read before this worker's first sync, which sets it.
        self._is_resumed = worker.context.is_resumed
        self._exporter: FeedExporter | None = None
        self._prepared: WeakSet[FeedSlot] = WeakSet()
        crawler.signals.connect(self._open, signals.spider_opened)
        # A page with nothing to store is finished before its last item is exported.
        crawler.signals.connect(self._flush, signals.item_scraped)
        crawler.signals.connect(self._flush, page_finished)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if (worker := worker_of(crawler)) is None:
            raise NotConfigured
        return cls(crawler, worker)

    def _open(self) -> None:
        self._exporter = self._crawler.get_extension(FeedExporter)
        for slot in self._exporter.slots if self._exporter else ():
            if not _is_written_at_once(slot):
                logger.warning(
                    "FEEDS: %s is complete only when the spider closes, so a worker that is killed "
                    "loses its items, and a resumed job does not make them again. %s",
                    *(_name(slot), _ADVICE),
                )
        self._flush()

    def _flush(self) -> None:
        for slot in self._exporter.slots if self._exporter else ():
            try:
                # Scrapy starts a slot for each batch, and opens its file at the first item.
                if slot not in self._prepared:
                    self._prepared.add(slot)
                    self._prepare(slot)
                if slot.file and _is_written_at_once(slot) and not slot.file.closed:
                    slot.file.flush()
            except (OSError, csv.Error) as error:
                if run := self._worker.tracker.current:
                    self._worker.client.abandon(run.page)
                self._worker.abort(ScrapixError(f"cannot write the feed {_name(slot)}: {error}"))

    def _prepare(self, slot: FeedSlot) -> None:
        if isinstance(slot.storage, FileFeedStorage):
            self._prepare_file(slot, slot.storage)
        elif self._is_resumed and _would_replace_upload(slot):
            self._rename_upload(slot)

    def _prepare_file(self, slot: FeedSlot, storage: FileFeedStorage) -> None:
        path, overwrites = Path(storage.path), storage.write_mode == "wb"
        # Also in a new file, so that a second worker on this machine overwrites no line.
        if _can_continue(slot):
            storage.write_mode = "ab"
        if not (path.is_file() and path.stat().st_size):
            return
        if overwrites and not self._is_resumed:
            # Now, or a resume after an early kill would take the old items for this job's.
            path.write_bytes(b"")
        elif _can_continue(slot):
            if removed := self._continue(slot, path):
                logger.warning("Removed an unfinished last record (%d B) from %s", removed, path)
        elif self._is_resumed:
            logger.warning(
                "FEEDS: %s cannot be continued, so the job's earlier items are now in %s, which "
                "lacks its ending if a worker was killed. %s",
                *(path, feed_files.set_aside(path), _ADVICE),
            )

    def _continue(self, slot: FeedSlot, path: Path) -> int:
        """Make the file ready for more records. Returns how many bytes had to be removed."""
        options = slot.feed_options
        encoding, arguments = options["encoding"] or "utf-8", options["item_export_kwargs"]
        if not issubclass(slot.exporters[slot.format], CsvItemExporter):
            return feed_files.end_last_json_line(path, encoding)
        if not self._is_resumed:
            feed_files.end_last_line(path)
            return 0
        header, removed = feed_files.end_last_csv_row(path, encoding, arguments)
        if header and arguments.get("include_headers_line", True):
            # A copy, because the slots of later batches share these options.
            slot.feed_options = options | {
                "fields": options["fields"] or header,
                "item_export_kwargs": arguments | {"include_headers_line": False},
            }
        return removed

    def _rename_upload(self, slot: FeedSlot) -> None:
        folder, _, name = slot.uri.rpartition("/")
        slot.uri = f"{folder}/{feed_files.with_infix(name, uuid.uuid4().hex[:8])}"
        slot.storage = build_from_crawler(
            type(slot.storage), self._crawler, slot.uri, feed_options=slot.feed_options
        )
        logger.warning(
            "FEEDS: %s may hold the job's earlier items, so this worker's go to %s. "
            "To choose such names yourself, put %%(time)s in the URI",
            *(name, _name(slot)),
        )


def _is_written_at_once(slot: FeedSlot) -> bool:
    is_local = isinstance(slot.storage, FileFeedStorage | StdoutFeedStorage)
    return is_local and "postprocessing" not in slot.feed_options


def _can_continue(slot: FeedSlot) -> bool:
    """Whether each record ends in a line feed of one byte, and nothing follows the last."""
    options = slot.feed_options
    ending = options["item_export_kwargs"].get("lineterminator", "\n")
    return (
        issubclass(slot.exporters[slot.format], CsvItemExporter | JsonLinesItemExporter)
        and _is_written_at_once(slot)
        and f"a{ending}".encode(options["encoding"] or "utf-8").endswith((b"a\n", b"a\r\n"))
    )


def _would_replace_upload(slot: FeedSlot) -> bool:
    has_own_name = "%(time)s" in slot.uri_template or "%(batch_time)s" in slot.uri_template
    appends = isinstance(slot.storage, FTPFeedStorage) and not slot.storage.overwrite
    return isinstance(slot.storage, _UPLOADED) and not (has_own_name or appends)


def _name(slot: FeedSlot) -> str:
    """Not the whole URI, which may hold a password."""
    return slot.uri.rpartition("@")[2].rpartition("/")[2] or slot.format
