"""Telling at once that a worker on this machine has died, without waiting out its lease."""

import os
import re
import shutil
import socket
import uuid
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock, Timeout

from scrapix_scrapy.errors import ScrapixError


class Presence:
    """A worker's name, and a file lock that the system frees when its process ends."""

    def __init__(self, state_dir: Path) -> None:
        host = re.sub(r"[^\w.-]", "-", socket.gethostname())
        self.name = f"{host}-{os.getpid()}-{uuid.uuid4().hex[:6]}"
        self._mark = _folder(state_dir) / self.name
        self._lock = FileLock(self._mark / "lock", thread_local=False)
        try:
            state_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._mark.mkdir(parents=True)
            self._lock.acquire()
        except OSError as error:
            raise ScrapixError(f"cannot use {state_dir}: {error.strerror}") from error

    def end(self) -> None:
        self._lock.release()


def dead_here(state_dir: Path, workers: Iterable[str]) -> list[str]:
    """Those of the workers that ran from this state directory and run no more."""
    dead = []
    for name in workers:
        mark = _folder(state_dir) / name
        if mark.is_dir():
            try:
                with FileLock(mark / "lock", blocking=False):
                    dead.append(name)
            except Timeout:
                continue
    return dead


def forget(state_dir: Path, worker: str) -> None:
    """Drop the mark of a worker that has left its job."""
    shutil.rmtree(_folder(state_dir) / worker, ignore_errors=True)


def _folder(state_dir: Path) -> Path:
    return state_dir / "workers"
