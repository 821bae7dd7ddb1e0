"""The parser processes: one call's fault harms no other, and none of them is left behind."""

import asyncio
import os
import signal
import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import psutil

from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.parsing.batches import MIN_BYTES, run_in_parts
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.stores.index.sqlite.index import SqliteIndex
from tests.support.running import wait_until
from tests.support.site import prose


@dataclass
class Context:
    name: str = ""

    def warm_up(self):
        pass


def work(_, task):
    if task == "crash":
        os._exit(1)
    if task == "hang":
        time.sleep(600)
    return task


def note_and_hang(_, path):
    with path.open("a") as tries:
        tries.write(".")
    time.sleep(600)


def test_a_crash_or_a_hang_fails_only_its_own_call():
    tasks = ["a", "crash", "b" * 3_000_000, "hang", "c", "crash", *"defghijklm"]

    async def run_all():
        with closing(ParserPool(Context(), 2, 2, [], depth=4)) as pool:
            calls = (pool.run(work, task) for task in tasks)
            return await asyncio.gather(*calls, return_exceptions=True)

    failures = {"crash": "crashed the parser", "hang": "took over 2 s to parse"}
    for task, result in zip(tasks, asyncio.run(run_all()), strict=True):
        assert isinstance(result, PageRefusedError) == (task in failures)
        assert str(result) == failures.get(task, task)


def test_a_hang_is_timed_from_its_start_while_the_crawler_is_busy(tmp_path):
    async def run_all():
        with closing(ParserPool(Context(), 1, 1, [], depth=2)) as pool:
            await pool.run(work, "start the parser")
            calls = pool.run(work, "quick"), pool.run(note_and_hang, tmp_path / "tries")
            results = asyncio.gather(*calls, return_exceptions=True)
            await asyncio.sleep(0)
            time.sleep(0.5)
            return await results

    assert list(map(str, asyncio.run(run_all()))) == ["quick", "took over 1 s to parse"]
    assert (tmp_path / "tries").read_text() == "."


def describe(context):
    return os.getppid(), context.name, os.environ.get("COLOUR")


def in_a_pool(name, *calls):
    async def run_all():
        with closing(ParserPool(Context(name), 1, 60, [])) as pool:
            described = await pool.run(describe)
            for call in calls:
                await call(pool)
            return described

    return asyncio.run(run_all())


def test_the_next_pool_has_the_same_fork_server_with_its_own_context_and_variables(monkeypatch):
    monkeypatch.setenv("COLOUR", "red")
    server, *first = in_a_pool("first")
    monkeypatch.delenv("COLOUR")
    assert (first, in_a_pool("second")) == (["first", "red"], (server, "second", None))
    wait_until(lambda: not psutil.Process(server).children())


def test_a_fork_server_that_no_pool_takes_is_stopped(monkeypatch):
    monkeypatch.setattr("scrapix_scrapy.parsing.process.SPARE_SECONDS", 0.1)
    server, *_ = in_a_pool("only")
    wait_until(lambda: not psutil.pid_exists(server))


def test_a_fork_server_that_has_died_is_replaced():
    server, *_ = in_a_pool("first")
    os.kill(server, signal.SIGKILL)
    wait_until(lambda: psutil.Process(server).status() == psutil.STATUS_ZOMBIE)
    assert in_a_pool("second")[1] == "second"


def test_closing_a_pool_stops_a_parser_that_hangs(tmp_path):
    async def give_up_on_a_hang(pool):
        call = asyncio.ensure_future(pool.run(note_and_hang, tmp_path / "tries"))
        await asyncio.to_thread(wait_until, (tmp_path / "tries").exists)
        call.cancel()
        await asyncio.wait([call])

    server, *_ = in_a_pool("only", give_up_on_a_hang)
    assert not psutil.pid_exists(server)


def test_an_index_is_the_same_when_the_parsers_analyse_its_documents(tmp_path):
    documents = [
        {"uid": f"{n}", "title": f"Page {n}", "content": prose(n % 7, MIN_BYTES // 100)}
        for n in range(41)
    ]
    here, there = SqliteIndex(tmp_path / "here"), SqliteIndex(tmp_path / "there")

    async def write_both():
        with closing(ParserPool(Context(), 2, 60, [])) as pool:
            there.in_parts = partial(run_in_parts, pool, asyncio.get_running_loop())
            for index in (here, there):
                await asyncio.to_thread(index.write, documents)
                await asyncio.to_thread(index.write, documents[10:])

    asyncio.run(write_both())
    dumps = []
    for index in (here, there):
        index.close()
        with closing(sqlite3.connect(index.location)) as db:
            dumps.append(list(db.iterdump()))
    assert dumps[0] == dumps[1]
