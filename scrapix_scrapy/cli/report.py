"""`scrapix report`: what became of each URL."""

import json
from argparse import Namespace
from collections.abc import Iterator
from heapq import nsmallest

from scrapix_scrapy.cli.jobs import named_job
from scrapix_scrapy.cli.terminal import say, tell
from scrapix_scrapy.frontier.messages import Outcome
from scrapix_scrapy.jobs.job import CUT, PARTIAL, Job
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
    job = named_job(arguments)
    counters = job.state().counters
    if counters and next(job.frontier.outcomes(), None) is None:
        tell("warning: this job is too old to have its URLs kept")
    if arguments.json:
        _print_json(job)
        return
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
    return (
        outcome.http_status in (404, 410) and bool(outcome.referrer) and outcome.status != "sitemap"
    )


def _print_section(title: str, count: int, outcomes: Iterator[Outcome], limit: int) -> None:
    say()
    say(f"{title} ({count:,})")
    for outcome in nsmallest(limit, outcomes, key=lambda outcome: outcome.url):
        holder = f", a broken link on {outcome.referrer}" if _is_broken_link(outcome) else ""
        say(f"  {outcome.url}  {outcome.reason}{holder}".rstrip())
    if count > limit:
        say(f"  and {count - limit:,} more, which --all lists")


def _print_json(job: Job) -> None:
    """Streamed, since a job may have millions of URLs."""
    print(f'{{"status": {json.dumps(job.status())},\n "urls": [', end="")
    for number, outcome in enumerate(job.frontier.outcomes()):
        fields = {
            "url": outcome.url,
            "outcome": outcome.status,
            "reason": outcome.reason,
            "http_status": outcome.http_status,
            "linked_from": outcome.referrer,
            "broken_link": _is_broken_link(outcome),
        }
        print(
            "," * bool(number),
            "\n  ",
            json.dumps({k: v for k, v in fields.items() if v}),
            sep="",
            end="",
        )
    print("\n]}")
