"""The spider for jobs that API callers have submitted."""

from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any, Self

import orjson
from scrapy.crawler import Crawler
from scrapy.http import Response

from scrapix_scrapy import guard
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.scraping import ViewOptions
from scrapix_scrapy.errors import ConfigError, ScrapixError, printable
from scrapix_scrapy.frontier.messages import UNFINISHED
from scrapix_scrapy.jobs.ownership import GENERIC_SPIDER
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.jobs.submitted import BATCH_FIELD, SubmittedJobs
from scrapix_scrapy.scrape.view import view_response
from scrapix_scrapy.spiders.base import ScrapixSpider
from scrapix_scrapy.worker.attachment import attachment_of, worker_of
from scrapix_scrapy.worker.page.callbacks import Method
from scrapix_scrapy.worker.spec import JobSpec


class OrderedSpider(ScrapixSpider):
    """`site`, under the address guard. It gets only `-a job=ID`, since scrapyd logs arguments."""

    name = "ordered"
    _reads_archive_of = GENERIC_SPIDER
    _has_job = False
    _view: ViewOptions | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        attachment = attachment_of(crawler)
        assert attachment
        if attachment.error and spider._has_job:
            # The attachment logs its error, which may be that the state cannot be reached.
            with suppress(ScrapixError):
                spider._store_error(str(kwargs.get("job")), attachment.error)
        elif attachment.worker and spider._view:
            attachment.worker.callbacks.route(["**"], Method(spider._scrape, follows=False))
        return spider

    def _describe_job(self, arguments: Mapping[str, Any], environment: Environment) -> JobSpec:
        job_id = str(arguments.get("job"))
        with closing(State.open(environment, self.settings)) as state:
            job, submitted = state.find_job(job_id), SubmittedJobs(state).get(job_id)
            if job is None or submitted is None:
                raise ConfigError(f"the API server has no job {job_id} in {state.store.location}")
        self._has_job = True
        guard.enforce(submitted.guard)
        self.config = submitted.config(environment)
        if submitted.kind == "batch":
            self._view = ViewOptions.model_validate(submitted.view)
        if submitted.timeout_ms:
            self.settings.set("DOWNLOAD_TIMEOUT", submitted.timeout_ms / 1000, "spider")
        return super()._describe_job({"job": job_id, "force": submitted.force}, environment)

    def _store_error(self, job_id: str, error: ScrapixError) -> None:
        """So that the server can tell its caller why the job did not start."""
        with closing(State.open(Environment.read(), self.settings)) as state:
            job = state.job(job_id)
            if (status := job.state().status) in UNFINISHED:
                job.frontier.set_status(status, (status,), {"error": printable(error)})

    async def _scrape(self, response: Response) -> dict[str, Any]:
        worker = worker_of(self.crawler)
        assert worker and self._view
        result = await view_response(worker.pool, response, self._view, worker.context.environment)
        return {BATCH_FIELD: orjson.dumps(result).decode()}
