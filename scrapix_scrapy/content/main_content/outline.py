"""What learning a template needs to know of one sample page."""

from dataclasses import dataclass

import numpy as np
from selectolax.lexbor import LexborNode
from xxhash import xxh32_intdigest

from scrapix_scrapy.config.features import Content
from scrapix_scrapy.content.main_content.clutter import remove_never_shown, text_size
from scrapix_scrapy.content.main_content.evidence import Evidence
from scrapix_scrapy.content.main_content.layout import Layout, read_layout
from scrapix_scrapy.content.main_content.model import shipped_model
from scrapix_scrapy.content.main_content.regions import (
    NO_DIGITS,
    body_path,
    paragraphs_in,
    regions_in,
    unlinked_size,
)
from scrapix_scrapy.content.main_content.words import Floats, Ints
from scrapix_scrapy.content.normalise import normalise
from scrapix_scrapy.content.text import BLOCK_TAGS, HEADING_TAGS
from scrapix_scrapy.content.tree import parse

MANY_PARAGRAPHS = 3
"""So many vary from page to page, as in a list of the latest posts."""
_MAX_COUNTED = 2000
_MAX_PARTS = 600
_MAX_DEPTH = 14

_MARKS = {
    "form": "input, textarea, select",
    "reply": "textarea",
    "code": "pre",
    "picture": "a img",
    "pager": "a[rel~=prev], a[rel~=next]",
    "link": "a[href]",
}


@dataclass(slots=True)
class Part:
    """A region that has text: the runs from `start` up to `end`."""

    parent: int
    """Its index among the parts, or -1 for a child of the body."""
    tag: str
    path: int
    name: int
    has_class: bool
    variants: list[str]
    start: int
    end: int
    follows_heading: bool
    counts: dict[str, int]
    """How many elements of each kind in `_MARKS` it has."""
    unlinked: int
    paragraphs: int


@dataclass
class Outline:
    """A page's regions, and arrays with an entry for each of its runs of text."""

    body_path: int
    parts: list[Part]
    """Parents come before their children."""
    texts: Ints
    wordings: Ints
    """Both are hashes. Texts that differ only in their numbers have one wording."""
    sizes: Floats
    linked: Floats
    """The share of the run that is in links."""
    is_anchor: Floats
    """Its link leads to a place on the same page."""
    is_heading: Floats
    is_title: Floats
    scores: Floats
    """The scorer's chance that it is content."""


def outline_of(html: str, url: str, options: Content) -> Outline | None:
    """None for a page with no text."""
    tree = parse(html)
    if (body := tree.body) is None:
        return None
    normalise(tree)
    remove_never_shown(body, *options.exclude_selectors)
    layout = read_layout(body)
    if not (runs := layout.runs):
        return None
    evidence = Evidence(layout, tree)
    texts = [" ".join(run.parts) for run in runs]
    tags = [layout.tags[run.box] for run in runs]
    title = " ".join(node.text().split()) if (node := tree.css_first("title")) else ""
    return Outline(
        body_path(url),
        _parts(body, url, layout),
        np.array([xxh32_intdigest(text.encode()) for text in texts]),
        np.array([xxh32_intdigest(text.translate(NO_DIGITS).encode()) for text in texts]),
        evidence.sizes,
        np.array([run.linked / sum(map(len, run.parts)) for run in runs]),
        np.array([run.href.startswith("#") for run in runs], float),
        np.array([tag in HEADING_TAGS for tag in tags], float),
        np.array(
            [
                tag == "h1" or (tag in {*HEADING_TAGS, "div"} and len(text) > 3 and text in title)
                for tag, text in zip(tags, texts, strict=True)
            ],
            float,
        ),
        shipped_model().probabilities(evidence),
    )


def _parts(body: LexborNode, url: str, layout: Layout) -> list[Part]:
    numbered = list(enumerate(run.nodes[0] for run in layout.runs))
    firsts, lasts = _first_inside(numbered), _first_inside(numbered[::-1])
    counts = {kind: _counts(body, selector) for kind, selector in _MARKS.items()}
    parts: list[Part] = []
    parents = [(body, body_path(url), -1, 1)]
    for parent, path, index, depth in parents:
        for region in regions_in(parent, path):
            node, key = region.node, region.node.mem_id
            if key not in firsts or len(parts) == _MAX_PARTS:
                continue
            start, end = firsts[key], lasts[key] + 1
            if node.tag not in BLOCK_TAGS and _is_in_sentence(node, layout, start, end):
                continue
            if not region.is_text and depth < _MAX_DEPTH and end - start > 1:
                parents.append((node, region.path, len(parts), depth + 1))
            parts.append(
                Part(
                    index,
                    node.tag or "",
                    region.path,
                    region.name,
                    region.has_class,
                    list(region.variants()),
                    start,
                    end,
                    start > 0 and layout.tags[layout.runs[start - 1].box] in HEADING_TAGS,
                    {kind: each.get(key, 0) for kind, each in counts.items()},
                    unlinked := unlinked_size(node),
                    paragraphs_in(node) if unlinked <= _MAX_COUNTED else MANY_PARAGRAPHS,
                )
            )
    return parts


def _first_inside(numbered: list[tuple[int, LexborNode]]) -> dict[int, int]:
    """For each element, the number of the first of these nodes that it holds."""
    found: dict[int, int] = {}
    for number, text in numbered:
        node = text.parent
        while node is not None and node.mem_id not in found:
            found[node.mem_id] = number
            node = node.parent
    return found


def _counts(body: LexborNode, selector: str) -> dict[int, int]:
    """For each element, how many matches it is or holds, up to 9."""
    found: dict[int, int] = {}
    for match in body.css(selector):
        node: LexborNode | None = match
        while node is not None and (count := found.get(node.mem_id, 0)) < 9:
            found[node.mem_id] = count + 1
            node = node.parent
    return found


def _is_in_sentence(node: LexborNode, layout: Layout, start: int, end: int) -> bool:
    return text_size(node) < sum(len(part) for run in layout.runs[start:end] for part in run.parts)
