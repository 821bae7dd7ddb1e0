"""How much longer healthy hosts take to crawl beside hosts that are slow, hang or reset.

python benchmarks/slow_hosts.py [--healthy 200] [--bad 100] [--pages 15] [--runs 1]

Each host is a loopback address of its own, which Linux has without any setup. The time runs from
the crawl's first request to the last healthy page's answer, and the crawl is then stopped.
"""

import argparse
import asyncio
import json
import os
import random
import signal
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from measuring import SCRAPIX, environment

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.site import html

GOAL = 1.5
FAULTS = ("slow", "hangs", "resets")
SLOW_SECONDS = 5


class Hosts:
    """Half of the bad hosts are so from the start. The others give a home page with links first."""

    def __init__(self, healthy, bad, pages):
        self.kinds = [("healthy", False)] * healthy
        self.kinds += [(FAULTS[n % 3], bool(n % 2)) for n in range(bad)]
        random.Random(0).shuffle(self.kinds)
        self.paths = ["/", *(f"/p{n}" for n in range(1, pages))]
        self.wanted, self.served = healthy * pages, set()
        self.began, self.done = None, asyncio.Event()
        self.open = self.most_open = 0

    async def start(self):
        self.servers = [
            await asyncio.start_server(
                lambda reader, writer, n=n: self._serve(n, reader, writer),
                f"127.1.{n // 250}.{n % 250 + 1}",
            )
            for n in range(len(self.kinds))
        ]
        return ["http://{}:{}/".format(*it.sockets[0].getsockname()) for it in self.servers]

    async def _serve(self, number, reader, writer):
        with suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while True:
                path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
                self.began = self.began or time.monotonic()
                self.open += 1
                self.most_open = max(self.most_open, self.open)
                try:
                    if not await self._answer(number, path, reader, writer):
                        break
                finally:
                    self.open -= 1
        writer.transport.abort()

    async def _answer(self, number, path, reader, writer):
        kind, starts_well = self.kinds[number]
        fault = None if starts_well and path in ("/robots.txt", "/") else kind
        if fault == "hangs":
            await reader.read()
            return False
        if fault == "resets":
            linger = struct.pack("ii", 1, 0)
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            return False
        if fault == "slow":
            await asyncio.sleep(SLOW_SECONDS)
        is_page = path in self.paths
        body = html(f"Host {number} {path}", *self.paths).encode() if is_page else b""
        head = b"HTTP/1.1 %d -\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n"
        writer.write(head % (200 if is_page else 404, len(body)) + body)
        if is_page and kind == "healthy":
            self.served.add((number, path))
            if len(self.served) == self.wanted:
                self.done.set()
        return True


async def crawl(healthy, bad, pages):
    hosts = Hosts(healthy, bad, pages)
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.json")
        config.write_text(json.dumps({"start_urls": await hosts.start()}))
        worker = subprocess.Popen(
            [SCRAPIX, "crawl", "-f", config, "--silent"],
            env=environment(SCRAPIX_STATE_DIR=folder),
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            await asyncio.wait_for(hosts.done.wait(), 600)
            seconds, process = time.monotonic() - hosts.began, psutil.Process(worker.pid)
            print(
                f"{bad:4} bad hosts: {seconds:5.1f} s, {sum(process.cpu_times()[:2]):5.1f} s of "
                f"the worker's CPU, {process.memory_info().rss / 2**20:.0f} MB, "
                f"at most {hosts.most_open} requests open",
                flush=True,
            )
        finally:
            os.killpg(worker.pid, signal.SIGKILL)
            worker.wait()
            for server in hosts.servers:
                server.close()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--healthy", type=int, default=200)
    parser.add_argument("--bad", type=int, default=100)
    parser.add_argument("--pages", type=int, default=15, help="of each host")
    parser.add_argument("--runs", type=int, default=1)
    arguments = parser.parse_args()
    ratios = []
    for _ in range(arguments.runs):
        alone, mixed = (
            asyncio.run(crawl(arguments.healthy, bad, arguments.pages))
            for bad in (0, arguments.bad)
        )
        ratios.append(mixed / alone)
    print(f"x{statistics.median(ratios):.2f}; the goal is x{GOAL}")


if __name__ == "__main__":
    main()
