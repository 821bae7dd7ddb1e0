"""What an adaptive re-crawl fetches: the pure decisions."""

from statistics import mean

import pytest

from scrapix_scrapy.content.dates import listed_date
from scrapix_scrapy.stores.checks import PageHistory, SiteHistory
from scrapix_scrapy.worker.leader.due import (
    DAY,
    KnownPage,
    Run,
    is_due,
    next_history,
    plan_checks,
    sample_size,
)
from tests.support.recrawls import DATES, simulate

NOW = 20_000 * DAY + 7200
OLD, NEW = NOW - 300.5 * DAY, NOW - 60
YESTERDAY = NOW // DAY * DAY - DAY


def run_after(days, *earlier_gaps, **site):
    gaps = [(NOW - ago * DAY, length * DAY) for ago, length in earlier_gaps]
    return Run(NOW, 7, SiteHistory(NOW - days * DAY, gaps, **site))


def checked(days_ago, date=None, **history):
    return PageHistory(NOW - days_ago * DAY, date, **history)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("1970-01-02", DAY),
        ("1970-01-02T01:00+01:00", DAY),
        (" 1970-01-02t00:00:01.500z ", DAY + 1.5),
        ("1970-01-02 00:00:01", DAY + 1),
        ("Thu, 01 Jan 1970 19:00:00 EST", DAY),
        ("0001-01-01T00:00:00Z", 0),
        ("0000-00-00", 0),
        ("yesterday", 0),
        ("", 0),
    ],
)
def test_dates_as_sites_write_them(text, seconds):
    assert listed_date(text) == seconds


OFTEN = {"changes": 5, "days": 10}
DUE = {
    "never checked": (None, OLD, "trusted", True),
    "same date": (checked(1, OLD), OLD, "trusted", False),
    "later date": (checked(1, OLD), NEW, "trusted", True),
    "earlier date": (checked(1, NEW), OLD, "trusted", True),
    "later date, among others that miss": (checked(1, OLD), NEW, "missing", True),
    "later date, among noisy ones": (checked(1, OLD), NEW, "noisy", False),
    "first date, from before the check": (checked(1), OLD, "trusted", False),
    "first date, from after it": (checked(1), NEW, "trusted", True),
    "checked on the day it names": (checked(1, YESTERDAY), YESTERDAY, "trusted", True),
    "checked well after that day": (
        checked(1, YESTERDAY - 2 * DAY),
        YESTERDAY - 2 * DAY,
        "trusted",
        False,
    ),
    "left the sitemap": (checked(1, 0), None, "trusted", True),
    "was never in it": (checked(1), None, "trusted", False),
    "failed last time": (checked(1, OLD, is_failing=True), OLD, "trusted", True),
    "can wait for the next crawl": (checked(6, OLD), OLD, "trusted", False),
    "cannot": (checked(6.1, OLD), OLD, "trusted", True),
    "changes often, with no date": (checked(1, 0, **OFTEN), 0, "trusted", True),
    "changes often, with a trusted date": (checked(1, OLD, **OFTEN), OLD, "trusted", False),
    "changes often, with another": (checked(1, OLD, **OFTEN), OLD, "missing", True),
    "changes seldom": (checked(3, changes=1, days=30), None, "trusted", False),
}


@pytest.mark.parametrize(("history", "date", "dates", "expected"), DUE.values(), ids=DUE)
def test_whether_a_page_is_due(history, date, dates, expected):
    assert is_due(KnownPage("key", "url", history, date), run_after(1), dates) is expected


@pytest.mark.parametrize(
    ("date", "seen", "is_asked_again"),
    [(NEW, "same", True), (NEW, "changed", False), (NOW - DAY, "same", False)],
)
def test_a_cache_may_hide_a_change_whose_date_is_very_new(date, seen, is_asked_again):
    page = KnownPage("key", "url", checked(2, OLD), date, seen)
    later = page._replace(history=next_history(page, NOW))
    assert is_due(later, run_after(1), "trusted") is is_asked_again


