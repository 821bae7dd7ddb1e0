"""Which pages of other origins may call the API."""

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from scrapix_scrapy.api.search_keys import SEARCH_PATH
from scrapix_scrapy.api.settings import Settings, listed


class CorsMiddleware:
    """Any page may search once there is a search key. Only CORS_ORIGINS may call the rest."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._for_rest = self._for_search = app
        if origins := listed(settings.cors_origins):
            self._for_rest = self._for_search = CORSMiddleware(app, origins, ["*"], ["*"])
        if settings.scrapix_search_keys:
            self._for_search = CORSMiddleware(app, ["*"], ["POST"], ["*"], max_age=7200)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._for_search if scope.get("path") == SEARCH_PATH else self._for_rest
        await app(scope, receive, send)
