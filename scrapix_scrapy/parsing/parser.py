"""The work that runs in the pool's processes."""

import pickle
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from w3lib.encoding import html_to_unicode

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.content.changes import TextChange
from scrapix_scrapy.content.files import FileText
from scrapix_scrapy.content.fingerprints import Fingerprint
from scrapix_scrapy.content.source import decode
from scrapix_scrapy.content.template import Template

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
        self,
        body: bytes,
        content_type: str,
        media_type: str,
        url: str,
        file_name: str = "",
        template: Template | None = None,
    ) -> tuple["ParsedPage", Fingerprint]:
        """Decode, parse and fingerprint a page, in one call to the pool."""
        text = decode(body, content_type, file_name)
        return self.read_text(text, media_type, url, template)

    def read_text(
        self, text: str | FileText, media_type: str, url: str, template: Template | None = None
    ) -> tuple["ParsedPage", Fingerprint]:
        from scrapix_scrapy.content.page import read_page

        page = read_page(text, url, self.config, media_type, self.converter, template)
        return replace(page, content=""), self.fingerprint(page.content, page.title, page.heading)

    def outline(self, body: bytes, content_type: str, url: str) -> bytes:
        """Pickled, so that the crawler can keep it without loading numpy. Empty for no text."""
        from scrapix_scrapy.content.main_content.outline import outline_of

        html = decode(body, content_type)
        outline = outline_of(html, url, self.config.options_for(url).content)
        return pickle.dumps(outline) if outline else b""

    def learn_template(self, outlines: list[bytes]) -> Template:
        from scrapix_scrapy.content.main_content.learning import learn

        return learn(map(pickle.loads, outlines))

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
