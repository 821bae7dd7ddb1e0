"""Parsing HTML, markdown, plain text or a converted file, once, into a `ParseResult`."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Literal

from selectolax.lexbor import LexborHTMLParser

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.content.breadcrumbs import read_top_level
from scrapix_scrapy.content.custom import read_custom
from scrapix_scrapy.content.files import FileText
from scrapix_scrapy.content.head import MAX_TITLE_LENGTH, read_head
from scrapix_scrapy.content.links import Addresses, read_hyperlinks, read_images, read_links
from scrapix_scrapy.content.main_content import main_content
from scrapix_scrapy.content.markdown import Converter, markdown_of
from scrapix_scrapy.content.markdown.syntax import escape
from scrapix_scrapy.content.markdown_links import is_llms_txt, markdown_links
from scrapix_scrapy.content.normalise import normalise
from scrapix_scrapy.content.normalise.admonitions import quote_admonitions
from scrapix_scrapy.content.prose import prose_factor
from scrapix_scrapy.content.result import ParseResult, Syntax
from scrapix_scrapy.content.schema import read_structured_data
from scrapix_scrapy.content.source import ServedText, encoding_of, name_in
from scrapix_scrapy.content.split.anchors import find_anchors
from scrapix_scrapy.content.split.sections import (
    html_parts,
    section_starts,
    sections_of,
    text_and_outline,
)
from scrapix_scrapy.content.template import Template
from scrapix_scrapy.content.text import HEADING_TAGS, text_of
from scrapix_scrapy.content.tree import HEADINGS, parse

Part = Literal[
    "all_links",
    "custom",
    "html",
    "images",
    "links",
    "markdown",
    "outline",
    "schema",
    "sections",
    "top_level",
]

_SYNTAXES: dict[str, Syntax] = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "text/markdown": "markdown",
    "text/x-markdown": "markdown",
}
_FRONT_MATTER_TITLE = re.compile(r"""^title:[ \t]*["']?(.*?)["']?$""", re.MULTILINE)


def read(
    text: str | FileText,
    url: str,
    config: CrawlConfig,
    media_type: str,
    parts: Collection[Part],
    converter: type | None = None,
    template: Template | None = None,
) -> ParseResult:
    if isinstance(text, FileText):
        from scrapix_scrapy.content.files.structure import read_file

        return _in_language(read_file(text, url), config)
    syntax = _SYNTAXES.get(media_type.partition(";")[0].strip().lower(), "plain")
    if syntax != "html":
        parsed = _read_text(text, url, syntax, parts)
        parsed.links = _text_links(parsed, url, config)
        return _in_language(parsed, config)
    options = config.features.markdown
    configured = options.converter if options else "fast"
    return _read_html(text, url, config, parts, converter or configured, template)


def _read_html(
    text: str,
    url: str,
    config: CrawlConfig,
    parts: Collection[Part],
    converter: Converter,
    template: Template | None,
) -> ParseResult:
    tree = parse(text)
    head = read_head(tree, url, encoding_of(text))
    addresses = Addresses(head.base, config.rewriter, encoding_of(text))
    parsed = _in_language(ParseResult("html", head=head), config)
    if "all_links" in parts:
        parsed.links = read_hyperlinks(tree, addresses, routes=config.keeps_routes)
    elif "links" in parts:
        parsed.links, parsed.lists = read_links(tree, addresses, routes=config.keeps_routes)
    if "schema" in parts:
        parsed.schema = read_structured_data(tree, addresses)
    if "custom" in parts and config.features.custom_selectors:
        parsed.custom = read_custom(tree, config.features.custom_selectors, addresses)
    if "top_level" in parts:
        parsed.top_level = read_top_level(tree, url, addresses, config)
    if "images" in parts:
        parsed.images = read_images(tree, addresses)
    anchors = find_anchors(tree) if "sections" in parts or "outline" in parts else {}

    normalise(tree)
    any_h1 = "" if parsed.head.title else _shown_title(tree)
    options = config.options_for(url).content
    root, parsed.match, parsed.kept_share = main_content(tree, options, template, url)
    quote_admonitions(root)

    starts = section_starts(root, anchors) if anchors or "sections" in parts else {}
    parsed.content, parsed.outline = text_and_outline(root, starts)
    if "outline" in parts:
        parsed.prose = prose_factor(root, len(parsed.content))
    first = next((node for node in root.css(HEADINGS) if text_of(node)), None)
    parsed.heading = text_of(first)[:MAX_TITLE_LENGTH] if first else ""
    own_h1 = parsed.heading if first and first.tag == "h1" else ""
    parsed.title = parsed.head.title or own_h1 or any_h1[:MAX_TITLE_LENGTH] or parsed.heading
    if "sections" in parts:
        parsed.sections = sections_of(html_parts(root, starts))
    if "html" in parts:
        parsed.html = root.html or ""
    if "markdown" in parts:
        # Markdown leaves out drawings and players, whose text may be all that the page has.
        parsed.markdown = markdown_of(root, addresses, converter) or escape(
            parsed.content, runs_on=False
        )
    return parsed


def _in_language(parsed: ParseResult, config: CrawlConfig) -> ParseResult:
    if config.language:
        parsed.head = replace(parsed.head, language=config.language)
    return parsed


def _text_links(parsed: ParseResult, url: str, config: CrawlConfig) -> list[str]:
    """An llms.txt that a page links to often lists a markdown copy of each page, so it is left."""
    if is_llms_txt(url):
        is_followed = any(map(is_llms_txt, config.start_urls))
    else:
        is_followed = parsed.syntax == "markdown"
    links = markdown_links(parsed.markdown) if is_followed else ()
    return list(dict.fromkeys(filter(None, map(Addresses(url).fetchable, links))))


def _shown_title(tree: LexborHTMLParser) -> str:
    """The first `h1`, or else an element that is named as a title and is above every heading."""
    if h1 := tree.css_first("h1"):
        return text_of(h1)
    first = tree.css_first(f"{HEADINGS}, .title, .page-title, [role=heading]")
    return text_of(first) if first and first.tag not in HEADING_TAGS else ""


def _read_text(text: str, url: str, syntax: Syntax, parts: Collection[Part]) -> ParseResult:
    file_name = (isinstance(text, ServedText) and text.file_name) or name_in(url)
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    text = text.encode(errors="replace").decode()
    parsed = ParseResult(syntax, title=file_name, content=" ".join(text.split()), markdown=text)
    if syntax == "plain":
        return replace(parsed, sections=sections_of(re.split(r"\n[ \t]*\n", text)))

    from scrapix_scrapy.content.split.outline import FRONT_MATTER, outline

    # The first heading is near the top, so a page that is not split need not be parsed whole.
    blocks = list(outline(text if "sections" in parts else text[:20_000]))
    parsed.sections = sections_of(block.heading or block.markdown for block in blocks)
    headings = (block.heading.text for block in blocks if block.heading)
    parsed.heading = next(headings, "")[:MAX_TITLE_LENGTH]
    front_matter = FRONT_MATTER.match(text)
    declared = _FRONT_MATTER_TITLE.search(front_matter[0]) if front_matter else None
    parsed.title = (declared and declared[1][:MAX_TITLE_LENGTH]) or parsed.heading or file_name
    return parsed
