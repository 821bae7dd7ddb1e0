"""The console's files, which hold no data and so need no key, and its one private route."""

from importlib.resources import files
from pathlib import PurePath
from typing import Annotated

from fastapi import Body, Request, Response
from fastapi.responses import JSONResponse

from scrapix_scrapy.api.markdown_tree import markdown_tree
from scrapix_scrapy.api.routing import new_router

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


router = new_router("console")
for path in FILES:
    router.add_api_route(path, _send, methods=["GET", "HEAD"], include_in_schema=False)


@router.post("/console/markdown", include_in_schema=False)
def parse_markdown(
    markdown: Annotated[str, Body()],
    q: Annotated[str, Body()] = "",
    language: Annotated[str | None, Body()] = None,
) -> JSONResponse:
    return JSONResponse(markdown_tree(markdown, q, language))
