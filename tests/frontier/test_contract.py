"""What the model leaves out: clocks, racing connections, the lock, and cleaning up."""

import asyncio
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import pytest
from scrapy.settings import Settings
from scrapy.signalmanager import SignalManager

from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.frontier.base import HORIZON, KEPT_EVENTS, RESERVATION_HORIZON
from scrapix_scrapy.frontier.messages import (
    LEDGER_HOST,
    Ack,
    LeaderUpdate,
    Outcome,
    Retry,
    Rules,
    SyncRequest,
    Task,
)
from scrapix_scrapy.stores.ledger import LEDGER_TABLE
from scrapix_scrapy.worker.frontier_client import FrontierClient
from tests.support.running import wait_until

RULES = Rules(lease_seconds=600)


def tasks(host, number):
    return [Task(f"{host}{n}", f"http://{host}/{n}") for n in range(number)]


def seeded(state, admit, *, job="job", budget=None, **report):
    frontier = state.frontier("site", job)
    frontier.open(budget)
    frontier.sync("seeder", SyncRequest(admit=admit, **report), RULES)
    assert frontier.update_as_leader("seeder", LeaderUpdate(step_done=True), RULES)
    frontier.leave("seeder")
    return frontier


def acks(leases):
    return [Ack(it.token, Outcome(it.task.key, it.task.url, "new"), {}, []) for it in leases]


@pytest.mark.parametrize(("budget", "expected"), [(None, 300), (137, 137)])
def test_racing_workers_share_out_the_tasks_and_elect_one_leader(connect, budget, expected):
    seeded(connect(), tasks("a", 300), budget=budget, delays={"a": 0})

    def work(name, frontier):
        claimed, leases = [], []
        while True:
            reply = frontier.sync(name, SyncRequest(acks=acks(leases), want=3), RULES)
            leases = reply.leases
            claimed += [lease.task.key for lease in leases]
            if not leases and not reply.queued:
                return claimed, reply.step

    frontiers = [connect().frontier("site", "job") for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(work, "wxyz", frontiers))
    claims = Counter(key for claimed, _ in results for key in claimed)
    assert len(claims) == claims.total() == expected
    assert [step for _, step in results if step] == ["review"]


def test_a_worker_can_queue_again_a_task_that_is_done_and_no_other(state):
    both = tasks("a", 2)
    frontier = seeded(state, both, budget=2, delays={"a": 0})
    done, _ = frontier.sync("w", SyncRequest(want=2), RULES).leases
    frontier.sync("w", SyncRequest(acks=acks([done])), RULES)
    reply = frontier.sync("w", SyncRequest(readmit=both, want=2), RULES)
    assert [lease.task.key for lease in reply.leases] == [done.task.key]
    assert frontier.state().charged == 2


def test_turns_at_a_host_are_spaced_and_given_only_a_little_ahead(state):
    frontier = seeded(state, tasks("a", 50), delays={"a": 0.1})
    reply = frontier.sync("w", SyncRequest(want=50), RULES)
    turns = [lease.start_in for lease in reply.leases]
    assert 4 <= len(turns) <= 6 and turns[-1] <= HORIZON < reply.wait
    assert [b - a for a, b in pairwise(turns)] == pytest.approx([0.1] * len(turns[1:]), abs=1e-4)


def test_a_rate_for_the_whole_job_spans_its_hosts(state):
    frontier = seeded(state, [task for host in "abcdefgh" for task in tasks(host, 1)])
    leases = frontier.sync("w", SyncRequest(want=8), Rules(interval=0.2)).leases
    assert [lease.start_in for lease in leases] == pytest.approx([0, 0.2, 0.4], abs=1e-4)


def test_a_paused_host_holds_up_no_other(state):
    delays = {"a": 0, "b": 0}
    frontier = seeded(state, tasks("a", 5) + tasks("b", 5), delays=delays, pauses={"a": 600})
    leases = frontier.sync("w", SyncRequest(want=10), RULES).leases
    assert [lease.task.host for lease in leases] == ["b"] * 5


def test_a_delayed_task_keeps_the_job_open_and_comes_back_free(state):
    frontier = seeded(state, tasks("a", 1), budget=1)
    [lease] = frontier.sync("w", SyncRequest(want=1), RULES).leases
    began = time.monotonic()
    reply = frontier.sync("w", SyncRequest(retries=[Retry(lease.token, lease.task, 0.2)]), RULES)
    assert reply.step is None and 0 < reply.wait < 0.21
    wait_until(lambda: frontier.sync("w", SyncRequest(want=1), RULES).leases)
    assert time.monotonic() - began >= 0.2 and frontier.state().charged == 1


def test_a_lease_that_is_not_renewed_goes_to_another_worker(state):
    frontier, began = seeded(state, tasks("a", 1)), time.monotonic()
    [first] = frontier.sync("dead", SyncRequest(want=1), Rules(lease_seconds=0.2)).leases
    [second] = wait_until(lambda: frontier.sync("heir", SyncRequest(want=1), RULES).leases)
    assert time.monotonic() - began >= 0.2
    assert (second.task, second.deaths) == (first.task, 1)


