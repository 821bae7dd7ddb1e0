"""Find the part of a page that is its own content."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

from scrapix_scrapy.config.features import Content

__all__ = ["main_content"]


def main_content(tree: LexborHTMLParser, options: Content) -> LexborNode:
    """The root of the page's main content, pruned in place."""
    body = tree.body or tree.root
    assert body is not None
    for selector in ["script, style, template, noscript", *options.exclude_selectors]:
        for node in reversed(body.css(selector)):
            node.decompose()
    if options.selector and (chosen := tree.css_first(options.selector)):
        return chosen
    if not options.only_main_content:
        return body
    root = body.css_first("[role=main], main") or body
    for node in reversed(root.css("nav, a.headerlink")):
        node.decompose()
    return root
