"""Reading PDF and office files, in the pool's processes."""

from typing import TYPE_CHECKING, NamedTuple

from scrapy.http import Response

from scrapix_scrapy.config.features import is_on
from scrapix_scrapy.config.needs import ocr_backend
from scrapix_scrapy.content.documents import applies
from scrapix_scrapy.content.files import FileText, name_pages
from scrapix_scrapy.content.files.types import feature_for
from scrapix_scrapy.content.fingerprints import Fingerprint
from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.parsing.files import convert_file
from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch import media
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.enrichment import Enrichment

if TYPE_CHECKING:
    from scrapix_scrapy.content.page import ParsedPage


class Parsed(NamedTuple):
    """A parsed page or file."""

    page: "ParsedPage"
    fingerprint: Fingerprint
    missing: tuple[str, ...] = ()
    """Scanned pages that were not read, with the cause."""
    is_repeatable: bool = True
    """False if the next crawl may be able to read them."""


class FileHandler:
    """Parses the PDF and office files that the config asks for, with OCR for scanned pages."""

    def __init__(self, context: JobContext, pool: ParserPool, enrichment: Enrichment) -> None:
        self._context, self._pool, self._enrichment = context, pool, enrichment
        self._features = context.config.features
        environment = context.environment
        self._file_limit = int(environment.document_max_size_mb * 2**20)
        self._page_limit = int(environment.max_body_size_mb * 2**20)
        self._limit_is_raised = (
            self._features.reads_files
            and context.settings.getint("DOWNLOAD_MAXSIZE") == self._file_limit
        )

    def takes(self, response: Response, media_type: str) -> bool:
        """Raises PageRefusedError for a body that is over the limit for its kind."""
        name = feature_for(media_type)
        if name and applies(getattr(self._features, name), response.url, self._context.config):
            if len(response.body) > self._file_limit:
                raise PageRefusedError("too large: over DOCUMENT_MAX_SIZE_MB")
            return True
        # Only its content tells a file from a page, so both were fetched up to the higher limit.
        if self._limit_is_raised and len(response.body) > self._page_limit:
            raise PageRefusedError("too large: over MAX_BODY_SIZE_MB")
        return False

    async def parse(self, page: PageContext, response: Response, media_type: str) -> Parsed | None:
        pdf = self._features.pdf
        links = bool(pdf and is_on(pdf) and pdf.extract_links)
        file = await self._pool.run(convert_file, response.body, media_type, links)
        if file is None:
            return None
        file.name = media.file_name(response)
        cause, is_repeatable = "", True
        if file.scanned:
            cause, is_repeatable = await self._read_scans(page, file, response.body)
        missing = (f"{name_pages(file.scanned)} ({cause})",) if file.scanned else ()
        parsed, fingerprint = await self._pool.run(Parser.read_text, file, media_type, response.url)
        return Parsed(parsed, fingerprint, missing, is_repeatable)

    async def _read_scans(self, page: PageContext, file: FileText, body: bytes) -> tuple[str, bool]:
        """Returns why any are left, and whether the next crawl would leave the same."""
        from scrapix_scrapy.parsing.ocr import Scanner

        options = self._features.ocr
        if not (options and (backend := ocr_backend(options, self._context.environment))):
            # A change of OCR_BACKEND is no change of config, so nothing else would notice it.
            return "scanned, and OCR is off", not options or options.mode == "off"
        scanner = Scanner(options, backend, self._pool, self._enrichment.models)
        with self._enrichment.call_context(page) as call_context:
            failures = await scanner.fill_in(file, body, call_context)
        if not failures:
            return "scanned, and past features.ocr.max_pages", True
        cause = f"OCR failed: {failures[min(failures)]}"
        # The index may have those pages from before, and must not lose them to a transient fault.
        had_them = page.previous.documents and "(OCR failed" not in page.previous.reason
        if had_them or not any(file.pages):
            raise PageRefusedError(f"{name_pages(sorted(failures))}: {cause}")
        return cause, False
