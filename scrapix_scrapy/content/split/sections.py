"""A page's text, divided at its headings and at entries such as those of an API reference."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.text import BLOCK_TAGS, MARK, text_of
from scrapix_scrapy.content.tree import HEADING_LEVELS, HEADINGS

MAX_HEADING_LENGTH = 300


@dataclass(frozen=True, slots=True)
class Heading:
    level: int
    text: str
    anchor: str | None = None
    is_entry: bool = False
    """It is a `dt` with an id."""


@dataclass(frozen=True, slots=True)
class EndOfEntries:
    """What follows a list of entries belongs again to the heading above them."""

    level: int


@dataclass(frozen=True, slots=True)
class Section:
    path: tuple[Heading, ...]
    """The enclosing headings, outermost first and its own last. Empty before the first."""
    text: str
    """What lies between its heading and the next, a line for each paragraph."""
    page: int | None = None
    """Its page in a PDF file."""
    is_continued: bool = False
    """It is the rest of an earlier section, after that one's entries."""

    @property
    def anchor(self) -> str | None:
        if self.page:
            return f"page={self.page}"
        return self.path[-1].anchor if self.path else None

    @property
    def heading_fields(self) -> dict[str, str]:
        return {f"h{heading.level}": heading.text for heading in self.path}


def enter(path: tuple[Heading, ...], heading: Heading) -> tuple[Heading, ...]:
    """The path under a new heading. Its text is cut, as each section below repeats it."""
    short = replace(heading, text=heading.text[:MAX_HEADING_LENGTH])
    return (*(outer for outer in path if outer.level < heading.level), short)


def sections_of(parts: Iterable[Heading | EndOfEntries | str]) -> list[Section]:
    """Group a run of headings and paragraphs."""
    grouped: list[tuple[tuple[Heading, ...], list[str], bool]] = [((), [], False)]
    for part in parts:
        path = grouped[-1][0]
        if isinstance(part, Heading):
            too_long = len(part.text) > MAX_HEADING_LENGTH
            grouped.append((enter(path, part), [part.text] if too_long else [], False))
        elif isinstance(part, EndOfEntries):
            grouped.append((tuple(it for it in path if it.level < part.level), [], True))
        elif line := " ".join(part.split()):
            grouped[-1][1].append(line)
    return [
        Section(path, "\n".join(lines), is_continued=is_continued)
        for path, lines, is_continued in grouped
        if lines or (path and not is_continued)
    ]


Starts = dict[int, Heading | EndOfEntries]
"""The elements at which a section starts, by `mem_id`."""


def section_starts(root: LexborNode, anchors: dict[int, str]) -> Starts:
    starts: Starts = {}
    level = 1
    entry_levels: dict[int, int] = {}
    for node in root.css(f"{HEADINGS}, dt"):
        if node.tag in HEADING_LEVELS and (text := text_of(node)):
            level = HEADING_LEVELS[node.tag]
            starts[node.mem_id] = Heading(level, text, anchors.get(node.mem_id))
        elif node.tag == "dt" and (anchor := anchors.get(node.mem_id)) and (owner := node.parent):
            # A footnote's number is a `dt` with an id too.
            if not any(map(str.isalpha, text := text_of(node))):
                continue
            if owner.mem_id not in entry_levels:
                entry_levels[owner.mem_id] = min(_level_within(owner, entry_levels, level) + 1, 6)
                if (after := _block_after(owner)) is not None:
                    starts[after.mem_id] = EndOfEntries(entry_levels[owner.mem_id])
            starts[node.mem_id] = Heading(entry_levels[owner.mem_id], text, anchor, is_entry=True)
    return starts


def _level_within(node: LexborNode, entry_levels: dict[int, int], heading_level: int) -> int:
    """The level of the entries of the list that holds this node, or else of the last heading."""
    outer = node.parent
    while outer is not None and outer.mem_id not in entry_levels:
        outer = outer.parent
    return heading_level if outer is None else entry_levels[outer.mem_id]


def _block_after(node: LexborNode) -> LexborNode | None:
    """None if another list comes first, as Sphinx gives each entry a list of its own."""
    after = node.next
    while after is not None and after.tag not in BLOCK_TAGS:
        after = after.next
    return after if after is not None and after.tag != "dl" else None


def text_and_outline(root: LexborNode, starts: Starts) -> tuple[str, list[dict[str, Any]]]:
    """The text, and a document's `_outline`: where in that text each section starts."""
    lead, *rest = (piece.strip() for piece in text_of(root, starts).split(MARK))
    marked = [
        (starts[int(rest[at])], rest[at + 1]) for at in range(0, len(rest), 2) if rest[at + 1]
    ]
    outline = []
    length = len(lead)
    for start, piece in marked:
        length += bool(length)
        place: dict[str, Any] = {"start": length, "level": start.level}
        if isinstance(start, Heading):
            place["heading"] = start.text[:MAX_HEADING_LENGTH]
            place |= {"anchor": start.anchor} if start.anchor else {}
            place |= {"entry": True} if start.is_entry else {}
        outline.append(place)
        length += len(piece)
    return " ".join([lead, *(piece for _, piece in marked)]).lstrip(), outline


def html_parts(root: LexborNode, starts: Starts) -> Iterator[Heading | EndOfEntries | str]:
    line: list[str] = []
    pending: list[LexborNode | None] = [root]
    while pending:
        node = pending.pop()
        if node is not None and node.is_text_node:
            line.append(node.text_content or "")
            continue
        tag = node.tag if node is not None else None
        if node is None or tag in BLOCK_TAGS or tag == "br":
            yield "".join(line)
            line.clear()
        if node is None:
            continue
        if start := starts.get(node.mem_id):
            yield start
            if isinstance(start, Heading):
                continue
        if tag in BLOCK_TAGS:
            pending.append(None)
        pending.extend(reversed(list(node.iter(include_text=True))))
    yield "".join(line)
