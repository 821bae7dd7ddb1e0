"""Checks and OCR for one body, fetched or uploaded. `scrapix parse` uses it without Scrapy."""

from typing import TYPE_CHECKING

from scrapix_scrapy.ai import CallContext
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.features import Ocr
from scrapix_scrapy.config.services import Ai
from scrapix_scrapy.content.files import FileText
from scrapix_scrapy.content.files.types import feature_for
from scrapix_scrapy.errors import PageRefusedError

if TYPE_CHECKING:
    from scrapix_scrapy.parsing.pool import ParserPool

_TEXT_TYPES = ("text/html", "application/xhtml+xml", "text/plain", "text/markdown")


def is_readable(media_type: str) -> bool:
    return media_type in _TEXT_TYPES or bool(feature_for(media_type))


def check_size(body: bytes, media_type: str, environment: Environment) -> None:
    """Raise PageRefusedError if the body is over the limit for its type."""
    limit = "document_max_size_mb" if feature_for(media_type) else "max_body_size_mb"
    if len(body) > getattr(environment, limit) * 2**20:
        raise PageRefusedError(f"too large: over {limit.upper()}")


async def read_scanned_pages(
    file: FileText,
    body: bytes,
    pool: "ParserPool",
    *,
    ocr: Ocr,
    backend: str,
    ai: Ai,
    environment: Environment,
) -> str | None:
    """Put the text of a PDF's scanned pages in `file`. Returns the first failure, if any."""
    from scrapix_scrapy.ai.models import Models
    from scrapix_scrapy.parsing.ocr import Scanner

    models = Models.without_job(ai, environment)
    try:
        failures = await Scanner(ocr, backend, pool, models).fill_in(file, body, CallContext())
    finally:
        await models.close()
    return next(iter(failures.values()), None)
