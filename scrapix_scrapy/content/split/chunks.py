"""`features.chunks`: markdown in pieces of bounded size that follow the headings."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from scrapix_scrapy.content.documents import Document, without_unset
from scrapix_scrapy.content.split.anchors import link_to
from scrapix_scrapy.content.split.blocks import Uids, section_fields
from scrapix_scrapy.content.split.lengths import content_fields, cut
from scrapix_scrapy.content.split.merging import Piece, merged
from scrapix_scrapy.content.split.outline import Block, outline, plain_text
from scrapix_scrapy.content.split.sections import MAX_HEADING_LENGTH, Heading, Section, enter

_Path = tuple[Heading, ...]
_MAX_UNWRAPPED_LEVELS = 8
_ITEM_MARKER = re.compile(r" *(?:[-+*]|\d+[.)]) {0,4}")


def chunk_documents(
    page: Document,
    markdown: str | list[Block],
    sections: list[Section],
    limit: int,
    *,
    is_markdown: bool,
    least: int | None = None,
) -> Iterator[Document]:
    """`sections` are those of the same content, and give the headings their anchors."""
    split = outline if is_markdown else _paragraphs
    blocks = split(markdown) if isinstance(markdown, str) else markdown
    pieces = [
        Piece(path, packed, len(joined(packed)))
        for path, group in _grouped(anchored(blocks, sections))
        for packed in _packed(group, limit)
    ]
    uids = Uids()
    for chunk in merged(pieces, limit // 10 if least is None else least, limit):
        # It is named after its longest section.
        path = max(chunk, key=lambda piece: piece.length).path
        packed = [block for piece in chunk for block in piece.blocks]
        section, text = Section(path, "", packed[0].page), joined(packed)
        # The uid depends on its own heading and text, not on its position or outer headings.
        body = joined([block for block in packed if not block.heading])
        name = f"{page['url']} chunk {path[-1].text if path else ''} {body}"
        content = plain_text(text) if is_markdown else ""
        yield section_fields(page, section) | {
            "uid": uids.next(name),
            "block_url": link_to(page["url"], section.anchor),
            "heading_path": [heading.text for heading in path],
            "markdown": text,
            **content_fields(content or " ".join(text.split())),
            **(_headings_field(packed) if len(chunk) > 1 else {}),
        }


def _headings_field(blocks: list[Block]) -> Document:
    """So that the anchors of the sections in a merged chunk are not lost."""
    places = [
        without_unset({"level": it.level, "heading": it.text, "anchor": it.anchor})
        for it in (block.heading for block in blocks)
        if it
    ]
    return {"_headings": places} if any("anchor" in place for place in places) else {}


def _paragraphs(text: str) -> Iterator[Block]:
    for paragraph in re.split(r"\n(?:[ \t]*+\n)+", text):
        if paragraph.strip():
            yield Block("paragraph", paragraph.rstrip())


def anchored(blocks: Iterable[Block], sections: list[Section]) -> Iterator[Block]:
    anchors: defaultdict[tuple[int, str], deque[str | None]] = defaultdict(deque)
    for section in sections:
        if section.path and not (section.is_continued or section.path[-1].is_entry):
            anchors[_key(section.path[-1])].append(section.anchor)
    for block in blocks:
        if block.heading and (waiting := anchors.get(_key(block.heading))):
            yield replace(block, heading=replace(block.heading, anchor=waiting.popleft()))
        else:
            yield block


def _key(heading: Heading) -> tuple[int, str]:
    return heading.level, re.sub(r"[\W_]+", "", heading.text[:MAX_HEADING_LENGTH])[:100]


def _grouped(blocks: Iterable[Block]) -> Iterator[tuple[_Path, list[Block]]]:
    """The blocks of each section. A bare heading stays with the subsection that follows it."""
    path: _Path = ()
    group: list[Block] = []
    for block in blocks:
        if group and group[-1].page != block.page:
            yield path, group
            group = []
        if block.heading:
            leads_in = group and group[-1].heading and path[-1].level < block.heading.level
            if group and not leads_in:
                yield path, group
                group = []
            path = enter(path, block.heading)
        group.append(block)
    if group:
        yield path, group


def _packed(blocks: list[Block], limit: int) -> Iterator[list[Block]]:
    packed: list[Block] = []
    length = 0
    for block in blocks:
        # What has to be cut anyway leaves room for its heading, so that it is not a chunk.
        only_headings = bool(packed and packed[-1].heading) and length < limit // 2
        room = limit - length - 2 if only_headings else limit
        prose = block.kind == "paragraph"
        too_long = len(block.markdown) > (room if prose else limit)
        for piece in _pieces(block, limit, room, depth=0) if too_long else [block]:
            if packed and length + len(piece.gap) + len(piece.markdown) > limit:
                yield packed
                packed, length = [], 0
            length += len(piece.markdown) + (len(piece.gap) if packed else 0)
            packed.append(piece)
    yield packed


def joined(blocks: list[Block]) -> str:
    return "".join((block.gap if n else "") + block.markdown for n, block in enumerate(blocks))


def _pieces(block: Block, limit: int, room: int, depth: int) -> Iterator[Block]:
    """Parts of at most `room` characters, or `limit` for what must not be cut."""
    lines = block.markdown.split("\n")
    if block.kind in ("blockquote", "list_item") and depth < _MAX_UNWRAPPED_LEVELS:
        for inner in outline(_unwrapped(block.kind, lines)):
            if len(inner.markdown) <= limit:
                yield Block(inner.kind, inner.markdown, inner.gap if depth else "\n\n")
            else:
                yield from _pieces(inner, limit, room, depth + 1)
        return
    head, tail = "", ""
    if block.kind == "fence" and (fence := re.match(r" *(`+|~+)", lines[0])):
        head, tail = lines.pop(0) + "\n", "\n" + fence[1]
        lines = lines[:-1] if lines and lines[-1].strip().startswith(fence[1]) else lines
    elif block.kind == "table":
        head, lines = "\n".join(lines[:2]) + "\n", lines[2:]
    if len(head + tail) > room * 2 // 3 or not lines:
        head, tail, lines = "", "", block.markdown.split("\n")
    for text in _runs_of_lines(lines, room - len(head + tail)):
        if tail or text.strip():
            yield Block(block.kind, head + (text if head else text.rstrip()) + tail)


def _unwrapped(kind: str, lines: list[str]) -> str:
    if kind == "blockquote":
        return "\n".join(re.sub(r"^ {0,3}> ?", "", line) for line in lines)
    width = marker.end() if (marker := _ITEM_MARKER.match(lines[0])) else 0
    rest = (line[:width].lstrip(" ") + line[width:] for line in lines[1:])
    return "\n".join([lines[0][width:], *rest])


def _runs_of_lines(lines: list[str], limit: int) -> Iterator[str]:
    run: list[str] = []
    length = -1
    for line in (piece for whole in lines for piece in cut(whole, limit)):
        if run and length + 1 + len(line) > limit:
            yield "\n".join(run)
            run, length = [], -1
        run.append(line)
        length += 1 + len(line)
    yield "\n".join(run)
