"""A job's broken links, each with every page that holds it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from scrapix_scrapy.frontier.messages import GONE, Outcome
from scrapix_scrapy.inspection.causes import target_in_reason
from scrapix_scrapy.inspection.links import entries, key_function, linked_keys, sitemap_of
from scrapix_scrapy.inspection.matching import TextFilter
from scrapix_scrapy.jobs.job import Job
from scrapix_scrapy.jobs.ownership import GENERIC_SPIDER
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.stores.index.files import scratch_database
from scrapix_scrapy.stores.ledger import Ledger

_SCHEMA = "CREATE TABLE links (target, page, PRIMARY KEY (target, page)) WITHOUT ROWID; BEGIN;"

_MAX_REDIRECTS = 20


@contextmanager
def broken_links(state: State, job: Job) -> Iterator["BrokenLinks"]:
    # A link in a menu is on every page, so the pairs may not fit in memory.
    with scratch_database(_SCHEMA) as db:
        yield BrokenLinks(db, Ledger(state.store, job.record.site), job)


class BrokenLinks:
    """The URLs that led to a 404 or a 410 in a job, and that a page or a sitemap names."""

    def __init__(self, db: sqlite3.Connection, ledger: Ledger, job: Job) -> None:
        self._db, self._ledger, self._job = db, ledger, job
        self._key_of = key_function(job.record.stored_config().rewriter)
        self._chains: dict[str, tuple[Outcome, Outcome]] = {}
        """By key: the link's own outcome, and that at the end of its redirects."""
        self._sitemaps: dict[str, str] = {}
        redirected_to = self._read_outcomes()
        for key, entry in entries(ledger) if self._chains else ():
            for target in linked_keys(entry, self._key_of, self._chains) - {key}:
                self._add(target, entry.url)
        # After a redirect, the referrer is the page that holds the first URL.
        for key in self._chains.keys() - redirected_to:
            self._add_referrer(key, self._chains[key][0])
        named = {key for (key,) in db.execute("SELECT DISTINCT target FROM links")}
        self._keys = dict.fromkeys(sorted(named | self._sitemaps.keys(), key=self.position))

    def __iter__(self) -> Iterator[str]:
        """Their keys, in the order of their URLs."""
        return iter(self._keys)

    def find(self, url: str) -> str | None:
        """The key of a URL that is a broken link."""
        return key if self._keys and (key := self._key_of(url)) in self._keys else None

    def __len__(self) -> int:
        return len(self._keys)

    def _read_outcomes(self) -> set[str]:
        """Returns the keys that a redirect leads to."""
        missing: dict[str, Outcome] = {}
        redirects: dict[str, tuple[Outcome, str]] = {}
        for outcome in self._job.frontier.outcomes():
            if outcome.http_status in GONE and outcome.status != "sitemap":
                missing[self._key_of(outcome.url)] = outcome
            elif outcome.status != "sitemap" and (url := target_in_reason(outcome.reason)):
                redirects[self._key_of(outcome.url)] = outcome, self._key_of(url)
        self._chains = {key: (outcome, outcome) for key, outcome in missing.items()}
        for key, (outcome, end) in redirects.items():
            for _ in range(_MAX_REDIRECTS):
                if end in redirects:
                    end = redirects[end][1]
            if end in missing:
                self._chains[key] = outcome, missing[end]
        return {end for _, end in redirects.values()}

    def _add_referrer(self, target: str, outcome: Outcome) -> None:
        """The ledger has no sitemap's links, nor a spider's, nor those of a page's older text."""
        if sitemap := sitemap_of(self._job, outcome):
            self._sitemaps[target] = sitemap
        elif outcome.referrer:
            key = self._key_of(outcome.referrer)
            entry = self._ledger.get_many([key]).get(key)
            is_current = entry and entry.packed_links and entry.job == self._job.id
            if not is_current or self._job.record.spider != GENERIC_SPIDER:
                self._add(target, outcome.referrer)

    def _add(self, target: str, page: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO links VALUES (?, ?)", (target, page))

    def position(self, key: str) -> str:
        return f"{self._chains[key][0].url[:2000]} {key}"

    def pages(self, key: str) -> list[str]:
        rows = self._db.execute("SELECT page FROM links WHERE target = ? ORDER BY page", (key,))
        return [page for (page,) in rows]

    def matches(self, key: str, wanted: TextFilter) -> bool:
        link, end = self._chains[key]
        return wanted.matches(link.url, f"{link.reason} {end.reason}") or any(
            map(wanted.matches, self.pages(key))
        )

    def row(self, key: str, most_pages: int | None = None) -> dict[str, Any]:
        (link, end), pages = self._chains[key], self.pages(key)
        row = {
            "url": link.url,
            "outcome": link.status,
            "reason": link.reason if link is end else f"redirects to {end.url}: {end.reason}",
            "http_status": end.http_status,
            "redirects_to": None if link is end else end.url,
            "linked_from": pages[:most_pages],
            "linked_from_total": len(pages),
            "sitemap": self._sitemaps.get(key),
        }
        return {name: value for name, value in row.items() if value is not None}
