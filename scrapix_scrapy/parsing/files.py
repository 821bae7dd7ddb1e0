"""Converting a PDF or office file in a parser process, under a memory limit."""

import resource
from contextlib import suppress

from scrapix_scrapy.content.files import FileText, convert

MAX_PARSER_BYTES = 4 * 2**30


def convert_file(_: object, body: bytes, media_type: str, links: bool) -> FileText | None:
    """For `ParserPool.run`. Returns None for a ZIP file that is not a document."""
    # A file that expands past every other check then exhausts this process, not the machine.
    with suppress(ValueError):  # A lower limit is already set.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_PARSER_BYTES, MAX_PARSER_BYTES))
    return convert(body, media_type, links=links)
