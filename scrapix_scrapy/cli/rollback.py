"""`scrapix rollback`."""

from argparse import Namespace
from contextlib import closing
from dataclasses import asdict
from typing import Any

from scrapix_scrapy.cli.terminal import load, say, say_json
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.indexes import backend_of, recorded_backend
from scrapix_scrapy.config.services import IndexBackend
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.state import State


def rollback(arguments: Namespace) -> None:
    from scrapix_scrapy.jobs.rollback import roll_back

    environment = Environment.read()
    with closing(State.open(environment)) as state:
        job = state.job(arguments.job)
        backend = job_backend(arguments, job, environment)
        show_rollback(arguments, asdict(roll_back(state, job, backend)))


def job_backend(arguments: Namespace, job: Job, environment: Environment) -> IndexBackend:
    backend = recorded_backend(job.record.config, environment)
    if arguments.file:
        config = load(arguments.file)
        if config.index != job.record.index_uid:
            raise ConfigError(f"job {job.id} wrote {job.record.index_uid}, not {config.index}")
        backend = backend_of(config)
    if backend is None:
        raise ConfigError("a job's record holds no key for its index: give its config with -f")
    return backend


def show_rollback(arguments: Namespace, result: dict[str, Any]) -> None:
    if arguments.json:
        say_json(result)
        return
    first, *later = result["undone"]
    jobs = f"job {first}" + (f" and the {len(later)} after it" if later else "")
    counts = f"{result['restored']:,} documents restored, {result['removed']:,} removed"
    say(f"Rolled back {jobs}: {counts}")
    say(f"To undo this: scrapix rollback {result['job_id']}")
