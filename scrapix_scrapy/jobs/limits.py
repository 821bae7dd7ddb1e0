"""The limits that a job hit, in a few lines of plain text."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator

from scrapix_scrapy.errors import printable
from scrapix_scrapy.frontier.messages import TOO_MANY_VARIANTS, Outcome
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.urls.identity import request_key
from scrapix_scrapy.urls.patterns import pattern_of

# The starts of the reasons that outcomes give.
TOO_DEEP = "deeper than max_depth "
TRAP = "crawl trap: "
SOFT_404 = "soft 404: "

LEFT_OUT = "left_out"
"""In the job's metadata, if its outcomes may name a limit. Otherwise they are not read."""

_NAMED = 5


def limit_lines(job: Job) -> Iterator[str]:
    state = job.state()
    if state.status == "completed" and state.queued:
        yield f"Stopped at max_pages, with {state.queued:,} URLs left, so no page was removed"
    is_incomplete = "incomplete" in state.metadata
    if not (is_incomplete or LEFT_OUT in state.metadata or state.counters.get("variants_refused")):
        return
    places: dict[str, Counter[str]] = defaultdict(Counter)
    for kind, place in filter(None, map(_limit_of, job.frontier.outcomes())):
        places[kind][printable(place)[:300]] += 1
    for kind, counts in sorted(places.items()):
        yield from (_line(kind, place, count) for place, count in counts.most_common(_NAMED))
        if len(counts) > _NAMED:
            yield f"  and {len(counts) - _NAMED:,} more like that, which `scrapix report` lists"


def _limit_of(outcome: Outcome) -> tuple[str, str] | None:
    """The kind of limit that a URL met, and the place to name."""
    url, reason = outcome.url, outcome.reason
    if reason.startswith(TOO_DEEP):
        return reason, pattern_of(url)
    if reason == TOO_MANY_VARIANTS:
        return reason, url.partition("?")[0]
    if TRAP in reason and reason.startswith((TRAP, SOFT_404)):
        return TRAP, reason.partition(TRAP)[2]
    if reason.startswith(SOFT_404):
        return SOFT_404, url.split("/", 3)[2]
    if outcome.status == "failed" and outcome.key == request_key(url, "SITEMAP"):
        return "sitemap", f"{url}: {reason}"
    return None


def _line(kind: str, place: str, count: int) -> str:
    urls = f"{count:,} URL" + "s" * (count != 1)
    if kind == "sitemap":
        return f"Could not read the sitemap {place}"
    if kind == TRAP:
        glob = json.dumps(place, ensure_ascii=False)
        return f"Crawl trap, stopped at {urls}: {glob} in url_patterns.exclude would remove it"
    if kind == SOFT_404:
        return f"Soft 404s: {urls} on {place} answered as a page that does not exist would"
    return f"Left out, {kind}: {urls} at {place}"
