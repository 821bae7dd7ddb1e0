"""PDF and office files for `scrapix scrape` and `scrapix parse`, which need no switch for them."""

import asyncio
from contextlib import closing

from scrapix_scrapy.ai import CallContext
from scrapix_scrapy.cli.terminal import tell
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.features import Feature
from scrapix_scrapy.config.needs import ocr_backend, require_extra, require_ocr
from scrapix_scrapy.content.files import FileText, convert, name_pages
from scrapix_scrapy.errors import PageRefusedError, ScrapixError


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
    """Returns why any are left."""
    options, environment = config.features.ocr, Environment.read()
    if not (options and (backend := ocr_backend(options, environment))):
        return "--ocr reads such pages"
    require_ocr(options, environment)

    from scrapix_scrapy.ai.models import Models
    from scrapix_scrapy.parsing.ocr import Scanner
    from scrapix_scrapy.parsing.parser import Parser
    from scrapix_scrapy.parsing.pool import ParserPool

    models = Models.without_job(config.ai, environment)
    try:
        with closing(ParserPool(Parser(config), 0, 60, [])) as pool:
            failures = await Scanner(options, backend, pool, models).fill_in(
                file, body, CallContext()
            )
    finally:
        await models.close()
    return next(iter(failures.values()), "past features.ocr.max_pages")
