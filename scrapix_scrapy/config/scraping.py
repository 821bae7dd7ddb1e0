"""What a caller can ask of one page: the options of /scrape, /parse and /batch/scrape."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from scrapix_scrapy.config.features import Content
from scrapix_scrapy.config.fields import (
    CssSelector,
    HeaderName,
    HeaderValue,
    HttpUrl,
    NullMeansUnset,
)
from scrapix_scrapy.config.loading import MAX_NESTING

Format = Literal[
    "markdown",
    "html",
    "raw_html",
    "rawhtml",
    "content",
    "links",
    "images",
    "metadata",
    "schema",
    "blocks",
    "screenshot",
]


class Options(NullMeansUnset):
    """As in the original, an unknown key is ignored and null is the same as absent."""

    model_config = ConfigDict(serialize_by_alias=True, allow_inf_nan=False)


def compile_pattern(pattern: str) -> Any:
    """RE2 matches in linear time, whatever the pattern."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors, options.max_mem = False, 2**20
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ValueError(f"is not a regular expression in RE2's syntax: {cause}") from None


def _pattern(text: str) -> str:
    compile_pattern(text)
    return text


ShortText = Annotated[str, Field(max_length=1000)]
Selector = Annotated[CssSelector, Field(max_length=1000)]
Selectors = Annotated[list[Selector], Field(max_length=100)]


class Attribute(Options):
    attribute: Annotated[ShortText, Field(min_length=1)]


class Truncate(Options):
    truncate: Annotated[int, Field(ge=0, le=10**9)]


class Split(Options):
    split: Annotated[ShortText, Field(min_length=1)]


class Join(Options):
    join: ShortText


class Regex(Options):
    regex: Annotated[ShortText, AfterValidator(_pattern)]
    """Gives its first group, or the whole match if it has none."""


class Replacement(Options):
    from_: Annotated[ShortText, Field(min_length=1)] = Field(alias="from")
    to: ShortText


class Replace(Options):
    replace: Replacement


Mode = Literal["text", "html", "outer_html", "first", "list", "count"] | Attribute
NamedTransform = Literal[
    "trim",
    "lowercase",
    "uppercase",
    "normalize_whitespace",
    "parse_number",
    "parse_boolean",
    "strip_tags",
]
Transform = NamedTransform | Truncate | Split | Join | Regex | Replace


def shallow(value: Any, room: int = MAX_NESTING) -> Any:
    if isinstance(value, dict | list):
        if not room:
            raise ValueError(f"nested more than {MAX_NESTING} deep")
        for item in value.values() if isinstance(value, dict) else value:
            shallow(item, room - 1)
    return value


class FieldRule(Options):
    selector: Selector
    mode: Mode = "text"


class Rule(Options):
    selector: Selector | None = None
    selectors: Selectors = Field(default=[])
    """The first of them that matches is used."""
    mode: Mode | Literal["list_of_objects"] = "text"
    default: Annotated[Any, AfterValidator(shallow)] = None
    """The value when nothing matches."""
    transform: Annotated[list[Transform], Field(max_length=20)] = Field(default=[])
    fields: Annotated[dict[str, FieldRule], Field(max_length=100)] = Field(default={})
    """For `list_of_objects`: what to read inside each match."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not self.selector and not self.selectors:
            raise ValueError("needs `selector` or `selectors`")
        if bool(self.fields) != (self.mode == "list_of_objects"):
            raise ValueError("`fields` and the mode `list_of_objects` go together")
        return self


class AiField(Options):
    name: ShortText
    description: ShortText = ""
    field_type: Literal["string", "number", "integer", "boolean", "array", "object"] = "string"
    required: bool = False


class AiExtract(Options):
    prompt: Annotated[str, Field(pattern=r"\S", max_length=20_000)]
    schema_: Annotated[list[AiField], Field(max_length=100)] = Field(default=[], alias="schema")

    @property
    def json_schema(self) -> dict[str, Any] | None:
        properties = {
            field.name: {
                "type": field.field_type if field.required else [field.field_type, "null"],
                "description": field.description,
            }
            for field in self.schema_
        }
        required = sorted({field.name for field in self.schema_ if field.required})
        schema = {"type": "object", "properties": properties, "required": required}
        return schema if properties else None


class AiRequest(Options):
    summary: bool = False
    extract: AiExtract | None = None


class ViewOptions(Options):
    formats: Annotated[list[Format], Field(max_length=20)] = Field(
        default=["markdown", "content", "metadata"]
    )
    only_main_content: bool = True
    include_links: bool = False
    """The same as the format `links`."""
    include_selectors: Selectors = Field(default=[])
    """The elements that hold the content."""
    exclude_selectors: Selectors = Field(default=[])
    extract: Annotated[dict[str, Rule], Field(max_length=100)] = Field(default={})
    """Values to read from the whole page, by name."""
    ai: AiRequest | None = None
    ocr: bool = False
    """Read the scanned pages of a PDF file."""

    @property
    def wants_ai(self) -> bool:
        return bool(self.ai and (self.ai.summary or self.ai.extract))

    @property
    def content(self) -> Content:
        return Content(
            selector=", ".join(self.include_selectors) or None,
            exclude_selectors=self.exclude_selectors,
            only_main_content=self.only_main_content,
        )


class FetchOptions(ViewOptions):
    render_js: bool = False
    headers: Annotated[dict[HeaderName, HeaderValue], Field(max_length=100)] = Field(default={})
    """Sent to the URL's own host only."""
    timeout_ms: Annotated[int, Field(ge=1, le=300_000)] = 30_000

    @property
    def needs_browser(self) -> bool:
        return self.render_js or "screenshot" in self.formats


class ScrapeRequest(FetchOptions):
    url: HttpUrl


class MapRequest(Options):
    url: HttpUrl
    limit: Annotated[int, Field(ge=1, le=10_000)] = 5000
    depth: Annotated[int, Field(ge=0, le=5)] = 0
    """0 lists the sitemap and the links of `url`. Each step more lists the links of those pages."""
    search: ShortText | None = None
    """Keep links with this in their URL, title or description, in any case."""
    render_js: bool = False
    sitemap: bool = True
    get_title: bool = True
    """Titles and descriptions take a fetch of each page."""
    get_description: bool = True
    get_lastmod: bool = True
    get_priority: bool = True
    get_changefreq: bool = True
    timeout_ms: Annotated[int, Field(ge=1000, le=3_600_000)] = 60_000
    """After this long, the answer holds what has been found, and a `warning`."""
