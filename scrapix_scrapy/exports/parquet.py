"""Documents as a Parquet table with the same columns for every site."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import orjson

from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.exports.output import new_file
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.stores.index.vectors import vector_of, with_vector

ROW_GROUP_BYTES = 16_000_000

_TEXT = (
    *("uid", "url", "domain", "source", "title", "content", "markdown", "language", "ai_summary"),
    *("parent_document_id", "anchor", "block_url", "h1", "h2", "h3", "h4", "h5", "h6"),
)
_JSON = ("metadata", "schema", "custom", "ai_extraction")


def write_parquet(documents: Iterable[Document], output: Path) -> int:
    try:
        import pyarrow as pa
        from pyarrow.parquet import ParquetWriter
    except ModuleNotFoundError as error:
        raise ConfigError(
            "The parquet format needs the `parquet` extra: run `pip install pyarrow`"
        ) from error

    schema = pa.schema(
        [
            *((name, pa.string()) for name in _TEXT),
            ("page_block", pa.int32()),
            ("urls_tags", pa.list_(pa.string())),
            ("crawled_at", pa.timestamp("us", "UTC")),
            ("embedding", pa.list_(pa.float32())),
            *((name, pa.string()) for name in (*_JSON, "extra")),
        ]
    )
    count = 0
    with new_file(output) as file, ParquetWriter(file, schema, compression="zstd") as writer:
        for rows in _row_groups(map(_row, documents)):
            writer.write_table(pa.Table.from_pylist(rows, schema))
            count += len(rows)
    return count


def _row(document: Document) -> dict[str, Any]:
    """A field with no column, or of another type than its column, goes in `extra`."""
    rest = dict(document)
    rest.pop("content_overflow", None)  # It repeats the end of `content`, for Meilisearch.
    row: dict[str, Any] = {name: rest.pop(name) for name in _TEXT if type(rest.get(name)) is str}
    row |= {name: orjson.dumps(rest.pop(name)).decode() for name in _JSON if name in rest}
    if type(block := rest.get("page_block")) is int and 0 <= block < 2**31:
        row["page_block"] = rest.pop("page_block")
    if type(tags := rest.get("urls_tags")) is list and all(type(tag) is str for tag in tags):
        row["urls_tags"] = rest.pop("urls_tags")
    if (vector := vector_of(rest)) and rest == with_vector(rest, vector):
        row["embedding"] = vector
        del rest["_vectors"]
    with suppress(KeyError, TypeError, ValueError):
        row["crawled_at"] = datetime.fromisoformat(rest["crawled_at"])
        del rest["crawled_at"]
    return row | {"extra": orjson.dumps(rest).decode()}


def _row_groups(rows: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    group, size = [], 0
    for row in rows:
        group.append(row)
        size += sum(100 + (len(value) if isinstance(value, str) else 0) for value in row.values())
        size += 32 * len(row.get("embedding", ()))
        if size >= ROW_GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
