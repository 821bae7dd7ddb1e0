"""Distinct pages that have collapsed into one: the sign of an outage. No I/O."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean

from scrapix_scrapy.content.changes import Sketch, TextChange, near_groups, passage_groups
from scrapix_scrapy.content.fingerprints import are_alike
from scrapix_scrapy.stores.ledger import Entry, HeldBack
from scrapix_scrapy.worker.leader.groups import PageStatus
from scrapix_scrapy.worker.page.results import NO_TEXT

MIN_PAGES = 3
ACCEPTED_AFTER_DAYS = 7

_DISTINCT = 0.5
"""The mean distance from which texts are not those of one template."""
_SAME_TEXT, _LOST_TEXT = "the same text", "no text"
_NO_OUTPUT = (NO_TEXT, "not a page", "gave no document")
"""Parts of the reasons for which a page has no documents, although nobody asked for that."""
_ID_SEGMENT = re.compile(r"(?=.*\d)([\da-fA-F.-]{6,}|(?=.*[A-Z])[\w=-]{16,})")


@dataclass(frozen=True)
class Anomaly:
    """What a page shows in the place of its own text."""

    page: PageStatus
    cause: str
    """Completes "These pages now give…"."""
    change: TextChange | None = None
    """Of its text, or of the text that it redirects to."""
    is_notice: bool = False
    """Even with no other page like it, a later crawl has to see it again."""
    shares_target: bool = False
    """Other pages redirect to the same page, so that is the anomaly, whatever text it has."""

    @property
    def earlier(self) -> HeldBack | None:
        """The page's record, if it was held back for the same thing before."""
        record = self.page.entry.held_back
        # The cause changes once a redirect's target has been indexed.
        if record and self._target and record["target"] == self._target:
            return record
        if record is None or record["cause"] != self.cause:
            return None
        sketch = Sketch(bytes.fromhex(record["sketch"]))
        return record if self.change is None or self.change.sketch.is_near(sketch) else None

    @property
    def _target(self) -> str:
        """Nothing if the chain goes on past the ledger: its last page may yet recover."""
        end = self.page.chain_end
        return end.key if end and end.entry.status != "redirected" else ""

    def record(self, job: str, now: float, *, is_collapse: bool) -> HeldBack:
        sketch = self.change.sketch.packed.hex() if self.change else ""
        first = HeldBack(
            cause=self.cause,
            sketch=sketch,
            target=self._target if self.shares_target else "",
            job=job,
            since=now,
            is_collapse=False,
        )
        record = (self.earlier or first).copy()
        record["is_collapse"] |= is_collapse
        return record


@dataclass(frozen=True)
class AlikePages:
    """Pages with one anomaly."""

    known: list[Anomaly]
    new: list[PageStatus]
    """URLs with no documents that show the same."""
    shares_passage: bool = False
    """Distinct pages among them now have one passage in the place of most of their text."""

    def is_collapse(self, min_pages: int) -> bool:
        if len(self.known) < min_pages:
            return False
        if self.shares_passage:
            return True
        changes = [it.change for it in self.known if it.change and it.change.old_sketch.packed]
        if len(changes) < min_pages or 2 * sum(it.is_notice for it in changes) > len(changes):
            return True
        # Pages from one template were alike before, and stay as distinct when it is rewritten.
        before = _mean_distance([it.old_sketch for it in changes])
        after = _mean_distance([it.sketch for it in changes])
        return after < before / 2 or (not after and all(it.is_unrelated for it in changes))


def alike_pages(held: list[PageStatus], emptied: list[PageStatus]) -> list[AlikePages]:
    """The pages that may have lost their own text, grouped by what they show."""
    changes = {page.key: TextChange.from_stored(page.entry.held or {}) for page in held}
    found = list(_anomalies_of_emptied(emptied, changes))
    arrivals = Counter(it.page.chain_end.key for it in found if it.page.chain_end)
    anomalies = [
        replace(it, shares_target=arrivals[end.key] > 1) if (end := it.page.chain_end) else it
        for it in found
    ]
    for page in held:
        change = changes[page.key]
        # Others may be sent to it because it shows an error page, or it may just be rewritten.
        is_notice = change.is_notice or (change.is_unrelated and arrivals[page.key] >= MIN_PAGES)
        anomalies.append(Anomaly(page, _SAME_TEXT, change, is_notice))
    firsts = near_groups(change.sketch for change in changes.values())
    groups: defaultdict[object, AlikePages] = defaultdict(lambda: AlikePages([], []))
    for sharing in passage_groups(changes.values(), MIN_PAGES):
        if _mean_distance([it.old_sketch for it in sharing]) >= _DISTINCT:
            joined = AlikePages([], [], shares_passage=True)
            groups.update((firsts[it.sketch], joined) for it in sharing)
    for anomaly in anomalies:
        # Of several redirects to one place, only some may have been followed to its text.
        if anomaly.change and (end := anomaly.page.chain_end) and not anomaly.page.entry.held:
            cause = _redirect_cause(anomaly.page.entry, end.entry)
            groups[cause] = groups[firsts[anomaly.change.sketch]]
    for anomaly in anomalies:
        group = groups[firsts[anomaly.change.sketch] if anomaly.change else anomaly.cause]
        if anomaly.page.entry.documents:
            group.known.append(anomaly)
        else:
            group.new.append(anomaly.page)
    return list({id(group): group for group in groups.values() if group.known}.values())


def _mean_distance(sketches: list[Sketch]) -> float:
    return fmean(a.distance(b) for a, b in pairwise(sketches))


def _anomalies_of_emptied(
    pages: list[PageStatus], changes: dict[str, TextChange]
) -> Iterator[Anomaly]:
    # The entry, not the outcome: that is amended when the page is held back.
    for page in pages:
        entry, end = page.entry, page.chain_end or page
        if entry.status == "skipped" and any(part in entry.reason for part in _NO_OUTPUT):
            yield Anomaly(page, _LOST_TEXT, is_notice=entry.reason.startswith(NO_TEXT))
        elif entry.status == "redirected" and not has_moved_to(entry, end.entry):
            if end.key in changes and not end.entry.documents:
                yield Anomaly(page, "a redirect to the same text", changes[end.key])
            else:
                yield Anomaly(page, _redirect_cause(entry, end.entry))


def _redirect_cause(entry: Entry, end: Entry) -> str:
    return f"a redirect to {_place(entry, end)}"


def has_moved_to(entry: Entry, end: Entry) -> bool:
    return end.status != "redirected" and are_alike(entry.simhash, end.seen_simhash or end.simhash)


def _place(entry: Entry, end: Entry) -> str:
    """Where a chain of redirects leads."""
    if end.status == "redirected":
        url = end.reason.removeprefix("redirects to ").partition(" ")[0]
    elif end.text_hash or end.documents:
        return end.url
    else:
        url = end.url
    # With no text to go by, a query or an id is taken to name the request that was sent there.
    parts = re.split("[?;]", url)[0].split("/")
    path = [
        "*" if _ID_SEGMENT.fullmatch(it[:200]) and it not in entry.url else it for it in parts[3:]
    ]
    # A gateway before several hosts sends each page to the same such path on its own host.
    is_gateway = "*" in path and parts[:3] == entry.url.split("/")[:3]
    return "/".join([*([""] if is_gateway else parts[:3]), *path])
