"""PDF and office files. Their libraries are imported only when such a file is read."""

from dataclasses import dataclass, field

from scrapix_scrapy.content.files.types import PDF
from scrapix_scrapy.errors import PageRefusedError

MAX_TEXT_LENGTH = 10_000_000


@dataclass
class FileText:
    pages: list[str]
    """Markdown. A format that has no fixed pages gives one."""
    is_paged: bool = False
    scanned: list[int] = field(default_factory=list)
    """The pages, counted from 1, that show something and have almost no text."""
    title: str = ""
    name: str = ""
    """What the response calls the file, where it does."""
    meta: dict[str, str] = field(default_factory=dict)
    links: list[str] = field(default_factory=list)
    """As they are written."""


def convert(body: bytes, media_type: str, *, links: bool = False) -> FileText | None:
    """None for a ZIP file that is no document. Raises PageRefusedError for an unreadable one."""
    file: FileText | None
    if media_type == PDF:
        from scrapix_scrapy.content.files.pdf import convert_pdf

        file = convert_pdf(body, links=links)
    else:
        from scrapix_scrapy.content.files.office import convert_office

        file = convert_office(body, media_type)
    if file and sum(map(len, file.pages)) > MAX_TEXT_LENGTH:
        raise PageRefusedError(f"expands too far: over {MAX_TEXT_LENGTH:,} characters of text")
    return file


def name_pages(numbers: list[int]) -> str:
    more = f" and {len(numbers) - 10:,} more" if len(numbers) > 10 else ""
    return f"page{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:10]))}{more}"
