"""The routes that scrape a page, parse a file or list a site's URLs, with no job."""

import asyncio
import mimetypes
from typing import Any, TypeVar
from urllib.parse import quote

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from scrapy.http import Response
from starlette.datastructures import UploadFile

from scrapix_scrapy.api import models
from scrapix_scrapy.api.routing import new_router
from scrapix_scrapy.api.service import Served
from scrapix_scrapy.config.fields import HttpUrl
from scrapix_scrapy.config.scraping import MapRequest, Options, ScrapeRequest, ViewOptions
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.jobs import background
from scrapix_scrapy.scrape.mapping import map_site

router = new_router("pages")
M = TypeVar("M", bound=BaseModel)

_UPLOAD = {
    "type": "object",
    "required": ["file"],
    "properties": {
        "file": {"type": "string", "format": "binary"},
        "url": {"type": "string", "description": "The address that its links are relative to"},
        "options": {"type": "string", "description": "Options of /scrape, as JSON"},
    },
}
_PARSE_BODY = {
    "required": True,
    "content": {
        "application/json": {"schema": {"$ref": "#/components/schemas/ScrapeRequest"}},
        "multipart/form-data": {"schema": _UPLOAD},
    },
}


@router.post("/scrape", response_model=models.Page)
async def scrape(service: Served, asked: ScrapeRequest) -> dict[str, Any]:
    """Fetch one page now, whatever robots.txt says. A status other than 2xx gives success=false."""
    if asked.needs_browser:
        service.admission.check_browser()
    if asked.wants_ai or asked.ocr:
        await run_in_threadpool(service.admission.check_view, asked)
    return await service.scraper.scrape(asked)


class _UploadUrl(Options):
    url: HttpUrl


@router.post("/parse", response_model=models.Page, openapi_extra={"requestBody": _PARSE_BODY})
async def parse(service: Served, request: Request) -> dict[str, Any]:
    """Read a page, a PDF or an office file that is uploaded, or that a URL names."""
    if not request.headers["content-type"].startswith("multipart/form-data"):
        return await scrape(service, _validated(ScrapeRequest, await request.body()))
    async with request.form(max_files=1, max_fields=10) as form:
        file, given = form.get("file"), form.get("options") or "{}"
        if not isinstance(file, UploadFile) or not isinstance(given, str):
            raise ConfigError("file: send one file, with a file name, in the field `file`")
        name, body = file.filename or "", await file.read()
        url = _validated(
            _UploadUrl, {"url": form.get("url") or f"http://localhost/{quote(name)}"}
        ).url
    options = _validated(ViewOptions, given.encode(errors="replace"))
    if "screenshot" in options.formats:
        raise ConfigError("formats: only /scrape takes a screenshot")
    await run_in_threadpool(service.admission.check_view, options)
    response = Response(url, headers={"Content-Type": _type_of(name, file.content_type)}, body=body)
    return {"success": True, "url": url} | await service.scraper.parse(response, options)


def _validated(model: type[M], given: bytes | dict[str, Any]) -> M:
    try:
        if isinstance(given, bytes):
            return model.model_validate_json(given)
        return model.model_validate(given)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None


def _type_of(name: str, declared: str | None) -> str:
    """Clients give most uploads no type, or a vague one."""
    if name.lower().endswith((".md", ".markdown")):
        return "text/markdown"
    if declared and declared != "application/octet-stream":
        return declared
    return mimetypes.guess_type(name)[0] or "text/html"


@router.post("/map", response_model=models.SiteMap)
async def map_urls(service: Served, asked: MapRequest) -> dict[str, Any]:
    """List the URLs of a host, those of its sitemap first."""
    if asked.render_js:
        service.admission.check_browser()
    await run_in_threadpool(service.admission.check_urls, "url", [asked.url])
    async with service.map_turns:
        return await asyncio.wrap_future(background.submit(map_site(asked, service.settings)))
