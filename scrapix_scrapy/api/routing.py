"""What all routes share."""

from collections.abc import Callable, Coroutine
from typing import Any

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from scrapix_scrapy.api.models import Error

_ERRORS = {
    400: "The request is wrong, or names an address that is not public",
    401: "The key is missing or wrong",
    404: "There is no such job, config, index or page",
    409: "The job's status does not allow it, or the name is in use",
    413: "The body is too large",
    429: "Too many requests, or too many unfinished jobs",
    500: "The site could not be fetched, or the server had an internal error",
    503: "A service that the server needs is unavailable: try again",
}


class _JsonRequest(Request):
    async def json(self) -> Any:
        # Unlike Python's parser, this refuses NaN, lone surrogates and endless nesting.
        return orjson.loads((await self.body()).removeprefix(b"\xef\xbb\xbf"))


class _Route(APIRoute):
    def __init__(self, *args: Any, **options: Any) -> None:
        options["response_model_exclude_unset"] = True
        super().__init__(*args, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_json(request: Request) -> Response:
            """`curl -d` labels its body as a form."""
            scope = request.scope
            if not request.headers.get("content-type", "").startswith("multipart/form-data"):
                others = [pair for pair in scope["headers"] if pair[0] != b"content-type"]
                scope["headers"] = [*others, (b"content-type", b"application/json")]
            return await handle(_JsonRequest(scope, request.receive))

        return handle_as_json


def new_router(tag: str) -> APIRouter:
    return APIRouter(
        tags=[tag],
        route_class=_Route,
        responses={code: {"model": Error, "description": text} for code, text in _ERRORS.items()},
        generate_unique_id_function=lambda route: route.name,
    )
