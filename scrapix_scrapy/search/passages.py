"""A document's searchable text, section by section."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

from scrapix_scrapy.urls.identity import without_anchor

Document = Mapping[str, Any]

HEADING_FIELDS = (
    *(f"h{level}" for level in range(1, 7)),
    *(f"hierarchy_lvl{level}" for level in range(7)),
)
_NOT_SEARCHED_AS_OTHER = {
    *HEADING_FIELDS,
    *(f"hierarchy_radio_lvl{level}" for level in range(7)),
    *("title", "content", "content_overflow", "markdown", "page_markdown", "heading_path"),
    *("uid", "url", "domain", "source", "urls_tags", "language", "crawled_at"),
    *("metadata", "schema", "parent_document_id", "page_block", "anchor", "block_url"),
}
_DOCSEARCH_FIELDS = {"type", "level", "position", "page_rank"}
_FENCE_OR_HEADING = re.compile(r"\n(?:(`{3,}|~{3,})|(#{1,6}) ([^\n]*))")
_INLINE_MARKUP = re.compile(r"\]\([^()]*\)|[\\`*\[]")
_MAX_MISSING_HEADINGS = 20


class Passage(NamedTuple):
    text: str
    """It starts with the heading, if there is one."""
    path: tuple[str, ...] = ()
    """The enclosing headings, its own last."""
    anchor: str | None = None
    is_entry: bool = False
    is_continued: bool = False
    """Its heading is in an earlier passage."""

    @property
    def heading(self) -> str:
        return self.path[-1] if self.path else ""


def passages(document: Document) -> list[Passage]:
    """At least one. Fields such as `custom` and a spider's own make the last."""
    content = text_in(document.get("content", document.get("markdown")))
    if path := tuple(filter(None, (text_in(document.get(name)) for name in HEADING_FIELDS))):
        # DocSearch's top level is a group of pages, not a heading.
        path = path[bool(document.get("hierarchy_lvl0")) :] or path
        found = [_piece(document, content, path)]
    else:
        found = list(_divided(content, _outline(document, content)))
        if len(found) == 1 and not found[0].anchor:
            found = [found[0]._replace(anchor=_anchor(document))]
    if other := other_text(document):
        found.append(Passage(other, anchor=_anchor(document)))
    return found or [Passage("")]


def page_id_of(document: Document) -> str:
    """The same for all the pieces of a split page."""
    return str(document.get("parent_document_id") or document["uid"])


def page_url_of(document: Document) -> str:
    url = text_in(document.get("url"))
    return without_anchor(url) if "hierarchy_lvl0" in document else url


def other_text(document: Document) -> str:
    own = (
        document.keys() - _NOT_SEARCHED_AS_OTHER - set(text_in(document.get("_fields")).split("\n"))
    )
    if "hierarchy_lvl0" in document:
        own -= _DOCSEARCH_FIELDS
    return text_in([v for k, v in document.items() if k in own and str(k)[:1] != "_"])


def text_in(value: Any) -> str:
    if value is None or type(value) is str:
        return value or ""
    if isinstance(value, dict | list | tuple):
        children = value.values() if isinstance(value, dict) else value
        return "\n".join(filter(None, map(text_in, children)))
    is_text = isinstance(value, str | int | float) and not isinstance(value, bool)
    return str(value) if is_text else ""


def markdown_headings(markdown: str) -> Iterator[tuple[int, str]]:
    open_fence = ""
    for fence, marks, heading in _FENCE_OR_HEADING.findall("\n" + markdown):
        if open_fence:
            open_fence = "" if fence.startswith(open_fence) else open_fence
        elif fence:
            open_fence = fence
        elif text := " ".join(_INLINE_MARKUP.sub("", heading).split()):
            yield len(marks), text


def _anchor(document: Document) -> str | None:
    anchor = text_in(document.get("anchor")) if "parent_document_id" in document else ""
    if "hierarchy_lvl0" in document:
        # It is the fragment of the record's URL, and so is percent-encoded.
        anchor = unquote(anchor.removeprefix("#"))
    return anchor or None


def _piece(document: Document, content: str, path: tuple[str, ...]) -> Passage:
    anchor = _anchor(document)
    text = content if content.startswith(path[-1]) else f"{path[-1]} {content}"
    # A piece does not say that it is an entry, but an entry's id ends with its name.
    is_entry = bool(anchor and "." in anchor and anchor.rpartition(".")[2] in path[-1])
    return Passage(text, path, anchor, is_entry)


def _outline(document: Document, content: str) -> list[dict[str, Any]]:
    """Where each section starts. Headings are looked for if a pipeline has changed the text."""
    given = document.get("_outline")
    if isinstance(given, list) and all(map(_is_place, given)):
        if all(content.startswith(it.get("heading", ""), it["start"]) for it in given):
            return given
        places = [it for it in given if "heading" in it]
    else:
        headings = markdown_headings(text_in(document.get("markdown")))
        places = [{"level": level, "heading": text} for level, text in headings]
    found, after, missing = [], 0, 0
    lower = content.lower() if places and content.isascii() else content
    for place in places:
        start = content.find(place["heading"], after)
        # A spider's `content` may be in another case than its `markdown`.
        if (start := start if start >= 0 else lower.find(place["heading"].lower(), after)) >= 0:
            found.append(place | {"start": start})
            after = start + len(place["heading"])
        elif (missing := missing + 1) > _MAX_MISSING_HEADINGS:
            break
    return found


def _is_place(value: Any) -> bool:
    return (
        isinstance(value, dict)
        and type(value.get("start")) is type(value.get("level")) is int
        and type(value.get("heading", "")) is type(value.get("anchor", "")) is str
    )


def _divided(content: str, outline: list[dict[str, Any]]) -> Iterator[Passage]:
    starts = [*(place["start"] for place in outline), len(content)]
    if lead := content[: starts[0]]:
        yield Passage(lead)
    enclosing: list[dict[str, Any]] = []
    for place, end in zip(outline, starts[1:], strict=True):
        while enclosing and enclosing[-1]["level"] >= place["level"]:
            enclosing.pop()
        if "heading" in place:
            enclosing.append(place)
        # A heading with no id is reached through the nearest one above it that has one.
        anchor = next((it["anchor"] for it in reversed(enclosing) if "anchor" in it), None)
        path = tuple(it["heading"] for it in enclosing)
        text = content[place["start"] : end]
        yield Passage(text, path, anchor, "entry" in place, "heading" not in place)
