"""One response, parsed once. Documents and `scrape` formats are both made from this."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal
from urllib.parse import unquote

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.content.custom import read_custom
from scrapix_scrapy.content.documents import path_segments
from scrapix_scrapy.content.files import FileText
from scrapix_scrapy.content.head import MAX_TITLE_LENGTH, Head, read_head
from scrapix_scrapy.content.language import language_of
from scrapix_scrapy.content.links import Addresses, read_images, read_links
from scrapix_scrapy.content.main_content import main_content
from scrapix_scrapy.content.markdown import Converter, markdown_of
from scrapix_scrapy.content.markdown.syntax import escape
from scrapix_scrapy.content.normalise import normalise
from scrapix_scrapy.content.normalise.admonitions import quote_admonitions
from scrapix_scrapy.content.schema import StructuredData, read_structured_data
from scrapix_scrapy.content.split.anchors import find_anchors
from scrapix_scrapy.content.split.sections import Section, html_parts, sections_of
from scrapix_scrapy.content.text import text_of
from scrapix_scrapy.content.tree import HEADINGS, parse

if TYPE_CHECKING:
    from scrapix_scrapy.content.split.outline import Block

Part = Literal["all_links", "custom", "html", "images", "links", "markdown", "schema", "sections"]
Syntax = Literal["html", "markdown", "plain"]

_SYNTAXES: dict[str, Syntax] = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "text/markdown": "markdown",
    "text/x-markdown": "markdown",
}
_FRONT_MATTER_TITLE = re.compile(r"""^title:[ \t]*["']?(.*?)["']?$""", re.MULTILINE)


@dataclass
class Reading:
    """A part that was not asked for is left empty."""

    syntax: Syntax
    head: Head = field(default_factory=Head)
    title: str = ""
    heading: str = ""
    content: str = ""
    links: list[str] = field(default_factory=list)
    custom: dict[str, str] = field(default_factory=dict)
    html: str = ""
    images: list[str] = field(default_factory=list)
    markdown: str = ""
    schema: StructuredData = field(default_factory=lambda: StructuredData([], []))
    sections: list[Section] = field(default_factory=list)
    blocks: "list[Block]" = field(default_factory=list)
    """A file's markdown, already divided, and with page numbers."""

    @property
    def language(self) -> str | None:
        return language_of(self.head.language, self.content)


def read(
    text: str | FileText,
    url: str,
    config: CrawlConfig,
    media_type: str,
    parts: Collection[Part],
    converter: type | None = None,
) -> Reading:
    if isinstance(text, FileText):
        from scrapix_scrapy.content.files.reading import read_file

        return read_file(text, url)
    syntax = _SYNTAXES.get(media_type.partition(";")[0].strip().lower(), "plain")
    if syntax != "html":
        return _read_text(text, url, syntax, parts)
    options = config.features.markdown
    configured = options.converter if options else "fast"
    return _read_html(text, url, config, parts, converter or configured)


def _read_html(
    text: str, url: str, config: CrawlConfig, parts: Collection[Part], converter: Converter
) -> Reading:
    tree = parse(text)
    head = read_head(tree, url)
    addresses = Addresses(head.base, config.rewriter)
    reading = Reading("html", head=head)
    if "links" in parts or "all_links" in parts:
        reading.links = read_links(
            tree, addresses, nofollow="all_links" in parts, routes=config.keeps_routes
        )
    if "schema" in parts:
        reading.schema = read_structured_data(tree, addresses)
    if "custom" in parts and config.features.custom_selectors:
        reading.custom = read_custom(tree, config.features.custom_selectors, addresses)
    if "images" in parts:
        reading.images = read_images(tree, addresses)
    anchors = find_anchors(tree) if "sections" in parts else {}
    first_h1 = None if reading.head.title else tree.css_first("h1")
    any_h1 = text_of(first_h1) if first_h1 else ""

    normalise(tree)
    root = main_content(tree, config.content)
    quote_admonitions(root)

    reading.content = text_of(root)
    first = next((node for node in root.css(HEADINGS) if text_of(node)), None)
    reading.heading = text_of(first)[:MAX_TITLE_LENGTH] if first else ""
    own_h1 = reading.heading if first and first.tag == "h1" else ""
    reading.title = reading.head.title or own_h1 or any_h1[:MAX_TITLE_LENGTH] or reading.heading
    if "sections" in parts:
        reading.sections = sections_of(html_parts(root, anchors))
    if "html" in parts:
        reading.html = root.html or ""
    if "markdown" in parts:
        # Markdown leaves out drawings and players, whose text may be all that the page has.
        reading.markdown = markdown_of(root, addresses, converter) or escape(
            reading.content, runs_on=False
        )
    return reading


def _read_text(text: str, url: str, syntax: Syntax, parts: Collection[Part]) -> Reading:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    text = text.encode(errors="replace").decode()
    file_name = unquote("".join(path_segments(url)[-1:]))
    reading = Reading(syntax, title=file_name, content=" ".join(text.split()), markdown=text)
    if syntax == "plain":
        return replace(reading, sections=sections_of(re.split(r"\n[ \t]*\n", text)))

    from scrapix_scrapy.content.split.outline import FRONT_MATTER, outline

    # The first heading is near the top, so a page that is not split need not be parsed whole.
    blocks = list(outline(text if "sections" in parts else text[:20_000]))
    reading.sections = sections_of(block.heading or block.markdown for block in blocks)
    headings = (block.heading.text for block in blocks if block.heading)
    reading.heading = next(headings, "")[:MAX_TITLE_LENGTH]
    front_matter = FRONT_MATTER.match(text)
    declared = _FRONT_MATTER_TITLE.search(front_matter[0]) if front_matter else None
    reading.title = (declared and declared[1][:MAX_TITLE_LENGTH]) or reading.heading or file_name
    return reading
