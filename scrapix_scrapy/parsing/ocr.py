"""Reading the scanned pages of a PDF file, with Tesseract or a vision model."""

import asyncio
import os
import subprocess
from hashlib import blake2b
from tempfile import NamedTemporaryFile

from scrapix_scrapy.ai import CallCancelledError, CallContext
from scrapix_scrapy.ai.cache import key_of
from scrapix_scrapy.ai.models import Models
from scrapix_scrapy.ai.questions import transcription
from scrapix_scrapy.config.features import Ocr
from scrapix_scrapy.content.files import FileText
from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.parsing.pool import ParserPool

_LONGEST_SIDE = {"tesseract": 4200, "vision": 2000}
_CONCURRENT_PAGES = 4
_TESSERACT_SECONDS = 50
"""Less than a parser's own time limit, so that the parser is still alive to kill Tesseract."""


class Scanner:
    def __init__(self, options: Ocr, backend: str, pool: ParserPool, models: Models) -> None:
        self._options, self._backend, self._pool, self._models = options, backend, pool, models

    async def fill_in(
        self, file: FileText, body: bytes, call_context: CallContext
    ) -> dict[int, str]:
        """Put the text of its scanned pages in the file. Returns why any of them failed.

        Those past `max_pages`, and those that failed, stay in `file.scanned`.
        """
        slots = asyncio.Semaphore(_CONCURRENT_PAGES)
        failures: dict[int, str] = {}

        async def fill(path: str, number: int) -> None:
            async with slots:
                if not call_context.is_wanted():
                    raise CallCancelledError
                try:
                    text = await self._read(path, number, call_context)
                except PageRefusedError as failure:
                    failures[number] = str(failure)
                else:
                    file.pages[number - 1] = text or file.pages[number - 1]
                    file.scanned.remove(number)

        # On disk, so that a large file is not sent to a parser once for each of its pages.
        with NamedTemporaryFile(prefix="scrapix-", suffix=".pdf") as copy:
            copy.write(body)
            copy.flush()
            work = [fill(copy.name, number) for number in file.scanned[: self._options.max_pages]]
            for error in filter(None, await asyncio.gather(*work, return_exceptions=True)):
                raise error
        return failures

    async def _read(self, path: str, number: int, call_context: CallContext) -> str:
        png = await self._pool.run(_render_page, path, number, _LONGEST_SIDE[self._backend])
        if self._backend == "vision":
            return str(await self._models.ask(transcription(self._options, png), call_context))
        languages, cache = "+".join(self._options.languages), self._models.cache
        key = key_of("tesseract", languages, blake2b(png).hexdigest())
        if (text := await cache.get(key)) is None:
            text = await self._pool.run(_tesseract, png, languages)
            await cache.put_many({key: text})
        return text.decode()


def _render_page(_: object, path: str, number: int, longest_side: int) -> bytes:
    from scrapix_scrapy.content.files.pdf import page_picture

    return page_picture(path, number, longest_side)


def _tesseract(_: object, png: bytes, languages: str) -> bytes:
    from scrapix_scrapy.content.files.markup import paragraphs

    done = subprocess.run(
        ["tesseract", "stdin", "stdout", "-l", languages],
        input=png,
        capture_output=True,
        timeout=_TESSERACT_SECONDS,
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},
    )
    if done.returncode:
        raise PageRefusedError(f"Tesseract failed: {done.stderr.decode(errors='replace')[-200:]}")
    return paragraphs(done.stdout.decode(errors="replace")).encode()
