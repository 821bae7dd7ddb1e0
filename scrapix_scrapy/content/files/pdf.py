"""PDF files, through pdf-inspector, and through PDFium for the pages that it skips."""

import re
import zlib
from contextlib import closing, suppress
from io import BytesIO

import pdf_inspector
import pypdfium2

from scrapix_scrapy.content.files import FileText
from scrapix_scrapy.content.files.markup import paragraphs
from scrapix_scrapy.content.head import MAX_META_LENGTH, MAX_TITLE_LENGTH
from scrapix_scrapy.errors import PageRefusedError

MAX_INFLATED_BYTES = 256 * 2**20

_MAX_DPI = 300
_STEP = 4096
_MAX_SCANNED_TEXT_LENGTH = 100
"""A scanned page may carry this much real text: a page number, or the scanner's name."""
_DOT_LEADER = re.compile(r"(?:\. ?){8,}")
_PLACEHOLDER_TITLE = re.compile(
    r"untitled\W*\d*|microsoft \w+ - .*|powerpoint presentation|.*\.(docx?|dvi|indd|pdf|tex)", re.I
)


def convert_pdf(body: bytes, *, links: bool) -> FileText:
    # PDF readers repair a truncated file, and the result would look complete.
    _, end_mark, rest = body.rpartition(b"%%EOF")
    if not end_mark or re.search(rb"\d obj\b", rest):
        raise PageRefusedError("truncated or damaged: the PDF file stops before its end")
    _refuse_over_expanding(body)
    try:
        return _convert(body, links)
    except (ValueError, pypdfium2.PdfiumError) as error:
        if "encrypted" in str(error):
            raise PageRefusedError("encrypted: the file needs a password") from None
        raise PageRefusedError(f"truncated or damaged: {error}") from None


def _refuse_over_expanding(body: bytes) -> None:
    """The parsers inflate each stream whole, however large it turns out. Pictures they skip."""
    bytes_left, at = MAX_INFLATED_BYTES, 0
    for start in re.finditer(rb"(?<!end)stream\r?\n", body):
        header = body[max(0, start.start() - 1000) : start.start()].rpartition(b" obj")[2]
        if start.end() < at - _STEP or re.search(rb"/Subtype\s*/Image", header):
            continue
        inflater, at = zlib.decompressobj(), start.end()
        with suppress(zlib.error):
            while at < len(body) and bytes_left >= 0 and not inflater.eof:
                bytes_left -= len(inflater.decompress(body[at : at + _STEP]))
                at += _STEP
        if bytes_left < 0:
            limit = MAX_INFLATED_BYTES // 2**20
            raise PageRefusedError(f"expands too far: over {limit} MB once it is decompressed")


def _convert(body: bytes, links: bool) -> FileText:
    pages = pdf_inspector.extract_pages_markdown_bytes(body).pages
    file = FileText([page.markdown for page in pages], is_paged=True)
    with closing(pypdfium2.PdfDocument(body)) as document:
        info = {name: " ".join(text.split()) for name, text in document.get_metadata_dict().items()}
        for page in pages:
            if not page.markdown.strip():
                _read_with_pdfium(file, document, page.page, "garbled" in (page.ocr_reason or ""))
    if not _PLACEHOLDER_TITLE.fullmatch(title := info["Title"][:MAX_TITLE_LENGTH]):
        file.title = title
    names = {"author": "Author", "description": "Subject", "keywords": "Keywords"}
    file.meta = {ours: info[name][:MAX_META_LENGTH] for ours, name in names.items() if info[name]}
    if links:
        items = pdf_inspector.extract_text_with_positions_bytes(body)
        file.links = [item.text for item in items if item.item_type.startswith("link:")]
    return file


def _read_with_pdfium(
    file: FileText, document: pypdfium2.PdfDocument, at: int, is_garbled: bool
) -> None:
    """pdf-inspector gives nothing for a page that is mostly picture, even if it has text."""
    with closing(document[at]) as page:
        text, leaders = _DOT_LEADER.subn(" ", page.get_textpage().get_text_bounded())
        # It takes the dots of a table of contents for garbled text.
        is_garbled = is_garbled and not leaders
        file.pages[at] = "" if is_garbled else paragraphs(text)
        is_drawn = any(each.type != pypdfium2.raw.FPDF_PAGEOBJ_TEXT for each in page.get_objects())
    if is_garbled or (is_drawn and len(text.strip()) < _MAX_SCANNED_TEXT_LENGTH):
        file.scanned.append(at + 1)


def page_picture(path: str, number: int, longest_side: int) -> bytes:
    """A page, counted from 1, as a grey PNG of at most that many pixels a side."""
    with closing(pypdfium2.PdfDocument(path)) as document:
        page, png = document[number - 1], BytesIO()
        scale = min(_MAX_DPI / 72, longest_side / max(page.get_size()))
        picture = page.render(scale=scale, grayscale=True).to_pil()
        picture.save(png, "PNG", compress_level=1, dpi=(72 * scale, 72 * scale))
    return png.getvalue()
