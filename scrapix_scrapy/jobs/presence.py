"""Detects a dead worker on this machine from its file lock, before its lease expires."""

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
    """A worker's name, and a file lock that the operating system releases when its process ends."""

    def __init__(self, state_dir: Path) -> None:
        host = re.sub(r"[^\w.-]", "-", socket.gethostname())
        self.name = f"{host}-{os.getpid()}-{uuid.uuid4().hex[:6]}"
        self._lock_dir = _folder(state_dir) / self.name
        self._lock = FileLock(self._lock_dir / "lock", thread_local=False)
        try:
            state_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._lock_dir.mkdir(parents=True)
            self._lock.acquire()
            self.home = _state_dir_id(state_dir)
            """The id of the state directory, the same on all machines that mount it."""
            _remove_stale(state_dir)
        except OSError as error:
            raise ScrapixError(f"cannot use {state_dir}: {error.strerror}") from error

    def end(self) -> None:
        self._lock.release()


def dead_here(state_dir: Path, workers: Iterable[str]) -> list[str]:
    """Those of the workers that ran from this state directory and have exited."""
    dead = []
    for name in workers:
        lock_dir = _folder(state_dir) / name
        if lock_dir.is_dir():
            try:
                with FileLock(lock_dir / "lock", blocking=False):
                    dead.append(name)
            except (Timeout, FileNotFoundError, FileExistsError):
                # It is alive, or its directory is being deleted while the lock makes it again.
                continue
    return dead


def alive_here(state_dir: Path, workers: Iterable[str]) -> set[str]:
    """Those of the workers that run from this state directory now."""
    local = {name for name in workers if (_folder(state_dir) / name).is_dir()}
    return local - set(dead_here(state_dir, local))


def forget(state_dir: Path, worker: str) -> None:
    """Delete the lock directory of a worker that has left its job."""
    shutil.rmtree(_folder(state_dir) / worker, ignore_errors=True)


def _remove_stale(state_dir: Path) -> None:
    """Delete old lock directories. Without one, a death is noticed only when the lease expires."""
    for lock_dir in _folder(state_dir).iterdir():
        with suppress(FileNotFoundError):
            is_old = time.time() - lock_dir.stat().st_mtime > _KEPT_SECONDS
            if is_old and dead_here(state_dir, [lock_dir.name]):
                forget(state_dir, lock_dir.name)


def _state_dir_id(state_dir: Path) -> str:
    path = state_dir / "home"
    with FileLock(state_dir / "home.lock"):
        if not path.exists():
            path.write_text(uuid.uuid4().hex)
        return path.read_text()


def _folder(state_dir: Path) -> Path:
    return state_dir / "workers"
