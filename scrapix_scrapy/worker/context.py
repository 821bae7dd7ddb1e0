"""A job's config, stores and shared metadata, as one worker sees them."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from scrapy.settings import BaseSettings

from scrapix_scrapy.ai import local_model
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.features import is_on
from scrapix_scrapy.config.views import extraction_hash, site_id
from scrapix_scrapy.frontier.messages import Rules
from scrapix_scrapy.jobs.joining import JobOptions, join_job
from scrapix_scrapy.jobs.presence import Presence
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.stores.archive import Capture, Position, Removal, open_archive
from scrapix_scrapy.stores.duplicates import Duplicates
from scrapix_scrapy.stores.index import Document, open_index
from scrapix_scrapy.stores.ledger import Ledger
from scrapix_scrapy.stores.outage import OutageRetry
from scrapix_scrapy.urls import scope
from scrapix_scrapy.urls.identity import resolve

T = TypeVar("T")


class JobContext:
    """What every stage of a worker shares. Making one checks every service and joins the job.

    Its write methods do nothing in a dry run.
    """

    def __init__(
        self,
        config: CrawlConfig,
        options: JobOptions,
        environment: Environment,
        settings: BaseSettings,
        spider: str,
        *,
        from_archive: bool = False,
        is_indexed: bool = True,
    ) -> None:
        self.config, self.options, self.settings = config, options, settings
        self.environment, self.from_archive = environment, from_archive
        self.max_depth = environment.max_depth if config.max_depth is None else config.max_depth
        self.extraction_hash = extraction_hash(config, spider)
        self.is_indexed, self.writes_index = is_indexed, is_indexed and not options.dry_run
        self.retries = settings.getint("RETRY_TIMES") * settings.getbool("RETRY_ENABLED")
        self.outage_seconds = settings.getfloat("SCRAPIX_OUTAGE_SECONDS")
        self.rules = Rules(
            per_host=settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN"),
            interval=0 if from_archive else config.rate_limit.request_interval,
            lease_seconds=settings.getfloat("SCRAPIX_LEASE_SECONDS"),
            max_variants=config.max_query_variants,
            exact_depth=config.max_depth is not None,
        )
        self.metadata: dict[str, str] = {}
        self._scope_rules = _scope_rules(config)
        self.scope = scope.Scope(self._scope_rules)

        self.local_model = local_model(config.features.embeddings)
        self.index = open_index(config, environment.state_dir, settings)
        if is_indexed:
            self.index.check()
        wants_archive = from_archive or (config.archive.enabled and not options.dry_run)
        self.archive = open_archive(config, environment.state_dir) if wants_archive else None
        self.writes_archive = wants_archive and not from_archive
        if self.archive and self.writes_archive:
            self.archive.check()

        if not is_indexed:
            # Its pages get a ledger of their own, so that the index's ledger stays true.
            config = config.model_copy(update={"index_uid": f"{config.index}-unindexed"})
        self.site = site_id(config)
        self.state = State.open(environment, settings)
        if options.dry_run:
            self.state = self.state.dry_run_copy(self.site)
        self.ledger = Ledger(self.state.store, self.site)
        self.duplicates = Duplicates(self.state.store.buckets(self.site), config.features.dedup)
        self.presence = Presence(environment.state_dir)
        self.job = join_job(
            self.state, config, spider + " from the archive" * from_archive, options
        )
        self._state_retry = OutageRetry(self.outage_seconds)
        self._store_retry = OutageRetry(self.outage_seconds)
        self._state_thread = ThreadPoolExecutor(1, "scrapix-state")
        self._slow_threads = ThreadPoolExecutor(32, "scrapix-store")

    @property
    def start_urls(self) -> list[str]:
        return self._scope_rules.start_urls

    @property
    def forced(self) -> bool:
        return self.options.force or bool(self.metadata.get("force"))

    def update_metadata(self, metadata: Mapping[str, str]) -> None:
        """Merge in what the job's workers have stored, and move the scope if that says so."""
        changed = {
            name: value for name, value in metadata.items() if self.metadata.get(name) != value
        }
        self.metadata = self.metadata | changed
        if any(name.startswith("root:") for name in changed):
            roots = {name[5:]: at for name, at in self.metadata.items() if name.startswith("root:")}
            self.scope = scope.Scope(self._scope_rules, roots)

    async def on_state(self, call: Callable[[], T]) -> T:
        """Run a quick call to the state back end, in turn with the others, off the event loop."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._state_thread, self._state_retry, call)

    async def on_stores(self, call: Callable[[], T]) -> T:
        """Run a call that may wait long on the index or the archive."""
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._slow_threads, self._store_retry, call)

    def write_documents(self, documents: Sequence[Document]) -> dict[str, str]:
        return self.index.write(documents) if documents and self.writes_index else {}

    def delete_documents(self, urls_by_uid: Mapping[str, str]) -> None:
        if urls_by_uid and self.writes_index:
            self.index.delete(list(urls_by_uid))
            self.ledger.log_deletions(urls_by_uid, self.job.id)

    def write_archive(self, records: Sequence[Capture | Removal]) -> list[Position]:
        return (
            self.archive.write(records) if records and self.archive and self.writes_archive else []
        )

    def close(self) -> None:
        self._state_thread.shutdown(wait=False, cancel_futures=True)
        self._slow_threads.shutdown(wait=False, cancel_futures=True)
        self.presence.end()


def _scope_rules(config: CrawlConfig) -> scope.ScopeRules:
    patterns, rewriter = config.url_patterns, config.rewriter
    skipped = scope.ASSET_EXTENSIONS
    if not is_on(config.features.pdf):
        skipped |= {"pdf"}
    if not is_on(config.features.documents):
        skipped |= scope.OFFICE_EXTENSIONS
    return scope.ScopeRules(
        start_urls=[
            rewriter.crawled(resolve(url, url, routes=config.keeps_routes) or url)
            for url in config.start_urls
        ],
        allowed_domains=config.allowed_domains or patterns.allowed_domains,
        include=patterns.include,
        exclude=patterns.exclude,
        skipped_extensions=skipped if config.response_filter else skipped | scope.DATA_EXTENSIONS,
        rewriter=rewriter,
    )
