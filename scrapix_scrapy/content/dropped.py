"""The text of a page that its main content leaves out."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from scrapix_scrapy.config.features import Content
from scrapix_scrapy.content.main_content import main_content
from scrapix_scrapy.content.normalise import normalise
from scrapix_scrapy.content.template import Template
from scrapix_scrapy.content.text import BLOCK_TAGS
from scrapix_scrapy.content.tree import parse

_NOT_TEXT = ("script", "style", "template")


class _Text(NamedTuple):
    node: int
    block: int | None
    """The nearest block around it. None inside a script or its like."""
    text: str


def dropped_text(html: str, url: str, options: Content, template: Template | None) -> list[str]:
    """Runs of text, in the page's order, with a line for each block."""
    tree = parse(html)
    normalise(tree)
    texts = list(_texts(tree.body)) if tree.body else []
    # Nodes are compared, and not their text: a menu repeats the words of the headings.
    kept = {each.node for each in _texts(main_content(tree, options, template, url).root)}
    is_dropped, runs = True, list[list[_Text]]([[]])
    for each in texts:
        if each.text.strip():
            is_dropped = each.node not in kept
        if is_dropped:
            runs[-1].append(each)
        elif runs[-1]:
            runs.append([])
    return list(filter(None, map(_lines, runs)))


def _texts(root: LexborNode) -> Iterator[_Text]:
    blocks: dict[int, int | None] = {}
    for node in root.traverse(include_text=True):
        block = blocks.get(node.parent.mem_id, 0) if node.parent else 0
        if node.tag == "br":
            yield _Text(node.mem_id, block, " ")
        elif node.is_text_node and block is not None:
            yield _Text(node.mem_id, block, node.text_content or "")
        elif node.tag in _NOT_TEXT or block is None:
            blocks[node.mem_id] = None
        else:
            blocks[node.mem_id] = node.mem_id if node.tag in BLOCK_TAGS else block


def _lines(run: list[_Text]) -> str:
    """Less those that are only a sign, such as the ¶ of a heading."""
    blocks = ("".join(it.text for it in texts) for _, texts in groupby(run, lambda it: it.block))
    return "\n".join(" ".join(block.split()) for block in blocks if any(map(str.isalnum, block)))
