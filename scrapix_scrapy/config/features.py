"""What a crawl makes of each page: the `content` and `features` objects."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from scrapix_scrapy.config.fields import CssSelector, Glob, PositiveCount, Section
from scrapix_scrapy.config.providers import ProviderName

DEFAULT_MODEL = "gpt-4o-mini"
"""Sent only to a server of unknown make, at OPENAI_API_BASE. It is part of the cache's keys."""

Text = Annotated[str, Field(min_length=1)]


class Content(Section):
    selector: CssSelector | None = None
    """The element that holds the page's content. Found automatically when unset."""
    exclude_selectors: list[CssSelector] = Field(default=[])
    """Elements to leave out."""
    only_main_content: bool = True
    """False keeps the whole body, navigation included."""
    learn_template: bool = True
    """Learn what surrounds the content from a sample of pages. False judges each page alone."""


class Feature(Section):
    enabled: bool = True
    include_pages: list[Glob] = Field(default=[])
    """Only pages that match one of these globs get the feature."""
    exclude_pages: list[Glob] = Field(default=[])
    """Pages that match one of these globs do not get the feature."""


class Markdown(Feature):
    converter: Literal["fast", "markdownify"] = "fast"
    """`fast` is our own; a spider can subclass `markdownify`."""


class Schema(Feature):
    only_types: list[str] = Field(default=[])
    """Keep only items of these schema.org types."""
    convert_dates: bool = False
    """Turn ISO dates, under keys that hold `date` or `time`, into Unix seconds."""


class CustomSelectors(Feature):
    selectors: dict[str, CssSelector | list[CssSelector]]
    """Field name to a CSS selector, or to several of which any may match."""


class DocSearch(Feature):
    lvl0_selector: CssSelector | None = None
    """An element whose text is a page's top level, in place of its breadcrumbs."""
    lvl0_default: Text = "Documentation"
    """The top level of a page that gives none."""


class Chunks(Feature):
    max_chars: Annotated[int, Field(ge=100, le=1_000_000)] = 2000
    """The longest a chunk's markdown may be."""
    min_chars: Annotated[int, Field(ge=0, le=1_000_000)] | None = None
    """A shorter chunk joins a neighbour that has room. Unset, a tenth of `max_chars`."""


class Dedup(Feature):
    method: Literal["minhash", "simhash", "both"] = "minhash"
    """With `both`, a match by either method is enough."""
    minhash_threshold: Annotated[float, Field(ge=0.1, le=1)] = 0.9
    """The least share of word trigrams that near-duplicates have in common."""
    simhash_threshold: Annotated[int, Field(ge=0, le=15)] = 3
    """The most bits, of 64, in which near-duplicates differ."""


class _AsksModel(Section):
    @property
    def names_model(self) -> bool:
        return "model" in self.model_fields_set


class AiSummary(Feature, _AsksModel):
    prompt: Text = "Summarise the page in two or three sentences, in the page's own language."
    """`{content}` stands for the page's text."""
    model: Text = DEFAULT_MODEL
    """Unset, AI_MODEL or the provider's default. The one shown is for OPENAI_API_BASE."""
    max_tokens: PositiveCount = 300
    """The longest reply."""
    max_chars: PositiveCount = 24_000
    """How much of a page is sent."""


class AiExtraction(Feature, _AsksModel):
    prompt: Text
    """What to extract. `{content}` stands for the page's text."""
    schema_: dict[str, Any] | None = Field(default=None, alias="schema")
    """A JSON Schema that the reply must meet."""
    model: Text = DEFAULT_MODEL
    """Unset, AI_MODEL or the provider's default. The one shown is for OPENAI_API_BASE."""
    max_tokens: PositiveCount = 1000
    """The longest reply."""
    max_chars: PositiveCount = 24_000
    """How much of a page is sent."""


class Pdf(Feature):
    extract_links: bool = False
    """Follow the links in PDF files."""


class Ocr(_AsksModel):
    mode: Literal["auto", "off"] = "auto"
    """`auto` reads the pages of a PDF file that have no text."""
    languages: Annotated[list[Text], Field(min_length=1)] = Field(default=["eng"])
    """Tesseract's names for the languages to expect."""
    model: Text = DEFAULT_MODEL
    """The vision model. Unset, as for `ai_summary`."""
    max_pages: PositiveCount = 200
    """The most pages of one file to read."""


class Embeddings(Feature):
    model: Text | None = None
    """A model of the endpoint, or a local one: a folder, or a name on the Hugging Face hub."""
    provider: Literal["openai", "gemini", "mistral", "local"] | None = None
    """Unset, `local` for a model with a `/` in its name, else `openai`. Never AI_PROVIDER."""
    dimensions: PositiveCount | None = None
    """Shorter vectors, from a model that was trained to allow them."""
    max_chars: PositiveCount = 6000
    """How much of a document its vector stands for."""
    query_prefix: str = ""
    """Put before a query, for a model that asks for it."""
    document_prefix: str = ""
    """Put before a document, for a model that asks for it."""
    pooling: Literal["mean", "cls"] = "mean"
    """How a local model makes one vector of its tokens."""

    @property
    def is_local(self) -> bool:
        return self.provider == "local" if self.provider else "/" in (self.model or "")

    @property
    def provider_name(self) -> ProviderName:
        """For a model that is not local."""
        return "openai" if self.provider is None or self.provider == "local" else self.provider

    @property
    def model_name(self) -> str:
        default = "Xenova/all-MiniLM-L6-v2" if self.is_local else "text-embedding-3-small"
        return self.model or default


class Features(Section):
    """A feature that is absent is off, except `dedup`."""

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
    docsearch: DocSearch | None = None
    """Records for the meilisearch-docsearch and docs-searchbar.js front ends."""
    chunks: Chunks | None = None
    """Markdown chunks of bounded size, for RAG."""
    dedup: Dedup = Field(default_factory=Dedup)
    """Index one page of each group of duplicates."""
    ai_summary: AiSummary | None = None
    """A few sentences on each page, by a language model."""
    ai_extraction: AiExtraction | None = None
    """JSON that a language model takes from each page."""
    pdf: Pdf | None = None
    """Follow links to PDF files, and index them."""
    documents: Feature | None = None
    """The same for Word, Excel, PowerPoint, OpenDocument, RTF, EPUB and CSV files."""
    ocr: Ocr | None = None
    """Read the scanned pages of PDF files."""
    embeddings: Embeddings | None = None
    """A vector for each document."""

    @field_validator("docsearch", mode="before")
    @classmethod
    def _plain_feature(cls, value: Any) -> Any:
        """Release 0.1.0 took a `Feature` object here."""
        return value.model_dump(exclude_unset=True) if type(value) is Feature else value

    @property
    def reads_files(self) -> bool:
        return is_on(self.pdf) or is_on(self.documents)


def default_features() -> Features:
    return Features(metadata=Feature(), markdown=Markdown())


def is_on(feature: Feature | None) -> bool:
    return feature is not None and feature.enabled
