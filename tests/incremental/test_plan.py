"""The removal plan, as a table: a ledger and a job's outcomes in, the leader's actions out."""

from dataclasses import replace

import pytest

from scrapix_scrapy.frontier.messages import Outcome
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.worker.leader.plan import PageStatus, RemovalRules, group_pages, plan_removals

UPDATE = RemovalRules("now")
REPLACE = replace(UPDATE, replaces=True)


def page(key, status="unchanged", *, indexed=True, probed=False, job="now", **fields):
    links = {name: fields.pop(name) for name in ("alias_target", "original") if name in fields}
    entry = Entry(key, documents={key: ["digest", "old"]} if indexed else {}, job=job, **fields)
    return PageStatus(key, entry, status and Outcome(key, key, status, probed=probed), **links)


def gone(key, **fields):
    return page(key, "failed", gone=True, **fields)


def held(key, text, *, retitled=False, password=False):
    evidence = {"text": text, "retitled": retitled, "password": password}
    return page(key, "waiting", held=evidence)


def many(make, count):
    return [make(f"{make.__name__}{number}") for number in range(count)]


def actions(pages, rules, moved=()):
    plan = plan_removals(group_pages(pages, rules), set(moved), rules)
    named = {
        name: " ".join(each.key for each in getattr(plan, name))
        for name in ("probe", "recheck", "hold_back", "remove")
    }
    found = named | {"objection": (plan.objection or "").partition(" would")[0]}
    return {name: value for name, value in found.items() if value}


HOME = page("home")
CASES = {
    "nothing changed": ([HOME], UPDATE, {}),
    "a 404": ([HOME, gone("a")], UPDATE, {"remove": "a"}),
    "a 404 that an earlier job saw": ([HOME, gone("a", job="old")], UPDATE, {}),
    "a page that failed": ([HOME, page("a", "failed")], REPLACE, {}),
    "unlinked, under update": ([HOME, page("a", None)], UPDATE, {"probe": "a"}),
    "unlinked and probed, under update": ([HOME, page("a", probed=True)], UPDATE, {}),
    "unlinked, under replace": ([HOME, page("a", None)], REPLACE, {"remove": "a"}),
    "forbidden, under replace": ([HOME, page("a", probed=True)], REPLACE, {"remove": "a"}),
    "unlinked, under replace, in an incomplete job": (
        [HOME, page("a", None)],
        replace(REPLACE, is_complete=False),
        {"probe": "a"},
    ),
    "a capped job": (
        [HOME, gone("a"), page("b", None)],
        replace(REPLACE, is_complete=False, is_capped=True),
        {},
    ),
    "an unlinked entry with no documents": (
        [HOME, page("a", None, indexed=False)],
        UPDATE,
        {"remove": "a"},
    ),
    "one that knows another owner's documents": (
        [HOME, page("a", None, indexed=False, foreign_uids=["x"])],
        UPDATE,
        {},
    ),
    "its canonical URL is indexed now": (
        [HOME, page("a", same_as="home", alias_target=HOME)],
        UPDATE,
        {"remove": "a"},
    ),
    "every page": ([gone("a")], UPDATE, {"objection": "1 of the 1 indexed pages"}),
    "every page, forced": ([gone("a")], replace(UPDATE, is_forced=True), {"remove": "a"}),
    "a rewritten page": ([HOME, held("a", "x", retitled=True)], UPDATE, {"recheck": "a"}),
    "a few pages with one text": (
        [HOME, held("a", "x"), held("b", "x")],
        UPDATE,
        {"recheck": "a b"},
    ),
    "all pages with one text": (
        [held("a", "x"), held("b", "x")],
        UPDATE,
        {"hold_back": "a b", "objection": "2 of the 2 indexed pages"},
    ),
    "a login page that links to nothing": (
        [held("home", "x", retitled=True), page("a", None)],
        REPLACE,
        {"hold_back": "home", "objection": "2 of the 2 indexed pages"},
    ),
    "a login page and a rewrite, in a capped job": (
        [held("a", "x", retitled=True, password=True), held("b", "y")],
        replace(UPDATE, is_complete=False, is_capped=True),
        {"hold_back": "a", "recheck": "b"},
    ),
}


@pytest.mark.parametrize(("pages", "rules", "expected"), CASES.values(), ids=CASES)
def test_the_plan(pages, rules, expected):
    assert actions(pages, rules) == expected


@pytest.mark.parametrize(
    ("staying", "leaving", "is_refused"),
    [(1, 10, False), (1, 11, True), (180, 20, False), (179, 21, True)],
)
def test_the_removal_guard_allows_ten_pages_or_a_tenth(staying, leaving, is_refused):
    found = actions(many(page, staying) + many(gone, leaving), UPDATE)
    assert list(found) == ["objection" if is_refused else "remove"]


def test_pages_whose_documents_have_moved_do_not_count_and_lose_only_their_entries():
    pages = many(gone, 20)
    plan = plan_removals(group_pages(pages, UPDATE), {each.key for each in pages}, UPDATE)
    assert plan.objection is None
    assert [each.entry.documents for each in plan.remove] == [{}] * 20


@pytest.mark.parametrize(
    ("original", "is_wrong", "unindexed"),
    [
        (page("o", text_hash="same"), False, set()),
        (page("o", text_hash="edited"), True, set()),
        (held("o", "x"), False, set()),
        (gone("o"), True, {"o"}),
        (None, True, {"o"}),
    ],
)
def test_a_duplicate_is_read_again_when_its_original_has_changed(original, is_wrong, unindexed):
    copy = page("c", "duplicate", indexed=False, duplicate_of=["o", "same"], original=original)
    groups = group_pages([copy], UPDATE)
    assert (bool(groups.wrong_duplicates), groups.unindexed_originals) == (is_wrong, unindexed)
