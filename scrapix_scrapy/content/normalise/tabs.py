"""Tab groups as a run of visible panels, each under its label."""

from collections import deque

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.text import text_of
from scrapix_scrapy.content.tree import ancestors, label, prepend, retag, select

PANELS = """[role=tabpanel], [class*=tab]:is(.tab-pane, .tabbed-block, .sd-tab-content,
    .tabbed-set:not(.tabbed-alternate) > label + .tabbed-content, .tab-label + .tab-content),
    .vp-code-group > .blocks > div, .console-block > section"""
_TABS = """[role=tab], .nav-tabs a, .nav-tabs button, .tabbed-labels > label, .tabbed-set > label,
    .sd-tab-label, .tab-label, .vp-code-group > .tabs > label, .console-block > label"""


def open_tabs(body: LexborNode) -> None:
    for tab, panel in _pairs(body):
        text = text_of(tab) or tab.attrs.sget("aria-label")
        # Django's manual draws its labels with an icon font.
        if not text.isprintable() or not text:
            text = tab.attrs.sget("title")
        tab.decompose(recursive=False)
        if panel.tag == "pre":
            panel.insert_before(label(panel, text), move=True)
            for name in {"hidden", "aria-hidden", "style"} & set(panel.attributes):
                del panel.attrs[name]
            continue
        opened = retag(panel, "div")  # This drops the attributes that hid the panel.
        if text:
            prepend(opened, label(opened, text))


def _pairs(body: LexborNode) -> list[tuple[LexborNode, LexborNode]]:
    """Match by id where the page gives ids, and otherwise in order within each group."""
    panels = {node.mem_id for node in select(body, PANELS)}
    by_id: dict[str, LexborNode] = {}
    by_target: dict[str, LexborNode] = {}
    groups: list[deque[LexborNode]] = []
    group_id = 0
    used: set[int] = set()
    pairs = []
    for node in select(body, f"{_TABS}, {PANELS}"):
        attributes = node.attrs
        if node.mem_id not in panels:
            target = attributes.sget("aria-controls") or attributes.sget("href").removeprefix("#")
            by_id[node.id or ""] = by_target[target] = node
            if group_id != (group_id := _group_of(node)):
                groups.append(deque())
            groups[-1].append(node)
            continue
        group_id = 0
        by_id.pop("", None)
        by_target.pop("", None)
        tab = by_id.get(attributes.sget("aria-labelledby")) or by_target.get(node.id or "")
        while groups and (tab is None or tab.mem_id in used):
            if groups[-1]:
                tab = groups[-1].popleft()
            else:
                groups.pop()
        if tab and tab.mem_id not in used:
            used.add(tab.mem_id)
            pairs.append((tab, node))
    return pairs


def _group_of(tab: LexborNode) -> int:
    return next((node.mem_id for node in ancestors(tab, 2) if node.tag != "li"), -1)
