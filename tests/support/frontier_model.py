"""The frontier's contract as plain dicts, with no clock: a wait is either none or for ever."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import count

from scrapix_scrapy.frontier.base import ISOLATE_AFTER_DEATHS
from scrapix_scrapy.frontier.messages import UNFINISHED, Task


@dataclass
class Open:
    """A task that is not done."""

    task: Task
    free: bool
    stage: str = "queued"
    rank: tuple = ()
    deaths: int = 0
    worker: str | None = None
    token: int | None = None


class Model:
    def __init__(self, budget, rules):
        self.budget, self.rules = budget, rules
        self.status, self.step, self.step_due, self.leader = "running", "seed", True, None
        self.depths, self.outcomes, self.open = {}, {}, {}
        self.workers = {}
        """Whether each one's lease still runs."""
        self.told_hosts, self.paused_hosts = set(), set()
        self.charged, self.totals, self.variants = 0, Counter(), Counter()
        self.events, self.metadata, self.tokens = [], {}, set()
        self._sequence = count()

    @property
    def leased(self):
        return [each for each in self.open.values() if each.worker]

    @property
    def waiting(self):
        return [each for each in self.open.values() if not each.worker]

    @property
    def claimable(self):
        is_spent = self.budget is not None and self.charged >= self.budget
        return [each for each in self.waiting if each.free or not is_spent]

    @property
    def counters(self):
        return dict(self.totals + Counter(self.outcomes.values()))

    def admit(self, task, *, again=False):
        key, known = task.key, self.depths.get(task.key)
        if key in self.open:
            self.depths[key] = min(known, task.depth)
            return
        if known is not None and not (again or (self.rules.exact_depth and task.depth < known)):
            return
        if known is None and task.variant_of:
            if self.variants[task.variant_of] >= self.rules.max_variants:
                self.outcomes.setdefault(key, "skipped")
                self.totals["variants_refused"] += 1
                return
            self.variants[task.variant_of] += 1
        self.depths[key] = task.depth
        self.outcomes.pop(key, None)
        self.open[key] = Open(task, task.free or known is not None)
        self._rank(self.open[key])

    def _rank(self, each):
        lane = 0 if each.deaths >= ISOLATE_AFTER_DEATHS else 1 if each.free else 2
        each.rank = lane, -each.task.priority, self.depths[each.task.key], next(self._sequence)

    def _requeue(self, each, *, died=False, delayed=False):
        each.deaths = 0 if each.stage == "processed" else each.deaths + died
        each.worker = each.token = None
        each.free, each.stage = True, "delayed" if delayed else "queued"
        self._rank(each)

    def release(self, worker, keep=(), *, died=False):
        for each in sorted(self.leased, key=lambda each: each.token):
            if each.worker == worker and each.token not in keep:
                self._requeue(each, died=died)

    def leave(self, worker, *, died):
        self.release(worker, died=died)
        self.workers.pop(worker, None)
        if self.leader == worker:
            self.leader = None

    def _held(self, key, token):
        return [each for each in self.leased if (each.task.key, each.token) == (key, token)]

    def report(self, worker, report, *, lapses):
        """All of an exchange but its claim."""
        for other, is_live in list(self.workers.items()):
            if not is_live and other != worker:
                self.leave(other, died=True)
        self.workers[worker] = not lapses
        self.metadata |= report.metadata
        for task in report.admit:
            self.admit(task)
        for note in report.notes:
            if note.key not in self.depths:
                self.outcomes.setdefault(note.key, note.status)
        self.told_hosts |= report.delays.keys()
        self.paused_hosts |= report.pauses.keys()
        for key, token in report.fetched:
            for each in self._held(key, token):
                each.stage = "reading" if each.stage == "fetching" else each.stage
        for key, token in report.processed:
            for each in self._held(key, token):
                each.stage = "processed"
        for token, task, wait in report.retries:
            for each in self._held(task.key, token):
                self._requeue(each, delayed=wait > 0)
        for ack in report.acks:
            for each in self._held(ack.outcome.key, ack.token):
                self._acknowledge(each, ack)
        self.events += report.events
        if self.status == "running":
            self.step_due |= not (self.leased or self.claimable or report.seeding)
            if self.step_due and not self.leader and (self.step == "seed" or not report.seeding):
                self.leader = worker

    def _acknowledge(self, each, ack):
        key = each.task.key
        self.totals.update(ack.counters)
        self.events += ack.events
        if self.rules.exact_depth and self.depths[key] < ack.outcome.depth:
            self._requeue(each)
        else:
            del self.open[key]
            self.outcomes[key] = ack.outcome.status

    def next_in_line(self, held, host_limit):
        """The task that each host could give a worker that holds these slots."""
        if self.status != "running" or self.step_due:
            return []
        share = min(math.ceil(self.rules.per_host / len(self.workers)), host_limit or math.inf)
        active = Counter(each.task.host for each in self.leased if each.stage == "fetching")
        heads = {}
        for each in sorted(self.claimable, key=lambda each: each.rank):
            host = each.task.host
            has_slot = active[host] < (self.rules.per_host if host in self.told_hosts else 1)
            is_open = has_slot and host not in self.paused_hosts and held[host] < share
            if each.stage == "queued" and is_open:
                heads.setdefault(host, each)
        return list(heads.values())

    def lease(self, each, worker, token):
        assert token not in self.tokens
        self.tokens.add(token)
        self.charged += not each.free
        each.stage, each.worker, each.token = "fetching", worker, token

    def update_as_leader(self, worker, update):
        if worker != self.leader or self.status not in UNFINISHED:
            return False
        for task in update.admit:
            self.admit(task)
        for task in update.readmit:
            self.admit(task, again=True)
        for outcome in update.amend:
            if outcome.key not in self.open:
                self.outcomes[outcome.key] = outcome.status
        if update.finish == "failed" or (update.finish and not (self.leased or self.claimable)):
            self.status = update.finish
            self.events += update.closing_events
        if update.step_done or update.finish:
            self.step, self.step_due, self.leader = "review", False, None
        return True
