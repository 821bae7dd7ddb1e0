"""`scrapix crawl --nodes`: one job on several scrapyd servers."""

import json
import time
from argparse import Namespace
from contextlib import suppress
from functools import partial
from typing import Any

from scrapix_scrapy.cli.progress import display
from scrapix_scrapy.cli.terminal import tell
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.indexes import public_index_keys
from scrapix_scrapy.config.loading import merge
from scrapix_scrapy.config.views import job_digest
from scrapix_scrapy.errors import ConfigError, ScrapixError, UnavailableError
from scrapix_scrapy.frontier.messages import UNFINISHED
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.joining import JobOptions, job_id_for_command, join_job
from scrapix_scrapy.jobs.launch import Launch
from scrapix_scrapy.jobs.ownership import GENERIC_SPIDER, arguments_hash, generic_config
from scrapix_scrapy.jobs.scrapyd import RESERVED_ARGUMENTS, Node
from scrapix_scrapy.jobs.split import local_parts
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.jobs.summary import failure_of
from scrapix_scrapy.stores.outage import OutageRetry
from scrapix_scrapy.wiring import DEFAULTS

_POLL_SECONDS = 0.5
_JOIN_SECONDS = 30
_JOINING_NEEDS = (
    'the project needs the add-on and SCHEDULER = "scrapix_scrapy.scheduler.FrontierScheduler", '
    "and every node this REDIS_URL"
)

Runs = list[tuple[Node, str]]


def run_on_nodes(
    arguments: Namespace, launch: Launch, given: dict[str, Any]
) -> tuple[Job | None, ScrapixError | None]:
    state, nodes = _cluster(arguments, GENERIC_SPIDER)
    fields = {"config": _config_for_nodes(launch.config, given)}
    job = join_job(state, generic_config(state, launch.config), GENERIC_SPIDER, launch.options)
    fields |= {"job": job.id, "join_only": "1", "force": str(launch.options.force)}
    return _run(arguments, state, nodes, GENERIC_SPIDER, job.id, fields)


def run_spider_on_nodes(
    arguments: Namespace, config: CrawlConfig | None, given: dict[str, Any]
) -> tuple[Job | None, ScrapixError | None]:
    """Only the nodes can import the spider, so the first of them to start creates the job."""
    spider, own = arguments.spider, _spider_arguments(arguments.spider_argument)
    options = JobOptions.from_arguments(vars(arguments))
    state, nodes = _cluster(arguments, spider)
    command = json.dumps([arguments.project, spider, config and job_digest(config, spider)])
    job_id = job_id_for_command(state, f"{command} {arguments_hash(own, command)}", options)
    fields = own | {"scrapix_job": job_id}
    fields |= {f"scrapix_{name}": "1" for name in ("fresh", "force") if getattr(options, name)}
    if config:
        fields["scrapix_config"] = _config_for_nodes(config, given)
    return _run(arguments, state, nodes, spider, job_id, fields)


def _spider_arguments(pairs: list[str]) -> dict[str, str]:
    """No message quotes a value, as it may be a password."""
    own = {}
    for name, equals, value in (pair.partition("=") for pair in pairs):
        if not name or not equals:
            raise ConfigError("-a takes NAME=VALUE")
        if name in RESERVED_ARGUMENTS:
            raise ConfigError(f"-a {name}: scrapyd keeps that name for itself")
        if name.startswith("scrapix_"):
            raise ConfigError(f"-a {name}: use this command's own option, such as --job or -f")
        own[name] = value
    return own


def _cluster(arguments: Namespace, spider: str) -> tuple[State, list[Node]]:
    environment = Environment.read()
    if not environment.redis_url:
        raise ConfigError("--nodes needs REDIS_URL, here and on every node, to share the job")
    nodes = [Node(url, arguments.project) for url in arguments.nodes.split(",") if url.strip()]
    if not nodes:
        raise ConfigError("--nodes needs the URL of a scrapyd server")
    for node in nodes:
        node.check(spider)
    return State.open(environment), nodes


def _config_for_nodes(config: CrawlConfig, given: dict[str, Any]) -> str:
    """`given` is sent unexpanded: scrapyd logs it, so nodes fill in their own `${NAMES}`."""
    if parts := local_parts(config):
        tell(f"warning: each node will keep to itself its own part of {parts}")
    # The TypeScript shape names the server under this key, which must not be given twice.
    if "meilisearch_url" not in given:
        given = merge(public_index_keys(config), given)
    return json.dumps(given)


def _run(
    arguments: Namespace,
    state: State,
    nodes: list[Node],
    spider: str,
    job_id: str,
    fields: dict[str, str],
) -> tuple[Job | None, ScrapixError | None]:
    runs = _schedule(nodes * arguments.workers, spider, fields)
    if not arguments.silent:
        tell(f"Job {job_id} runs on {len(nodes)} nodes; Ctrl-C stops only this display")
    log = runs[0][0].log_url(spider, runs[0][1])
    retry = OutageRetry(DEFAULTS["SCRAPIX_OUTAGE_SECONDS"])
    warn_at = time.monotonic() + _JOIN_SECONDS
    with display() as show:
        while True:
            has_no_runs = not _any_active(runs)
            if job := retry(partial(state.find_job, job_id)):
                is_finished = retry(job.state).status not in UNFINISHED
                status = retry(job.status)
                if is_finished:
                    return job, failure_of(status)
                if has_no_runs and not status["workers"]:
                    cause = status.get("error_message", "do they all have this REDIS_URL?")
                    return job, ScrapixError(
                        f"every node stopped before the job's end: {cause} (see {log})"
                    )
                if not arguments.silent:
                    show(status)
            elif has_no_runs:
                return None, ScrapixError(
                    f"{spider} ended without joining job {job_id}. Either it could not start, or "
                    f"it ran by itself: {_JOINING_NEEDS} (see {log})"
                )
            elif time.monotonic() > warn_at:
                warn_at = float("inf")
                tell(f"warning: {spider} has not joined the job yet: {_JOINING_NEEDS}")
            time.sleep(_POLL_SECONDS)


def _schedule(nodes: list[Node], spider: str, fields: dict[str, str]) -> Runs:
    runs: Runs = []
    for node in nodes:
        try:
            runs.append((node, node.schedule(spider, fields)))
        except ScrapixError as error:
            if not runs:
                raise
            tell(f"warning: the job runs without a node: {error}")
    return runs


def _any_active(runs: Runs) -> bool:
    for node, run in runs:
        # A node that is down has no run; the others take its work over.
        with suppress(UnavailableError):
            if node.is_active(run):
                return True
    return False
