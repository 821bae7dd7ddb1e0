"""The console's files. They hold no data, so they need no key."""

import mimetypes
from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable

from fastapi import FastAPI, Request, Response

_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def serve_console(app: FastAPI) -> set[str]:
    """Serve console/NAME at /NAME, and index.html at / too. Returns the paths."""
    found = dict(_walk(files(__package__) / "console", ""))
    if "/index.html" in found:
        found["/"] = found["/index.html"]

    def send(request: Request) -> Response:
        file = found[request.scope["path"]]
        return Response(file.read_bytes(), 200, _HEADERS, mimetypes.guess_type(file.name)[0])

    for path in found:
        app.add_route(path, send, ["GET"], include_in_schema=False)
    return set(found)


def _walk(folder: Traversable, path: str) -> Iterator[tuple[str, Traversable]]:
    for each in folder.iterdir() if folder.is_dir() else ():
        if each.is_dir():
            yield from _walk(each, f"{path}/{each.name}")
        else:
            yield f"{path}/{each.name}", each
