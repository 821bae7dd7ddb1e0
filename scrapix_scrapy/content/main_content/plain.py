"""Main content of pages with markup so simple that landmarks and class names are reliable."""

import re

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.main_content.asides import remove_asides
from scrapix_scrapy.content.main_content.clutter import TAGLINES, Pruner, linked_size, text_size
from scrapix_scrapy.content.tree import HEADINGS

_MAX_NAMED_BOXES = 7
_BOXES = frozenset({"article", "aside", "div", "form", "section"})
_LAYOUT_TABLES = "td > :is(table, h1, h2, center, font)"
_MAY_BE_BOILERPLATE = (
    ":is(div, ul, ol, p, form, table):is([class], [id]), section[class], article ~ section[id],"
    "a[class]"
)
_BOILERPLATE_NAME = re.compile(
    r"(?:^|\s)(?:(?:site|main|top|page|primary|global)[-_]?)?"
    r"(?:nav|navbar|navigation|menu|breadcrumbs?|pagination|pager|sidebar|footer|comments|related"
    r"|share|social|cookies?|newsletter|feedback|skip|ads?|advert)"
    r"(?:[-_]?(?:area|banner|bar|buttons|consent|links?|list|menu|notice|posts|articles|stories"
    r"|section|signup|widget|wrapper))?(?:\s|$)",
    re.IGNORECASE,
)
_NAVIGATION_NAME = re.compile(r"nav|menu", re.IGNORECASE)
_WIDGET_PARTS = "form, textarea, input, time, [class*=comment]:not(pre *, code *)"
_MIN_PROSE = 30
_SITE_HEADERS = "header, [role=banner], div#header, div.header, .site-header"


def plain_landmark(body: LexborNode) -> LexborNode | None:
    """The main landmark, if it is plain."""
    landmarks = body.css(":is(main, [role=main])")  # A plain list would repeat a match.
    if len(landmarks) == 1 and _is_plain(main := landmarks[0]) and _holds_the_text(main, body):
        _include_title(main)
        _remove_boilerplate(Pruner(main), "main > footer, aside:not(article *, section *, [class])")
        return main
    return None


def plain_body(body: LexborNode) -> LexborNode | None:
    """The body of a plain page, less its header, footer and menus."""
    if not _is_plain(body) or body.css_first(_LAYOUT_TABLES):
        return None
    pruner = Pruner(body)
    _remove_boilerplate(
        pruner, f":is(footer, aside):not(article *, blockquote *), [role=contentinfo], {TAGLINES}"
    )
    pruner.remove(_site_headers(body))
    pruner.remove(_links_above_heading(body))
    return body


def has_regions(body: LexborNode) -> bool:
    """Whether it has any container that its markup does not explain."""
    return body.css_first("div, section, table, center, ul, address") is not None


def rest_of_page(body: LexborNode) -> LexborNode:
    """A page that its site's template has been removed from."""
    pruner = Pruner(body)
    pruner.remove_clutter("[role=contentinfo]")
    named = filter(_is_named_boilerplate, body.css(_MAY_BE_BOILERPLATE))
    # A `sidebar` that the template has left is a box in the text, as in a book.
    pruner.remove(node for node in named if "sidebar" not in node.attrs.sget("class"))
    remove_asides(pruner)
    return body


def _is_plain(root: LexborNode) -> bool:
    """Whether few of its boxes are named for a style sheet, the wrappers of code aside."""
    named = 0
    for node in root.traverse():
        tag = node.tag
        if tag == "pre":
            named = max(named - 2, 0)
        elif tag in _BOXES and ("class" in node.attrs or (tag == "div" and node.id)):
            named += 1
            if named > _MAX_NAMED_BOXES:
                return False
    return True


def _holds_the_text(main: LexborNode, body: LexborNode) -> bool:
    """Some pages put only a headline or a banner in their landmark."""
    size = text_size(main)
    return size > 0 and (_is_plain(body) or size > (text_size(body) - linked_size(body)) / 3)


def _include_title(main: LexborNode) -> None:
    before = main.prev
    while before is not None and not before.is_element_node:
        before = before.prev
    if before and before.tag == "h1" and main.first_child and not main.css_first("h1"):
        main.first_child.insert_before(before, move=True)


def _remove_boilerplate(pruner: Pruner, landmarks: str) -> None:
    pruner.remove_clutter(landmarks)
    pruner.remove(filter(_is_named_boilerplate, pruner.root.css(_MAY_BE_BOILERPLATE)))
    remove_asides(pruner)


def _is_named_boilerplate(node: LexborNode) -> bool:
    name = _BOILERPLATE_NAME.search(f"{node.attrs.get('class') or ''} {node.id or ''}")
    if name and _NAVIGATION_NAME.search(name[0]):
        # A restaurant has a menu too.
        size = text_size(node)
        if size >= _MIN_PROSE and linked_size(node) <= size / 4:
            return False
    return bool(name) and not _is_about_its_name(node)


def _is_about_its_name(node: LexborNode) -> bool:
    """As a manual's section on "Pagination" is, or a privacy policy's table of cookies."""
    if node.tag == "table":
        return len(node.css("th")) > 1 and linked_size(node) < text_size(node) / 4
    if _BOILERPLATE_NAME.search(node.attrs.sget("class")) or node.css_first(_WIDGET_PARTS):
        return False
    # Generators make a section's id from its heading.
    heading = node.css_first(HEADINGS)
    if heading is None or _letters(heading.text()) != _letters(node.id or ""):
        return False
    prose = (each for each in node.iter() if each.tag in {"p", "pre", "dl"})
    return sum(text_size(each) - linked_size(each) for each in prose) >= 2 * _MIN_PROSE


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text.lower()))


def _site_headers(body: LexborNode) -> list[LexborNode]:
    """Headers outside any article or section, unless one holds the page's only title."""
    headers = body.css(f":is({_SITE_HEADERS}):not(article *, section *)")
    titles = len(body.css("h1")) or len(body.css("h2"))
    return [header for header in headers if titles > 1 or not header.css_first("h1, h2")]


def _links_above_heading(body: LexborNode) -> list[LexborNode]:
    """A menu that nothing marks as one."""
    links: list[LexborNode] = []
    node = body.css_first(HEADINGS)
    while node is not None and node.mem_id != body.mem_id:
        if (before := node.prev) is None:
            node = node.parent
            continue
        node = before
        text = node.text(strip=True)
        linked = linked_size(node) if node.is_element_node else 0
        if text and linked >= sum(map(str.isalnum, text)):
            links.append(node)
        elif text and node.is_text_node:
            return []  # The links are part of a sentence.
    return links[::-1]
