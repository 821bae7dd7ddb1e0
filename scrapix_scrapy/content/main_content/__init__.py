"""Find the part of a page that is its own content."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

from scrapix_scrapy.config.features import Content
from scrapix_scrapy.content.main_content.clutter import Pruner, remove_never_shown, text_size
from scrapix_scrapy.content.main_content.declared import declared_content
from scrapix_scrapy.content.main_content.plain import plain_content

__all__ = ["main_content"]


def main_content(tree: LexborHTMLParser, options: Content) -> LexborNode:
    """The root of the page's main content, pruned in place."""
    body = tree.body or tree.create_node("body")  # A frameset has none.
    selected = body.css(options.selector) if options.selector else []
    remove_never_shown(body, *options.exclude_selectors)
    root = _gather(tree, selected)
    if not options.only_main_content:
        root = root or body
        Pruner(root).remove_hidden()
    elif root:
        Pruner(root).remove_clutter()
    else:
        root = declared_content(body) or plain_content(body) or _scored_content(tree, body)
    return root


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


def _scored_content(tree: LexborHTMLParser, body: LexborNode) -> LexborNode:
    # Imported here, so that a crawl of documentation never loads the scorer and its weights.
    from scrapix_scrapy.content.main_content.scored import scored_content

    return scored_content(tree, body)
