"""The `sections` of a config: what differs between the parts of a site."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator

from scrapix_scrapy.config.features import Content
from scrapix_scrapy.config.fields import Glob, Section
from scrapix_scrapy.urls.globs import matches_any

MAX_SECTIONS = 1000
MAX_BOOST = 1000

# Those of documents, DocSearch records and RAG rows.
_RESERVED_NAME = re.compile(
    "uid|url|domain|source|title|urls_tags|content|content_overflow|language|markdown|metadata"
    "|schema|custom|crawled_at|key|html|ai_summary|ai_extraction|parent_document_id|page_block"
    "|page_markdown|page_number|anchor|block_url|heading_path|h[1-6]"
    "|type|level|position|page_rank|(hierarchy_)?(radio_)?lvl[0-6]"
    "|id|op|timestamp|embedding|excerpt|page_id|chunk"
)
_SCHEME_AND_HOST = re.compile(r"^(?![/*])(https?://)?[^/]*")


def is_reserved(name: str) -> bool:
    return bool(_RESERVED_NAME.fullmatch(name))


def _field_name(name: str) -> str:
    if not re.fullmatch(r"[^\W\d_][\w-]{0,63}", name):
        raise ValueError("a name is a letter, then at most 63 letters, digits, - and _")
    if is_reserved(name):
        other = "category" if name.endswith("lvl0") else f"site_{name}"
        raise ValueError(f"Scrapix has its own field {name!r}: use another name, such as {other!r}")
    return name


Scalar = Annotated[str, Field(max_length=400)] | bool | Annotated[int, Field(ge=-(2**53), le=2**53)]
FieldValue = Scalar | float | Annotated[list[Scalar | float], Field(max_length=100)]


class SiteSection(Section):
    match: Annotated[list[Glob], Field(min_length=1)]
    """Globs for its pages. Where sections overlap, the one with the longer path wins each key."""
    boost: Annotated[float, Field(gt=0, le=MAX_BOOST)] | None = None
    """Multiplies its pages' scores in a search: above 1 raises them, below 1 lowers them."""
    fields: Annotated[
        dict[Annotated[str, AfterValidator(_field_name)], FieldValue], Field(max_length=100)
    ] = Field(default={})
    """Filterable values for every document of its pages, such as a version."""
    content: Content | None = None
    """Its keys replace those of the top-level `content`, and `exclude_selectors` adds to them."""

    @field_validator("match", mode="before", json_schema_input_type=str | list[str])
    @classmethod
    def _one_glob(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


@dataclass(frozen=True)
class PageOptions:
    """What the sections that hold a page say of it."""

    boost: float
    fields: dict[str, FieldValue]
    content: Content


def page_options(
    sections: list[SiteSection], content: Content, urls: Collection[str]
) -> PageOptions:
    """`urls` are the forms of one page's address. Of equally specific sections, the first wins."""
    matching = []
    for number, section in enumerate(sections):
        if globs := [it for it in section.match if any(matches_any([it], url) for url in urls)]:
            matching.append((max(map(_specificity, globs)), -number))
    boost, fields = 1.0, dict[str, FieldValue]()
    for section in (sections[-number] for _, number in sorted(matching)):
        boost = section.boost or boost
        fields |= section.fields
        if own := section.content:
            given = own.model_dump(exclude_unset=True)
            excluded = content.exclude_selectors + own.exclude_selectors
            content = content.model_copy(update=given | {"exclude_selectors": excluded})
    return PageOptions(boost, fields, content)


def _specificity(glob: str) -> tuple[int, int]:
    """The length of its literal path, and then of all its literal text."""
    return len(_SCHEME_AND_HOST.sub("", glob).replace("*", "")), len(glob.replace("*", ""))
