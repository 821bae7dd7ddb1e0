"""Any history of workers, deaths and decrees leaves both back ends as it leaves the model."""

from collections import Counter
from dataclasses import replace
from itertools import count

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from scrapix_scrapy.frontier.base import ISOLATE_AFTER_DEATHS
from scrapix_scrapy.frontier.messages import (
    UNFINISHED,
    Ack,
    LeaderUpdate,
    Outcome,
    Retry,
    Rules,
    SyncRequest,
    Task,
)
from tests.support.frontier_model import Model

FOR_EVER = 10_000
HOSTS = ["a.test", "a.test:81", "b.test"]
URLS = [
    f"http://{host}/{path}" for host in HOSTS for path in ("", "1", "2", "é", "q?a", "q?b", "q?c")
]
workers = st.sampled_from(["one", "two", "3"])
urls = st.sampled_from(URLS)
tasks = st.builds(
    lambda url, **fields: Task(url, url, **fields),
    urls,
    depth=st.integers(0, 3),
    priority=st.sampled_from([0, 0, 0, -499_999, 499_999]),
    free=st.sampled_from([False, False, False, True]),
)
notes = st.builds(lambda url: Outcome(url, url, "skipped", "a reason"), urls)
seldom = st.sampled_from([False] * 7 + [True])
ENDINGS = ["fetched", "processed", "ack", "ack", "ack", "retry", "late retry"]
job_numbers = count()


