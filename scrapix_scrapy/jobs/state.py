"""Access to all jobs and ledgers, on whichever back end is configured."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import orjson

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.frontier.base import Frontier
from scrapix_scrapy.frontier.messages import UNFINISHED
from scrapix_scrapy.frontier.sqlite.frontier import SqliteFrontier
from scrapix_scrapy.jobs.job import Job, JobRecord
from scrapix_scrapy.stores.checks import CHECKS_TABLE
from scrapix_scrapy.stores.duplicates import Duplicates
from scrapix_scrapy.stores.ledger import LEDGER_TABLE
from scrapix_scrapy.stores.state.base import StateStore, Table
from scrapix_scrapy.stores.state.sqlite import SqliteStore
from scrapix_scrapy.stores.templates import TEMPLATE_TABLES

if TYPE_CHECKING:
    from scrapy.settings import BaseSettings

JOBS_WITH_DETAILS = 5
JOBS_WITH_RECORDS = 100
DROP_PREFIX = "drop-"
"""Starts the id under which the dropping of an owner stands in its site's history."""
_REDIS_ADDRESSES = ("REDIS_URL", "REDIS_HOST", "REDIS_SENTINELS", "REDIS_STARTUP_NODES")


class State:
    def __init__(
        self, store: StateStore, frontier: Callable[..., Frontier], directory: Path
    ) -> None:
        self.store, self.frontier, self.directory = store, frontier, directory
        self._records = store.table("jobs", "records")

    @classmethod
    def open(cls, environment: Environment, settings: "BaseSettings | None" = None) -> Self:
        """Redis if Scrapy's settings or the environment name one, else the state directory."""
        in_settings = settings is not None and any(map(settings.get, _REDIS_ADDRESSES))
        if not in_settings and not environment.redis_url:
            return cls._embedded(environment.state_dir / "state.sqlite3", environment.state_dir)

        from scrapy.settings import BaseSettings

        from scrapix_scrapy.frontier.redis.frontier import RedisFrontier
        from scrapix_scrapy.stores.state.redis import RedisStore

        connection = BaseSettings(
            {name: value for name, value in (settings or {}).items() if name.startswith("REDIS_")}
        )
        if not in_settings:
            connection["REDIS_URL"] = environment.redis_url
        store = RedisStore(connection)
        return cls(store, partial(RedisFrontier, store), environment.state_dir)

    @classmethod
    def _embedded(cls, path: Path | None, directory: Path) -> Self:
        store = SqliteStore(path)
        return cls(store, partial(SqliteFrontier, store), directory)

    def dry_run_copy(self, site: str, config: CrawlConfig) -> "State":
        """Close this state, and return a private copy of one site's data, for a dry run."""
        copy = self._embedded(None, self.directory)
        with closing(self):
            for name in (LEDGER_TABLE, CHECKS_TABLE, *TEMPLATE_TABLES):
                for batch in self.store.table(site, name).scan():
                    copy.store.table(site, name).put_many(batch)
            duplicates = Duplicates(copy.store.buckets(site), config.features.dedup, config)
            duplicates.copy_from(self.store.buckets(site))
        return copy

    def find_job(self, job_id: str) -> Job | None:
        data = self._records.get(job_id)
        return self._job(data) if data else None

    def job(self, id_or_prefix: str) -> Job:
        if job := self.find_job(id_or_prefix):
            return job
        matches = [job for job in self.jobs() if job.id.startswith(id_or_prefix)]
        if len(matches) != 1:
            problem = "several jobs start with" if matches else "there is no job"
            raise ScrapixError(f"{problem} {id_or_prefix!r} in {self.store.location}")
        return matches[0]

    def jobs(self) -> list[Job]:
        """Newest first."""
        records = self._records.read_all()
        return sorted(map(self._job, records.values()), key=lambda job: -job.record.created_at)

    def _job(self, data: bytes) -> Job:
        record = JobRecord(**orjson.loads(data))
        robots, cookies, dates = (
            self.store.table(record.site, f"{record.id}:{name}")
            for name in ("robots", "cookies", "dates")
        )
        frontier = self.frontier(record.site, record.id, record.lock)
        return Job(record, frontier, robots, cookies, dates, self.directory)

    def add_job(self, record: JobRecord) -> Job:
        """If a job with that id is there already, it is the one returned."""
        self._records.swap(record.id, None, orjson.dumps(record))
        if record.only:
            self._refreshes(record.site).put_many({record.id: b"1"})
        self._history(record.site).swap(record.id, None, str(record.created_at).encode())
        return self.job(record.id)

    def remove_job(self, job: Job) -> None:
        job.frontier.destroy()
        job.clear_temporary_data()
        self.webhooks_table(job).clear()
        self.roots_table(job).clear()
        self.unconfirmed_table(job).clear()
        self._records.delete_many([job.id])

    def history(self, site: str) -> list[str]:
        """The id of every job that a site has ever had, oldest first."""
        times = {key: float(at) for key, at in self._history(site).read_all().items()}
        return sorted(times, key=times.__getitem__)

    def was_dropped(self, site: str) -> bool:
        """Whether its owner was dropped, and has had no job since."""
        return any(name.startswith(DROP_PREFIX) for name in self.history(site)[-1:])

    def _history(self, site: str) -> Table:
        return self.store.table(site, "history")

    def _refreshes(self, site: str) -> Table:
        return self.store.table(site, "refreshes")

    def webhooks_table(self, job: Job) -> Table:
        return self.store.table(job.record.site, f"{job.id}:webhooks")

    def roots_table(self, job: Job) -> Table:
        return self.store.table(job.record.site, f"{job.id}:roots")

    def unconfirmed_table(self, job: Job) -> Table:
        """By page key, `{url, change, reason}` for each change that waits for `force`."""
        return self.store.table(job.record.site, f"{job.id}:unconfirmed")

    def prune_old_jobs(self, site: str) -> None:
        """Drop what older finished jobs of a site no longer need.

        Refreshes are counted apart, since a site may have hundreds between two crawls.
        """
        refreshes = self._refreshes(site).read_all()
        newest_first = self.history(site)[::-1]
        self._prune([job_id for job_id in newest_first if job_id in refreshes])
        self._prune([job_id for job_id in newest_first if job_id not in refreshes])

    def _prune(self, newest_first: list[str]) -> None:
        for age in (*range(JOBS_WITH_DETAILS, 2 * JOBS_WITH_DETAILS), JOBS_WITH_RECORDS):
            job = self.find_job(newest_first[age]) if age < len(newest_first) else None
            # No command carries a refresh on: the same one starts another.
            if job and job.record.only and job.status()["status"] == "interrupted":
                job.cancel()
            if job and job.state().status not in UNFINISHED:
                if age < JOBS_WITH_RECORDS:
                    job.frontier.drop_details()
                    self.unconfirmed_table(job).clear()
                    job.clear_temporary_data()
                else:
                    self.remove_job(job)

    def close(self) -> None:
        self.store.close()
