"""`scrapix serve`."""

import os
import secrets
from argparse import Namespace
from importlib.util import find_spec

from scrapix_scrapy.cli.terminal import tell
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.logs import log_warnings

_SERVER_MODULES = ("fastapi", "fastapi_offline", "python_multipart", "re2", "uvicorn", "websockets")


def serve(arguments: Namespace) -> None:
    if not all(map(find_spec, _SERVER_MODULES)):
        raise ConfigError("the server needs an extra: pip install '.[server]'")
    from scrapix_scrapy.api import server
    from scrapix_scrapy.api.settings import Settings

    search_keys = arguments.search_key and " ".join(arguments.search_key)
    options = {"HOST": arguments.host, "PORT": arguments.port, "SCRAPIX_SEARCH_KEYS": search_keys}
    settings = Settings.read({**os.environ, **{k: v for k, v in options.items() if v is not None}})
    assert isinstance(settings, Settings)
    made_key = None if settings.scrapix_api_key else secrets.token_urlsafe(24)

    def on_ready(url: str) -> None:
        tell(f"Scrapix is at {url}")
        if made_key:
            tell(f"Its key for this run is {made_key} (SCRAPIX_API_KEY sets one that lasts)")
            # A browser sends no fragment to a server. An operator's own key is kept out of logs.
            tell(f"Open the console: {url}/#key={made_key}")
        for key, (index, *_) in settings.scrapix_search_keys.items():
            attributes = f'src="{url}/search-box.js" data-index="{index}" data-key="{key}"'
            tell(f"A search box for {index}: <script {attributes} defer></script>")

    log_warnings("%(asctime)s %(levelname)s %(message)s")
    # The workers that it starts count, and /metrics serves their numbers.
    os.environ["SCRAPIX_METRICS"] = "1"
    server.serve(
        settings.model_copy(update={"scrapix_api_key": made_key} if made_key else {}), on_ready
    )
