"""The change feed: deletions, then upserts."""

from collections.abc import Iterable, Iterator

import orjson

from scrapix_scrapy.exports.pages import is_part, page_id
from scrapix_scrapy.exports.rag import By, Row, rag_rows
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.stores.index.files import scratch_database
from scrapix_scrapy.urls.identity import document_uid, without_anchor


def change_rows(
    deletions: Iterable[Document], upserts: Iterable[Document], format: str, by: By, max_chars: int
) -> Iterator[Row]:
    with scratch_database("CREATE TABLE gone (id UNIQUE, url); CREATE TABLE upserts (json);") as db:
        delete = "INSERT OR IGNORE INTO gone VALUES (?, ?)"
        for document in deletions:
            url = document.get("url")
            db.execute(delete, (document["uid"], url))
            if by == "page" and url:
                # It may have been a part, whose row has the id of its page.
                page = document.get("parent_document_id") or document_uid(without_anchor(url))
                db.execute(delete, (page, url))
        for document in upserts:
            db.execute("INSERT INTO upserts VALUES (?)", (orjson.dumps(document),))
            if by == "chunk" and not is_part(document):
                # The page's earlier number of chunks is unknown, so all are deleted first.
                db.execute(delete, (page_id(document), document.get("url")))

        for uid, url in db.execute("SELECT id, url FROM gone ORDER BY rowid"):
            yield {"op": "delete", "id": uid, "url": url}
        documents = (orjson.loads(json) for (json,) in db.execute("SELECT json FROM upserts"))
        if format == "rag":
            yield from ({"op": "upsert", **row} for row in rag_rows(documents, by, max_chars))
        else:
            # Nested, as a spider's own fields may be named `op` or `id`.
            for each in documents:
                yield {"op": "upsert", "id": each["uid"], "url": each.get("url"), "document": each}
