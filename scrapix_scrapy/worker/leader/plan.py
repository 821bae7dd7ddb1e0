"""What to remove, hold back or fetch again once a job's queue is empty. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Set
from dataclasses import dataclass, replace

from scrapix_scrapy.worker.leader.collapses import (
    ACCEPTED_AFTER_DAYS,
    MIN_PAGES,
    AlikePages,
    Anomaly,
    alike_pages,
)
from scrapix_scrapy.worker.leader.groups import (
    PageGroups,
    PageStatus,
    RemovalRules,
    is_gone,
    is_held,
    was_reached,
)
from scrapix_scrapy.worker.leader.moves import relocated

ALWAYS_ALLOWED = 10
"""The removal guard lets this many pages be removed, whatever their share."""
_HOSTS_NAMED = 5


@dataclass(frozen=True)
class HeldGroup:
    """Pages with one anomaly, which keep the documents they have."""

    anomalies: list[Anomaly]
    is_collapse: bool


@dataclass(frozen=True)
class RemovalPlan:
    """What the leader does. While there are pages to probe or to recheck, nothing is removed."""

    probe: list[PageStatus]
    """Fetch these, to see whether they are still there."""
    recheck: list[PageStatus]
    """Held pages that are accepted: read them again, and index them."""
    hold_back: list[HeldGroup]
    leave_out: list[PageStatus]
    """New URLs that show the same as those pages, or that were found through them."""
    remove: list[PageStatus]
    guard_error: str | None
    """Why the removal guard fails the job."""
    guarded: list[PageStatus]
    """The pages that it keeps from being removed."""

    @property
    def held_pages(self) -> list[PageStatus]:
        return _pages_of(self.hold_back)

    @property
    def has_outage(self) -> bool:
        """Some pages showed something else, so their own links were not seen."""
        return any(it.is_collapse or it.anomalies[0].is_notice for it in self.hold_back)


def plan_removals(groups: PageGroups, moved_uids: Set[str], rules: RemovalRules) -> RemovalPlan:
    """`moved_uids` are documents of emptied or unreached pages that another page gives now."""

    def has_moved(page: PageStatus) -> bool:
        return page.entry.documents.keys() <= moved_uids

    moved = [page for page in (*groups.emptied, *groups.unreached) if has_moved(page)]
    emptied = [page for page in groups.emptied if not has_moved(page)]
    unreached = [page for page in groups.unreached if not has_moved(page)]
    known = groups.known - Counter(page.host for page in moved)
    alike = [] if rules.is_forced else _alike_pages(groups, emptied, unreached, rules)
    hold_back, expired = _hold_back(alike, known.total(), rules)
    kept = {page.key for page in _pages_of(hold_back)}

    leaving = [page for page in emptied if page.key not in kept]
    leaving += [page for page in unreached if rules.removes_unreached and page.key not in kept]
    # A held page that no longer links to the others may be an error page that they show too.
    needs_evidence = bool(alike) or not rules.removes_unreached
    probe = [it for it in unreached if needs_evidence and not it.outcome]
    entries_only = [replace(page, entry=replace(page.entry, documents={})) for page in moved] + [
        page
        for page in groups.obsolete
        if (page.outcome or rules.is_complete) and not page.entry.foreign_uids
    ]
    if rules.is_capped:
        probe, leaving, entries_only = [], [], []

    replaced = [
        it for group in alike for it in group.known if it.page.entry.held and _is_unrelated(it)
    ]
    overwritten = [page for page in expired if page.entry.held and was_reached(page, rules)]
    suspect_pages = _pages_of(hold_back) + [it.page for it in replaced]
    elsewhere = relocated(leaving, groups.new_texts)
    lost = [page for page in leaving if page.key not in elsewhere]
    guard_error, hosts = _guard(lost + overwritten, suspect_pages, known, rules)
    waiting = [it for it in replaced if it.page.host in hosts and it.page.key not in kept]
    if waiting:
        hold_back.append(HeldGroup(waiting, False))
        kept |= {it.page.key for it in waiting}
    # A new URL with the text of the page that it replaces is no error page, however it was found.
    places = {
        page.chain_end.key
        for page in leaving
        if page.key in elsewhere and page.chain_end and page.host not in hosts
    }
    suspect_new = _new_pages_to_leave_out(groups, alike, kept, leaving, hosts)
    leave_out = [page for page in suspect_new if page.key not in places]
    kept |= {page.key for page in leave_out}
    recheck = [page for page in groups.held if page.key not in kept]
    remove = [page for page in leaving + entries_only if page.host not in hosts]
    guarded = [page for page in leaving if page.host in hosts]
    return RemovalPlan(probe, recheck, hold_back, leave_out, remove, guard_error, guarded)


def _alike_pages(
    groups: PageGroups, emptied: list[PageStatus], unreached: list[PageStatus], rules: RemovalRules
) -> list[AlikePages]:
    # Under `replace`, a page that was only probed counts as unreached, but is evidence too.
    probed = [page for page in (*unreached, *groups.obsolete) if page.outcome]
    held = groups.held + [page for page in probed if is_held(page, rules)]
    gone = [page for page in unreached if page.outcome and is_gone(page, rules)]
    return alike_pages(held, emptied + gone)


def _hold_back(
    alike: list[AlikePages], known: int, rules: RemovalRules
) -> tuple[list[HeldGroup], list[PageStatus]]:
    """The groups to leave as they were, and the pages whose collapse has lasted long enough."""
    held, expired = [], []
    deadline = rules.now - ACCEPTED_AFTER_DAYS * 86_400
    for group in alike:
        # A site of two pages can collapse too.
        is_collapse = group.is_collapse(2 if known == 2 else MIN_PAGES)
        collapsed, notices = [], []
        for anomaly in group.known:
            earlier = anomaly.earlier
            is_seen_again = earlier and earlier["job"] != rules.job and rules.reads_site
            # The last pages to recover from an outage are still part of it.
            if is_collapse or (earlier and earlier["is_collapse"]):
                if earlier and is_seen_again and earlier["since"] <= deadline:
                    expired.append(anomaly.page)
                else:
                    collapsed.append(anomaly)
            elif anomaly.is_notice and not is_seen_again:
                notices.append(anomaly)
        held += [HeldGroup(collapsed, True), HeldGroup(notices, False)]
    return [group for group in held if group.anomalies], expired


def _pages_of(groups: list[HeldGroup]) -> list[PageStatus]:
    return [anomaly.page for group in groups for anomaly in group.anomalies]


def _is_unrelated(anomaly: Anomaly) -> bool:
    return bool(anomaly.change and anomaly.change.is_unrelated)


def _new_pages_to_leave_out(
    groups: PageGroups,
    alike: list[AlikePages],
    kept: Set[str],
    leaving: list[PageStatus],
    guarded_hosts: Set[str],
) -> list[PageStatus]:
    left_out: dict[str, PageStatus] = {}
    # A page that an outage redirects to may since have been taken for a soft 404.
    error_pages = [page for page in groups.obsolete if kept and page.outcome and page.entry.gone]
    for group in alike:
        if pages := [it.page for it in group.known if it.page.key in kept]:
            error_pages += [*pages, *group.new]
            left_out |= {page.key: page for page in group.new}
    found_on: defaultdict[str, list[PageStatus]] = defaultdict(list)
    targets = {it.chain_end.key for it in leaving if it.chain_end and it.host in guarded_hosts}
    for page in groups.held:
        if page.key in targets and not page.entry.documents:
            left_out[page.key] = page
            error_pages.append(page)
        elif page.outcome and not page.entry.documents:
            found_on[page.outcome.referrer].append(page)
    while error_pages:
        pages = found_on.pop(error_pages.pop().entry.url, [])
        left_out |= {page.key: page for page in pages}
        error_pages += pages
    return list(left_out.values())


def _guard(
    leaving: list[PageStatus],
    suspect_pages: list[PageStatus],
    known: Counter[str],
    rules: RemovalRules,
) -> tuple[str | None, set[str]]:
    """The removal guard's error, and the hosts from which nothing may be removed."""
    if rules.is_forced or rules.is_capped or not leaving:
        return None, set()

    def is_too_many(count: int, total: int, *, has_suspect: bool) -> bool:
        limit = max(ALWAYS_ALLOWED, rules.max_removed_fraction * total)
        # An error page in the place of the home page does not count as a page that stays.
        return count > limit or count + has_suspect >= total

    if is_too_many(len(leaving), known.total(), has_suspect=bool(suspect_pages)):
        return _describe_removals(leaving, f"{known.total()} indexed pages"), {
            *known,
            *(it.host for it in leaving),
        }
    by_host: defaultdict[str, list[PageStatus]] = defaultdict(list)
    for page in leaving:
        by_host[page.host].append(page)
    suspect_hosts = {page.host for page in suspect_pages}
    errors = {
        host: _describe_removals(pages, f"{known[host]} indexed pages of {host}")
        for host, pages in sorted(by_host.items())
        if len(pages) >= MIN_PAGES
        and is_too_many(len(pages), known[host], has_suspect=host in suspect_hosts)
    }
    return "; ".join(list(errors.values())[:_HOSTS_NAMED]) or None, set(errors)


def _describe_removals(leaving: list[PageStatus], among: str) -> str:
    causes = Counter(map(_cause, leaving)).most_common(3)
    return (
        f"{len(leaving)} of the {among} would be removed "
        f"({', '.join(f'{count} {cause}' for cause, count in causes)}), so none was"
    )


def _cause(page: PageStatus) -> str:
    if page.entry.held and page.outcome and not page.outcome.probed:
        return "replaced by one text"
    if page.outcome and page.outcome.status in ("duplicate", "redirected"):
        return page.outcome.status
    return page.reason
