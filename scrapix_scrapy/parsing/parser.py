"""The work that runs in the pool's processes."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from w3lib.encoding import html_to_unicode

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.content.changes import TextChange
from scrapix_scrapy.content.files import FileText
from scrapix_scrapy.content.fingerprints import Fingerprint
from scrapix_scrapy.content.source import decode

if TYPE_CHECKING:
    from scrapix_scrapy.content.page import ParsedPage


@dataclass(frozen=True)
class Parser:
    config: CrawlConfig
    converter: type | None = None

    def warm_up(self) -> None:
        """Load every library that a page needs, once, before the parsers are forked."""
        self.read(b"<main><h1>Up</h1><p>" + b"warm " * 60, "", "text/html", "http://localhost/")

    def read(
        self, body: bytes, content_type: str, media_type: str, url: str, file_name: str = ""
    ) -> tuple["ParsedPage", Fingerprint]:
        """Decode, parse and fingerprint a page, in one call to the pool."""
        text = decode(body, content_type, file_name)
        return self.read_text(text, media_type, url)

    def read_text(
        self, text: str | FileText, media_type: str, url: str
    ) -> tuple["ParsedPage", Fingerprint]:
        from scrapix_scrapy.content.page import read_page

        page = read_page(text, url, self.config, media_type, self.converter)
        return replace(page, content=""), self.fingerprint(page.content, page.title, page.heading)

    def is_shell(self, body: bytes, content_type: str) -> bool:
        from scrapix_scrapy.content.shells import is_shell

        return is_shell(html_to_unicode(content_type, body)[1])

    def own_text_length(self, html: bytes) -> int:
        from scrapix_scrapy.content.shells import own_text_length

        return own_text_length(html.decode())

    def fingerprint(self, text: str, title: str, heading: str = "") -> Fingerprint:
        return Fingerprint.of(text, title, heading, self.config.features.dedup)

    def compare(self, old: str, new: str, url: str) -> TextChange:
        return TextChange.between(old, new, url)

    def convert(self, html: str, url: str) -> tuple[str, str]:
        """The markdown and the text of a fragment."""
        from selectolax.lexbor import LexborHTMLParser

        from scrapix_scrapy.content.markdown import to_markdown
        from scrapix_scrapy.content.text import text_of

        markdown = self.config.features.markdown
        converter = self.converter or (markdown.converter if markdown else "fast")
        tree = LexborHTMLParser(html)
        tree.strip_tags(["script", "style", "template"])
        return to_markdown(html, url, converter), text_of(tree.body) if tree.body else ""
