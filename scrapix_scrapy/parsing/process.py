"""Starting and stopping the fork server. Imports little, so that a command can start it early."""

import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

OBJECTS_BETWEEN_COLLECTIONS = 20_000
"""With Python's default of 700, garbage collection takes more than twice as long over a crawl."""

_BOOT = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]);"
    "from scrapix_scrapy.parsing.fork_server import main; main(int(sys.argv[2]))"
)


class ForkServer:
    def __init__(self) -> None:
        self.connection, child_socket = socket.socketpair()
        with child_socket:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _BOOT, json.dumps(sys.path), str(child_socket.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[child_socket.fileno()],
                env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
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


_prestarted: list[ForkServer] = []


@contextmanager
def prestarted_fork_server() -> Iterator[None]:
    """Start the next pool's fork server now, so that its imports run in parallel with ours."""
    _prestarted.append(ForkServer())
    try:
        yield
    finally:
        while _prestarted:
            _prestarted.pop().close()


def take_fork_server() -> ForkServer:
    return _prestarted.pop() if _prestarted else ForkServer()
