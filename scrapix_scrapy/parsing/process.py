"""Starting and stopping the fork server. Imports little, so that a command can start it early."""

import atexit
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

OBJECTS_BETWEEN_COLLECTIONS = 20_000
"""With Python's default of 700, garbage collection takes more than twice as long over a crawl."""
SPARE_SECONDS = 30.0

_BOOT = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]);"
    "from scrapix_scrapy.parsing.fork_server import main; main(int(sys.argv[2]))"
)


def parser_environment() -> dict[str, str]:
    return os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class ForkServer:
    def __init__(self) -> None:
        self.connection, child_socket = socket.socketpair()
        with child_socket:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _BOOT, json.dumps(sys.path), str(child_socket.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[child_socket.fileno()],
                env=parser_environment(),
                # Ctrl-C is for the crawler, which still needs its parsers to finish cleanly.
                start_new_session=True,
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def close(self) -> None:
        self.connection.close()
        if self.is_alive:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


class _Spare:
    """At most one fork server that no pool has, so that the next pool need not wait for imports."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: tuple[ForkServer, threading.Timer] | None = None
        atexit.register(self.close)

    def keep(self, server: ForkServer) -> None:
        timer = threading.Timer(SPARE_SECONDS, self.close)
        timer.daemon = True
        timer.start()
        if former := self._swap((server, timer)):
            former.close()

    def take(self) -> ForkServer:
        server = self._swap(None)
        if server and server.is_alive:
            return server
        if server:
            server.close()
        return ForkServer()

    def close(self) -> None:
        if server := self._swap(None):
            server.close()

    def _swap(self, new: tuple[ForkServer, threading.Timer] | None) -> ForkServer | None:
        with self._lock:
            old, self._kept = self._kept, new
        if old is None:
            return None
        server, timer = old
        timer.cancel()
        return server


spare_fork_server = _Spare()


@contextmanager
def prestarted_fork_server() -> Iterator[None]:
    """Start the next pool's fork server now, so that its imports run in parallel with ours."""
    spare_fork_server.keep(spare_fork_server.take())
    try:
        yield
    finally:
        spare_fork_server.close()
