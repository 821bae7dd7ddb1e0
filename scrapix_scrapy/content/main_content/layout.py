"""A page as the scorer sees it: runs of text, and the nested boxes that hold them."""

from dataclasses import dataclass

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.text import BLOCK_TAGS, HEADING_TAGS


@dataclass(slots=True)
class Run:
    """The text between two block boundaries: a paragraph, a heading, a cell, a menu entry."""

    box: int
    inline_names: str
    """The tags and classes of the inline elements around its first words."""
    nodes: list[LexborNode]
    parts: list[str]
    linked: int = 0
    """How many of its characters are in links."""
    emphasised: int = 0
    href: str = ""


@dataclass(slots=True)
class Layout:
    """Boxes are block elements, in document order. Box `b` holds `runs[starts[b]:ends[b]]`."""

    runs: list[Run]
    boxes: list[LexborNode]
    tags: list[str]
    names: list[str]
    """Each box's tag, class, id, role and the like."""
    parents: list[int]
    starts: list[int]
    ends: list[int]
    images: list[int]
    """For each image, the number of runs that begin before it."""


_EMPHASIS = frozenset({"b", "strong", "em", "i", "small"})
_MAX_NAME_LENGTH = 100


def read_layout(root: LexborNode) -> Layout:
    layout = Layout(
        runs=[],
        boxes=[root],
        tags=["body"],
        names=[""],
        parents=[-1],
        starts=[0],
        ends=[0],
        images=[],
    )
    runs, boxes, parents, starts = layout.runs, layout.boxes, layout.parents, layout.starts
    run: Run | None = None
    box, href, emphasised, inline_names = 0, "", False, ""
    # For each open element: itself, whether it is a box, and the state outside it.
    outside: list[tuple[LexborNode, bool, str, bool, str]] = []
    node = root.first_child
    while node is not None or outside:
        if node is None:
            node, is_box, href, emphasised, inline_names = outside.pop()
            if is_box:
                layout.ends[box] = len(runs)
                if starts[box] < len(runs):
                    layout.names[box] = _names(node, layout.tags[box])
                box, run = parents[box], None
        elif (text := node.text_content) is not None:
            if text := text.strip():
                if run is None:
                    run = Run(box, inline_names, [], [])
                    runs.append(run)
                run.nodes.append(node)
                run.parts.append(text)
                if href:
                    run.linked += len(text)
                    run.href = href
                if emphasised:
                    run.emphasised += len(text)
        elif (tag := node.tag) in BLOCK_TAGS:
            outside.append((node, True, href, emphasised, inline_names))
            parents.append(box)
            box, run, inline_names = len(boxes), None, ""
            boxes.append(node)
            layout.tags.append(tag)
            layout.names.append("")
            starts.append(len(runs))
            layout.ends.append(0)
            node = node.first_child
            continue
        elif tag == "img":
            layout.images.append(len(runs))
        elif tag != "svg" and (child := node.first_child) is not None:
            outside.append((node, False, href, emphasised, inline_names))
            if tag == "a":
                href = node.attrs.get("href") or ""
            elif tag in _EMPHASIS:
                emphasised = True
            if run is None:
                inline_names = f"tag{tag} {node.attrs.get('class') or ''} {inline_names}"
                inline_names = inline_names[:_MAX_NAME_LENGTH]
            node = child
            continue
        node = node.next
    layout.ends[0] = len(runs)
    return layout


def _names(node: LexborNode, tag: str) -> str:
    attributes = node.attributes
    if not attributes:
        return f"tag{tag}"
    get = attributes.get
    hidden = "ariahidden" if get("aria-hidden") == "true" else ""
    # A heading's id is made of its words, and says nothing of its role.
    identity = "" if tag in HEADING_TAGS else get("id") or ""
    role = get("role") or get("itemprop") or get("data-testid") or ""
    return f"tag{tag} {hidden} {role} {identity} {get('class') or ''}"[:_MAX_NAME_LENGTH]
