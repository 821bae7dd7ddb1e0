"""`features.block_split`: one document for each section."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from scrapix_scrapy.content.documents import Document, without_unset
from scrapix_scrapy.content.split.anchors import link_to
from scrapix_scrapy.content.split.lengths import block_texts
from scrapix_scrapy.content.split.sections import Section
from scrapix_scrapy.urls.identity import document_uid


class Uids:
    """Gives a name that comes up again another uid each time."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def next(self, name: str) -> str:
        self._seen[name] += 1
        count = self._seen[name]
        return document_uid(name if count == 1 else f"{name} {count}")


def blocks_of(sections: list[Section]) -> Iterator[tuple[Section, str]]:
    """Each block's section and text. A bare heading is a block only if nothing comes under it."""
    for section, following in zip_longest(sections, sections[1:]):
        if section.text:
            for text in block_texts(section.text):
                yield section, text.replace("\n", " ")
        elif following is None or len(following.path) <= len(section.path):
            yield section, section.path[-1].text


def section_fields(page: Document, section: Section) -> Document:
    """The fields that locate a block or a chunk in its page."""
    title = page.get("title", "")
    if section.path and not (section.path[-1].level == 1 and section.path[-1].text in title):
        title = " - ".join(filter(None, [title, section.path[-1].text]))
    tags = [heading.text for heading in section.path if heading.level <= 4]
    return without_unset(
        {"title": title, "urls_tags": tags or None, "anchor": section.anchor}
        | {"page_number": section.page}
        | section.heading_fields
    )


def block_documents(page: Document, sections: list[Section]) -> Iterator[Document]:
    uids = Uids()
    for number, (section, text) in enumerate(blocks_of(sections)):
        block_url = link_to(page["url"], section.anchor or f"block-{number}")
        yield section_fields(page, section) | {
            "uid": uids.next(block_url),
            "block_url": block_url,
            "content": text,
        }
