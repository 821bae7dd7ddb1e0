"""A page's text, with what its response says about it."""

from urllib.parse import unquote

from w3lib.encoding import html_to_unicode

from scrapix_scrapy.content.documents import path_segments


class ServedText(str):
    """A plain `str` stands for one in UTF-8 that has no name but its URL's."""

    __slots__ = ("encoding", "file_name")
    encoding: str
    file_name: str


def decode(body: bytes, content_type: str | None, file_name: str = "") -> ServedText:
    encoding, decoded = html_to_unicode(content_type, body)
    text = ServedText(decoded)
    text.encoding, text.file_name = encoding, file_name
    return text


def encoding_of(text: str) -> str:
    return text.encoding if isinstance(text, ServedText) else "utf-8"


def name_in(url: str) -> str:
    return unquote("".join(path_segments(url)[-1:]))
