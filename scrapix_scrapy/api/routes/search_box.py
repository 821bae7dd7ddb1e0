"""The script that gives a site a search dialog. It holds no data, and so needs no key."""

import json
from functools import cache
from importlib.resources import files

from fastapi import APIRouter, Response

PATH = "/search-box.js"
_HEADERS = {
    "Cache-Control": "public, max-age=3600",
    "X-Content-Type-Options": "nosniff",
    # For pages that check the script's integrity, or that are isolated from other origins.
    "Access-Control-Allow-Origin": "*",
    "Cross-Origin-Resource-Policy": "cross-origin",
}

router = APIRouter(include_in_schema=False)


@cache
def _script() -> str:
    """With its styles inside, so that a site needs one tag and one request."""
    folder = files("scrapix_scrapy.api") / "search_box"
    styles = json.dumps((folder / "search-box.css").read_text("utf-8"))
    return (folder / "search-box.js").read_text("utf-8").replace('"search-box.css"', styles)


@router.api_route(PATH, methods=["GET", "HEAD"])
def send() -> Response:
    return Response(_script(), headers=_HEADERS, media_type="text/javascript")
