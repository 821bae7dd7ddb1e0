"""One contract for tables and buckets, on both back ends."""

import threading
from concurrent.futures import ThreadPoolExecutor

from scrapix_scrapy.jobs.roots import RootLog
from scrapix_scrapy.stores.claims import Claimant, Claims
from scrapix_scrapy.stores.state.base import BUCKET_CAPACITY, OVERFLOW_CAPACITY

A, B, C = (letter * 6 for letter in (b"a", b"\0", b"\xff"))


def key(number):
    return f"{number:016x}"


def race(stores, work):
    """What `work(number, store, line_up)` gives in a thread for each store."""
    barrier = threading.Barrier(len(stores), timeout=60)
    with ThreadPoolExecutor(len(stores)) as threads:
        runs = [threads.submit(work, n, store, barrier.wait) for n, store in enumerate(stores)]
        return [run.result() for run in runs]


def test_a_table_holds_any_bytes_by_any_text(state):
    table, other = state.store.table("site", "t"), state.store.table("other site", "t")
    values = {"a": b"\0\xff", "é {x} *'": b"v", "empty": b""}
    table.put_many(values)
    other.put_many({"a": b"other"})
    assert table.get_many([*values, "missing"]) == [*values.values(), None]
    table.delete_many(["a", "missing"])
    assert table.get("a") is None
    table.clear()
    assert list(table.scan()) == [] and other.get("a") == b"other"


def test_a_batch_is_swapped_key_by_key_and_may_be_repeated(state):
    table = state.store.table("site", "t")
    table.put_many({"kept": b"\0", "taken": b"theirs"})
    changes = {
        "kept": (b"\0", b"1"),
        "new": (None, b"2"),
        "taken": (None, b"3"),
        "gone": (b"x", b"4"),
    }
    assert table.swap_many(changes) == table.swap_many(changes) == {"taken", "gone"}
    assert table.get_many(list(changes)) == [b"1", b"2", b"theirs", None]


def test_empty_batches_do_nothing(state):
    table = state.store.table("site", "t")
    table.put_many({})
    table.delete_many([])
    state.store.buckets("site").remove([])
    assert table.get_many([]) == []


def test_a_scan_sees_every_key_while_it_deletes_them(state):
    table, seen = state.store.table("site", "t"), {}
    values = {key(n): b"%d" % n for n in range(1700)}
    table.put_many(values)
    for batch in table.scan():
        assert len(batch) < 1000
        seen |= batch
        table.delete_many(list(batch))
    assert seen == values


def test_a_swap_needs_the_value_that_is_there(state):
    table = state.store.table("site", "t")
    assert not table.swap("k", b"old", b"new")
    assert table.swap("k", None, b"first")
    assert not table.swap("k", None, b"second")
    assert table.swap("k", b"first", b"third")
    assert table.get("k") == b"third"


def test_of_racing_swaps_one_wins(connect):
    def work(number, store, line_up):
        table, won = store.table("site", "t"), []
        for turn in range(40):
            line_up()
            won += [turn] * table.swap(str(turn), None, b"%d" % number)
        return won

    wins = race([connect().store for _ in range(4)], work)
    assert sorted(turn for won in wins for turn in won) == list(range(40))


def test_filing_gives_the_others_in_those_buckets_once_each(state):
    buckets = state.store.buckets("site")
    assert buckets.file(key(1), b"one\0", {A: [], B: []}) == []
    assert buckets.file(key(2), b"two", {C: []}) == []
    assert state.store.buckets("other site").file(key(9), b"nine", {A: []}) == []
    found = buckets.file(key(3), b"three", {A: [], B: [], C: []})
    assert sorted(found) == [(key(1), b"one\0"), (key(2), b"two")]


