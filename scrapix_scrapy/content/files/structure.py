"""The title, headings and sections of a converted file, as a `ParseResult`."""

from collections.abc import Iterator
from dataclasses import replace

from scrapix_scrapy.content.files import FileText
from scrapix_scrapy.content.files.markup import block_text, blocks_in, inert
from scrapix_scrapy.content.head import MAX_TITLE_LENGTH, Head
from scrapix_scrapy.content.result import ParseResult
from scrapix_scrapy.content.source import name_in
from scrapix_scrapy.content.split.outline import Block
from scrapix_scrapy.content.split.sections import Heading, Section, enter
from scrapix_scrapy.urls.identity import resolve


def read_file(file: FileText, url: str) -> ParseResult:
    blocks = list(_blocks(file))
    texts = [block_text(block) for block in blocks]
    first = next((block.heading for block in blocks if block.heading), None)
    heading = first.text[:MAX_TITLE_LENGTH] if first else ""
    # A heading further in, or below the top level as a sheet's name is, titles only a part.
    is_title = first and first.level == 1 and any(block.heading for block in blocks[:5])
    file_name = file.name or name_in(url)
    return ParseResult(
        "markdown",
        head=Head(meta=file.meta),
        title=file.title or (heading if is_title else file_name),
        heading=heading,
        content=" ".join(" ".join(texts).split()),
        links=list(dict.fromkeys(filter(None, (resolve(url, link) for link in file.links)))),
        markdown="".join(block.gap + block.markdown for block in blocks).lstrip("\n"),
        sections=_sections(blocks, texts),
        blocks=blocks,
    )


def _blocks(file: FileText) -> Iterator[Block]:
    for number, markdown in enumerate(file.pages, 1):
        for block in blocks_in(markdown.replace("\0", "").replace("\r", "").replace("\xad", "")):
            if (
                block.kind not in ("fence", "code_block")
                and (safe := inert(block.markdown)) != block.markdown
            ):
                block = replace(block, markdown=safe)
                if block.heading:
                    block = replace(block, heading=Heading(block.heading.level, block_text(block)))
            yield replace(block, page=number) if file.is_paged else block


def _sections(blocks: list[Block], texts: list[str]) -> list[Section]:
    """A section ends with its page, so that each has one page number."""
    groups: list[tuple[tuple[Heading, ...], int | None, list[str]]] = []
    path: tuple[Heading, ...] = ()
    for block, text in zip(blocks, texts, strict=True):
        if block.heading or not groups or groups[-1][1] != block.page:
            path = enter(path, block.heading) if block.heading else path
            if path and block.page:
                path = (*path[:-1], replace(path[-1], anchor=f"page={block.page}"))
            groups.append((path, block.page, []))
        if not block.heading:
            groups[-1][2].extend(filter(None, (" ".join(x.split()) for x in text.split("\n"))))
    return [Section(path, "\n".join(lines), page) for path, page, lines in groups if path or lines]
