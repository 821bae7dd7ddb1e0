"""Telling at once that a worker on this machine has died, without waiting out its lease."""

import os
import re
import shutil
import socket
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from scrapix_scrapy.errors import ScrapixError

_KEPT_SECONDS = 24 * 3600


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
            self.home = _home(state_dir)
            """Names the state directory, alike on all machines that mount it."""
            _sweep(state_dir)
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
            except (Timeout, FileNotFoundError):
                # It lives, or another worker is taking it in hand this moment.
                continue
    return dead


def alive_here(state_dir: Path, workers: Iterable[str]) -> set[str]:
    """Those of the workers that run from this state directory now."""
    marked = {name for name in workers if (_folder(state_dir) / name).is_dir()}
    return marked - set(dead_here(state_dir, marked))


def forget(state_dir: Path, worker: str) -> None:
    """Drop the mark of a worker that has left its job."""
    shutil.rmtree(_folder(state_dir) / worker, ignore_errors=True)


def _sweep(state_dir: Path) -> None:
    """Drop old marks that no job has cleared. A worker whose mark goes too soon costs one lease."""
    for mark in _folder(state_dir).iterdir():
        with suppress(FileNotFoundError):
            is_old = time.time() - mark.stat().st_mtime > _KEPT_SECONDS
            if is_old and dead_here(state_dir, [mark.name]):
                forget(state_dir, mark.name)


def _home(state_dir: Path) -> str:
    path = state_dir / "home"
    with FileLock(state_dir / "home.lock"):
        if not path.exists():
            path.write_text(uuid.uuid4().hex)
        return path.read_text()


def _folder(state_dir: Path) -> Path:
    return state_dir / "workers"
