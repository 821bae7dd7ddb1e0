"""Every failure as `{error, code, details?}`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from scrapix_scrapy import errors
from scrapix_scrapy.scrape.scraper import FetchError, FetchTimeoutError
from scrapix_scrapy.stores.index import IndexRequestError

_CODES = {
    400: "bad_request",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    413: "payload_too_large",
    429: "rate_limited",
}
_BY_CLASS: list[tuple[type[Exception], int, str]] = [
    (errors.ConfigError, 400, "validation_error"),
    (errors.PageRefusedError, 400, "bad_request"),
    (errors.NotAuthorisedError, 400, "bad_request"),
    (IndexRequestError, 400, "bad_request"),
    (FetchTimeoutError, 500, "timeout"),
    (FetchError, 500, "fetch_error"),
    (errors.UnavailableError, 503, "queue_error"),
    (errors.ScrapixError, 500, "internal_error"),
]


class ApiError(HTTPException):
    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(status, message, {"Retry-After": "1"} if status == 429 else None)
        self.code = code


@contextmanager
def as_conflict() -> Iterator[None]:
    """For a change that the state of a job or an index may rule out."""
    try:
        yield
    except errors.ScrapixError as error:
        if type(error) is not errors.ScrapixError:
            raise
        raise ApiError(409, errors.printable(error)) from error


def reply_to(error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        code = getattr(error, "code", None) or _CODES.get(error.status_code, "internal_error")
        return JSONResponse({"error": error.detail, "code": code}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        details = _problems(error.errors(), error.body)
        body = {"error": "; ".join(details[:5]), "code": "validation_error", "details": details}
        return JSONResponse(body, 400)
    for kind, status, code in _BY_CLASS:
        if isinstance(error, kind):
            return JSONResponse({"error": errors.printable(error), "code": code}, status)
    return JSONResponse(
        {"error": "the server had an internal error: see its log", "code": "internal_error"}, 500
    )


def _problems(found: Sequence[Mapping[str, Any]], body: object) -> list[str]:
    """The values are left out: they may be secrets."""
    problems: dict[str, str] = {}
    for problem in found[:100]:
        if problem["type"] == "json_invalid":
            # Pydantic's own message has the place, and FastAPI gives an offset into the text.
            place = _place(body[: problem["loc"][1]]) if isinstance(body, str) else ""
            return [f"the body is not valid JSON: {problem['ctx']['error']}{place}"]
        # Pydantic names the branches of a union in its paths, with brackets or as classes.
        steps = [str(step) for step in problem["loc"] if "[" not in str(step)] or ["body"]
        path = ".".join(steps[1:] if steps[0] in ("body", "query") and steps[1:] else steps)
        problems.setdefault(path, problem["msg"].removeprefix("Value error, "))
    return [errors.printable(f"{path}: {message}") for path, message in problems.items()][:20]


def _place(text_before: str) -> str:
    lines = text_before.split("\n")
    return f", at line {len(lines)}, column {len(lines[-1]) + 1}"


def handle_errors(app: FastAPI) -> None:
    async def handle(_: Request, error: Exception) -> JSONResponse:
        return reply_to(error)

    for kind in (HTTPException, RequestValidationError, errors.ScrapixError, Exception):
        app.add_exception_handler(kind, handle)
