"""Reduce content to the HTML that markdown can express."""

import re
from collections import defaultdict

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.links import Addresses, image_url
from scrapix_scrapy.content.markdown.emphasis import EMPHASIS, simplify_emphasis
from scrapix_scrapy.content.markdown.tables import simplify_table
from scrapix_scrapy.content.text import text_of
from scrapix_scrapy.content.tree import (
    HEADING_LEVELS,
    HEADINGS,
    ancestors,
    children,
    classes,
    element,
    embolden,
    has_text,
    holds_blocks,
    join_lines,
    retag,
    select,
    set_children,
)

_DROPPED = "-comment script style template noscript noembed noframes svg canvas title".split()  # noqa: SIM905
_EMBEDDED = ("iframe", "video", "audio", "embed")
_IRREGULAR_CODE = "code:has(:not(span)), tt, samp, kbd"
_OTHER_INLINE = ("abbr", "cite", "del", "ins", "label", "q", "ruby", "s", "strike", "sub", "sup")
_ENDS_DESTINATION = re.compile(r"[()|<>\\`\0- \x7f]")
_NO_TAGS = str.maketrans("<>`", "‹›'")  # noqa: RUF001


def simplify(root: LexborNode, addresses: Addresses) -> LexborNode:
    """A holder of the root, with addresses absolute, tables rectangular and code plain text."""
    if root.tag in ("html", "body"):
        root = root.parser.body or root
        holder = element(root, "div", *children(root))
    else:
        holder = element(root, "div", root)
    # One walk finds everything. Inner elements come first, so each is whole when it is read.
    by_tag: defaultdict[str | None, list[LexborNode]] = defaultdict(list)
    for node in holder.traverse():
        by_tag[node.tag].append(node)

    def each(*tags: str) -> list[LexborNode]:
        return [node for tag in tags for node in reversed(by_tag.get(tag, ()))]

    for node in each(*_DROPPED):
        node.decompose(recursive=False)
    for node in each("input"):
        _simplify_input(node)
    for node in each("img"):
        _simplify_image(node, addresses)
    for node in each(*_EMBEDDED):
        _simplify_embedded(node, addresses)
    for node in each("a"):
        _simplify_link(node, addresses)
    for node in each("pre"):
        if not has_text(node):
            node.decompose(recursive=False)
    for node in each(*_OTHER_INLINE):
        if holds_blocks(node):
            node.unwrap()
    for node in each(*EMPHASIS):
        simplify_emphasis(node)
    for node in reversed(select(holder, _IRREGULAR_CODE)):
        _simplify_code(node)
    for node in each("dt", "summary"):
        _simplify_term(node)
    for node in each("ul", "ol"):
        _wrap_stray_items(node)
    for node in each(*HEADING_LEVELS):
        _simplify_heading(node)
    for node in each("table"):
        simplify_table(node)
    return holder


def _simplify_input(node: LexborNode) -> None:
    in_item = any(parent.tag == "li" for parent in ancestors(node, 3))
    if not in_item or node.attrs.sget("type") != "checkbox":
        node.decompose()


def _simplify_image(image: LexborNode, addresses: Addresses) -> None:
    alt = " ".join(image.attrs.sget("alt").split())
    source = image_url(image, addresses)
    if not source:
        image.replace_with(alt)
        return
    plain = element(image, "img")
    plain.attrs["src"] = _destination(source)
    plain.attrs["alt"] = alt.translate(_NO_TAGS)
    if class_names := image.attrs.sget("class"):
        plain.attrs["class"] = class_names
    image.replace_with(plain, move=True)


def _simplify_embedded(node: LexborNode, addresses: Addresses) -> None:
    named = node.css_first("[src]")
    source = addresses.absolute(named.attrs.sget("src")) if named else None
    if not named or not named.attrs.sget("src") or not source:
        node.decompose(recursive=False)
        return
    link = element(node, "a", node.attrs.sget("title").strip() or node.tag or "")
    link.attrs["href"] = _destination(source)
    node.replace_with(link, move=True)


def _simplify_link(link: LexborNode, addresses: Addresses) -> None:
    attributes = link.attributes
    target = addresses.absolute(attributes["href"] or "") if "href" in attributes else None
    if not target or not (link.text().strip() or link.css_first("img")):
        link.unwrap(delete_empty=True)
        return
    link.attrs["href"] = _destination(target)
    if "title" in attributes:
        del link.attrs["title"]
    if holds_blocks(link):
        _move_into_first_block(link)


def _move_into_first_block(link: LexborNode) -> None:
    """A markdown link cannot hold blocks, so a card's link goes on its title."""
    candidates = [*select(link, HEADINGS), *select(link, "p, div, span")]
    title = next((node for node in candidates if has_text(node) and not holds_blocks(node)), None)
    if title:
        inner = element(link, "a", *children(title))
        inner.attrs["href"] = link.attrs["href"]
        title.insert_child(inner, move=True)
    if title or link.css_first("pre, table"):
        link.unwrap()
    else:
        join_lines(link)


def _destination(url: str) -> str:
    """Encode what would end a link's destination or a table's cell."""
    return _ENDS_DESTINATION.sub(lambda match: f"%{ord(match[0]):02X}", url)


def _simplify_code(code: LexborNode) -> None:
    """Inline code is plain text, inside the link that it held if that was all it held."""
    if code.css_first("pre, table"):
        code.unwrap()
        return
    link = code.css_first("a")
    text = code.text() if code.css_first("br, div, p") is None else f" {text_of(code)} "
    if code.tag != "code":
        code = retag(code, "code")
    set_children(code, text)
    if link and link.text() == text:
        code.insert_before(link, move=True)
        set_children(link, code)


def _simplify_term(term: LexborNode) -> None:
    """Markdown has no definition lists: a term is a bold line, and a signature a line of code."""
    if "sig" in classes(term):
        for source_link in select(term, ".viewcode-link"):
            source_link.decompose(recursive=False)
        set_children(term, element(term, "code", text_of(term)))
    elif not term.css_first(f"{HEADINGS}, pre, ul, ol, table"):
        embolden(term)


def _wrap_stray_items(listing: LexborNode) -> None:
    """Browsers show a list put straight in a list as part of the item before it."""
    item = None
    for child in children(listing):
        if child.tag == "li":
            item = child
        elif child.tag in ("ul", "ol") or has_text(child):
            if child.tag not in ("ul", "ol") and any(each.tag == "li" for each in child.iter()):
                child.unwrap()
                continue
            if item is None:
                child.insert_before(item := element(listing, "li"), move=True)
            item.insert_child(child, move=True)


def _simplify_heading(heading: LexborNode) -> None:
    if not has_text(heading):
        heading.unwrap(delete_empty=True)
    else:
        join_lines(heading)
