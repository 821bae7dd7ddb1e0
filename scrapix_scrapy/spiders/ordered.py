"""The spider for jobs that API callers have ordered."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

import orjson
from scrapy.http import Response

from scrapix_scrapy import guard
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.scraping import ViewOptions
from scrapix_scrapy.errors import ConfigError, ScrapixError, printable
from scrapix_scrapy.frontier.messages import UNFINISHED
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.jobs.submitted import BATCH_FIELD, SPIDER, SubmittedJobs
from scrapix_scrapy.scrape.view import view_response
from scrapix_scrapy.spiders.base import ScrapixSpider
from scrapix_scrapy.worker.page.callbacks import Method
from scrapix_scrapy.worker.worker import Worker


class OrderedSpider(ScrapixSpider):
    """`site`, under the address guard. It gets only `-a job=ID`, since scrapyd logs arguments."""

    name = "ordered"
    _reads_archive_of = SPIDER

    def _join(self, arguments: Mapping[str, Any]) -> Worker:
        environment, job_id = Environment.read(), str(arguments.get("job"))
        with closing(State.open(environment, self.settings)) as state:
            job, submitted = state.find_job(job_id), SubmittedJobs(state).get(job_id)
            if job is None or submitted is None:
                raise ConfigError(f"the API server has no job {job_id} in {state.store.location}")
            guard.enforce(submitted.guard)
            self.config = submitted.config(environment)
            self._view = (
                ViewOptions.model_validate(submitted.view) if submitted.kind == "batch" else None
            )
            if submitted.timeout_ms:
                self.settings.set("DOWNLOAD_TIMEOUT", submitted.timeout_ms / 1000, "spider")
            try:
                return super()._join({"job": job_id, "force": submitted.force})
            except ScrapixError as error:
                if (status := job.state().status) in UNFINISHED:
                    job.frontier.steer(status, (status,), {"error": printable(error)})
                raise

    def _method_for(self, url: str) -> Method | None:
        return Method(self._scrape, follows=False) if self._view else None

    async def _scrape(self, response: Response) -> dict[str, Any]:
        assert self._worker and self._view
        result = await view_response(
            self._worker.pool, response, self._view, self._worker.context.environment
        )
        return {BATCH_FIELD: orjson.dumps(result).decode()}