class Machine(RuleBasedStateMachine):
    def __init__(self, state, reached):
        super().__init__()
        name = f"job{next(job_numbers)}"
        self.frontier, self.reached = state.frontier(name, name), reached
        self.given = []
        """Every lease so far, so that stale ones are reported too."""

    @initialize(
        budget=st.none() | st.integers(1, 8),
        exact_depth=st.booleans(),
        per_host=st.integers(1, 4),
        first=st.lists(tasks, min_size=1, max_size=8),
    )
    def open(self, budget, exact_depth, per_host, first):
        self.rules = Rules(per_host, 0, FOR_EVER, max_variants=2, exact_depth=exact_depth)
        self.model = Model(budget, self.rules)
        self.frontier.open(budget)
        self.sync("one", SyncRequest(admit=first, delays={HOSTS[0]: 0}))
        self.update_as_leader("one", LeaderUpdate(step_done=True))

    def sync(self, worker, report, *, lapses=False):
        model, was_member = self.model, worker in self.model.workers
        rules = replace(self.rules, lease_seconds=-1) if lapses else self.rules
        reply = self.frontier.sync(worker, report, rules)
        assert reply.status == model.status
        if model.status not in UNFINISHED:
            assert not reply.leases and not reply.step
            return
        model.report(worker, report, lapses=lapses)
        assert reply.rejoined == (not was_member)
        assert reply.step == (model.step if model.leader == worker else None)
        assert reply.metadata == model.metadata
        assert len(reply.leases) <= report.want
        held = Counter(report.fetching)
        for lease in reply.leases:
            each = model.open[lease.task.key]
            assert each in model.next_in_line(held, report.host_limit)
            assert lease.task == replace(each.task, depth=model.depths[each.task.key], free=False)
            assert lease.deaths == each.deaths
            if lease.deaths >= ISOLATE_AFTER_DEATHS:
                assert report.holds_no_lease and reply.leases == [lease]
                self.reached["a suspect tried alone"] += 1
            model.lease(each, worker, lease.token)
            held[each.task.host] += 1
        self.given += reply.leases
        left = model.next_in_line(held, report.host_limit)
        if reply.drain:
            assert any(each.deaths >= ISOLATE_AFTER_DEATHS for each in left)
        elif all(lease.deaths < ISOLATE_AFTER_DEATHS for lease in reply.leases):
            assert len(reply.leases) == report.want or not left
        assert reply.queued == len(model.claimable)

    def update_as_leader(self, worker, update):
        assert self.frontier.update_as_leader(
            worker, update, self.rules
        ) == self.model.update_as_leader(worker, update)

    @rule(
        worker=workers,
        admit=st.lists(tasks, max_size=4),
        notes=st.lists(notes, max_size=1),
        endings=st.lists(st.tuples(st.integers(1, 6), st.sampled_from(ENDINGS)), max_size=5),
        told=st.sets(st.sampled_from(HOSTS)),
        want=st.integers(0, 6),
        host_limit=st.integers(0, 2),
        lapses=seldom,
        seeding=seldom,
    )
    def work(self, worker, admit, notes, endings, told, want, host_limit, lapses, seeding):
        own = [each for each in self.model.leased if each.worker == worker]
        report = SyncRequest(
            admit=admit,
            notes=notes,
            delays=dict.fromkeys(told, 0),
            want=want,
            fetching=Counter(each.task.host for each in own if each.stage == "fetching"),
            host_limit=host_limit,
            holds_no_lease=not own,
            seeding=seeding,
        )
        for back, ending in endings:
            for lease in self.given[-back:][:1]:
                self.end(report, lease, ending)
        self.sync(worker, report, lapses=lapses)

    def end(self, report, lease, ending):
        task, token = lease.task, lease.token
        if token not in {each.token for each in self.model.leased}:
            self.reached["a stale token"] += 1
        if ending == "ack":
            outcome = Outcome(task.key, task.url, "new", depth=task.depth)
            report.acks.append(Ack(token, outcome, {"crawled": 1}, [f'"{task.url}"']))
        elif ending.endswith("retry"):
            report.retries.append(Retry(token, task, FOR_EVER * (ending == "late retry")))
        else:
            getattr(report, ending).append((task.key, token))

    @rule(worker=workers, rounds=st.integers(1, 6))
    def run_dry(self, worker, rounds):
        for _ in range(rounds):
            report = SyncRequest(want=8, holds_no_lease=True)
            for lease in self.given[-12:]:
                self.end(report, lease, "ack")
            self.sync(worker, report)

    @rule(worker=workers, times=st.integers(1, 4))
    def claim_and_die(self, worker, times):
        for _ in range(times):
            self.sync(worker, SyncRequest(want=2, holds_no_lease=True))
            self.leave(worker, died=True)

    @rule(worker=workers, died=st.booleans())
    def leave(self, worker, died):
        self.frontier.leave(worker, died=died)
        self.model.leave(worker, died=died)

    @rule(worker=workers, kept=st.integers(1, 3))
    def lose_a_reply(self, worker, kept):
        keep = [lease.token for lease in self.given[-kept:]]
        self.frontier.release(worker, keep)
        self.model.release(worker, keep)

    @precondition(lambda self: self.model.leader)
    @rule(
        worker=st.none() | workers,
        readmit=st.lists(tasks, max_size=1),
        amend=st.lists(notes, max_size=1),
        finish=st.sampled_from([None, "completed", "completed"]),
    )
    def take_the_step(self, worker, readmit, amend, finish):
        update = LeaderUpdate(
            readmit=readmit, amend=amend, step_done=True, finish=finish, closing_events=['"end"']
        )
        self.update_as_leader(worker or self.model.leader, update)
        self.reached[self.model.status] += 1

    @rule(worker=workers, host=st.sampled_from(HOSTS), pauses=seldom, fact=st.text(max_size=3))
    def share(self, worker, host, pauses, fact):
        paused = {host: FOR_EVER} if pauses else {}
        self.sync(worker, SyncRequest(metadata={"fact": fact}, pauses=paused, events=['"told"']))

    @rule(pauses=seldom, more=st.integers(0, 3))
    def set_status(self, pauses, more):
        model, status = self.model, "paused" if pauses else "running"
        reopens = model.status == "completed" and not pauses
        allowed = ["completed"] if reopens else UNFINISHED
        is_done = self.frontier.set_status(status, allowed, seed_again=reopens)
        assert is_done == (model.status in allowed)
        if is_done:
            model.status = status
        if reopens:
            model.step, model.step_due, model.leader = "seed", True, None
        if model.budget is not None:
            model.budget += more
            self.frontier.open(model.budget)

    @invariant()
    def agrees_with_the_model(self):
        model, state = self.model, self.frontier.state()
        assert (state.status, state.charged) == (model.status, model.charged)
        assert (state.queued, state.leased) == (len(model.waiting), len(model.leased))
        assert (state.counters, state.metadata) == (model.counters, model.metadata)
        assert set(state.workers) == {name for name, is_live in model.workers.items() if is_live}
        assert {each.key: each.status for each in self.frontier.outcomes()} == model.outcomes
        assert set(self.frontier.visited(URLS)) == model.depths.keys() & model.outcomes.keys()
        assert self.frontier.events() == list(enumerate(model.events, 1))

    @invariant()
    def keeps_its_promises(self):
        model, state = self.model, self.frontier.state()
        done = self.frontier.visited(URLS)
        assert len(done) + state.queued + state.leased == len(model.depths)
        assert model.budget is None or state.charged <= model.budget
        if state.status == "completed":
            assert not state.leased
            assert not state.queued or model.budget is not None


def test_the_frontier_keeps_to_its_model(state):
    reached = Counter()
    run_state_machine_as_test(
        seed(3)(lambda: Machine(state, reached)),
        settings=settings(
            max_examples=60,
            stateful_step_count=30,
            deadline=None,
            database=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert {"a suspect tried alone", "a stale token", "completed"} <= reached.keys()
