"""Remove what is never content, whatever the page: hidden text, controls and navigation."""

from collections.abc import Iterable

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.text import HEADING_TAGS

TAGLINES = ":is(.tagline, .slogan, .site-description):has(~ :is(nav, .nav, .menu))"
"""A site's, since its menu follows."""
_NEVER_SHOWN = "script, style, template, noembed, noframes, title, desc, rt, rp"
"""The last four are a drawing's tooltips and the readings above a word, which would split it."""
_HIDDEN = (
    "noscript, dialog:not([open]),"
    ":is([hidden], [style*='display:none' i], [style*='display: none' i])"
)
_CONTROLS = (
    "nav, select, textarea, iframe,"
    "[role]:is([role=navigation], [role=search], [role=menu], [role=dialog], [role=tooltip])"
)
_LABELLED_BY_BUTTONS = HEADING_TAGS | {"dt", "p", "summary", "th"}
_PERMALINK_MARKS = frozenset({"¶", "#", "§", "🔗", "⚓", "permalink"})
_PERMALINK_CLASSES = frozenset(
    {"anchor", "anchor-link", "anchorjs-link", "doc-anchor", "hash-link", "header-anchor",
     "headerlink", "heading-anchor", "id_link", "permalink"}
)  # fmt: skip
_MAX_WRAPPERS = 8


def text_size(node: LexborNode) -> int:
    return len(node.text(strip=True))


def linked_size(node: LexborNode) -> int:
    return sum(map(text_size, node.css("a[href], option")))


def remove_never_shown(body: LexborNode, *excluded: str) -> None:
    """Remove scripts and their like, and all that the `excluded` selectors match, even in code."""
    for node in body.css(",".join((_NEVER_SHOWN, *excluded))):
        if node.mem_id != body.mem_id:
            node.decompose()


class Pruner:
    """Removes parts of `root`, but never a part of its code, nor the last of its text."""

    def __init__(self, root: LexborNode) -> None:
        self.root = root
        self._size = text_size(root)
        self._wrappers = 0
        self._in_code: dict[int, bool] = {}

    def remove_hidden(self) -> None:
        hidden = []
        for node in self.root.css(_HIDDEN):
            if not _is_collapsed_content(node):
                hidden.append(node)
            elif not self._is_in_code(node):
                _reveal(node)
        self.remove(hidden)

    def remove_clutter(self, *selectors: str) -> None:
        """Remove hidden things, controls, permalink marks and whatever `selectors` match."""
        self.remove_hidden()
        self.remove(self.root.css(",".join((_CONTROLS, *selectors))))
        for node in self.root.css("a[href*='#'], button"):
            if node.tag == "button":
                if _is_control(node):
                    self.remove([node])
            elif _is_permalink(node):
                self._remove_permalink(node)

    def remove(self, nodes: Iterable[LexborNode]) -> None:
        """Remove nodes, which come in document order."""
        for node in nodes:
            if node.parent is None or node.mem_id == self.root.mem_id or self._is_in_code(node):
                continue
            if self._wrappers == _MAX_WRAPPERS:  # Measuring each of a deep chain is quadratic.
                return
            size = text_size(node)
            if size and self._wraps_content(node, size):
                self._wrappers += 1
                _reveal(node)
            else:
                self._size -= size
                node.decompose()

    def _wraps_content(self, node: LexborNode, size: int) -> bool:
        """As on a page that is hidden until a script runs, or that never closes its `nav`."""
        if size >= self._size:
            return True
        if size < self._size / 4:
            return False
        if node.css_first("main, [role=main]"):
            return True
        if size < 500 or linked_size(node) > size / 2:
            return False
        return size > self._size * 0.8 or node.css_first("h1") is not None

    def _remove_permalink(self, link: LexborNode) -> None:
        if not (link.id or link.attrs.get("name")):
            self.remove([link])
        elif not self._is_in_code(link):  # Links lead here, so an empty anchor stays.
            del link.attrs["href"]
            self.remove(list(link.iter(include_text=True)))

    def _is_in_code(self, node: LexborNode) -> bool:
        visited = []
        inside = False
        ancestor = node.parent
        while ancestor is not None:
            if (known := self._in_code.get(ancestor.mem_id)) is not None:
                inside = known
                break
            visited.append(ancestor.mem_id)
            if ancestor.tag in {"pre", "code"}:
                inside = True
                break
            ancestor = ancestor.parent
        self._in_code.update(dict.fromkeys(visited, inside))
        return inside


def _is_collapsed_content(node: LexborNode) -> bool:
    """A tab, an accordion's answer, or a part that React streams in and then shows."""
    attributes = node.attributes
    return (
        attributes.get("role") == "tabpanel"
        or (attributes.get("role") == "region" and "aria-labelledby" in attributes)
        or attributes.get("hidden") == "until-found"
        or (attributes.get("id") or "").startswith("S:")
    )


def _reveal(node: LexborNode) -> None:
    """So that no later step, nor a reader of its HTML, takes it for hidden."""
    if node.tag in {"noscript", "nav", "dialog"}:
        node.unwrap()
    elif node.is_element_node:
        for name in {"hidden", "style"}.intersection(node.attributes):
            del node.attrs[name]


def _is_control(button: LexborNode) -> bool:
    """Not so a button that is a tab's label, a heading's text or an accordion's question."""
    attributes = button.attributes
    text = button.text(strip=True)
    if attributes.get("role") == "tab":
        return False
    if button.parent is not None and button.parent.tag in _LABELLED_BY_BUTTONS:
        return not text or text.lower() == "copy" or "copy" in (attributes.get("class") or "")
    return len(text) < 30 and not text.endswith("?")


def _is_permalink(link: LexborNode) -> bool:
    text = link.text(strip=True).lower()
    if text in _PERMALINK_MARKS and (link.attrs.get("href") or "").startswith("#"):
        return True
    return (
        len(text) <= 1
        and not text.isalnum()
        and not _PERMALINK_CLASSES.isdisjoint((link.attrs.get("class") or "").split())
    )
