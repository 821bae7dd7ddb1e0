"""PDF and office files for `scrapix scrape` and `scrapix parse`, which always read them."""

import asyncio
from contextlib import closing

from scrapix_scrapy.cli.terminal import tell
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.features import Feature
from scrapix_scrapy.config.needs import ocr_backend, require_extra, require_ocr
from scrapix_scrapy.content.files import FileText, convert, name_pages
from scrapix_scrapy.errors import PageRefusedError, ScrapixError
from scrapix_scrapy.scrape.body import read_scanned_pages


def with_files_on(config: CrawlConfig) -> CrawlConfig:
    features = config.features.model_copy(update={"documents": Feature()})
    return config.model_copy(update={"features": features})


def file_text(name: str, body: bytes, media_type: str, config: CrawlConfig) -> FileText:
    require_extra("documents", name)
    try:
        file = convert(body, media_type, links=True)
    except PageRefusedError as refusal:
        raise ScrapixError(f"{name}: {refusal}") from None
    if file is None:
        raise ScrapixError(f"{name} is not a page: {media_type}")
    if file.scanned:
        cause = asyncio.run(_read_scans(file, body, config))
        if file.scanned:
            tell(f"warning: shown without {name_pages(file.scanned)} (scanned: {cause})")
    return file


async def _read_scans(file: FileText, body: bytes, config: CrawlConfig) -> str:
    """Run OCR if it is on. Returns the reason to give for any scanned page that is left."""
    ocr, environment = config.features.ocr, Environment.read()
    if not (ocr and (backend := ocr_backend(ocr, environment))):
        return "--ocr reads such pages"
    require_ocr(ocr, environment)
    from scrapix_scrapy.parsing.parser import Parser
    from scrapix_scrapy.parsing.pool import ParserPool

    with closing(ParserPool(Parser(config), 0, 60, [])) as pool:
        failure = await read_scanned_pages(
            file, body, pool, ocr=ocr, backend=backend, ai=config.ai, environment=environment
        )
    return failure or "past features.ocr.max_pages"
