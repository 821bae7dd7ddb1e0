"""A page's text, divided at its headings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.text import BLOCK_TAGS, text_of
from scrapix_scrapy.content.tree import HEADING_LEVELS

MAX_HEADING_LENGTH = 300


@dataclass(frozen=True, slots=True)
class Heading:
    level: int
    text: str
    anchor: str | None = None


@dataclass(frozen=True, slots=True)
class Section:
    path: tuple[Heading, ...]
    """The enclosing headings, outermost first and its own last. Empty before the first."""
    text: str
    """What lies between its heading and the next, a line for each paragraph."""
    page: int | None = None
    """Its page in a PDF file."""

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
    short = Heading(heading.level, heading.text[:MAX_HEADING_LENGTH], heading.anchor)
    return (*(outer for outer in path if outer.level < heading.level), short)


def sections_of(parts: Iterable[Heading | str]) -> list[Section]:
    """Group a run of headings and paragraphs."""
    grouped: list[tuple[tuple[Heading, ...], list[str]]] = [((), [])]
    for part in parts:
        if isinstance(part, Heading):
            too_long = len(part.text) > MAX_HEADING_LENGTH
            grouped.append((enter(grouped[-1][0], part), [part.text] if too_long else []))
        elif line := " ".join(part.split()):
            grouped[-1][1].append(line)
    return [Section(path, "\n".join(lines)) for path, lines in grouped if path or lines]


def html_parts(root: LexborNode, anchors: dict[int, str]) -> Iterator[Heading | str]:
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
        if tag in HEADING_LEVELS and (text := text_of(node)):
            yield Heading(HEADING_LEVELS[tag], text, anchors.get(node.mem_id))
            continue
        if tag in BLOCK_TAGS:
            pending.append(None)
        pending.extend(reversed(list(node.iter(include_text=True))))
    yield "".join(line)
