"""A job in a few lines of plain text."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.jobs.job import NOTICES, Job
from scrapix_scrapy.jobs.limits import limit_lines

_CHANGES_LISTED = 200


def page_counts(status: dict[str, Any]) -> str:
    return (
        ", ".join(f"{count:,} {name}" for name, count in status["pages"].items() if count)
        or "no pages"
    )


def failure_of(status: dict[str, Any]) -> ScrapixError | None:
    """None if the job has completed."""
    match status["status"]:
        case "completed":
            return None
        case "failed":
            return ScrapixError(status["error_message"])
        case "cancelled":
            return ScrapixError("the job was cancelled")
        case _:
            return ScrapixError("stopped before the job's end: the same command carries it on")


def shell_advice(status: dict[str, Any]) -> str | None:
    """For a plain crawl in which at least half of the pages need JavaScript to show their text."""
    shells, crawled = status["empty_shells"], status["pages_crawled"]
    if not shells or 2 * shells < crawled or status["config"].get("crawler_type", "http") != "http":
        return None
    return (
        f"{shells:,} of {crawled:,} pages had scripts and next to no text: "
        'try "crawler_type": "auto", which renders such pages in a browser'
    )


def summary_lines(job: Job, *, dry_run: bool = False) -> Iterator[str]:
    status = job.status()
    name = "Dry run" if dry_run else f"Job {job.id}"
    state = f"{status['status']} after {status['duration_seconds']:.1f} s"
    yield f"{name} {state}: {page_counts(status)}"
    if status["broken_links"]:
        yield f"Broken links: {status['broken_links']:,}"
    if status["pages_rendered"]:
        yield f"Rendered in a browser: {status['pages_rendered']:,}"
    if advice := shell_advice(status):
        yield advice
    if partial := status.get("pages_partial"):
        yield f"Indexed in part: {partial:,} (`scrapix report` says what each lacks)"
    if cut := job.state().counters.get("cut"):
        yield f"Cut heavily: {cut:,} (`scrapix report` lists them; `content.selector` keeps more)"
    if ai := status.get("ai"):
        yield f"AI: {ai['calls']:,} calls, {ai['total_tokens']:,} tokens, {ai['cached']:,} cached"
    yield from limit_lines(job)
    yield from job.state().metadata.get(NOTICES, "").splitlines()
    if dry_run:
        changes = (
            each for each in job.frontier.outcomes() if each.status in ("new", "changed", "removed")
        )
        listed = sorted(islice(changes, _CHANGES_LISTED), key=lambda each: (each.status, each.url))
        for outcome in listed:
            yield f"  {outcome.status:<8} {outcome.url}" + (
                f" ({outcome.reason})" if outcome.reason else ""
            )
        if unlisted := sum(1 for _ in changes):
            yield f"  and {unlisted:,} more"
        yield "Nothing was written"
