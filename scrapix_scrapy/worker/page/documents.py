"""The standard fields of a document that a spider gave."""

from scrapix_scrapy.content.documents import base_document
from scrapix_scrapy.errors import PageRefusedError
from scrapix_scrapy.jobs.job import rfc3339
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.urls.identity import resolve
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.item_fields import ItemFields


class Documents:
    """Fills in a record's `uid`, `url`, `domain` and the like, and the job's stamps."""

    def __init__(self, context: JobContext) -> None:
        self._context, self.fields = context, ItemFields.from_settings(context.settings)

    def is_complete(self, record: Document) -> bool:
        """A URL under the user's own name is as the spider gave it, and so perhaps relative."""
        return "uid" in record and "_crawl_job_id" in record and self.fields.url == "url"

    def complete(self, page: PageContext, record: Document) -> Document:
        config, base_url = self._context.config, page.task.url
        given, key = self.fields.url_of(record) or base_url, self.fields.key_of(record)
        if (url := resolve(base_url or given, given, routes=config.keeps_routes)) is None:
            raise PageRefusedError(f"a record's url is not http(s): {given[:200]!r}")
        base = base_document(url, config, None if key is None else str(key))
        own = {name: it for name, it in record.items() if it is not None or name not in base}
        return stamped(self._context, page, base | own | {"uid": base["uid"], "url": base["url"]})


def stamped(context: JobContext, page: PageContext, document: Document) -> Document:
    return document | {
        "crawled_at": rfc3339(page.download.fetched_at.timestamp()),
        "_crawl_job_id": context.job.id,
        "_owner": context.config.owner,
        "_spider": context.config.identity,
    }
