"""What a crawl makes of each page: the `content` and `features` objects."""

from typing import Annotated, Literal

from pydantic import Field

from scrapix_scrapy.config.fields import CssSelector, Glob, PositiveCount, Section


class Content(Section):
    selector: CssSelector | None = None
    """The element that holds the page's content. Found automatically when unset."""
    exclude_selectors: list[CssSelector] = Field(default=[])
    """Elements to leave out."""
    only_main_content: bool = True
    """False keeps the whole body, navigation included."""


class Feature(Section):
    enabled: bool = True
    include_pages: list[Glob] = Field(default=[])
    """Only pages that match one of these globs get the feature."""
    exclude_pages: list[Glob] = Field(default=[])
    """Pages that match one of these globs do not get the feature."""


class Markdown(Feature):
    converter: Literal["fast", "markdownify"] = "fast"
    """`fast` is html-to-markdown; a spider can subclass `markdownify`."""


class Schema(Feature):
    only_types: list[str] = Field(default=[])
    """Keep only items of these schema.org types."""
    convert_dates: bool = False
    """Turn ISO dates, under keys that hold `date` or `time`, into Unix seconds."""


class CustomSelectors(Feature):
    selectors: dict[str, CssSelector | list[CssSelector]]
    """Field name to a CSS selector, or to several of which any may match."""


class Chunks(Feature):
    max_chars: Annotated[int, Field(ge=100, le=1_000_000)] = 2000
    """The longest a chunk's markdown may be."""


class Dedup(Feature):
    method: Literal["minhash", "simhash", "both"] = "minhash"
    """With `both`, a match by either method is enough."""
    minhash_threshold: Annotated[float, Field(ge=0.1, le=1)] = 0.9
    """The least share of word trigrams that near-duplicates have in common."""
    simhash_threshold: Annotated[int, Field(ge=0, le=15)] = 3
    """The most bits, of 64, in which near-duplicates differ."""


class AiExtraction(Feature):
    prompt: str
    """What to extract. `{content}` stands for the page's text."""
    model: str | None = None
    max_tokens: PositiveCount | None = None


class Pdf(Feature):
    extract_links: bool = False
    """Follow the links in PDF files."""


class Ocr(Section):
    mode: str = "auto"


class Embeddings(Feature):
    model: str | None = None
    dimensions: PositiveCount | None = None


class Features(Section):
    """A feature that is absent is off, but for `dedup`."""

    metadata: Feature | None = None
    """Meta tags, as a flat map."""
    markdown: Markdown | None = None
    """The main content as markdown."""
    schema_: Schema | None = Field(default=None, alias="schema")
    """JSON-LD and microdata."""
    custom_selectors: CustomSelectors | None = None
    """Fields of your own, under `custom`."""
    block_split: Feature | None = None
    """One document for each section of a page."""
    docsearch: Feature | None = None
    """Records for the meilisearch-docsearch and docs-searchbar.js front ends."""
    chunks: Chunks | None = None
    """Markdown chunks of bounded size, for RAG."""
    dedup: Dedup = Field(default_factory=Dedup)
    """Index one page of each group of duplicates."""
    ai_summary: Feature | None = None
    ai_extraction: AiExtraction | None = None
    pdf: Pdf | None = None
    documents: Feature | None = None
    ocr: Ocr | None = None
    embeddings: Embeddings | None = None


def default_features() -> Features:
    return Features(metadata=Feature(), markdown=Markdown())


def is_on(feature: Feature | None) -> bool:
    return feature is not None and feature.enabled
