"""Markdown as a tree of plain values, so that a browser can show it without parsing any markup."""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from scrapix_scrapy.content.split.outline import FRONT_MATTER
from scrapix_scrapy.search.analysis import language_code
from scrapix_scrapy.search.query import read_query
from scrapix_scrapy.search.snippets import MATCH_END, MATCH_START, marked

_PARSER = MarkdownIt("commonmark", {"html": False, "maxNesting": 60}).enable(
    ["table", "strikethrough"]
)
_TEXTS = ("text", "code_inline", "code_block", "fence")
_ATTRIBUTES = ("href", "src", "start")


def markdown_tree(markdown: str, query: str, language: str | None) -> list[Any]:
    """A node is a string, or `{tag, children}` with `href`, `src` or `start`.

    The words that match the query are in `mark` nodes.
    """
    markdown = FRONT_MATTER.sub(lambda found: f"````\n{found[0].strip()}\n````\n", markdown)
    root = SyntaxTreeNode(_PARSER.parse(markdown))
    texts = [node.token for node in root.walk() if node.token and node.type in _TEXTS]
    code = language_code(language)
    # All at once, which is far quicker. The parser has replaced every NUL.
    whole = marked("\0".join(token.content for token in texts), read_query(query, [code]), code)
    for token, text in zip(texts, whole.split("\0"), strict=False):
        token.content = text
    return _children(root)


def _children(node: SyntaxTreeNode) -> list[Any]:
    return [each for child in node.children for each in _nodes(child)]


def _nodes(node: SyntaxTreeNode) -> Iterator[Any]:
    if node.type == "text":
        yield from _pieces(node.content)
    elif node.type == "softbreak":
        yield "\n"
    elif node.type in _TEXTS:
        tag = "code" if node.type == "code_inline" else "pre"
        yield {"tag": tag, "children": list(_pieces(node.content))}
    elif node.type == "inline" or node.hidden:
        yield from _children(node)
    else:
        attributes = {name: node.attrs[name] for name in _ATTRIBUTES if name in node.attrs}
        yield {"tag": node.tag, "children": _children(node), **attributes}


def _pieces(text: str) -> Iterator[Any]:
    for number, piece in enumerate(re.split(f"[{MATCH_START}{MATCH_END}]", text)):
        if piece:
            yield {"tag": "mark", "children": [piece]} if number % 2 else piece
