"""`features.docsearch`: the records that DocSearch front ends read."""

import re
from collections.abc import Iterable, Iterator

from scrapix_scrapy.content.documents import CHUNKS, Document
from scrapix_scrapy.content.split.anchors import link_to
from scrapix_scrapy.content.split.blocks import Uids
from scrapix_scrapy.content.split.lengths import block_texts
from scrapix_scrapy.content.split.sections import Heading, Section

_LEVELS = range(7)
_CHUNK_FIELDS = ("uid", "title", "anchor", "block_url", "heading_path", "markdown")


def docsearch_records(
    page: Document, sections: list[Section], top_level: str
) -> Iterator[Document]:
    """A record for the title, then one for each section, or several for a long one.

    The page's `category`, from the config's `sections`, wins over `top_level`.
    """
    url, page_title = page["url"], page.get("title", "")
    group = _top_level(page.get("category") or top_level)
    opening = next((section.path[0] for section in sections if section.path), None)
    own_title = opening if opening and opening.level == 1 else None
    title = own_title.text if own_title else page_title or url
    uids = Uids()

    def record(path: tuple[Heading, ...], content: str | None, *, is_text: bool) -> Document:
        level = path[-1].level if path else 1
        anchor = path[-1].anchor if path and path[-1] is not own_title else None
        hierarchy = {0: group, 1: title} | {heading.level: heading.text for heading in path}
        link, kind = link_to(url, anchor), "content" if is_text else f"lvl{level}"
        return {
            "uid": uids.next(f"{link_to(url, anchor or 'top')} {kind}"),
            "url": link,
            "anchor": link.removeprefix(url),
            "type": kind,
            "page_rank": page.get("_boost", 1),
            "level": 110 - 10 * level,
            "content": content,
            **{f"hierarchy_lvl{n}": hierarchy.get(n) for n in _LEVELS},
            **{f"hierarchy_radio_lvl{n}": hierarchy[n] if n == level else None for n in _LEVELS},
        }

    # Front ends search no `title`, so words that only the title tag has go in `content`.
    records = [record((), page_title if page_title not in title else None, is_text=False)]
    for section in sections:
        records += [record(section.path, text, is_text=True) for text in block_texts(section.text)]
        if not section.text and section.path[-1] is not own_title:
            records.append(record(section.path, None, is_text=False))
    for position, each in enumerate(records):
        yield each | {"position": position}


def with_chunks(records: Iterable[Document], chunks: Iterable[Document]) -> Iterator[Document]:
    """The front ends fail on a hit that is no record, so chunks cannot be documents beside them.

    They are spread over the records, since a front end downloads all of each hit.
    """
    records = list(records)
    first_at = {record["url"]: at for at, record in reversed(list(enumerate(records)))}
    carried: list[list[Document]] = [[] for _ in records]
    for number, chunk in enumerate(chunks):
        kept = {name: chunk[name] for name in _CHUNK_FIELDS if name in chunk}
        carried[first_at.get(chunk["block_url"], 0)].append(kept | {"page_block": number})
    return (record | {CHUNKS: own} for record, own in zip(records, carried, strict=True))


def _top_level(value: object) -> str:
    """One front end shows it as text and the other as HTML, so it must need no escaping."""
    text = " > ".join(map(str, value)) if isinstance(value, list) else str(value)
    return re.sub("(?<! )>", "\u203a", text).replace("<", "\u2039")
