"""The removal plan, as a table: a ledger and a job's outcomes in, the leader's actions out."""

import uuid
from dataclasses import replace

import pytest

from scrapix_scrapy.content.changes import TextChange
from scrapix_scrapy.frontier.messages import Outcome
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.worker.leader.groups import PageStatus, RemovalRules, group_pages
from scrapix_scrapy.worker.leader.plan import plan_removals
from tests.support.site import prose

WALL = "Checking your browser before you go on. This takes a moment. Request:"
UPDATE = RemovalRules("now")
REPLACE = replace(UPDATE, replaces=True)


def page(key, status="unchanged", *, indexed=True, probed=False, job="now", **fields):
    names = ("alias_target", "original", "chain_end")
    links = {name: fields.pop(name) for name in names if name in fields}
    entry = Entry(key, documents={key: ["digest", "old"]} if indexed else {}, job=job, **fields)
    return PageStatus(key, entry, status and Outcome(key, key, status, probed=probed), **links)


def gone(key, **fields):
    return page(key, "failed", gone=True, **fields)


def held(key, text, *, old=None, **fields):
    change = TextChange.between(prose(key, 200) if old is None else old, text, f"http://x/{key}")
    return page(key, "waiting", held=change.to_stored(), **fields)


def walled(key, **fields):
    return held(key, f"{WALL} /{key} {uuid.uuid5(uuid.NAMESPACE_URL, key)}", **fields)


def rewritten(key):
    return held(key, prose(f"new {key}", 200))


def cut(key, added, *, kept=40):
    return held(key, f"{prose(key, kept)} {added}")


def emptied(key, reason="no text"):
    return with_entry(page(key, "skipped", gone=True), status="skipped", reason=reason)


def redirected(key, url, **fields):
    found = page(key, "redirected", gone=True, **fields)
    return with_entry(found, status="redirected", reason=f"redirects to {url} (off the site)")


def with_entry(found, **fields):
    return replace(found, entry=replace(found.entry, **fields))


def after_a_night(pages, rules=UPDATE):
    """The same pages, with what an earlier job that saw them so has left in the ledger."""
    rules = replace(rules, job="now", now=0)
    records = {
        anomaly.page.key: anomaly.record("earlier", 0, is_collapse=group.is_collapse)
        for group in plan_removals(group_pages(pages, rules), set(), rules).hold_back
        for anomaly in group.anomalies
    }
    return [with_entry(each, held_back=records.get(each.key)) for each in pages]


def many(make, count):
    return [make(f"{make.__name__}{number}") for number in range(count)]


def actions(pages, rules, moved=()):
    plan = plan_removals(group_pages(pages, rules), set(moved), rules)
    named = {
        name: " ".join(each.key for each in getattr(plan, name))
        for name in ("probe", "recheck", "held_pages", "leave_out", "remove")
    }
    found = named | {"guard_error": (plan.guard_error or "").partition(" would")[0]}
    return {name: value for name, value in found.items() if value}


