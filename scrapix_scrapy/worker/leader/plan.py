"""Where each page of the ledger stands, once the job has run dry."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from scrapix_scrapy.frontier.messages import Outcome
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.worker.context import JobContext

_MAX_ALIAS_CHAIN = 10


class PageStatus(NamedTuple):
    key: str
    entry: Entry
    outcome: Outcome | None
    """None if this job did not visit the page."""


@dataclass
class Survey:
    """Only the pages that call for something are listed, so it stays small."""

    known: int = 0
    """Pages that had documents before this job."""
    going: list[PageStatus] = field(default_factory=list)
    """They have documents, and were seen to give none now."""
    unreached: list[PageStatus] = field(default_factory=list)
    """They have documents, and no link led to them."""
    spent: list[PageStatus] = field(default_factory=list)
    """They have no documents, and have vanished or were not reached."""
    held: list[PageStatus] = field(default_factory=list)
    misjudged: list[PageStatus] = field(default_factory=list)
    """They stand aside for a page that is not indexed, or no longer says the same."""
    fallen: set[str] = field(default_factory=set)
    """The keys of pages that were kept for others and are not indexed."""
    with_leftovers: list[PageStatus] = field(default_factory=list)

    def walled(self) -> list[PageStatus]:
        """The held pages that look like a login wall, or an error page sent with a 200."""
        held = [page for page in self.held if page.entry.documents and page.entry.held]
        texts = Counter(page.entry.held["text"] for page in held if page.entry.held)
        others_going = len(self.going) + len(self.unreached)
        nothing_else_left = others_going > 0 and others_going + len(held) >= self.known
        return [
            page
            for page in held
            if (seen := page.entry.held or {})
            and (
                texts[seen["text"]] > 1
                or (seen["retitled"] and (seen["password"] or nothing_else_left))
            )
        ]


class Surveyor:
    def __init__(self, context: JobContext, *, removes_unreached: bool) -> None:
        self._context, self._removes_unreached = context, removes_unreached

    def survey(self) -> Survey:
        survey, listed = Survey(), set()
        for entries in self._context.ledger.scan():
            pages = self._standings(entries)
            targets = self._targets(pages.values())
            for page in pages.values():
                lists = self._lists_for(page, targets, survey)
                # A scan may give a key twice.
                if lists and page.key not in listed:
                    listed.add(page.key)
                    for fitting in lists:
                        fitting.append(self._as_merged(page) if fitting is survey.going else page)
        return survey

    def _standings(self, entries: dict[str, Entry]) -> dict[str, PageStatus]:
        outcomes = self._context.job.frontier.visited(list(entries))
        return {
            key: PageStatus(key, replace(entry, packed_links=b""), outcomes.get(key))
            for key, entry in entries.items()
        }

    def _targets(self, pages: Iterable[PageStatus]) -> dict[str, PageStatus]:
        """The pages that these stand aside for, and those that they do in turn."""
        targets: dict[str, PageStatus] = {}
        for _ in range(_MAX_ALIAS_CHAIN):
            keys = {
                key
                for page in pages
                for key in (page.entry.same_as, *(page.entry.duplicate_of or ())[:1])
            }
            if not (wanted := keys - targets.keys() - {""}):
                break
            found = self._standings(self._context.ledger.get_many(list(wanted)))
            targets |= found
            pages = found.values()
        return targets

    def _lists_for(
        self, page: PageStatus, targets: dict[str, PageStatus], survey: Survey
    ) -> list[list[PageStatus]]:
        entry, outcome = page.entry, page.outcome
        survey.known += bool(entry.documents) and not (outcome and outcome.status == "new")
        lists = [survey.with_leftovers] if entry.leftovers else []
        if not self._was_reached(page):
            return [*lists, survey.unreached if entry.documents else survey.spent]
        if self._is_marked(page) and entry.held:
            return [*lists, survey.held]
        if outcome and outcome.status == "duplicate" and self._is_misjudged(page, targets, survey):
            lists.append(survey.misjudged)
        if self._is_marked(page) and entry.gone:
            lists.append(survey.going if entry.documents else survey.spent)
        elif (
            entry.documents
            and (target := _final_target(page, targets))
            and self._is_indexed(target)
        ):
            lists.append(survey.going)
        return lists

    def _as_merged(self, page: PageStatus) -> PageStatus:
        """An indexed page whose canonical URL has now been indexed goes as a duplicate."""
        if page.entry.gone or page.outcome is None:
            return page
        return page._replace(
            outcome=replace(page.outcome, reason="its canonical URL is indexed now")
        )

    def _was_reached(self, page: PageStatus) -> bool:
        return page.outcome is not None and not (page.outcome.probed and self._removes_unreached)

    def _is_marked(self, page: PageStatus) -> bool:
        """Marks left by another job say nothing about the page today."""
        return page.entry.job == self._context.job.id

    def _is_indexed(self, page: PageStatus) -> bool:
        is_leaving = self._is_marked(page) and page.entry.gone
        stays = self._was_reached(page) or not self._removes_unreached
        return bool(page.entry.documents) and stays and not is_leaving

    def _is_misjudged(
        self, page: PageStatus, targets: dict[str, PageStatus], survey: Survey
    ) -> bool:
        duplicate_of = page.entry.duplicate_of
        target = targets.get(duplicate_of[0]) if duplicate_of else _final_target(page, targets)
        if target and self._is_marked(target) and target.entry.held:
            return False
        if target and self._is_indexed(target):
            return bool(duplicate_of and duplicate_of[1] != target.entry.text_hash)
        if duplicate_of:
            survey.fallen.add(duplicate_of[0])
        return True


def _final_target(page: PageStatus, targets: dict[str, PageStatus]) -> PageStatus | None:
    """Where a chain of canonical URLs and redirects ends. None for no chain, a loop or a gap."""
    target = targets.get(page.entry.same_as)
    for _ in range(_MAX_ALIAS_CHAIN):
        if target is None or not target.entry.same_as:
            return target
        target = targets.get(target.entry.same_as)
    return None
