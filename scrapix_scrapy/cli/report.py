"""`scrapix report`: what became of each URL."""

import json
from argparse import Namespace
from collections.abc import Iterator
from heapq import nsmallest

from scrapix_scrapy.cli.report_rows import Row, check_format, print_broken_links, print_csv
from scrapix_scrapy.cli.terminal import say, tell
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.frontier.messages import GONE, Outcome
from scrapix_scrapy.inspection.broken_links import BrokenLinks, broken_links
from scrapix_scrapy.jobs.job import CUT, PARTIAL, Job
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.jobs.summary import summary_lines

_PROBLEMS_SHOWN, _OTHERS_SHOWN = 200, 10
_SECTIONS = {
    "new": _OTHERS_SHOWN,
    "changed": _PROBLEMS_SHOWN,
    "unchanged": _OTHERS_SHOWN,
    "removed": _PROBLEMS_SHOWN,
    "duplicate": _PROBLEMS_SHOWN,
    "redirected": _PROBLEMS_SHOWN,
    "skipped": _PROBLEMS_SHOWN,
    "waiting": _OTHERS_SHOWN,
    "sitemap": _OTHERS_SHOWN,
    "failed": _PROBLEMS_SHOWN,
}
_NOTES = {"partial": ("Indexed in part", PARTIAL), "cut": ("Cut heavily", CUT)}


def report(arguments: Namespace) -> None:
    check_format(arguments)
    state = State.open(Environment.read())
    job = state.job(arguments.job)
    if job.state().counters and next(job.frontier.outcomes(), None) is None:
        tell("warning: this job is too old to have its URLs kept")
    with broken_links(state, job) as broken:
        if arguments.json:
            _print_json(job, broken)
        elif arguments.csv:
            rows = map(_row, job.frontier.outcomes())
            print_csv(rows, lambda url: broken.row(key) if (key := broken.find(url)) else None)
        else:
            _print_outcomes(arguments, job)
            print_broken_links(map(broken.row, broken), len(broken), shows_all=arguments.all)


def _print_outcomes(arguments: Namespace, job: Job) -> None:
    counters = job.state().counters
    for line in summary_lines(job):
        say(line)
    for name, limit in _SECTIONS.items():
        if count := counters.get(name):
            of_kind = (outcome for outcome in job.frontier.outcomes() if outcome.status == name)
            _print_section(name.capitalize(), count, of_kind, count if arguments.all else limit)
    for name, (title, prefix) in _NOTES.items():
        if count := counters.get(name):
            noted = (each for each in job.frontier.outcomes() if each.reason.startswith(prefix))
            _print_section(title, count, noted, count if arguments.all else _PROBLEMS_SHOWN)


def _is_broken_link(outcome: Outcome) -> bool:
    return outcome.http_status in GONE and bool(outcome.referrer) and outcome.status != "sitemap"


def _print_section(title: str, count: int, outcomes: Iterator[Outcome], limit: int) -> None:
    say()
    say(f"{title} ({count:,})")
    for outcome in nsmallest(limit, outcomes, key=lambda outcome: outcome.url):
        say(f"  {outcome.url}  {outcome.reason}".rstrip())
    if count > limit:
        say(f"  and {count - limit:,} more, which --all lists")


def _row(outcome: Outcome) -> Row:
    return {
        "url": outcome.url,
        "outcome": outcome.status,
        "reason": outcome.reason,
        "http_status": outcome.http_status,
        "linked_from": outcome.referrer,
    }


def _print_json(job: Job, broken: BrokenLinks) -> None:
    """Streamed, since a job may have millions of URLs."""

    def url_row(outcome: Outcome) -> Row:
        is_broken = _is_broken_link(outcome) or bool(broken.find(outcome.url))
        row = _row(outcome) | {"broken_link": is_broken}
        return {name: value for name, value in row.items() if value}

    print(f'{{"status": {json.dumps(job.status())}', end="")
    _print_list("urls", map(url_row, job.frontier.outcomes()))
    _print_list("broken_links", map(broken.row, broken))
    print("}")


def _print_list(name: str, rows: Iterator[Row]) -> None:
    print(f',\n "{name}": [', end="")
    for number, row in enumerate(rows):
        print("," * bool(number), "\n  ", json.dumps(row), sep="", end="")
    print("\n]", end="")