HOME = page("home", simhash=1)
UNLIKE = 2**32 - 2
ABC = "a", "b", "c"
WALLED = [HOME, *map(walled, ABC)]
LOGIN = walled("login", old="", indexed=False)
CHECK = walled("http://sso/check/a91f07c2", old="", indexed=False)
A_WEEK_ON = replace(UPDATE, now=7 * 86_400)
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
        [HOME, page("a", same_as="home", alias_target=HOME, simhash=3)],
        UPDATE,
        {"remove": "a"},
    ),
    "every page": ([gone("a")], UPDATE, {"guard_error": "1 of the 1 indexed pages"}),
    "every page, forced": ([gone("a")], replace(UPDATE, is_forced=True), {"remove": "a"}),
    "its canonical URL has another text": (
        [HOME, page("a", same_as="home", alias_target=HOME, simhash=UNLIKE)],
        UPDATE,
        {},
    ),
    "rewritten pages": (
        [*map(rewritten, ABC), gone("d")],
        UPDATE,
        {"recheck": "a b c", "remove": "d"},
    ),
    "three pages with one text": ([*WALLED, *many(page, 500)], UPDATE, {"held_pages": "a b c"}),
    "the same, forced": (WALLED, replace(UPDATE, is_forced=True), {"recheck": "a b c"}),
    "the same, the next night": (after_a_night(WALLED), UPDATE, {"held_pages": "a b c"}),
    "the last of them to recover": (after_a_night(WALLED)[:2], UPDATE, {"held_pages": "a"}),
    "the same, a week on": (
        [*after_a_night(WALLED), page("d")],
        A_WEEK_ON,
        {"recheck": "a b c"},
    ),
    "the whole site, a week on": (
        after_a_night(WALLED[1:]),
        A_WEEK_ON,
        {"held_pages": "a b c", "guard_error": "3 of the 3 indexed pages"},
    ),
    "an outage beside real changes": (
        [*WALLED, LOGIN, rewritten("d"), gone("e"), held("f", "News", old="", indexed=False)],
        UPDATE,
        {"held_pages": "a b c", "leave_out": "login", "recheck": "d f", "remove": "e"},
    ),
    "two pages with one long text": (
        [HOME, held("a", prose(1, 200)), held("b", prose(1, 200))],
        UPDATE,
        {"recheck": "a b"},
    ),
    "a site of two such pages": (
        [held("a", prose(1, 200)), held("b", prose(1, 200))],
        UPDATE,
        {"held_pages": "a b"},
    ),
    "look-alike pages whose template is rewritten": (
        [
            held(
                key,
                prose("new", 300) + " " + prose(key, 9),
                old=prose("old", 300) + " " + prose(key, 9),
            )
            for key in ABC
        ],
        UPDATE,
        {"recheck": "a b c"},
    ),
    "look-alike pages that lose what was their own": (
        [
            held(key, prose(0, 99) + " Try later", old=f"{prose(0, 99)} {prose(key, 20)}")
            for key in ABC
        ],
        UPDATE,
        {"held_pages": "a b c"},
    ),
    "pages cut short by one passage": (
        [HOME, *(cut(key, WALL) for key in ABC), cut("d", prose("own", 9)), rewritten("e")],
        UPDATE,
        {"held_pages": "a b c", "recheck": "d e"},
    ),
    "the last of those to recover": (
        after_a_night([HOME, *(cut(key, WALL) for key in ABC)])[:2],
        UPDATE,
        {"held_pages": "a"},
    ),
    "one notice with other suggestions on each page, seen again": (
        after_a_night([HOME, *(cut(key, f"{WALL} {prose(key * 2, 20)}", kept=0) for key in ABC)]),
        UPDATE,
        {"held_pages": "a b c"},
    ),
    "pages that are shortened": (
        [HOME, *(cut(key, "") for key in ABC)],
        UPDATE,
        {"recheck": "a b c"},
    ),
    "pages that are rewritten shorter, under a new banner": (
        [HOME, *(cut(key, f"{prose(key * 2, 50)} {prose(0, 9)}", kept=35) for key in ABC)],
        UPDATE,
        {"recheck": "a b c"},
    ),
    "look-alike pages whose template is cut short": (
        [
            held(
                key,
                f"{prose(0, 40)} {prose(key, 20)} {WALL}",
                old=f"{prose(0, 200)} {prose(key, 20)}",
            )
            for key in ABC
        ],
        UPDATE,
        {"recheck": "a b c"},
    ),
    "a notice": ([HOME, walled("a")], UPDATE, {"held_pages": "a"}),
    "a notice, seen again": (after_a_night([HOME, walled("a")]), UPDATE, {"recheck": "a"}),
    "a notice, read again from the archive": (
        after_a_night([HOME, walled("a")]),
        replace(UPDATE, reads_site=False),
        {"held_pages": "a"},
    ),
    "another notice": (
        [HOME, held("a", "Back soon", held_back=after_a_night([walled("a")])[0].entry.held_back)],
        UPDATE,
        {"held_pages": "a"},
    ),
    "pages that lose their text": ([HOME, *map(emptied, ABC)], UPDATE, {"held_pages": "a b c"}),
    "pages for which a callback gives nothing": (
        [HOME, *(emptied(key, "parse gave no document") for key in ABC)],
        UPDATE,
        {"held_pages": "a b c"},
    ),
    "pages that say noindex": (
        [HOME, *(emptied(key, "noindex") for key in ABC)],
        UPDATE,
        {"remove": "a b c"},
    ),
    "redirects to one place": (
        [HOME, *(redirected(key, f"http://sso/login?next={key}") for key in ABC)],
        UPDATE,
        {"held_pages": "a b c"},
    ),
    "redirects to one place, with an id each": (
        [HOME, *(redirected(key, f"http://sso/check/{key}91f07c2") for key in ABC)],
        UPDATE,
        {"held_pages": "a b c"},
    ),
    "redirects to one path with an id each, on their own hosts": (
        [HOME, *(redirected(f"http://{key}/", f"http://{key}/check/{key}91f07c2") for key in ABC)],
        UPDATE,
        {"held_pages": "http://a/ http://b/ http://c/"},
    ),
    "redirects to the home pages of their own hosts": (
        [HOME, *(redirected(f"http://{key}/old", f"http://{key}/") for key in ABC)],
        UPDATE,
        {"remove": "http://a/old http://b/old http://c/old"},
    ),
    "redirects with an id each, of which one was followed": (
        [
            HOME,
            CHECK,
            redirected("a", CHECK.key, chain_end=CHECK),
            *(redirected(key, f"http://sso/check/{key}91f07c2") for key in "bc"),
        ],
        UPDATE,
        {"held_pages": "a b c", "leave_out": CHECK.key},
    ),
    "redirects to one text": (
        [HOME, LOGIN, *(redirected(key, "http://x/login", chain_end=LOGIN) for key in ABC)],
        UPDATE,
        {"held_pages": "a b c", "leave_out": "login"},
    ),
    "redirects to a page that is rewritten, the next night": (
        after_a_night(
            [rewritten("d"), *(redirected(key, "d", chain_end=rewritten("d")) for key in ABC)]
        ),
        UPDATE,
        {"held_pages": "a b c", "recheck": "d"},
    ),
    "redirects to a place each": (
        [HOME, *(redirected(key, f"http://new/{key}") for key in ABC)],
        UPDATE,
        {"remove": "a b c"},
    ),
    "redirects to their own text": (
        [HOME, *(redirected(key, "http://x/", chain_end=HOME, simhash=1) for key in ABC)],
        UPDATE,
        {"remove": "a b c"},
    ),
    "another site's page that links to nothing": (
        [rewritten("home"), page("a", None)],
        REPLACE,
        {"probe": "a", "held_pages": "home", "guard_error": "1 of the 2 indexed pages"},
    ),
    "all of one host": (
        [HOME, gone("http://y/a"), *(gone(f"http://z/{key}") for key in ABC), page("http://y/")],
        UPDATE,
        {"remove": "http://y/a", "guard_error": "3 of the 3 indexed pages of z"},
    ),
    "a notice and a rewrite, in a capped job": (
        [walled("a"), rewritten("b")],
        replace(UPDATE, is_complete=False, is_capped=True),
        {"held_pages": "a", "recheck": "b"},
    ),
    "pages that were held under state format 1": (
        [HOME, *(page(key, "waiting", held={"text": "0123456789abcdef"}) for key in ABC)],
        UPDATE,
        {"held_pages": "a b c"},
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
    assert list(found) == ["guard_error" if is_refused else "remove"]


@pytest.mark.parametrize(("places", "is_refused"), [(12, False), (1, True)])
@pytest.mark.parametrize("redirects", [True, False])
def test_the_guard_does_not_count_pages_that_have_a_new_place_each(places, is_refused, redirects):
    new = [page(f"new{n}", "new", simhash=7) for n in range(places)]
    old = [
        redirected(f"old{n}", "", chain_end=new[n % places], simhash=7)
        if redirects
        else gone(f"old{n}", simhash=7)
        for n in range(12)
    ]
    assert list(actions([HOME, *new, *old], UPDATE)) == ["guard_error" if is_refused else "remove"]


def test_a_page_that_moves_beneath_a_wall_is_indexed_as_its_old_url_is_removed():
    new = held("new", prose("old"), old="", indexed=False, seen_simhash=7)
    new = replace(new, outcome=replace(new.outcome, referrer="a"))
    found = actions([*WALLED, new, redirected("old", "new", chain_end=new, simhash=7)], UPDATE)
    assert found == {"held_pages": "a b c", "recheck": "new", "remove": "old"}


def test_a_page_that_moved_during_an_outage_is_not_held_once_its_new_url_recovers():
    hop = redirected("new", "http://sso/", indexed=False)
    night = [redirected("a", "new", chain_end=hop), *(redirected(k, "http://sso/") for k in "bc")]
    moved = after_a_night([HOME, *night])[1]
    assert moved.entry.held_back
    new = held("new", prose("edited"), old="", indexed=False)
    found = actions([HOME, new, replace(moved, chain_end=new)], UPDATE)
    assert found == {"recheck": "new", "remove": "a"}


def test_a_page_that_moved_behind_a_wall_is_not_held_once_its_new_url_has_a_text():
    behind = walled("new", old="", indexed=False)
    night = [behind, redirected("a", "new", chain_end=behind), *map(walled, "bc")]
    moved = after_a_night([HOME, *night])[2]
    assert moved.entry.held_back["is_collapse"]
    new = held("new", prose("edited"), old="", indexed=False)
    found = actions([HOME, new, replace(moved, chain_end=new)], UPDATE)
    assert found == {"recheck": "new", "remove": "a"}


def test_pages_whose_documents_have_moved_do_not_count_and_lose_only_their_entries():
    pages = many(gone, 20)
    plan = plan_removals(group_pages(pages, UPDATE), {each.key for each in pages}, UPDATE)
    assert plan.guard_error is None
    assert [each.entry.documents for each in plan.remove] == [{}] * 20


@pytest.mark.parametrize(
    ("original", "is_wrong", "unindexed"),
    [
        (page("o", text_hash="same"), False, set()),
        (page("o", text_hash="edited"), True, set()),
        (rewritten("o"), False, set()),
        (gone("o"), True, {"o"}),
        (None, True, {"o"}),
    ],
)
def test_a_duplicate_is_read_again_when_its_original_has_changed(original, is_wrong, unindexed):
    copy = page("c", "duplicate", indexed=False, duplicate_of=["o", "same"], original=original)
    groups = group_pages([copy], UPDATE)
    assert (bool(groups.wrong_duplicates), groups.unindexed_originals) == (is_wrong, unindexed)
