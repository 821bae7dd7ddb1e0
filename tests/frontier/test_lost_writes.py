"""A server that goes back to an earlier moment, as a promoted replica does."""

import asyncio
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from scrapy.settings import Settings
from scrapy.signalmanager import SignalManager

from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.frontier.messages import Ack, LeaderUpdate, Outcome, Rules, SyncRequest, Task
from scrapix_scrapy.frontier.redis import recovery
from scrapix_scrapy.jobs.roots import RootLog
from scrapix_scrapy.worker.fetch.cookie_log import CookieLog
from scrapix_scrapy.worker.frontier_client import FrontierClient

pytestmark = pytest.mark.parametrize("back_end", ["redis"], indirect=True)
RULES = Rules()


def task(name):
    return Task(name.ljust(16, "-"), f"http://site.test/{name}")


def ack(lease):
    return Ack(lease.token, Outcome(lease.task.key, lease.task.url, "new"), {}, [])


def sync(frontier, worker="a", **fields):
    return frontier.sync(worker, SyncRequest(**{"seeding": True} | fields), RULES)


@pytest.fixture
def lost(on_redis):
    """What is written in this block is lost at its end."""

    @contextmanager
    def block():
        before = {key: on_redis.dump(key) for key in on_redis.scan_iter()}
        yield
        on_redis.flushdb()
        for key, value in before.items():
            on_redis.restore(key, 0, value)

    return block


@pytest.fixture
def frontier(state):
    frontier = state.frontier("site", "job")
    frontier.open(None)
    sync(frontier, admit=[task("one")], delays={"site.test": 0})
    assert frontier.update_as_leader("a", LeaderUpdate(step_done=True), RULES)
    return frontier


def test_what_was_sent_is_sent_again_and_no_acknowledgement_counts(frontier, lost):
    [lease] = sync(frontier, want=1, events=["kept"]).leases
    with lost():
        sync(frontier, admit=[task("link")], metadata={"incomplete": "1"}, events=["lost"])
    reply = sync(frontier, acks=[ack(lease)], want=5)
    assert reply.rejoined and reply.metadata == {"incomplete": "1"}
    assert {it.task.key for it in reply.leases} == {task("one").key, task("link").key}
    assert not any(it.deaths for it in reply.leases)
    assert [event for _, event in frontier.events()] == ["kept", "lost"]
    assert not sync(frontier, acks=[ack(it) for it in reply.leases]).rejoined
    assert frontier.state().counters == {"new": 2}


def test_a_lost_write_to_the_ledger_is_noticed_too(frontier, state, lost):
    [lease] = sync(frontier, want=1).leases
    ledger = state.store.table("site", "ledger")
    with lost():
        ledger.put_many({lease.task.key: b"entry"})
    ledger.put_many({"another": b"entry"})
    assert sync(frontier, acks=[ack(lease)]).rejoined
    assert frontier.look_up(lease.task.key) == "queued" and ledger.get("another")


def test_a_token_that_is_given_twice_ends_no_lease_of_another(frontier, connect, lost):
    with lost():
        [ours] = sync(frontier, want=1).leases
    [theirs] = sync(connect().frontier("site", "job"), "b", want=1).leases
    assert (ours.token, ours.task) == (theirs.token, theirs.task)
    for _ in range(2):
        sync(frontier, acks=[ack(ours)])
    assert frontier.state().leased == 1


def test_a_worker_never_gets_one_token_twice(frontier, lost):
    with lost():
        sync(frontier, admit=[task("two"), task("three")])
        before = sync(frontier, want=3).leases
    after = sync(frontier, want=3).leases
    assert len(after) == 3 and min(it.token for it in after) > max(it.token for it in before)


def test_a_step_that_lost_some_of_its_work_starts_again(state, lost):
    frontier, done = state.frontier("site", "job"), LeaderUpdate(step_done=True)
    frontier.open(None)
    assert sync(frontier).step == "seed"
    with lost():
        assert frontier.update_as_leader("a", LeaderUpdate(admit=[task("one")]), RULES)
    assert not frontier.update_as_leader("a", done, RULES)
    assert sync(frontier).step == "seed"
    assert not frontier.update_as_leader("a", done, RULES)
    assert sync(frontier).step == "seed" and frontier.update_as_leader("a", done, RULES)


def test_a_worker_that_lost_nothing_keeps_its_leases(frontier, connect, lost):
    [lease] = sync(frontier, want=1).leases
    with lost():
        sync(connect().frontier("site", "job"), "b")
    assert not sync(frontier, acks=[ack(lease)]).rejoined
    assert frontier.state().counters == {"new": 1}


def test_a_loss_past_the_journal_stops_the_worker(frontier, lost, monkeypatch):
    monkeypatch.setattr(recovery, "JOURNAL_BYTES", 500)
    [lease] = sync(frontier, want=1).leases
    with lost():
        for n in range(20):
            sync(frontier, admit=[task(str(n))])
    for _ in range(2):
        with pytest.raises(ScrapixError, match="too many to repeat"):
            sync(frontier, acks=[ack(lease)])
    assert frontier.look_up(lease.task.key) == "queued"


def test_a_worker_that_leaves_takes_its_count_along(frontier, on_redis):
    assert on_redis.ttl(*on_redis.keys("*:writes:*")) > 0
    frontier.leave("a")
    assert not on_redis.keys("*:writes:*")


def test_lost_cookies_are_put_back_for_workers_that_join(state, lost):
    table = state.store.table("site", "cookies")
    ours, theirs = CookieLog(table), CookieLog(table)
    with lost():
        ours.append({"jar": {"session": "lost"}})
    ours.append({"jar": {"other": "later"}})
    ours.restore()
    theirs.read()
    assert theirs.take_unseen() == {"jar": {"session": "lost", "other": "later"}}


def test_every_worker_learns_where_start_urls_led_in_the_lost_time(frontier, connect, lost):
    def worker(name):
        state, roots = connect(), {}
        context = SimpleNamespace(
            job=SimpleNamespace(frontier=state.frontier("site", "job"), cookies=None),
            root_log=RootLog(state.store.table("site", "roots")),
            scope=SimpleNamespace(move_roots=roots.update),
            presence=SimpleNamespace(name=name),
            settings=Settings(),
            limits=SimpleNamespace(spare_slots=0),
            rules=RULES,
            on_state=asyncio.to_thread,
            metadata={},
            update_metadata=dict,
        )
        return FrontierClient(context, SignalManager()), roots

    def sync_in_turn(*clients):
        for client in clients:
            asyncio.run(client.sync(has_room=False))

    (first, of_first), (second, of_second), (late, of_late) = map(worker, "bcd")
    sync_in_turn(first, second)
    with lost():
        first.move_root("http://one.test/", "www.one.test/")
        sync_in_turn(first)
        first.move_root("http://two.test/", "www.two.test/")
        sync_in_turn(first)
    second.move_root("http://three.test/", "www.three.test/")
    first.move_root("http://four.test/", "www.four.test/")
    sync_in_turn(second, first, first, second, late)
    roots = {f"http://{it}.test/": f"www.{it}.test/" for it in ("one", "two", "three", "four")}
    assert of_first == of_second == of_late == roots
