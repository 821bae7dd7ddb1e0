"""Put what a page sends in `template` elements and late parts where a browser shows it."""

import re
from collections import defaultdict

from selectolax.lexbor import LexborHTMLParser, LexborNode

_SHADOW_ROOTS = "template:is([shadowrootmode], [shadowroot])"
_MAX_SHADOW_NESTING = 32
# React streams the part `S:1` for the boundary `B:1` or the placeholder `P:1`.
_STREAMED = '[id*=":"]:is(template, [hidden], table[hidden] *)'
_STREAMED_ID = re.compile(r"([BPS]):([0-9a-f]+)")


def attach_shadow_roots(root: LexborHTMLParser | LexborNode, depth: int = 0) -> None:
    """Each declarative shadow root becomes its host's content, with the slots filled."""
    for template in reversed(root.css(_SHADOW_ROOTS)):
        host, shadow = template.parent, _content_of(template)
        if host is None:
            continue
        by_slot: defaultdict[str, list[LexborNode]] = defaultdict(list)
        for child in list(host.iter(include_text=True)):
            if child.mem_id != template.mem_id and not child.is_comment_node:
                by_slot[child.attrs.sget("slot") if child.is_element_node else ""].append(child)
        for slot in shadow.css("slot"):
            assigned = by_slot.pop(slot.attrs.sget("name"), [])
            if not all(node.is_empty_text_node for node in assigned):
                for fallback in list(slot.iter(include_text=True)):
                    fallback.decompose(recursive=False)
                for node in assigned:
                    slot.insert_child(node, move=True)
        if depth < _MAX_SHADOW_NESTING:
            attach_shadow_roots(shadow, depth + 1)
        # Children with no slot stay, since a script may give them one.
        _move_children(shadow, before=template)
        template.decompose(recursive=False)


def _content_of(template: LexborNode) -> LexborNode:
    holder = template.parser.create_node("div")
    for child in list(template.template_fragments()[0].iter(include_text=True)):
        holder.insert_child(child, move=True)
    return holder


def place_streamed_parts(tree: LexborHTMLParser) -> None:
    """Each part takes the place of its fallback, or else goes at the end of `main`."""
    markers: dict[str, LexborNode] = {}
    parts: list[tuple[LexborNode, LexborNode | None]] = []
    for node in tree.css(_STREAMED):
        if match := _STREAMED_ID.fullmatch(node.id or ""):
            if match[1] == "S":
                parts.append((node, markers.pop(match[2], None)))
            else:
                markers[match[2]] = node
    unplaced = [part for part, marker in parts if not marker]
    # A marker comes before its part, so in this order no part is moved into itself.
    for part, marker in reversed(parts):
        if marker:
            _remove_fallback(marker)
            _move_children(part, before=marker)
    if unplaced and (main := tree.css_first("main:not([hidden], [hidden] *)")):
        for part in unplaced:
            main.insert_child(part, move=True)


def _remove_fallback(marker: LexborNode) -> None:
    """It ends at the comment `/$`. Comments that start with `$` open the boundaries inside it."""
    if not marker.prev or marker.prev.comment_content != "$?":
        return
    fallback: list[LexborNode] = []
    depth, node = 1, marker.next
    while node is not None:
        comment = node.comment_content or ""
        if comment == "$?":  # Its own boundary may not be closed, and each would be read again.
            return
        depth += comment.startswith("$") - (comment == "/$")
        if not depth:
            for each in fallback:
                each.decompose(recursive=False)
            return
        fallback.append(node)
        node = node.next


def _move_children(source: LexborNode, *, before: LexborNode) -> None:
    for child in list(source.iter(include_text=True)):
        before.insert_before(child, move=True)
