"""Word, Excel, PowerPoint, OpenDocument, RTF, EPUB and CSV, through anydoc."""

import re
from io import BytesIO
from zipfile import is_zipfile

import anydoc

from scrapix_scrapy.content.files import FileText
from scrapix_scrapy.content.files.types import CSV, RTF, ZIP
from scrapix_scrapy.content.markdown.syntax import escape_block_start
from scrapix_scrapy.errors import PageRefusedError

_ENCRYPTED = "encrypted: the file needs a password"
_ENCRYPTED_PACKAGE = "EncryptedPackage".encode("utf-16-le")
"""The stream in which Office wraps a file with a password. anydoc knows no such format."""
_EXCEL_SEPARATOR_LINE = re.compile(rb'\A(\xef\xbb\xbf)?"?sep=."?\r?\n')
_NUMBER_BUT_NO_YEAR = re.compile(r"\| (?!(?:19|20)\d\d )[-+]?[\d.,]+ \|")
# An empty header, then a few rows with at most their first cell filled, then a row that is full.
_TITLED_TABLE = re.compile(
    r"^\|(?:  \|){2,}+\n(?P<rule>\|[ :|-]++\n)"
    r"(?P<titles>(?:\| (?:[^|\\\n]|\\.)*+\|(?:  \|)++\n){1,10})"
    r"(?P<header>\|(?: (?! \|)(?:[^|\\\n]|\\.)++\|)++\n)(?=\|)",
    re.MULTILINE,
)


def convert_office(body: bytes, media_type: str) -> FileText | None:
    if media_type == CSV:
        body = _EXCEL_SEPARATOR_LINE.sub(rb"\1", body)
    elif media_type == RTF and _has_open_group(body):
        raise PageRefusedError("truncated: the RTF file stops before its end")
    try:
        markdown = anydoc.to_markdown_bytes(body, "csv" if media_type == CSV else None)
        return FileText([_TITLED_TABLE.sub(_with_real_header, markdown)])
    except anydoc.EncryptedError:
        raise PageRefusedError(_ENCRYPTED) from None
    except anydoc.ResourceLimitError as error:
        raise PageRefusedError(f"expands too far: {error}") from None
    except anydoc.UnsupportedError:
        if _ENCRYPTED_PACKAGE in body:
            raise PageRefusedError(_ENCRYPTED) from None
        if media_type == ZIP and is_zipfile(BytesIO(body)):
            return None
        raise PageRefusedError("truncated or damaged: not a whole office file") from None
    except anydoc.ConvertError as error:
        raise PageRefusedError(f"truncated or damaged: {error}") from None


def _with_real_header(table: re.Match[str]) -> str:
    """A sheet's title rows become paragraphs above its table, unless it has no header."""
    if _NUMBER_BUT_NO_YEAR.search(table["header"]):
        return table[0]
    titles = (row[1:].rstrip(" |").strip() for row in table["titles"].split("\n"))
    above = "".join(f"{escape_block_start(title)}\n\n" for title in titles if title)
    return above + table["header"] + table["rule"]


def _has_open_group(rtf: bytes) -> bool:
    """anydoc reads as much as there is, so a truncated file would look complete."""
    if re.search(rb"\\bin\d", rtf):
        return not rtf.rstrip(b"\0 \r\n").endswith(b"}")
    unescaped = re.sub(rb"\\[\\{}]", b"", rtf)
    return unescaped.count(b"{") > unescaped.count(b"}")
