"""A job's config, stores and shared metadata, as one worker sees them."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from scrapy.settings import BaseSettings

from scrapix_scrapy.ai import local_model
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.views import extraction_hash, site_id, unindexed
from scrapix_scrapy.content.template import Template
from scrapix_scrapy.jobs.job import FROM_ARCHIVE, Job
from scrapix_scrapy.jobs.joining import join_job, unfinished_job
from scrapix_scrapy.jobs.ownership import owned_config
from scrapix_scrapy.jobs.presence import Presence
from scrapix_scrapy.jobs.roots import RootLog, roots_in
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.stores.archive import Capture, Position, Removal, open_archive
from scrapix_scrapy.stores.checks import Checks
from scrapix_scrapy.stores.duplicates import Duplicates
from scrapix_scrapy.stores.index import Document, open_index
from scrapix_scrapy.stores.ledger import Entry, Ledger
from scrapix_scrapy.stores.outage import OutageRetry
from scrapix_scrapy.stores.templates import TemplateStore
from scrapix_scrapy.urls import scope
from scrapix_scrapy.wiring import has_pipeline
from scrapix_scrapy.worker.limits import Limits, frontier_rules
from scrapix_scrapy.worker.spec import JobSpec

T = TypeVar("T")

TEMPLATE = "template"
"""The job metadata that holds the template which pages are read with."""


class JobContext:
    """What every stage of a worker shares. Making one checks every service and joins the job.

    Its write methods do nothing in a dry run.
    """

    def __init__(self, spec: JobSpec, environment: Environment, settings: BaseSettings) -> None:
        self.spec, self.environment, self.settings = spec, environment, settings
        config, options, self.from_archive = spec.config, spec.options, spec.from_archive
        self.options, self.is_indexed = options, has_pipeline(settings, "IndexPipeline")
        self.writes_index = self.is_indexed and not options.dry_run
        self.checks_duplicates = self.is_indexed and has_pipeline(settings, "DedupPipeline")
        self.limits = Limits.of(spec, environment, settings)
        self.rules = frontier_rules(spec, settings)
        self.extraction_hash = extraction_hash(config, spec.spider)
        self.outage_seconds = settings.getfloat("SCRAPIX_OUTAGE_SECONDS")
        self.metadata: dict[str, str] = {}
        self._scope_rules = spec.scope_rules()
        self.scope = scope.Scope(self._scope_rules)

        self.local_model = local_model(config.features.embeddings)
        self.index = open_index(config, environment.state_dir, settings)
        if self.is_indexed:
            self.index.check()
        self.state = State.open(environment, settings)
        index = self.index if self.is_indexed else None
        self.config = config = owned_config(
            self.state, config, spec.spider, spec.arguments, index, dry_run=options.dry_run
        )
        wants_archive = self.from_archive or (config.archive.enabled and not options.dry_run)
        self.archive = open_archive(config, environment.state_dir) if wants_archive else None
        self._keeps_undo_log = has_pipeline(settings, "ArchivePipeline")
        self.writes_archive = wants_archive and not self.from_archive
        if self.archive and self.writes_archive:
            self.archive.check()

        if not self.is_indexed:
            config = unindexed(config)
        self.site = site_id(config)
        if options.dry_run:
            self.state = self.state.dry_run_copy(self.site, config)
        self.state.store.upgrade()
        self.ledger = Ledger(self.state.store, self.site)
        self.checks = Checks(self.state.store, self.site)
        self.templates, self.template = TemplateStore(self.state.store, self.site), Template()
        self.duplicates = Duplicates(
            self.state.store.buckets(self.site), config.features.dedup, config
        )
        self.duplicates.upgrade()
        self.presence = Presence(environment.state_dir)
        self.job = self._join(config, spec.spider + FROM_ARCHIVE * self.from_archive)
        self.root_log = RootLog(self.state.roots_table(self.job))
        self.is_resumed = bool(self.job.state().metadata.get("joined"))
        self._state_retry = OutageRetry(self.outage_seconds)
        self._store_retry = OutageRetry(self.outage_seconds)
        self._state_thread = ThreadPoolExecutor(1, "scrapix-state")
        self._slow_threads = ThreadPoolExecutor(32, "scrapix-store")

    def _join(self, config: CrawlConfig, name: str) -> Job:
        options = self.options
        is_new_run = not (options.job or options.resume or options.retry_failed or options.only)
        if is_new_run and self.settings.getbool("SCHEDULER_FLUSH_ON_START"):
            # With live workers, this is one more node of the same run.
            unfinished = unfinished_job(self.state, config, name)
            if unfinished and not unfinished.status()["workers"]:
                options = replace(options, fresh=True)
        return join_job(self.state, config, name, options)

    @property
    def start_urls(self) -> list[str]:
        return self._scope_rules.start_urls

    @property
    def only(self) -> list[str]:
        """The URLs of a refresh. Empty in any other job."""
        return self.job.record.only

    @property
    def checks_site(self) -> bool:
        """Whether the job follows the site's links by itself, and so keeps its pages' history."""
        return self.is_indexed and not (self.from_archive or self.only or self.spec.has_parse)

    @property
    def skips_pages(self) -> bool:
        """Not once the job has been reopened: what was due was settled at its first end."""
        metadata = self.metadata
        is_reopened = metadata.get("retry_failed") or "charged_before" in metadata
        is_adaptive = self.config.recrawl.is_adaptive and self.checks_site
        return is_adaptive and "recrawl" in metadata and not is_reopened

    def was_refreshed(self, entry: Entry) -> bool:
        """Whether a refresh has written the entry since this job began."""
        return not self.only and entry.refreshed_at > self.job.record.created_at

    @property
    def forced(self) -> bool:
        return self.options.force or bool(self.metadata.get("force"))

    def update_metadata(self, metadata: Mapping[str, str]) -> None:
        """Merge in what the job's workers have stored, and move the scope if that says so."""
        changed = {
            name: value for name, value in metadata.items() if self.metadata.get(name) != value
        }
        self.metadata = self.metadata | changed
        if TEMPLATE in changed:
            self.template = Template.from_json(changed[TEMPLATE])
        self.scope.move_roots(roots_in(changed))

    async def on_state(self, call: Callable[[], T]) -> T:
        """Run a quick call to the state back end, in turn with the others, off the event loop."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._state_thread, self._state_retry, call)

    async def on_stores(self, call: Callable[[], T]) -> T:
        """Run a call that may wait long on the index or the archive."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._slow_threads, self._store_retry, call)

    def write_documents(self, documents: Sequence[Document]) -> dict[str, str]:
        if not (documents and self.writes_index):
            return {}
        self._save_for_rollback([str(document["uid"]) for document in documents])
        return self.index.write(documents)

    def delete_documents(self, urls_by_uid: Mapping[str, str]) -> None:
        if urls_by_uid and self.writes_index:
            self._save_for_rollback(list(urls_by_uid))
            self.index.delete(list(urls_by_uid))
            self.ledger.log_deletions(urls_by_uid, self.job.id)

    def _save_for_rollback(self, uids: Sequence[str]) -> None:
        if self.archive and self._keeps_undo_log:
            self.archive.undo_log.save(self.job.id, self.index, uids)

    def write_archive(self, records: Sequence[Capture | Removal]) -> list[Position]:
        return (
            self.archive.write(records) if records and self.archive and self.writes_archive else []
        )

    def close(self) -> None:
        self._state_thread.shutdown(wait=False, cancel_futures=True)
        self._slow_threads.shutdown(wait=False, cancel_futures=True)
        self.presence.end()
