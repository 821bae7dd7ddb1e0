"""`scrapix mcp`."""

import re
import signal
from argparse import Namespace
from contextlib import closing
from functools import partial
from importlib.util import find_spec

from scrapix_scrapy.client import Client
from scrapix_scrapy.errors import ConfigError

_SERVER_MODULES = ("fastapi", "python_multipart", "re2", "uvicorn", "websockets")


def mcp(arguments: Namespace) -> None:
    if not all(map(find_spec, ("mcp", *(() if arguments.api_url else _SERVER_MODULES)))):
        raise ConfigError("`scrapix mcp` needs an extra: pip install '.[mcp]'")
    from scrapix_scrapy.mcp.permissions import Writable
    from scrapix_scrapy.mcp.private_api import PrivateApi
    from scrapix_scrapy.mcp.server import serve

    writable = Writable(() if arguments.read_only else _patterns(arguments.writable or ["*"]))
    # The SDK reads its input in a thread, which a KeyboardInterrupt would wait for.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if arguments.api_url:
        connect = partial(Client, arguments.api_url, arguments.api_key, retries=3)
        # A wrong URL stops the command, not each call.
        connect().close()
        serve(connect, writable)
    else:
        with closing(PrivateApi()) as api:
            serve(api.client, writable)


def _patterns(given: list[str]) -> list[str]:
    patterns = [pattern.strip() for pattern in ",".join(given).split(",")]
    for pattern in patterns:
        if not re.fullmatch(r"[A-Za-z0-9_*-]+", pattern):
            raise ConfigError(f"--writable: {pattern!r} is not an index uid, or one with * in it")
    return patterns
