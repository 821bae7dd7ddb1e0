"""`scrapix crawl` and `scrapix reextract`."""

import os
import shlex
import subprocess
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from scrapix_scrapy.cli.progress import show_in_background
from scrapix_scrapy.cli.terminal import load, say_json, show_log, start_urls, tell
from scrapix_scrapy.config.loading import merge, overrides_from_options, read_config
from scrapix_scrapy.errors import ConfigError, ScrapixError
from scrapix_scrapy.jobs import local, results
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.joining import JobOptions
from scrapix_scrapy.jobs.launch import Launch, error_of, job_of
from scrapix_scrapy.jobs.summary import summary_lines


def crawl(arguments: Namespace) -> None:
    arguments.start_urls = urls = start_urls(arguments, ".json")
    if arguments.only and (arguments.nodes or arguments.spider):
        raise ConfigError("--only runs on this machine, with no spider: drop --nodes and --spider")
    if arguments.spider:
        _run_spider(arguments)
    elif arguments.spider_argument:
        raise ConfigError("-a gives an argument to a spider of your own: name it with --spider")
    elif urls or arguments.file:
        _run(arguments, reextract=False)
    else:
        raise ConfigError("give a URL, or a crawl config with -f FILE")


def reextract(arguments: Namespace) -> None:
    arguments.nodes = None
    _run(arguments, reextract=True)


def _run(arguments: Namespace, *, reextract: bool) -> None:
    given = read_config(arguments.file) if arguments.file else {}
    overrides = overrides_from_options(vars(arguments))
    launch = Launch(load(given, overrides), JobOptions.from_arguments(vars(arguments)), reextract)
    _check_options(arguments)
    show_log(silent=arguments.silent)
    job: Job | None
    if arguments.nodes:
        from scrapix_scrapy.cli.nodes import run_on_nodes

        job, error = run_on_nodes(arguments, launch, merge(given, overrides))
    else:
        job, error = _run_here(arguments, launch)
    _end(arguments, launch, job, error)


def _run_spider(arguments: Namespace) -> None:
    from scrapix_scrapy.cli.nodes import run_spider_on_nodes

    if not arguments.nodes:
        command = shlex.join(["scrapy", "crawl", arguments.spider])
        raise ConfigError(f"--spider needs --nodes. To run it here, use `{command}` in its project")
    if arguments.output or arguments.changes_only:
        raise ConfigError("--spider exports nothing: use the spider's feeds, or `scrapix export`")
    _check_options(arguments)
    given = read_config(arguments.file) if arguments.file else {}
    overrides = overrides_from_options(vars(arguments))
    if overrides and not (arguments.file or arguments.start_urls):
        raise ConfigError("options such as --max-pages change a config: give one with -f FILE")
    config = load(given, overrides) if arguments.file or overrides else None
    show_log(silent=arguments.silent)
    _end(arguments, None, *run_spider_on_nodes(arguments, config, merge(given, overrides)))


def _end(
    arguments: Namespace, launch: Launch | None, job: Job | None, error: ScrapixError | None
) -> None:
    """There is no `launch` for a spider that only the nodes have."""
    if job:
        try:
            _print_summary(arguments, launch, job, has_failed=bool(error))
        except ScrapixError as later:
            # With the state out of reach there is no summary, and the first error says why.
            error = error or later
    if error:
        raise error


def _check_options(arguments: Namespace) -> None:
    if arguments.dry_run and (arguments.output or arguments.workers > 1 or arguments.nodes):
        raise ConfigError(
            "--dry-run writes nothing and runs in one process: drop --output, --workers and --nodes"
        )
    if arguments.output == "-" and arguments.json:
        raise ConfigError("--output - and --json would both print on standard output")
    if arguments.output and arguments.output != "-":
        path = Path(arguments.output).expanduser().absolute()
        folder = next(parent for parent in path.parents if parent.exists())
        if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise ConfigError(f"--output: cannot write the file {arguments.output}")


def _run_here(arguments: Namespace, launch: Launch) -> tuple[Job | None, ScrapixError | None]:
    with ExitStack() as stack:

        def on_join(job: Job) -> None:
            if not arguments.silent:
                if not arguments.dry_run:
                    verb = "Joining" if job.state().charged else "Starting"
                    tell(f"{verb} job {job.id} for the index {launch.config.index}")
                stack.enter_context(show_in_background(job))
            extra_worker = replace(launch, options=JobOptions(job=job.id))
            for _ in range(arguments.workers - 1):
                stack.callback(_stop, local.start_process(extra_worker))

        crawler = local.run_here(launch, on_join)
    return job_of(crawler), error_of(crawler)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    process.wait()


def _print_summary(
    arguments: Namespace, launch: Launch | None, job: Job, *, has_failed: bool
) -> None:
    status = job.status()
    lines = list(summary_lines(job, dry_run=arguments.dry_run))
    if launch and arguments.output and not has_failed:
        from scrapix_scrapy.exports import export

        documents = results.documents(launch.config, job.id if arguments.changes_only else None)
        count = export(documents, "jsonl", Path(arguments.output).expanduser())
        lines.append(f"Wrote {count:,} documents to {arguments.output}")
    if not has_failed and not arguments.dry_run:
        lines += _next_steps(arguments, launch, status)
    if not arguments.silent and (status["pages_crawled"] or not has_failed):
        for line in lines:
            tell(line)
    if arguments.json:
        say_json(status)


def _next_steps(arguments: Namespace, launch: Launch | None, status: dict[str, Any]) -> list[str]:
    has_own_index = (
        arguments.file and not arguments.index_uid and not getattr(arguments, "start_urls", None)
    )
    index = ["-f", arguments.file] if has_own_index else ["--index-uid", status["index_uid"]]
    state = ["--state-dir", arguments.state_dir] if hasattr(arguments, "state_dir") else []
    steps = {
        "Search it": shlex.join(["scrapix", "search", "some words", *index, *state]),
        "See each URL": shlex.join(["scrapix", "report", status["job_id"][:8], *state]),
    }
    if status["pages"]["changed"] and status["config"].get("archive", {}).get("enabled", True):
        steps["What changed"] = shlex.join(["scrapix", "diff", status["job_id"][:8], *state])
    if not (launch or status["documents_sent"]):
        del steps["Search it"]
    if status["capped"] and status["queued"]:
        steps["Carry on"] = "the same command, with --resume"
    return ["", *(f"{label + ':':<14}{command}" for label, command in steps.items())]
