"""A page as the scorer sees it: runs of text, and the nested boxes that hold them."""

from dataclasses import dataclass, field

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.text import BLOCK_TAGS


@dataclass(slots=True)
class Run:
    """The text between two block boundaries: a paragraph, a heading, a cell, a menu entry."""

    box: int
    inline_names: str
    """The tags and classes of the inline elements around its first words."""
    nodes: list[LexborNode] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)
    linked: int = 0
    """How many of its characters are in links."""
    emphasised: int = 0
    href: str = ""


@dataclass(slots=True)
class Layout:
    """Boxes are block elements, in document order. Box `b` holds `runs[starts[b]:ends[b]]`."""

    runs: list[Run] = field(default_factory=list)
    boxes: list[LexborNode] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    """Each box's tag, class, id, role and the like."""
    parents: list[int] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    images: list[int] = field(default_factory=list)
    """For each image, the number of runs that begin before it."""


_EMPHASIS = frozenset({"b", "strong", "em", "i", "small"})
_NAMING_ATTRIBUTES = ("class", "id", "role", "itemprop", "data-testid")
_MOST_NAME_LENGTH = 200


def read_layout(root: LexborNode) -> Layout:
    layout = Layout()
    runs = layout.runs
    run: Run | None = None
    box, href, emphasised, inline_names = -1, "", False, ""
    # For each open element: its next sibling, whether it is a box, and the state outside it.
    outside: list[tuple[LexborNode | None, bool, str, bool, str]] = []
    node: LexborNode | None = root
    while outside or not layout.boxes:
        if node is None:
            node, is_box, href, emphasised, inline_names = outside.pop()
            if is_box:
                layout.ends[box] = len(runs)
                box, run = layout.parents[box], None
            continue
        tag = node.tag or ""
        if tag == "-text":
            if text := (node.text_content or "").strip():
                if run is None:
                    run = Run(box, inline_names)
                    runs.append(run)
                run.nodes.append(node)
                run.parts.append(text)
                if href:
                    run.linked += len(text)
                    run.href = href
                if emphasised:
                    run.emphasised += len(text)
            node = node.next
            continue
        is_box = tag in BLOCK_TAGS or box < 0
        child = node.first_child
        if not is_box and (child is None or tag == "svg"):
            if tag == "img":
                layout.images.append(len(runs))
            node = node.next
            continue
        outside.append((node.next, is_box, href, emphasised, inline_names))
        if is_box:
            _open_box(layout, node, tag, box)
            box, run, inline_names = len(layout.boxes) - 1, None, ""
        else:
            if tag == "a":
                href = node.attrs.get("href") or ""
            elif tag in _EMPHASIS:
                emphasised = True
            if run is None and len(inline_names) < _MOST_NAME_LENGTH:
                inline_names = f"{inline_names} tag{tag} {node.attrs.get('class') or ''}"
        node = child
    return layout


def _open_box(layout: Layout, node: LexborNode, tag: str, parent: int) -> None:
    name = f"tag{tag}"
    if attributes := node.attributes:
        for key in _NAMING_ATTRIBUTES:
            # The id of a heading or a section is made of its words, and says nothing of its role.
            if key in attributes and not (key == "id" and tag[0] == "h" and len(tag) == 2):
                name = f"{name} {attributes[key]}"
        if attributes.get("aria-hidden") == "true":
            name = f"ariahidden {name}"
    layout.boxes.append(node)
    layout.tags.append(tag)
    layout.names.append(name[:_MOST_NAME_LENGTH])
    layout.parents.append(parent)
    layout.starts.append(len(layout.runs))
    layout.ends.append(len(layout.runs))
