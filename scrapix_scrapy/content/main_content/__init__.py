"""Find the part of a page that is its own content."""

from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from scrapix_scrapy.config.features import Content
from scrapix_scrapy.content.main_content.clutter import Pruner, remove_never_shown, text_size
from scrapix_scrapy.content.main_content.declared import declared_content
from scrapix_scrapy.content.main_content.plain import (
    has_regions,
    plain_body,
    plain_landmark,
    rest_of_page,
)
from scrapix_scrapy.content.main_content.regions import is_cluttered, remove_template
from scrapix_scrapy.content.template import Match, Template

__all__ = ["MainContent", "main_content"]


class MainContent(NamedTuple):
    root: LexborNode
    """Pruned in place."""
    match: Match | None = None
    """None for a page that says where its content is, and so needs no template."""
    kept_share: float = 1
    """How much of the page's unlinked text was kept, if that had to be guessed."""


def main_content(
    tree: LexborHTMLParser, options: Content, template: Template | None = None, url: str = ""
) -> MainContent:
    body = tree.body or tree.create_node("body")  # A frameset has none.
    selected = body.css(options.selector) if options.selector else []
    remove_never_shown(body, *options.exclude_selectors)
    root = _gather(tree, selected)
    if not options.only_main_content:
        root = root or body
        Pruner(root).remove_hidden()
    elif root:
        Pruner(root).remove_clutter()
    elif not (root := declared_content(body) or plain_landmark(body)):
        return _guessed_content(tree, body, template if options.learn_template else None, url)
    return MainContent(root)


def _guessed_content(
    tree: LexborHTMLParser, body: LexborNode, template: Template | None, url: str
) -> MainContent:
    match = None
    if template and has_regions(body):
        match = remove_template(template, body, url)
        if match.fits and not is_cluttered(template, url):
            return MainContent(rest_of_page(body), match)
    if root := plain_body(body):
        return MainContent(root, match)
    # Imported here, so that a crawl of documentation never loads the scorer and its weights.
    from scrapix_scrapy.content.main_content.scored import scored_content

    root, kept_share = scored_content(tree, body)
    return MainContent(root, match, kept_share)


def _gather(tree: LexborHTMLParser, nodes: list[LexborNode]) -> LexborNode | None:
    """One node that holds them all, unless they have no text."""
    covered: set[int] = set()
    outermost = []
    for node in nodes:
        if node.mem_id not in covered:
            covered.update(inner.mem_id for inner in node.traverse())
            if text_size(node):
                outermost.append(node)
    if len(outermost) < 2:
        return outermost[0] if outermost else None
    holder = tree.create_node("div")
    for node in outermost:
        holder.insert_child(node, move=True)
        holder.insert_child("\n")
    return holder
