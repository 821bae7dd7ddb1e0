"""Sorting the ledger's pages by what a job saw of them, for the removal plan. No I/O."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from scrapix_scrapy.content.fingerprints import are_alike
from scrapix_scrapy.frontier.messages import Outcome
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.urls.identity import site_host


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
    chain_end: "PageStatus | None" = None
    """The last page of that chain that the ledger has."""

    @property
    def host(self) -> str:
        # An item that `start()` gave may have no URL.
        return site_host(self.entry.url) if "://" in self.entry.url else ""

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
    """`max_pages` left pages out."""
    is_forced: bool = False
    max_removed_fraction: float = 0.1
    now: float = 0
    reads_site: bool = True
    """False for a re-extraction or a refresh, which does not count as seeing a page again."""
    has_state: bool = True
    """False if the ledger was made again from the index, as it may be for the next job too."""

    @property
    def removes_unreached(self) -> bool:
        return self.replaces and self.is_complete


@dataclass
class PageGroups:
    """The ledger's pages that may need an action. The others are only counted."""

    known: Counter[str] = field(default_factory=Counter)
    """Pages that had documents before this job, by host."""
    new_texts: Counter[int | None] = field(default_factory=Counter)
    """The SimHashes of the pages that this job has added."""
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
    wrong_canonicals: list[PageStatus] = field(default_factory=list)
    """Indexed, although their canonical URL is too, since its text is another."""
    with_leftovers: list[PageStatus] = field(default_factory=list)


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


def _lists_for(page: PageStatus, rules: RemovalRules, groups: PageGroups) -> list[list[PageStatus]]:
    entry, outcome = page.entry, page.outcome
    groups.known[page.host] += bool(entry.documents) and not (outcome and outcome.status == "new")
    if entry.documents and outcome and outcome.status == "new":
        groups.new_texts[entry.simhash] += 1
    lists = [groups.with_leftovers] if entry.leftovers else []
    if not was_reached(page, rules):
        return [*lists, groups.unreached if entry.documents else groups.obsolete]
    if is_held(page, rules):
        return [*lists, groups.held]
    if outcome and outcome.status == "duplicate" and _is_wrong_duplicate(page, rules):
        lists.append(groups.wrong_duplicates)
        if entry.duplicate_of and not _is_indexed(page.original, rules):
            groups.unindexed_originals.add(entry.duplicate_of[0])
    if is_gone(page, rules):
        lists.append(groups.emptied if entry.documents else groups.obsolete)
    elif entry.documents and _is_indexed(page.alias_target, rules):
        is_merged = _is_like_canonical(page)
        lists.append(groups.emptied if is_merged else groups.wrong_canonicals)
    return lists


def _with_merge_reason(page: PageStatus) -> PageStatus:
    """An indexed page whose canonical URL has now been indexed is removed as its duplicate."""
    if page.entry.gone or page.outcome is None:
        return page
    return replace(page, outcome=replace(page.outcome, reason="its canonical URL is indexed now"))


def was_reached(page: PageStatus, rules: RemovalRules) -> bool:
    return page.outcome is not None and not (page.outcome.probed and rules.removes_unreached)


# `held` and `gone` count only if this job set them: another job's say nothing about today.
def is_held(page: PageStatus, rules: RemovalRules) -> bool:
    return page.entry.job == rules.job and bool(page.entry.held)


def is_gone(page: PageStatus, rules: RemovalRules) -> bool:
    return page.entry.job == rules.job and page.entry.gone


def _is_indexed(page: PageStatus | None, rules: RemovalRules) -> bool:
    """Whether it has documents that this job will keep."""
    if page is None or not page.entry.documents or is_gone(page, rules):
        return False
    return was_reached(page, rules) or not rules.removes_unreached


def _is_wrong_duplicate(page: PageStatus, rules: RemovalRules) -> bool:
    duplicate_of = page.entry.duplicate_of
    target = page.original if duplicate_of else page.alias_target
    if target and is_held(target, rules):
        # It must not lose its documents to a canonical URL whose text is suspect.
        return bool(page.entry.documents and not duplicate_of)
    if target and _is_indexed(target, rules):
        if duplicate_of:
            return duplicate_of[1] != target.entry.text_hash
        return not _is_like_canonical(page)
    return True


def _is_like_canonical(page: PageStatus) -> bool:
    entry, target = page.entry, page.alias_target
    if entry.seen_simhash is None and not entry.documents:
        # It has no text, or was merged under state format 1 and not read since.
        return True
    own = entry.seen_simhash or entry.simhash
    return target is not None and are_alike(own, target.entry.simhash)
