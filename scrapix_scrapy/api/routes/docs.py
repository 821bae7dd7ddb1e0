"""Swagger UI at `/docs`, from this server alone: people type their API key into it."""

from importlib.resources import files

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html

_FILES = {
    "/docs/swagger-ui-bundle.js": "text/javascript",
    "/docs/swagger-ui.css": "text/css",
}
_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; frame-ancestors 'none'"
)
PATHS = {"/docs", *_FILES}

router = APIRouter(include_in_schema=False)


@router.api_route("/docs", methods=["GET", "HEAD"])
def page() -> Response:
    # Relative addresses, so that it works behind a proxy that adds a prefix.
    reply = get_swagger_ui_html(
        openapi_url="openapi.json",
        title="Scrapix API",
        swagger_js_url="docs/swagger-ui-bundle.js",
        swagger_css_url="docs/swagger-ui.css",
        swagger_favicon_url="console/icon.svg",
    )
    reply.headers["Content-Security-Policy"] = _POLICY
    return reply


def _send(request: Request) -> Response:
    path = request.scope["path"]
    file = files("fastapi_offline") / "static" / path.removeprefix("/docs/")
    headers = {"Cache-Control": "public, max-age=3600"}
    return Response(file.read_bytes(), headers=headers, media_type=_FILES[path])


for path in _FILES:
    router.add_api_route(path, _send, methods=["GET", "HEAD"])
