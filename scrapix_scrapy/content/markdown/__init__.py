"""HTML to markdown. The tree is simplified first, so that both converters agree."""

import re
from typing import Literal

from selectolax.lexbor import LexborNode

from scrapix_scrapy.config.features import Content
from scrapix_scrapy.content.head import read_head
from scrapix_scrapy.content.links import Addresses
from scrapix_scrapy.content.main_content import main_content
from scrapix_scrapy.content.markdown.fast import convert
from scrapix_scrapy.content.markdown.simplify import simplify
from scrapix_scrapy.content.normalise import normalise
from scrapix_scrapy.content.normalise.admonitions import quote_admonitions
from scrapix_scrapy.content.tree import HEADINGS, parse
from scrapix_scrapy.errors import ConfigError

__all__ = ["Converter", "markdown_of", "to_markdown"]

Converter = Literal["fast", "markdownify"] | type

_PLAIN_BLOCK_TAG = re.compile(
    r"<(/?)(?:address|aside|caption|center|dd|details|dialog|dir|dl|dt|fieldset|figcaption|figure"
    r"|footer|form|header|hgroup|legend|main|menu|nav|option|summary)(?=[ >])"
)


def to_markdown(html: str, url: str, converter: Converter = "fast") -> str:
    """All of a fragment or a page's body, with addresses resolved against `url`."""
    tree = parse(html)
    addresses = Addresses(read_head(tree, url).base)
    normalise(tree)
    root = main_content(tree, Content(only_main_content=False)).root
    quote_admonitions(root)
    return markdown_of(root, addresses, converter)


def markdown_of(root: LexborNode, addresses: Addresses, converter: Converter) -> str:
    """Convert normalised content. The tree is of no further use afterwards."""
    _unlink_headings(root, addresses)
    simplified = simplify(root, addresses)
    if converter == "fast":
        return convert(simplified)

    from scrapix_scrapy.content.markdown.converter import MarkdownConverter

    chosen = MarkdownConverter if converter == "markdownify" else converter
    if not isinstance(chosen, type) or not hasattr(chosen, "convert_soup"):
        raise ConfigError(
            f"the markdown converter must be 'fast', 'markdownify' or a subclass of "
            f"scrapix_scrapy.MarkdownConverter, not {converter!r}"
        )
    # Renamed in the parser's output, where every `<` opens a tag: moving nodes takes far longer.
    html = _PLAIN_BLOCK_TAG.sub(r"<\1div", simplified.html or "")
    return str(chosen().convert(html)).strip()


def _unlink_headings(root: LexborNode, addresses: Addresses) -> None:
    """Many generators make each heading a link to itself, or back to the table of contents."""
    for heading in root.css(HEADINGS):
        for link in (heading.parent, *heading.css("a[href]")):
            href = link.attrs.sget("href") if link and link.tag == "a" else ""
            is_fragment = "#" in href and not href.partition("#")[2].startswith(("/", "!"))
            if link and is_fragment and addresses.fetchable(href) == addresses.fetchable("#"):
                del link.attrs["href"]
