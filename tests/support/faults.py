"""A crawl under seeded faults, against a real state server, Meilisearch and S3.

The seed decides which faults strike, and at which page. The site holds back later pages until a
fault has struck, so that the crawl cannot outrun the plan on any machine.
"""

import os
import random
import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from unittest.mock import patch

from scrapix_scrapy.errors import UnavailableError
from tests.support.fleet import Fleet, archived, kill, open_state
from tests.support.forked_workers import ForkedFleet
from tests.support.redis_groups import Replicated
from tests.support.running import indexed, path_of
from tests.support.servers import (
    KvrocksServer,
    MeilisearchServer,
    MinioServer,
    RedisServer,
    ValkeyServer,
)
from tests.support.site import Site, tree

JOB = "under-faults"
STATE_SERVERS = {"redis": RedisServer, "valkey": ValkeyServer, "kvrocks": KvrocksServer}
LAG_SECONDS = 2
"""How long before a failover the replica gets its last write."""


@dataclass(frozen=True)
class Plan:
    back_end: str
    seed: int
    pages: int
    workers: int
    kills: int
    server_kills: int = 1
    """Of the state server, if the back end has one."""
    has_replica: bool = False
    """Each of those kills is then a failover by Sentinel."""
    is_forked: bool = False
    """See forked_workers.py."""
    latency: float = 0
    """Of each page, in seconds."""
    flush_seconds: float = 2
    lease_seconds: float = 20
    outage_seconds: float = 20
    seconds: float = 1200
    """For the whole crawl."""

    def faults(self, pick):
        """Each with the number of pages after which it strikes. No kills means no faults."""
        if not self.kills:
            return []
        kinds = ["kill"] * self.kills + ["meilisearch", "s3"]
        pick.shuffle(kinds)
        # One in each part of the crawl, so that the server has recovered from the last.
        part = len(kinds) // self.server_kills
        for n in range(self.server_kills if self.back_end in STATE_SERVERS else 0):
            at = n * part + part // 4 + pick.randrange(part // 2)
            kinds.insert(at, "failover" if self.has_replica else self.back_end)
        kinds.insert(pick.randrange(len(kinds) // 3 + 1), "freeze")
        stretch = self.pages // (len(kinds) + 1)
        return [(stretch * n + pick.randrange(stretch // 2), k) for n, k in enumerate(kinds, 1)]


@dataclass
class Result:
    site: dict
    """These three map a path to its HTML, or in the index to its text."""
    archive: dict = field(default_factory=dict)
    index: dict = field(default_factory=dict)
    documents: int = 0
    status: dict = field(default_factory=dict)
    struck: Counter = field(default_factory=Counter)
    repeats: int = 0
    needless_repeats: list = field(default_factory=list)
    """Pages that were acknowledged, or that a worker held which was never taken for dead."""
    taken_for_dead: int = 0
    lost_writes: int = 0
    """How often a worker found that a failover had lost some of its writes."""
    crashes: list = field(default_factory=list)
    """The logs of workers that failed, other than at their start during an outage."""
    seconds: float = 0

    def problems(self):
        found = [f"a worker failed:\n{log}" for log in self.crashes]
        for name, pages in (("index", self.index), ("archive", self.archive)):
            if odd := pages.keys() ^ self.site.keys():
                found.append(f"the {name} differs in {len(odd)} URLs: {sorted(odd)[:10]}")
        if self.archive != self.site:
            found.append("the archive does not hold the site's bytes")
        counts = (self.documents, self.status["pages"]["new"], self.status["pages_crawled"])
        if self.status["status"] != "completed" or set(counts) != {len(self.site)}:
            found.append(f"{self.documents} documents, and the job ended as {self.status}")
        if self.needless_repeats:
            found.append(f"fetched again for no reason: {self.needless_repeats[:10]}")
        return found


def crawl_under_faults(plan, folder):
    with ExitStack() as stack:
        servers = {
            "meilisearch": stack.enter_context(MeilisearchServer(folder / "meilisearch")),
            "s3": stack.enter_context(MinioServer(folder / "minio")),
        }
        environment = servers["s3"].env | {"SCRAPIX_STATE_DIR": str(folder / "state")}
        environment["REDIS_URL"], group = "", None
        if plan.has_replica:
            group = stack.enter_context(Replicated(folder, STATE_SERVERS[plan.back_end]))
            environment["REDIS_URL"] = group.url
        elif kind := STATE_SERVERS.get(plan.back_end):
            servers[plan.back_end] = stack.enter_context(kind(folder / plan.back_end))
            environment["REDIS_URL"] = servers[plan.back_end].url
        stack.enter_context(patch.dict(os.environ, environment))
        site, state = stack.enter_context(Site()), stack.enter_context(open_state())
        fleet = stack.enter_context((ForkedFleet if plan.is_forked else Fleet)(folder))
        return _Run(plan, servers, group, site, state, fleet).result()


class _Run:
    def __init__(self, plan, servers, group, site, state, fleet):
        self._group, self._is_failing_over, self._at_work = group, False, set()
        self._plan, self._servers, self._site = plan, servers, site
        self._state, self._fleet = state, fleet
        self._pick = random.Random(plan.seed)
        self._faults = plan.faults(self._pick)
        self._result = Result(tree(plan.pages))
        self._served, self._moved_on = set(), threading.Condition()
        self._recoveries, self._frozen = [], None
        self._killed, self._acknowledged_at = set(), {}
        site.pages = dict.fromkeys(self._result.site, self._serve)
        meilisearch = servers["meilisearch"]
        self._config = {
            "start_urls": [site / "/"],
            "index_uid": "faults",
            "meilisearch": {"url": meilisearch.url, "api_key": meilisearch.key},
            "archive": {"url": f"s3://{servers['s3'].make_bucket()}/archive"},
        }

    def _serve(self, hit):
        def may_answer():
            return not self._faults or len(self._served) < self._faults[0][0] + 10

        self._at_work.add(hit.headers["User-Agent"])
        with self._moved_on:
            self._moved_on.wait_for(lambda: hit.path in self._served or may_answer(), 60)
            self._served.add(hit.path)
        time.sleep(self._plan.latency)
        return self._result.site[hit.path]

    def _start(self, machine):
        """On Redis each machine has a state directory of its own, so only leases tell of deaths."""
        name, plan = f"worker-{len(self._fleet.processes)}", self._plan
        own = {"SCRAPIX_STATE_DIR": str(self._fleet.folder / f"state-{machine}")}
        worker = self._fleet.scrapy(
            self._config,
            {
                "SCRAPIX_LEASE_SECONDS": plan.lease_seconds,
                "SCRAPIX_FLUSH_SECONDS": plan.flush_seconds,
                "SCRAPIX_PARSERS": 1,
            },
            None if plan.back_end == "sqlite" else own,
            job=JOB,
            user_agent=name,
        )
        worker.name, worker.machine = name, machine
        return worker

    def result(self):
        began, result = time.monotonic(), self._result
        self._workers = [self._start(machine) for machine in range(self._plan.workers)]
        while self._recoveries or any(worker.poll() != 0 for worker in self._workers):
            assert time.monotonic() - began < self._plan.seconds, f"stuck, with {self._faults} left"
            for due, recover in list(self._recoveries):
                if due <= time.monotonic():
                    self._recoveries.remove((due, recover))
                    recover()
            self._restart_the_failed()
            if self._faults and len(self._served) >= self._faults[0][0] and self._strike():
                with self._moved_on:
                    result.struck[self._faults.pop(0)[1]] += 1
                    self._moved_on.notify_all()
            time.sleep(0.01)
        result.seconds, result.status = time.monotonic() - began, self._state.job(JOB).status()
        documents = indexed(self._config)
        result.documents = len(documents)
        result.index = {path_of(each["url"]): each["content"] for each in documents}
        result.archive = {path_of(url): body for url, body in archived(self._config).items()}
        self._count_repeats()
        return result

    def _restart_the_failed(self):
        """As a service manager would, but not into an outage that it would only fail in again."""
        servers = [*self._servers.values(), *([self._group.primary] if self._group else [])]
        if any(server.process is None for server in servers):
            return
        for at, worker in enumerate(self._workers):
            if worker.poll():
                log = worker.log.read_text()
                if worker.name not in self._killed and ("writes to" in log or "Traceback" in log):
                    self._result.crashes.append(log[-3000:])
                    assert len(self._result.crashes) < 5, log
                is_replaced = worker.name in self._killed and self._pick.random() < 0.3
                self._workers[at] = self._start(worker.name if is_replaced else worker.machine)

    def _strike(self):
        """False if the fault has to wait for a worker to hit."""
        kind, plan = self._faults[0][1], self._plan
        if kind == "failover":
            return self._begin_failover()
        if server := self._servers.get(kind):
            server.kill()
            self._after(plan.outage_seconds / (4 if kind == plan.back_end else 1), server.start)
            return True
        victims = [
            worker
            for worker in self._workers
            if worker.name in self._at_work and worker.poll() is None and worker is not self._frozen
        ]
        if not victims:
            return False
        victim = self._pick.choice(victims)
        if kind == "freeze":
            victim.send_signal(signal.SIGSTOP)
            self._frozen = victim
            self._after(plan.lease_seconds * 1.25 + 0.5, partial(self._wake, victim))
        else:
            kill(victim)
            self._killed.add(victim.name)
            self._note_what_is_acknowledged()
        return True

    def _begin_failover(self):
        if self._is_failing_over or not self._group.is_ready():
            return False
        self._is_failing_over = True
        self._group.stop_replicating()
        self._after(LAG_SECONDS, self._group.primary.kill)
        self._after(LAG_SECONDS, self._end_failover)
        return True

    def _end_failover(self):
        if self._group.has_failed_over():
            self._group.rejoin()
            self._is_failing_over = False
        else:
            self._after(0.1, self._end_failover)

    def _after(self, seconds, recover):
        self._recoveries.append((time.monotonic() + seconds, recover))

    def _wake(self, worker):
        worker.send_signal(signal.SIGCONT)
        self._frozen = None

    def _note_what_is_acknowledged(self):
        if self._is_failing_over:
            return
        with suppress(UnavailableError):
            done = list(self._state.job(JOB).frontier.outcomes())
            for outcome in done:
                self._acknowledged_at.setdefault(path_of(outcome.url), time.monotonic())

    def _count_repeats(self):
        workers, result, last_asker = self._fleet.processes, self._result, {}
        logs = {worker.name: worker.log.read_text() for worker in workers}
        lapsed = {name for name, log in logs.items() if "taken for dead" in log}
        result.taken_for_dead = len(lapsed)
        result.lost_writes = sum(log.count("has lost writes") for log in logs.values())
        excused = self._killed | lapsed | {name for name in logs if "has lost writes" in logs[name]}
        for hit in self._site.page_hits:
            earlier, asker = last_asker.get(hit.path), hit.headers["User-Agent"]
            last_asker[hit.path] = asker
            result.repeats += bool(earlier)
            # A worker that wakes may still send what it had in hand.
            if not earlier or asker in lapsed:
                continue
            was_done = self._acknowledged_at.get(hit.path, hit.at) < hit.at
            if was_done or earlier not in excused:
                result.needless_repeats.append((hit.path, earlier, asker))
