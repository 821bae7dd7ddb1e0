"""What to remove, hold back or fetch again once a job's queue is empty. No I/O."""

from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass, field, replace

from scrapix_scrapy.frontier.messages import Outcome
from scrapix_scrapy.stores.ledger import Entry

ALWAYS_ALLOWED = 10
"""The removal guard lets this many pages be removed, whatever their share."""


@dataclass(frozen=True)
class PageStatus:
    """A ledger entry, and what this job saw of its page."""

    key: str
    entry: Entry
    outcome: Outcome | None
    """None if this job did not fetch the page."""
    alias_target: "PageStatus | None" = None
    """Where its chain of redirects and canonical URLs ends."""
    original: "PageStatus | None" = None
    """The page that it duplicates."""

    @property
    def reason(self) -> str:
        return (self.outcome.reason if self.outcome else "") or "no longer linked"


@dataclass(frozen=True)
class RemovalRules:
    """What the plan needs to know of the job."""

    job: str
    replaces: bool = False
    """The config's `index_strategy` is `replace`."""
    is_complete: bool = True
    """Every link was followed, so a page that was not reached is no longer linked."""
    is_capped: bool = False
    """A limit left pages out."""
    is_forced: bool = False
    max_removed_fraction: float = 0.1

    @property
    def removes_unreached(self) -> bool:
        return self.replaces and self.is_complete


@dataclass
class PageGroups:
    """The ledger's pages that may need an action. The others are only counted."""

    known: int = 0
    """Pages that had documents before this job."""
    emptied: list[PageStatus] = field(default_factory=list)
    """They have documents, and were seen to give none now."""
    unreached: list[PageStatus] = field(default_factory=list)
    """They have documents, and no link led to them."""
    obsolete: list[PageStatus] = field(default_factory=list)
    """They have no documents, and are gone or were not reached."""
    held: list[PageStatus] = field(default_factory=list)
    wrong_duplicates: list[PageStatus] = field(default_factory=list)
    """Left out as duplicates of a page that is not indexed, or whose text has changed."""
    unindexed_originals: set[str] = field(default_factory=set)
    """The keys of those pages that are not indexed."""
    with_leftovers: list[PageStatus] = field(default_factory=list)


@dataclass(frozen=True)
class RemovalPlan:
    """What the leader does. While there are pages to probe or to recheck, nothing is removed."""

    probe: list[PageStatus]
    """Fetch these, to see whether they are still there."""
    recheck: list[PageStatus]
    """Held pages that are accepted: read them again, and index them."""
    hold_back: list[PageStatus]
    """Held pages that keep the documents they have."""
    remove: list[PageStatus]
    objection: str | None
    """Why the removal guard fails the job."""


def group_pages(pages: Iterable[PageStatus], rules: RemovalRules) -> PageGroups:
    groups, listed = PageGroups(), set()
    for page in pages:
        lists = _lists_for(page, rules, groups)
        # A scan of the ledger may give a key twice.
        if lists and page.key not in listed:
            listed.add(page.key)
            for each in lists:
                each.append(_with_merge_reason(page) if each is groups.emptied else page)
    return groups


def plan_removals(groups: PageGroups, moved_uids: Set[str], rules: RemovalRules) -> RemovalPlan:
    """`moved_uids` are documents of emptied or unreached pages that another page gives now."""

    def has_moved(page: PageStatus) -> bool:
        return page.entry.documents.keys() <= moved_uids

    moved = [page for page in (*groups.emptied, *groups.unreached) if has_moved(page)]
    emptied = [page for page in groups.emptied if not has_moved(page)]
    unreached = [page for page in groups.unreached if not has_moved(page)]
    known = groups.known - len(moved)
    walled = _walled(groups.held, len(emptied) + len(unreached), known)
    if rules.is_capped:
        # It has seen too little to tell a login wall from a change, or to remove anything.
        walled_keys = {page.key for page in walled}
        accepted = [page for page in groups.held if page.key not in walled_keys]
        return RemovalPlan([], accepted, walled, [], None)

    probe = [] if rules.removes_unreached else unreached
    leaving = emptied + unreached if rules.removes_unreached else emptied
    if objection := _objection(leaving + walled, known, rules):
        return RemovalPlan(probe, [], groups.held, [], objection)
    entries_only = [replace(page, entry=replace(page.entry, documents={})) for page in moved] + [
        page
        for page in groups.obsolete
        if (page.outcome or rules.is_complete) and not page.entry.foreign_uids
    ]
    return RemovalPlan(probe, groups.held, [], leaving + entries_only, None)


