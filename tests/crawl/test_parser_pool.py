"""Calls that wait behind another in one parser share none of its faults."""

import asyncio
import os
import sqlite3
import time
from contextlib import closing
from functools import partial

from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.parsing.batches import MIN_BYTES, run_in_parts
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.stores.index.sqlite.index import SqliteIndex
from tests.support.site import prose


class Context:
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
