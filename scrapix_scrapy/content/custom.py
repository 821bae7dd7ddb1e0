"""The fields that `features.custom_selectors` names."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

from scrapix_scrapy.config.features import CustomSelectors
from scrapix_scrapy.content.links import Addresses, image_url
from scrapix_scrapy.content.text import text_of


def read_custom(
    tree: LexborHTMLParser, options: CustomSelectors, addresses: Addresses
) -> dict[str, str]:
    """For each name, the value of the first match in the page that has one."""
    fields = {}
    for name, selectors in options.selectors.items():
        query = selectors if isinstance(selectors, str) else ", ".join(selectors)
        values = (_value(node, addresses) for node in (tree.css(query) if query else ()))
        if value := next(filter(None, values), None):
            fields[name] = value
    return fields


def _value(node: LexborNode, addresses: Addresses) -> str | None:
    match node.tag:
        case "meta":
            return node.attrs.sget("content").strip()
        case "input":
            return node.attrs.sget("value").strip()
        case "img":
            return image_url(node, addresses)
        case "link":
            return addresses.absolute(node.attrs.sget("href"))
        case "script" | "style" | "title" | "pre":
            return node.text().strip()
    return text_of(node) or node.attrs.sget("datetime") or node.attrs.sget("content")
