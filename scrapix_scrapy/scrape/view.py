"""Building the formats that an API caller asks for from one response, in the parser pool."""

import asyncio
from dataclasses import replace
from typing import Any

from scrapy.http import Response

from scrapix_scrapy.ai import CallContext, CallFailedError
from scrapix_scrapy.config import scraping
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.features import AiExtraction, AiSummary, Ocr
from scrapix_scrapy.config.needs import ocr_backend, require_extra
from scrapix_scrapy.config.services import Ai
from scrapix_scrapy.content.files import FileText, name_pages
from scrapix_scrapy.content.files.types import feature_for
from scrapix_scrapy.content.source import decode
from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.parsing.files import convert_file
from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.scrape.body import check_size, is_readable, read_scanned_pages
from scrapix_scrapy.worker.fetch import media

View = dict[str, Any]


async def view_response(
    pool: ParserPool, response: Response, options: scraping.ViewOptions, environment: Environment
) -> View:
    media_type, content_type = media.media_type(response), media.header(response, "Content-Type")
    check_size(response.body, media_type, environment)
    source: bytes | FileText | None = None
    if feature_for(media_type):
        require_extra("documents", media_type)
        source = await pool.run(convert_file, response.body, media_type, True)
    elif is_readable(media_type):
        source = response.body
    if source is None:
        raise PageRefusedError(f"not a page: {media_type}")
    warnings = []
    if isinstance(source, FileText) and source.scanned:
        cause = await _read_scans(pool, source, response.body, options, environment)
        warnings += [f"without {name_pages(source.scanned)} ({cause})"] if source.scanned else []
    name, url = media.file_name(response), response.url
    view, text = await pool.run(_view, source, content_type, media_type, url, name, options)
    if options.wants_ai and options.ai:
        view["ai"], failures = await _ask(options.ai, text, environment)
        warnings += failures
    return view | ({"warning": "; ".join(warnings)} if warnings else {})


def _view(
    parser: Parser,
    source: bytes | FileText,
    content_type: str,
    media_type: str,
    url: str,
    file_name: str,
    options: scraping.ViewOptions,
) -> tuple[View, str]:
    """Runs in a parser process. Returns the formats, and the text for any AI request."""
    from scrapix_scrapy.content.formats import view_page
    from scrapix_scrapy.content.rules import extract_values

    config = parser.config.model_copy(update={"content": options.content})
    formats: list[str] = [name for name in options.formats if name != "screenshot"]
    formats += ["links"] * options.include_links + ["markdown"] * options.wants_ai
    text: str | FileText = (
        decode(source, content_type, file_name)
        if isinstance(source, bytes)
        else replace(source, name=file_name)
    )
    view = view_page(text, url, config, dict.fromkeys(formats), media_type)
    if options.extract:
        if not isinstance(text, str):
            raise PageRefusedError(f"`extract` needs HTML, and this is {media_type}")
        view["extract"] = extract_values(text, options.extract)
    for_model = view["markdown"] if options.wants_ai else ""
    if "markdown" not in options.formats:
        view.pop("markdown", None)
    return view, for_model


async def _read_scans(
    pool: ParserPool,
    file: FileText,
    body: bytes,
    options: scraping.ViewOptions,
    environment: Environment,
) -> str:
    """Run OCR if it is on. Returns the reason to give for any scanned page that is left."""
    ocr = Ocr()
    if not (options.ocr and (backend := ocr_backend(ocr, environment))):
        return "scanned, and OCR is off"
    failure = await read_scanned_pages(
        file, body, pool, ocr=ocr, backend=backend, ai=Ai(), environment=environment
    )
    return failure or f"past {ocr.max_pages} scanned pages"


async def _ask(
    wanted: scraping.AiRequest, text: str, environment: Environment
) -> tuple[View, list[str]]:
    """The AI answers, and a warning for each that failed. A failure does not fail the page."""
    from scrapix_scrapy.ai import questions
    from scrapix_scrapy.ai.models import Models

    asked = {"summary": questions.summary(AiSummary(), text)} if wanted.summary else {}
    if extract := wanted.extract:
        options = {"prompt": extract.prompt, "schema": extract.json_schema}
        asked["extract"] = questions.extraction(AiExtraction.model_validate(options), text)
    models = Models.without_job(Ai(), environment)
    try:
        calls = (models.ask(question, CallContext()) for question in asked.values())
        replies = await asyncio.gather(*calls, return_exceptions=True)
    finally:
        await models.close()
    answers, failures = {}, []
    for name, reply in zip(asked, replies, strict=True):
        if isinstance(reply, CallFailedError):
            failures.append(f"without ai.{name} ({reply})")
        elif isinstance(reply, BaseException):
            raise reply
        else:
            answers[name] = reply
    return answers, failures
