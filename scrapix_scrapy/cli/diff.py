"""`scrapix diff`: what a job changed in each page's markdown."""

from argparse import Namespace
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from scrapix_scrapy.cli.rollback import job_backend
from scrapix_scrapy.cli.terminal import say, say_json, tell
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.jobs.state import State


def diff(arguments: Namespace) -> None:
    from scrapix_scrapy.jobs.diffs import page_diffs

    environment = Environment.read()
    with closing(State.open(environment)) as state:
        job = state.job(arguments.job)
        backend = job_backend(arguments, job, environment)
        found = page_diffs(state, job, backend, arguments.urls)
        show_diffs(arguments, (each._asdict() for each in found))


def show_diffs(arguments: Namespace, pages: Iterable[dict[str, Any]]) -> None:
    if arguments.json:
        say_json(list(pages))
        return
    page = None
    for page in pages:
        if not page["diff"]:
            tell(f"{page['url']} changed, but not in its markdown")
        for line in page["diff"].splitlines():
            say(line.expandtabs())
    if page is None:
        pages_meant = "none of those pages" if arguments.urls else "no page"
        tell(f"The job rewrote {pages_meant}. `scrapix report` lists those it added or removed")
