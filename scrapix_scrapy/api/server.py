"""Running the application."""

import signal
import socket
from collections.abc import Callable
from contextlib import closing
from types import FrameType

import uvicorn

from scrapix_scrapy.api.app import create_app
from scrapix_scrapy.api.service import Service
from scrapix_scrapy.api.settings import Settings
from scrapix_scrapy.errors import ScrapixError

_MAX_SOCKET_MESSAGE_BYTES = 64 * 1024
_GRACE_SECONDS = 10


def serve(settings: Settings, on_ready: Callable[[str], None]) -> None:
    """Until a signal comes. `on_ready` gets the server's URL."""
    with _listen(settings) as listener, closing(Service(settings)) as service:

        class Server(uvicorn.Server):
            def handle_exit(self, sig: int, frame: FrameType | None) -> None:
                service.is_stopping = True
                super().handle_exit(sig, frame)

        config = uvicorn.Config(
            create_app(service),
            log_config=None,
            # A query may hold the key.
            access_log=False,
            log_level="warning",
            server_header=False,
            ws_max_size=_MAX_SOCKET_MESSAGE_BYTES,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        server = Server(config)
        # uvicorn raises the signal again when it is done, and the workers have yet to be stopped.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        on_ready(f"http://{host}:{listener.getsockname()[1]}")
        server.run([listener])


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        place = f"{settings.host}:{settings.port}"
        raise ScrapixError(f"cannot listen on {place}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
