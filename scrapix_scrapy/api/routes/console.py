"""The console's files. They hold no data, and so need no key."""

from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, Request, Response

# The system's own table may call a script `text/plain`, which a browser will not run.
_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With no trusted type to be had, the browser refuses to parse any string as markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}

FILES = {
    "/" if file.name == "index.html" else f"/console/{file.name}": file
    for file in (files("scrapix_scrapy.api") / "console").iterdir()
    if PurePath(file.name).suffix in _TYPES
}


def _send(request: Request) -> Response:
    file = FILES[request.scope["path"]]
    media_type = _TYPES[PurePath(file.name).suffix]
    return Response(file.read_bytes(), headers=_HEADERS, media_type=media_type)


router = APIRouter(include_in_schema=False)
for path in FILES:
    router.add_api_route(path, _send, methods=["GET", "HEAD"])
