"""Claims and admissions with a long queue and a short one: `python -m benchmarks.frontier`.

Both queues are spread over 10,000 hosts, and are timed in turns. No request is made.
"""

import argparse
import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from itertools import count, islice
from pathlib import Path

from scrapy.settings import Settings

from scrapix_scrapy.frontier.messages import Ack, LeaderUpdate, Outcome, Rules, SyncRequest, Task
from scrapix_scrapy.frontier.redis.frontier import RedisFrontier
from scrapix_scrapy.frontier.sqlite.frontier import SqliteFrontier
from scrapix_scrapy.stores.state.redis import RedisStore
from scrapix_scrapy.stores.state.sqlite import SqliteStore
from scrapix_scrapy.urls.identity import short_hash
from tests.support.servers import RedisServer

HOSTS, SHORT = 10_000, 50_000
RULES = Rules(lease_seconds=86_400)
BATCH, BATCHES, TURNS = 16, 200, 7


def new_tasks():
    for number in count():
        site = f"https://docs.site-{number % HOSTS}.example/guide"
        url = f"{site}/section-{number % 47}/page-{number}.html"
        yield Task(short_hash(url), url, depth=3, referrer=f"{site}/section-{number % 43}/")


class Filled:
    def __init__(self, frontier, size):
        self.frontier, self.tasks = frontier, new_tasks()
        frontier.open(None)
        self.sync()
        assert frontier.update_as_leader("worker", LeaderUpdate(step_done=True), RULES)
        for _ in range(size // 5000):
            self.sync(admit=list(islice(self.tasks, 5000)))
        assert frontier.state().queued == size

    def sync(self, **report):
        return self.frontier.sync("worker", SyncRequest(seeding=True, **report), RULES)

    def admit(self):
        """Microseconds for each URL."""
        batches = [list(islice(self.tasks, BATCH)) for _ in range(BATCHES)]
        began = time.perf_counter()
        for batch in batches:
            assert self.sync(admit=batch).admitted == BATCH
        return (time.perf_counter() - began) * 1e6 / (BATCH * BATCHES)

    def claim(self):
        """Microseconds for each URL, its acknowledgement included."""
        began, acks = time.perf_counter(), []
        for _ in range(BATCHES):
            leases = self.sync(acks=acks, want=BATCH).leases
            assert len(leases) == BATCH
            acks = [
                Ack(each.token, Outcome(each.task.key, each.task.url, "new", depth=3), {}, [])
                for each in leases
            ]
        self.sync(acks=acks)
        return (time.perf_counter() - began) * 1e6 / (BATCH * BATCHES)


def on_sqlite(stack, folder, size):
    store = stack.enter_context(closing(SqliteStore(folder / "state.db")))
    filled = Filled(SqliteFrontier(store, "site", "job"), size)
    return filled, (folder / "state.db").stat().st_size


def on_redis(stack, folder, size):
    server = stack.enter_context(RedisServer(folder))
    stack.callback(server.kill)
    store = stack.enter_context(closing(RedisStore(Settings({"REDIS_URL": server.url}))))
    # Rewriting the log would take the other core, and time the disk.
    store.client.config_set("appendonly", "no")
    filled = Filled(RedisFrontier(store, "site", "job"), size)
    return filled, store.client.info("memory")["used_memory"]


def compare(name, fill, size):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        short, _ = fill(stack, folder / "short", SHORT)
        long, stored = fill(stack, folder / "long", size)
        print(f"{name}: {stored / size:.0f} bytes a queued URL")
        turns = [(short.admit(), long.admit(), short.claim(), long.claim()) for _ in range(TURNS)]
    medians = [statistics.median(column) for column in zip(*turns, strict=True)]
    for move, (few, many) in {"admission": medians[:2], "claim": medians[2:]}.items():
        print(
            f"  {move}: {few:.0f} µs with {SHORT:,} queued, {many:.0f} µs with {size:,} "
            f"({many / few:.2f} x)",
            flush=True,
        )


if __name__ == "__main__":
    back_ends = {"sqlite": on_sqlite, "redis": on_redis}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queued", type=int, default=5_000_000)
    parser.add_argument("--back-end", action="append", choices=back_ends, help="default: both")
    arguments = parser.parse_args()
    for name in arguments.back_end or back_ends:
        compare(name, back_ends[name], arguments.queued)
