"""`scrapix crawl --nodes`: one job on several scrapyd servers."""

import json
import time
from argparse import Namespace
from contextlib import suppress
from typing import Any

from scrapix_scrapy.cli.progress import display
from scrapix_scrapy.cli.terminal import tell
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.indexes import public_index_keys
from scrapix_scrapy.config.loading import merge
from scrapix_scrapy.errors import ConfigError, ScrapixError, UnavailableError
from scrapix_scrapy.frontier.messages import UNFINISHED
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.joining import join_job
from scrapix_scrapy.jobs.launch import Launch
from scrapix_scrapy.jobs.ownership import generic_config
from scrapix_scrapy.jobs.scrapyd import Node
from scrapix_scrapy.jobs.split import local_parts
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.jobs.summary import failure_of
from scrapix_scrapy.stores.outage import OutageRetry
from scrapix_scrapy.wiring import DEFAULTS

_POLL_SECONDS = 0.5
_SPIDER = "site"


def run_on_nodes(
    arguments: Namespace, launch: Launch, given: dict[str, Any]
) -> tuple[Job, ScrapixError | None]:
    """`given` is sent unexpanded: scrapyd logs it, so nodes fill in their own `${NAMES}`."""
    environment = Environment.read()
    if not environment.redis_url:
        raise ConfigError("--nodes needs REDIS_URL, here and on every node, to share the job")
    nodes = [Node(url, arguments.project) for url in arguments.nodes.split(",") if url.strip()]
    if not nodes:
        raise ConfigError("--nodes needs the URL of a scrapyd server")
    for node in nodes:
        node.check(_SPIDER)
    if parts := local_parts(launch.config):
        tell(f"warning: each node will keep to itself its own part of {parts}")
    # The TypeScript shape names the server under this key, which must not be given twice.
    if "meilisearch_url" not in given:
        given = merge(public_index_keys(launch.config), given)
    state = State.open(environment)
    job = join_job(state, generic_config(state, launch.config), _SPIDER, launch.options)
    fields = {"config": json.dumps(given), "job": job.id, "join_only": "1"}
    runs = _schedule(nodes * arguments.workers, fields | {"force": str(launch.options.force)})
    if not arguments.silent:
        tell(f"Job {job.id} runs on {len(nodes)} nodes; Ctrl-C stops only this display")
    retry = OutageRetry(DEFAULTS["SCRAPIX_OUTAGE_SECONDS"])
    with display() as show:
        while True:
            has_no_runs = not _any_active(runs)
            is_finished = retry(job.state).status not in UNFINISHED
            status = retry(job.status)
            if is_finished:
                return job, failure_of(status)
            if has_no_runs and not status["workers"]:
                cause = status.get("error_message", "do they all have this REDIS_URL?")
                log = runs[0][0].log_url(_SPIDER, runs[0][1])
                return job, ScrapixError(
                    f"every node stopped before the job's end: {cause} (see {log})"
                )
            if not arguments.silent:
                show(status)
            time.sleep(_POLL_SECONDS)


def _schedule(nodes: list[Node], fields: dict[str, str]) -> list[tuple[Node, str]]:
    runs: list[tuple[Node, str]] = []
    for node in nodes:
        try:
            runs.append((node, node.schedule(_SPIDER, fields)))
        except ScrapixError as error:
            if not runs:
                raise
            tell(f"warning: the job runs without a node: {error}")
    return runs


def _any_active(runs: list[tuple[Node, str]]) -> bool:
    for node, run in runs:
        # A node that is down has no run; the others take its work over.
        with suppress(UnavailableError):
            if node.is_active(run):
                return True
    return False
