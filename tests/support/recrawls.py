"""A simulated site and its daily crawls, planned by the product's own decision code."""

import random
from dataclasses import dataclass, field

from scrapix_scrapy.stores.checks import SiteHistory
from scrapix_scrapy.worker.leader.due import DAY, KnownPage, Run, next_history, plan_checks

START = 20_000 * DAY + 7200
# The share of pages, by the mean days between their changes.
MIXES = {
    "skewed": {1: 0.01, 7: 0.04, 30: 0.15, 180: 0.30, 1500: 0.50},
    "busy": {1: 0.05, 7: 0.15, 30: 0.30, 180: 0.30, 1500: 0.20},
}
# A page's listed date, from its number, its last change and the time of the crawl.
DATES = {
    "honest": lambda n, changed, now: changed,
    "honest, days only": lambda n, changed, now: changed // DAY * DAY,
    "absent": lambda n, changed, now: None,
    "false: never move": lambda n, changed, now: START - 400 * DAY,
    "false: half never move": lambda n, changed, now: changed if n % 2 else START - 400 * DAY,
    "false: all move daily": lambda n, changed, now: now - 600,
}


@dataclass
class Result:
    requests: list[int] = field(default_factory=list)
    """Of each re-crawl."""
    waits: list[float] = field(default_factory=list)
    """Days from each change to the fetch that saw it."""
    longest_unchecked: float = 0


def simulate(dates, *, pages, crawls=90, strategy="adaptive", mix="skewed", max_age_days=7, seed=1):
    """Each crawl starts up to ten minutes late. One seed gives every strategy the same changes."""
    pick = random.Random(seed)
    means = pick.choices(list(MIXES[mix]), MIXES[mix].values(), k=pages)
    keys = [f"{pick.getrandbits(64):016x}" for _ in means]
    upcoming = [START + pick.expovariate(1 / mean) * DAY for mean in means]
    changed, unseen = [START - 400 * DAY] * pages, [[] for _ in means]
    histories, site, result = [None] * pages, SiteHistory(), Result()
    for day in range(crawls + 1):
        now = START + day * DAY + pick.uniform(0, 600)
        for n, mean in enumerate(means):
            while upcoming[n] <= now:
                changed[n] = upcoming[n]
                unseen[n].append(upcoming[n])
                upcoming[n] += pick.expovariate(1 / mean) * DAY
        known = [
            KnownPage(key, f"/{n}", histories[n], DATES[dates](n, changed[n], now))
            for n, key in enumerate(keys)
        ]
        run, requests = Run(now, max_age_days, site), 0
        while True:
            plan = plan_checks(known, run)
            wanted = [
                n
                for n, page in enumerate(known)
                if page.seen == "unchecked" and (strategy == "all" or page.key in plan.due)
            ]
            if not wanted:
                break
            requests += len(wanted)
            for n in wanted:
                known[n] = known[n]._replace(seen="changed" if unseen[n] else "same")
                result.waits += [(now - at) / DAY for at in unseen[n]]
                unseen[n] = []
        if day:
            result.requests.append(requests)
            oldest = min(history.checked_at for history in histories)
            result.longest_unchecked = max(result.longest_unchecked, (now - oldest) / DAY)
        histories = [next_history(page, now) or page.history for page in known]
        site = plan.site
    return result
