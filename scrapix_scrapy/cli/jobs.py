"""Watching and controlling jobs."""

import json
import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

from scrapix_scrapy.cli.progress import REFRESH_SECONDS, display, headline
from scrapix_scrapy.cli.terminal import say, say_json, tell
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.jobs.job import ACTIVE_STATUSES, STATUSES, Job
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.jobs.summary import failure_of, page_counts, summary_lines
from scrapix_scrapy.stores.outage import retry_during_outage

_OUTAGE_SECONDS = 60


def named_job(arguments: Namespace) -> Job:
    return State.open(Environment.read()).job(arguments.job)


def jobs(arguments: Namespace) -> None:
    if arguments.status not in (None, *STATUSES):
        raise ConfigError(f"--status must be one of {', '.join(STATUSES)}")
    statuses = (job.status() for job in State.open(Environment.read()).jobs())
    wanted = (each for each in statuses if arguments.status in (None, each["status"]))
    show_jobs(arguments, list(islice(wanted, arguments.offset, arguments.offset + arguments.limit)))


def show_jobs(arguments: Namespace, shown: list[dict[str, Any]]) -> None:
    if arguments.json:
        say_json(shown)
        return
    if not shown:
        tell("No jobs")
    for each in shown:
        started = each["started_at"][:19].replace("T", " ")
        work = f"{each['index_uid']}: {page_counts(each)}"
        say(f"{each['job_id']}  {each['status']:<11}  {started}Z  {work}")


def status(arguments: Namespace) -> None:
    job = named_job(arguments)
    if arguments.watch:
        with display() as show:
            while (current := retry_during_outage(job.status, _OUTAGE_SECONDS))[
                "status"
            ] in ACTIVE_STATUSES:
                show(current)
                time.sleep(REFRESH_SECONDS)
    current = job.status()
    if arguments.json:
        say_json(current)
    else:
        for line in summary_lines(job):
            say(line)
        if current["status"] in ACTIVE_STATUSES:
            say(headline(current))
        if current["status"] == "interrupted":
            say("No worker is alive: the command that started the job carries it on")
        if "warning" in current:
            say(f"Warning: {current['warning']}")
        if "error_message" in current and not arguments.watch:
            say(f"Error: {current['error_message']}")
    if arguments.watch and (failure := failure_of(current)):
        raise failure


def events(arguments: Namespace) -> None:
    """They are JSON lines with or without --json."""
    job, last = named_job(arguments), 0
    while True:
        is_active = retry_during_outage(job.status, _OUTAGE_SECONDS)["status"] in ACTIVE_STATUSES
        while batch := retry_during_outage(partial(job.frontier.events, last), _OUTAGE_SECONDS):
            last = batch[-1][0]
            for _, event in batch:
                print(json.dumps(json.loads(event)), flush=True)
        if not is_active:
            return
        time.sleep(REFRESH_SECONDS)


def pause(arguments: Namespace) -> None:
    _change_status(arguments, Job.pause)


def resume(arguments: Namespace) -> None:
    _change_status(arguments, Job.resume)


def cancel(arguments: Namespace) -> None:
    _change_status(arguments, Job.cancel)


def _change_status(arguments: Namespace, change: Callable[[Job], None]) -> None:
    job = named_job(arguments)
    change(job)
    if arguments.json:
        say_json(job.status())
    else:
        say(f"Job {job.id} is {job.status()['status']}")
