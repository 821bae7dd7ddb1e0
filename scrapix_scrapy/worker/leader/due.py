"""Which pages an adaptive re-crawl fetches, and whether a site's dates can be trusted. No I/O.

A job calls `plan_checks` whenever its queue is empty, fetches the unchecked pages that are due, and
calls it again with what they showed, until none is left.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from scrapix_scrapy.stores.checks import PageHistory, SiteHistory

DAY = 86_400.0
MIN_SAMPLE = 20
_OUTAGE_SAMPLE = 60
"""If a tenth of a site is down, so many pages show it twice, 98 times in 100."""
_LIKELY = 0.3
"""A page is due once its history leads us to expect this many changes."""
_MISSES_ALLOWED = 0.1
_MANY_MOVED = 0.1
_MOST_CHANGED = 0.8
_CACHE_SECONDS = 3600
_PAGE_HALF_LIFE, _SITE_HALF_LIFE = 30 * DAY, 14 * DAY

Seen = Literal["unchecked", "same", "changed", "suspect"]
"""A suspect page has failed, is gone, or shows an unrelated text."""
Dates = Literal["trusted", "missing", "noisy"]
"""`missing` dates fail to tell of changes, and `noisy` ones move when nothing has changed."""
Widened = Literal["", "outage", "missing", "changed"]


class KnownPage(NamedTuple):
    key: str
    url: str
    history: PageHistory | None
    date: float | None
    """As in its history, for this job."""
    seen: Seen = "unchecked"
    original: str | None = None
    """For a duplicate or a redirect, the key of the page that is indexed in its place."""


@dataclass(frozen=True)
class Run:
    now: float
    max_age_days: float
    site: SiteHistory
    max_removed_fraction: float = 0.1

    @property
    def elapsed(self) -> float:
        return max(self.now - self.site.crawled_at, 0) if self.site.crawled_at else 0

    @property
    def gaps(self) -> list[Sequence[float]]:
        """Earlier waits count for `max_age_days`, unless too long for any plan to allow for."""
        limit = self.max_age_days * DAY
        longer = [
            (end, length)
            for end, length in self.site.gaps
            if end > self.now - limit and self.elapsed < length <= 1.1 * limit
        ]
        return [*longer, (self.now, self.elapsed)]

    @property
    def next_gap(self) -> float:
        """How long the next crawl may take to come."""
        return max(length for _, length in self.gaps)


@dataclass(frozen=True)
class CheckPlan:
    due: set[str]
    """The keys of the pages that this job needs, whether it has fetched them yet or not."""
    dates: Dates
    site: SiteHistory
    """What to keep, if nothing is left to fetch."""
    widened: Widened = ""
    """Why every page is due, if the first ones showed a need for that."""


def plan_checks(pages: Sequence[KnownPage], run: Run) -> CheckPlan:
    settled = [page for page in pages if page.history and not page.history.is_failing]
    oldest = sorted(settled, key=lambda page: (_checked_at(page), page.key))
    sample = oldest[: sample_size(len(oldest), run)]
    # A duplicate or a redirect tells nothing of changes or outages.
    originals = [page for page in oldest if not page.original]
    sample += originals[sum(not page.original for page in sample) : MIN_SAMPLE]
    dated = [page for page in originals if page.date]
    moved = [page for page in dated if has_moved(page)]
    have_many_moved = len(moved) > max(MIN_SAMPLE, _MANY_MOVED * len(dated))
    moved_sample = sorted(moved, key=lambda page: page.key)[:MIN_SAMPLE] if have_many_moved else []

    def due_with(dates: Dates, *more: Sequence[KnownPage]) -> set[str]:
        keys = {page.key for each in (sample, moved_sample, *more) for page in each}
        return keys | {page.key for page in pages if is_due(page, run, dates)}

    before = judge_dates(run.site)
    first: Dates = "noisy" if have_many_moved else before
    if any(
        page.seen == "unchecked"
        for page in (*sample, *moved_sample, *(() if have_many_moved else moved))
    ):
        # If many dates moved, no page is due for its date or history until the sample is checked.
        due = (
            {page.key for page in (*sample, *moved_sample)} if have_many_moved else due_with(first)
        )
        return CheckPlan(due, first, run.site)

    is_noisy = have_many_moved and _share(moved_sample, "changed") < len(moved) / len(dated) / 2
    site = _next_site(run, dated, sample, 0 if is_noisy else _count(moved, "changed"))
    dates = "noisy" if is_noisy else judge_dates(site)
    has_suspects = _count(settled, "suspect") > 0
    outage_sample = originals[: max(len(sample), _OUTAGE_SAMPLE)] if has_suspects else []
    widened: Widened = ""
    if _count(outage_sample, "suspect") >= max(
        2, len(outage_sample) * run.max_removed_fraction / 3
    ):
        widened = "outage"
    elif (before, dates) == ("trusted", "missing"):
        widened = "missing"
    elif _share([page for page in sample if not page.original], "changed") >= _MOST_CHANGED:
        widened = "changed"
    neighbours = list(_around_suspects(originals)) if has_suspects else []
    # Or a duplicate's old capture would be indexed once its original differs from it, or is gone.
    altered = {page.key for page in pages if page.seen in ("changed", "suspect")}
    duplicates = [page for page in pages if page.original in altered]
    more = outage_sample, neighbours, duplicates
    due = {page.key for page in pages} if widened else due_with(dates, *more)
    return CheckPlan(due, dates, site, widened)


def sample_size(pages: int, run: Run) -> int:
    """This run's share of the checks that `max_age_days` asks for, so that each run has as many."""
    if not (gap := run.next_gap):
        return MIN_SAMPLE
    runs = max(run.max_age_days * DAY // gap, 1)
    return max(MIN_SAMPLE, math.ceil(pages * run.elapsed / (runs * gap)))


def is_due(page: KnownPage, run: Run, dates: Dates) -> bool:
    history = page.history
    if history is None or history.is_failing or (page.date is None and history.date is not None):
        return True
    age = run.now - history.checked_at
    if age + run.next_gap > run.max_age_days * DAY:
        return True
    if page.date and dates != "noisy":
        if has_moved(page) or _was_checked_that_day(page):
            return True
        if dates == "trusted":
            return False
    return history.changes * age / DAY >= _LIKELY * history.days > 0


def has_moved(page: KnownPage) -> bool:
    """Dates are compared with each other where they can be, since a site's clock is not ours."""
    if page.history is None or not page.date:
        return False
    return page.date != page.history.date if page.history.date else page.date > _checked_at(page)


def judge_dates(site: SiteHistory) -> Dates:
    allowed = max(0.25, _MISSES_ALLOWED * (site.missed + site.announced))
    return "missing" if site.missed > allowed else "trusted"


def next_history(page: KnownPage, now: float) -> PageHistory | None:
    """None leaves it as it is."""
    old = page.history
    if page.seen == "unchecked" or (old and old.checked_at >= now):
        return None
    if page.seen == "suspect":
        return old and old._replace(is_failing=True)
    if old is None:
        return PageHistory(now, page.date)
    age = now - old.checked_at
    kept = 0.5 ** (age / _PAGE_HALF_LIFE)
    changes, days = old.changes * kept + (page.seen == "changed"), old.days * kept + age / DAY
    # A cache in front of the site may still have the former text, so the next crawl asks again.
    is_early = page.seen == "same" and old.date and abs(now - (page.date or 0)) < _CACHE_SECONDS
    return PageHistory(now, old.date if is_early else page.date, round(changes, 3), round(days, 6))


def _next_site(
    run: Run, dated: list[KnownPage], sample: list[KnownPage], announced: int
) -> SiteHistory:
    """The sample's misses stand for those of all the dated pages since the last crawl."""
    sample = [page for page in sample if page.date and not page.original]
    silent = [page for page in sample if not (has_moved(page) or _was_checked_that_day(page))]
    watched = sum(run.now - _checked_at(page) for page in silent)
    weight = max(len(dated) * run.elapsed / watched, 1) if watched > 0 else 1
    kept = 0.5 ** (run.elapsed / _SITE_HALF_LIFE)
    return run.site._replace(
        crawled_at=run.now,
        gaps=run.gaps,
        announced=run.site.announced * kept + announced,
        missed=run.site.missed * kept + _count(silent, "changed") * weight,
    )


def _was_checked_that_day(page: KnownPage) -> bool:
    """A date with no time of day, in whichever zone, cannot tell of a second change that day."""
    date = page.date or 0
    return date % DAY == 0 and date - 14 * 3600 <= _checked_at(page) < date + 36 * 3600


def _around_suspects(pages: list[KnownPage]) -> Iterator[KnownPage]:
    """An outage often takes a section, so a run of suspect URLs is followed to both its ends."""
    by_url, start = sorted(pages, key=lambda page: page.url), 0
    for is_suspect, group in groupby(by_url, lambda page: page.seen == "suspect"):
        end = start + sum(1 for _ in group)
        if is_suspect:
            reach = 2 * (end - start)
            yield from by_url[max(start - reach, 0) : end + reach]
        start = end


def _checked_at(page: KnownPage) -> float:
    return page.history.checked_at if page.history else 0


def _count(pages: Sequence[KnownPage], seen: Seen) -> int:
    return sum(page.seen == seen for page in pages)


def _share(pages: Sequence[KnownPage], seen: Seen) -> float:
    return _count(pages, seen) / max(len(pages), 1)