@pytest.mark.parametrize(
    ("run", "next_gap", "sample"),
    [
        (run_after(1), 1, 1000),
        (run_after(0.0001), 0.0001, 20),
        (run_after(2), 2, 2334),
        (run_after(7), 7, 7000),
        (run_after(1, (4, 3)), 3, 1167),
        (run_after(1, (8, 3)), 1, 1000),
        (run_after(1, (1, 30)), 1, 1000),
    ],
    ids=["daily", "at once", "every other day", "weekly", "weekends off", "not lately", "downtime"],
)
def test_checks_are_spread_by_how_often_crawls_come(run, next_gap, sample):
    assert (run.next_gap / DAY, sample_size(7000, run)) == (pytest.approx(next_gap), sample)


def crawl(moved=(), changed=(), suspect=(), **site):
    """The last plan for 1,000 pages an hour after their first crawl, and those that it fetched."""
    numbers = {f"{n * 337 % 1000:03}": n for n in range(1000)}
    pages = [
        KnownPage(key, f"/{n:03}", checked(1 / 24, OLD), NEW if n in moved else OLD)
        for key, n in numbers.items()
    ]
    shown = dict.fromkeys(changed, "changed") | dict.fromkeys(suspect, "suspect")
    while True:
        plan = plan_checks(pages, run_after(1 / 24, **site))
        wanted = {page.key for page in pages if page.seen == "unchecked"} & plan.due
        if not wanted:
            return plan, {numbers[page.key] for page in pages if page.seen != "unchecked"}
        pages = [
            it._replace(seen=shown.get(numbers[it.key], "same")) if it.key in wanted else it
            for it in pages
        ]


EVERY, FEW, THIRD = range(1000), range(5, 1000, 100), range(0, 1000, 3)
PLANS = {
    "nothing happens": ({}, "trusted", "", 20),
    "honest": ({"moved": FEW, "changed": FEW}, "trusted", "", 30),
    "honest, and a third changes": ({"moved": THIRD, "changed": THIRD}, "trusted", "", 354),
    "honest, and all change": ({"moved": EVERY, "changed": EVERY}, "trusted", "changed", 1000),
    "all move at a build": ({"moved": EVERY, "changed": FEW}, "noisy", "", 20),
    "a third move at a build": ({"moved": THIRD}, "noisy", "", 40),
    "found to miss changes": ({"changed": THIRD}, "missing", "missing", 1000),
    "known to miss them": ({"changed": THIRD, "missed": 50}, "missing", "", 20),
    "missed a few among many": ({"missed": 5, "announced": 500}, "trusted", "", 20),
    "one page is deleted": ({"moved": [5], "suspect": [5]}, "trusted", "", 65),
    "the site is down": ({"suspect": EVERY}, "trusted", "outage", 1000),
    "one in eight is down": ({"suspect": range(0, 1000, 8)}, "trusted", "outage", 1000),
}


@pytest.mark.parametrize(("site", "dates", "widened", "at_most"), PLANS.values(), ids=PLANS)
def test_whether_dates_are_trusted_and_how_far_a_crawl_looks(site, dates, widened, at_most):
    plan, fetched = crawl(**site)
    assert (plan.dates, plan.widened) == (dates, widened)
    assert len(fetched) == 1000 if widened else 20 <= len(fetched) <= at_most
    assert dates == "noisy" or fetched >= set(site.get("moved", ()))


def test_one_changed_page_among_many_redirects_does_not_make_every_page_due():
    history = checked(1 / 24)
    redirects = [KnownPage(f"a{n}", f"/old{n}", history, None, "same", "z") for n in range(19)]
    others = [KnownPage(f"c{n:03}", f"/{n}", history, None) for n in range(100)]
    pages = [*redirects, KnownPage("b", "/edited", history, None, "changed"), *others]
    due = plan_checks(pages, run_after(1 / 24)).due
    assert len(due) == 19 + 20
    pages = [it._replace(seen="same") if it in others[:19] else it for it in pages]
    assert plan_checks(pages, run_after(1 / 24)).due == due


def test_an_outage_of_one_section_is_followed_to_its_ends():
    plan, fetched = crawl(moved=[505], suspect=range(500, 515))
    assert fetched >= set(range(499, 516))
    assert not plan.widened


@pytest.mark.parametrize("dates", DATES)
def test_no_page_waits_past_its_age_whatever_the_dates(dates):
    result = simulate(dates, pages=500, crawls=30)
    assert max(result.waits) <= result.longest_unchecked <= 7
    assert mean(result.requests) < 500 / 3