def _walled(held: list[PageStatus], others_leaving: int, known: int) -> list[PageStatus]:
    """The held pages that look like a login wall, or an error page sent with a 200."""
    seen = [(page, page.entry.held) for page in held if page.entry.documents and page.entry.held]
    texts = Counter(evidence["text"] for _, evidence in seen)
    nothing_else_left = others_leaving > 0 and others_leaving + len(seen) >= known
    return [
        page
        for page, evidence in seen
        if texts[evidence["text"]] > 1
        or (evidence["retitled"] and (evidence["password"] or nothing_else_left))
    ]


def _objection(leaving: list[PageStatus], known: int, rules: RemovalRules) -> str | None:
    too_many = len(leaving) > max(ALWAYS_ALLOWED, rules.max_removed_fraction * known)
    if rules.is_forced or not leaving or not (too_many or len(leaving) >= known):
        return None
    causes = Counter(map(_cause, leaving)).most_common(3)
    return (
        f"{len(leaving)} of the {known} indexed pages would be removed "
        f"({', '.join(f'{count} {cause}' for cause, count in causes)}), so none was"
    )


def _cause(page: PageStatus) -> str:
    if page.entry.held and page.outcome and page.outcome.status == "waiting":
        return "replaced by a login or error page"
    if page.outcome and page.outcome.status in ("duplicate", "redirected"):
        return page.outcome.status
    return page.reason


def _lists_for(page: PageStatus, rules: RemovalRules, groups: PageGroups) -> list[list[PageStatus]]:
    entry, outcome = page.entry, page.outcome
    groups.known += bool(entry.documents) and not (outcome and outcome.status == "new")
    lists = [groups.with_leftovers] if entry.leftovers else []
    if not _was_reached(page, rules):
        return [*lists, groups.unreached if entry.documents else groups.obsolete]
    if _is_held(page, rules):
        return [*lists, groups.held]
    if outcome and outcome.status == "duplicate" and _is_wrong_duplicate(page, rules):
        lists.append(groups.wrong_duplicates)
        if entry.duplicate_of and not _is_indexed(page.original, rules):
            groups.unindexed_originals.add(entry.duplicate_of[0])
    if _is_gone(page, rules):
        lists.append(groups.emptied if entry.documents else groups.obsolete)
    elif entry.documents and _is_indexed(page.alias_target, rules):
        lists.append(groups.emptied)
    return lists


def _with_merge_reason(page: PageStatus) -> PageStatus:
    """An indexed page whose canonical URL has now been indexed is removed as its duplicate."""
    if page.entry.gone or page.outcome is None:
        return page
    return replace(page, outcome=replace(page.outcome, reason="its canonical URL is indexed now"))


def _was_reached(page: PageStatus, rules: RemovalRules) -> bool:
    return page.outcome is not None and not (page.outcome.probed and rules.removes_unreached)


# `held` and `gone` count only if this job set them: another job's say nothing about today.
def _is_held(page: PageStatus, rules: RemovalRules) -> bool:
    return page.entry.job == rules.job and bool(page.entry.held)


def _is_gone(page: PageStatus, rules: RemovalRules) -> bool:
    return page.entry.job == rules.job and page.entry.gone


def _is_indexed(page: PageStatus | None, rules: RemovalRules) -> bool:
    """Whether it has documents that this job will keep."""
    if page is None or not page.entry.documents or _is_gone(page, rules):
        return False
    return _was_reached(page, rules) or not rules.removes_unreached


def _is_wrong_duplicate(page: PageStatus, rules: RemovalRules) -> bool:
    duplicate_of = page.entry.duplicate_of
    target = page.original if duplicate_of else page.alias_target
    if target and _is_held(target, rules):
        return False
    if target and _is_indexed(target, rules):
        return bool(duplicate_of and duplicate_of[1] != target.entry.text_hash)
    return True