def test_filing_again_replaces_and_removing_forgets(state):
    buckets = state.store.buckets("site")
    buckets.file(key(1), b"old", {A: []})
    assert buckets.file(key(1), b"new", {A: [], B: []}) == []
    buckets.file(key(1), b"newer", {B: []})
    assert buckets.file(key(2), b"two", {A: []}) == []
    assert sorted(buckets.scan()) == [(key(1), b"newer"), (key(2), b"two")]
    buckets.remove([key(1), key(7)])
    assert buckets.file(key(3), b"three", {B: []}) == []


def test_a_full_bucket_overflows_and_a_full_overflow_bucket_takes_no_more(state):
    buckets, room = state.store.buckets("site"), BUCKET_CAPACITY + OVERFLOW_CAPACITY

    def others(number, overflow):
        return {other for other, _ in buckets.file(key(number), b"record", {A: overflow})}

    for number in range(room + 5):
        assert others(number, [B]) == set(map(key, range(min(number, room))))
    assert others(100, [C]) == set(map(key, range(BUCKET_CAPACITY)))

    # Those that overflowed are still found once the first bucket has room again.
    buckets.remove(list(map(key, range(BUCKET_CAPACITY))))
    assert others(101, [B, C]) == set(map(key, [*range(BUCKET_CAPACITY, room), 100]))


def test_only_a_record_that_is_still_old_is_upgraded(state):
    buckets = state.store.buckets("site")
    buckets.file(key(1), b"from this crawl", {A: []})
    buckets.file(key(1), b"from a slower worker", {A: []}, if_old=True)
    assert list(buckets.scan()) == [(key(1), b"from this crawl")]


def test_of_racing_writers_exactly_one_finds_the_bucket_empty(connect):
    def work(number, store, line_up):
        seen = []
        for turn in range(40):
            line_up()
            found = store.buckets("site").file(key(turn * 4 + number), b"r", {b"%6d" % turn: []})
            seen.append(len(found))
        return seen

    seen = race([connect().store for _ in range(4)], work)
    assert {tuple(sorted(turn)) for turn in zip(*seen, strict=True)} == {(0, 1, 2, 3)}


def test_each_worker_reads_the_roots_of_the_others_once_and_the_later_wins(state):
    first, second = (RootLog(state.store.table("site", "roots")) for _ in range(2))
    for number in range(40):
        first.append({f"start {number}": "first"})
    second.append({"start 0": "second"})
    first.read()
    expected = {f"start {number}": "first" for number in range(40)} | {"start 0": "second"}
    assert first.take_unseen() == second.take_unseen() == expected
    first.read()
    assert first.take_unseen() == {}


def test_a_claim_holds_only_against_other_owners_while_its_worker_lives(state):
    claims = Claims(state.store, "docs")
    first, second, sibling = (Claimant(owner, "job", it) for owner, it in ("a1", "b2", "b3"))
    for _ in range(2):
        assert claims.acquire(["/1", "/2"], first, lambda _: True) == set()
    assert claims.acquire(["/2", "/3"], second, lambda _: True) == {"/2"}
    assert claims.acquire(["/3"], sibling, lambda _: True) == set()
    claims.release(["/2", "/3"], second)
    assert claims.acquire(["/1", "/2", "/3"], first, lambda _: True) == {"/3"}
    assert claims.acquire(["/1"], second, lambda holder: holder != first) == set()
    claims.release(["/1", "/2"], first)
    assert claims.acquire(["/2"], second, lambda _: True) == set()


def test_of_owners_that_race_for_a_url_one_gets_it(state):
    claims, urls, owners = Claims(state.store, "docs"), set(map(str, range(50))), set("abcd")

    def race(owner):
        claims.add_owner(owner, ["host"])
        return urls - claims.acquire(urls, Claimant(owner, "job", owner), lambda _: True)

    with ThreadPoolExecutor(4) as threads:
        won = [url for each in threads.map(race, owners) for url in each]
    assert (sorted(won), claims.owners_of(["host", "other"])) == (sorted(urls), owners)