def test_a_lease_brings_the_ledgers_entry_along(state):
    state.store.table("site", LEDGER_TABLE).put_many({"a1": b"\0\xff entry"})
    leases = seeded(state, tasks("a", 2), delays={"a": 0}).sync("w", SyncRequest(want=2), RULES)
    assert [lease.ledger_entry for lease in leases.leases] == [None, b"\0\xff entry"]


def test_a_site_has_one_live_job_at_a_time(state):
    first, second = seeded(state, tasks("a", 1)), seeded(state, [], job="other")
    elsewhere = state.frontier("another site", "third")
    elsewhere.open(None)
    first.sync("w", SyncRequest(), RULES)
    reply = second.sync("x", SyncRequest(admit=tasks("a", 1), want=1), RULES)
    assert reply.blocked_by[0] == "job" and second.state().queued == 0
    assert elsewhere.sync("y", SyncRequest(), RULES).blocked_by is None
    first.sync("w", SyncRequest(), Rules(lease_seconds=-1))
    assert second.sync("x", SyncRequest(), RULES).blocked_by is None
    assert first.sync("w", SyncRequest(), RULES).blocked_by[0] == "other"


def test_only_the_latest_events_are_kept_and_their_ids_stay(state):
    frontier = seeded(state, [], events=[str(n) for n in range(1, KEPT_EVENTS + 11)])
    assert frontier.events(0, 2) == [(11, "11"), (12, "12")]
    assert frontier.events(KEPT_EVENTS + 9) == [(KEPT_EVENTS + 10, str(KEPT_EVENTS + 10))]
    assert frontier.events(KEPT_EVENTS + 10) == []


def test_a_url_is_looked_up_whether_it_is_noted_queued_or_unknown(state):
    note, [task] = Outcome("k", "http://a/k", "skipped"), tasks("a", 1)
    frontier = seeded(state, [task], notes=[note])
    assert list(map(frontier.look_up, ("k", task.key, "other"))) == [note, "queued", None]


def test_only_a_finished_job_can_be_dropped(state):
    frontier = seeded(state, tasks("a", 3), notes=[Outcome("k", "http://a/k", "skipped")])
    for drop in (frontier.drop_queue, frontier.drop_details, frontier.destroy):
        drop()
    assert frontier.state().queued == 3 and len(list(frontier.outcomes())) == 1
    frontier.set_status("cancelled", ["running"])
    frontier.drop_queue()
    assert frontier.state().queued == 0 and len(list(frontier.outcomes())) == 1
    frontier.drop_details()
    assert frontier.state().counters == {"skipped": 1} and not list(frontier.outcomes())
    frontier.destroy()
    assert frontier.state() is None
    with pytest.raises(ScrapixError, match="job job is gone"):
        frontier.sync("w", SyncRequest(), RULES)


def test_a_worker_that_waits_for_the_lock_logs_its_events_once(state):
    holder = seeded(state, tasks("a", 1), job="holder")
    holder.sync("holding", SyncRequest(), RULES)
    waiting = state.frontier("site", "waiting")
    waiting.open(None)
    crawl = SimpleNamespace(
        job=SimpleNamespace(frontier=waiting, cookies=state.store.table("site", "cookies")),
        presence=SimpleNamespace(name="waiter"),
        settings=Settings(),
        limits=SimpleNamespace(spare_slots=0),
        rules=RULES,
        on_state=asyncio.to_thread,
        metadata={},
        update_metadata=dict,
    )

    async def wait_and_go():
        client = FrontierClient(crawl, SignalManager())
        client.pending.events.append("an event")
        for _ in range(3):
            await client.sync(has_room=True)
            assert client.reply.blocked_by
        holder.leave("holding")
        await client.sync(has_room=True)

    asyncio.run(wait_and_go())
    assert waiting.events() == [(1, "an event")]


def test_no_rate_limit_holds_back_a_task_that_makes_no_request(state):
    known = [replace(task, key=f"known{n}", if_due=True) for n, task in enumerate(tasks("a", 6))]
    frontier = seeded(state, known + tasks("a", 2), delays={"a": 0, LEDGER_HOST: 0})
    rules, leased = replace(RULES, interval=600), []
    for _ in range(4):
        leased += frontier.sync("worker", SyncRequest(want=3), rules).leases
    assert Counter(lease.task.host for lease in leased) == {LEDGER_HOST: 6, "a": 1}


def test_a_reservation_takes_its_turn_with_the_leases(state):
    frontier = seeded(state, tasks("a", 1) + tasks("b", 1))
    assert frontier.reserve("a", 600, 0) == 0
    # One that is too far ahead takes no turn.
    assert [RESERVATION_HORIZON < frontier.reserve("a", 600, 600) <= 600 for _ in "12"] == [
        True
    ] * 2
    leases = frontier.sync("worker", SyncRequest(want=2), RULES).leases
    assert [lease.task.host for lease in leases] == ["b"]

    assert frontier.reserve("never crawled", 0, 600) == 0
    assert frontier.reserve("b", 0, 0) > RESERVATION_HORIZON
    assert not frontier.sync("worker", SyncRequest(admit=tasks("c", 1), want=2), RULES).leases
