"""Content chosen by the scorer, for pages that do not say where theirs is."""

from itertools import accumulate

import numpy as np
from selectolax.lexbor import LexborHTMLParser, LexborNode

from scrapix_scrapy.content.main_content.asides import remove_asides
from scrapix_scrapy.content.main_content.clutter import TAGLINES, Pruner
from scrapix_scrapy.content.main_content.completion import MAX_BYTES_TRIMMED, complete
from scrapix_scrapy.content.main_content.evidence import Evidence
from scrapix_scrapy.content.main_content.layout import Layout, Run, read_layout
from scrapix_scrapy.content.main_content.model import shipped_model
from scrapix_scrapy.content.main_content.words import Floats
from scrapix_scrapy.content.text import HEADING_TAGS

_SITE_BOILERPLATE = (
    "footer:not(main *, article *, blockquote *), ul:is(header *):not(main *, article *)"
)
_KEEP_FROM = 0.45
_KEEP_LEAD_IN_FROM = 0.2
_BEST_SHARE = 0.1
_PROSE_BYTES = 80
_INDIVISIBLE_TAGS = frozenset({"table", "ul", "ol", "dl"})
_CONTAINERS = frozenset({"article", "div", "form", "main", "section"})
_LAYOUT_TAGS = HEADING_TAGS | {"article", "div", "form", "section", "table"}


def scored_content(tree: LexborHTMLParser, body: LexborNode) -> tuple[LexborNode, float]:
    """The content, and its share of the page's prose."""
    prepare(body)
    layout = read_layout(body)
    if not layout.runs:
        return body, 1
    evidence = Evidence(layout, tree)
    kept = _choose(layout, shipped_model().probabilities(evidence), evidence.sizes)
    return _prune(layout, kept), _share_of_prose(layout, kept, evidence.sizes)


def prepare(body: LexborNode) -> None:
    """Remove what need not be scored."""
    pruner = Pruner(body)
    pruner.remove_clutter(_SITE_BOILERPLATE, TAGLINES)
    remove_asides(pruner)


def _share_of_prose(layout: Layout, kept: list[bool], sizes: Floats) -> float:
    """1 if little was left out, whatever its share."""
    linked = np.array([run.linked for run in layout.runs])
    prose = sizes * (sizes >= _PROSE_BYTES) * (2 * linked < sizes)
    left_out = prose.sum() - prose @ kept
    return float(1 - left_out / prose.sum()) if left_out > MAX_BYTES_TRIMMED else 1


def _choose(layout: Layout, scores: Floats, sizes: Floats) -> list[bool]:
    for box in _indivisible_boxes(layout):
        part = slice(layout.starts[box], layout.ends[box])
        scores[part] = scores[part] @ sizes[part] / sizes[part].sum()
    # On a page unlike those it was fitted on, the scorer doubts everything, even the best of it.
    ranked = np.argsort(-scores)
    best = scores[ranked[np.cumsum(sizes[ranked]).searchsorted(_BEST_SHARE * sizes.sum())]]
    chosen = scores >= min(_KEEP_FROM, best / 2)
    complete(layout, chosen, scores, sizes)

    kept: list[bool] = chosen.tolist()
    tags = [layout.tags[run.box] for run in layout.runs]
    for run in range(1, len(tags)):
        if tags[run] == "pre" and kept[run - 1]:
            kept[run] = True
    for run in reversed(range(len(tags) - 1)):
        if tags[run] in HEADING_TAGS and kept[run + 1] and scores[run] >= _KEEP_LEAD_IN_FROM:
            kept[run] = True
    if titles := [run for run, tag in enumerate(tags) if tag == "h1"]:
        title = max(titles, key=lambda run: scores[run])
        kept[title] |= any(kept[title : title + 20])
    return kept


def _indivisible_boxes(layout: Layout) -> list[int]:
    """The code blocks, data tables and simple lists, each kept or removed as a unit."""
    tags, parents = layout.tags, layout.parents
    holds_layout = [False] * len(tags)
    for box in range(len(tags) - 1, 0, -1):
        if tags[box] in _LAYOUT_TAGS or holds_layout[box]:
            holds_layout[parents[box]] = True
    indivisible, covered = [], 0
    for box, tag in enumerate(tags):
        is_indivisible = tag == "pre" or (tag in _INDIVISIBLE_TAGS and not holds_layout[box])
        if is_indivisible and covered <= layout.starts[box] < layout.ends[box] - 1:
            indivisible.append(box)
            covered = layout.ends[box]
    return indivisible


def _prune(layout: Layout, kept: list[bool]) -> LexborNode:
    """Remove all but the kept runs and the pictures among them; return the box that holds them."""
    kept_before = [0, *accumulate(kept)]
    total = kept_before[-1]
    root = 0
    removed = [False] * len(layout.boxes)
    for box, node in enumerate(layout.boxes):
        start, end, tag = layout.starts[box], layout.ends[box], layout.tags[box]
        inside = kept_before[end] - kept_before[start]
        parent = layout.parents[box]
        if inside == total and tag in _CONTAINERS and parent == root:
            root = box
        if inside or removed[parent]:
            removed[box] = not inside
            continue
        beside_content = kept_before[min(end + 1, len(kept))] > kept_before[max(start - 1, 0)]
        is_picture = beside_content and (start == end or tag == "figure")
        if not is_picture and tag not in {"td", "th"}:  # An emptied cell keeps columns in line.
            removed[box] = True
            node.decompose()
    for run, keep in zip(layout.runs, kept, strict=True):
        if not keep and not removed[run.box]:
            _remove_run(run, layout.boxes[run.box])
    return layout.boxes[root]


def _remove_run(run: Run, box: LexborNode) -> None:
    """Remove its text, and the inline elements that this leaves empty."""
    for node in run.nodes:
        while (parent := node.parent) is not None:
            node.decompose()
            if parent.mem_id == box.mem_id or parent.first_child is not None:
                break
            node = parent
