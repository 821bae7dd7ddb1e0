"""What the benchmarks measure a whole process with."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

SCRAPIX = Path(sys.executable).with_name("scrapix")


def environment(**variables):
    """Ours, less any server that it names."""
    servers = ("REDIS", "MEILI", "CLICKHOUSE", "SCRAPIX", "SCRAPYD")
    return {k: v for k, v in os.environ.items() if not k.startswith(servers)} | variables


def seconds_to_run(command, **variables):
    # A process that syncs its files would otherwise wait for what the last one left unwritten.
    os.sync()
    began = time.perf_counter()
    subprocess.run(command, check=True, env=environment(**variables), stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def megabytes(processes):
    """Their proportional set size, in which pages that they share count once."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 2**20
