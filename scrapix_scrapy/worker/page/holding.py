"""Which pages are held until the job ends, since they may show an error or login page."""

from typing import TYPE_CHECKING, NamedTuple

from scrapix_scrapy.content.changes import TextChange, indexed_text
from scrapix_scrapy.content.fingerprints import Fingerprint, are_alike
from scrapix_scrapy.frontier.messages import INDEXED
from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.results import Archived

if TYPE_CHECKING:
    from scrapix_scrapy.content.page import ParsedPage

SHORT_PAGE = 3000
"""Characters. On a re-crawl, a new URL with no more text than this may show an error page."""


class Assessment(NamedTuple):
    """What a page's text says about writing it now."""

    held_for: TextChange | None = None
    is_notice: bool = False
    has_suspect_links: bool = False


async def assess(
    context: JobContext,
    pool: ParserPool,
    page: PageContext,
    parsed: "ParsedPage",
    text: Fingerprint,
    archived: Archived,
    etag: str,
) -> Assessment:
    """Only a page whose text has changed costs a read of the index."""
    previous, task = page.previous, page.task
    if not (context.is_indexed and parsed.documents):
        return Assessment(has_suspect_links=bool(task.suspect and not previous.documents))
    if task.recheck and previous.held:
        return Assessment(is_notice=bool(previous.held.get("notice")))
    is_known_alias = previous.seen_simhash == text.simhash.value and not previous.held
    if task.recheck or text.text_hash == previous.text_hash or is_known_alias:
        return Assessment(is_notice=previous.is_notice)
    is_indexed = previous.status in INDEXED and not previous.held_back
    if is_indexed and _is_same_response(context, previous, archived, etag):
        # The site sent what it sent before, so it is the extraction that has changed.
        return Assessment(is_notice=previous.is_notice)
    new = indexed_text(parsed.documents)
    if not previous.documents:
        if not _holds_new_page(context, page, new):
            return Assessment()
        change = await pool.run(Parser.compare, "", new, task.url)
        return Assessment(change, has_suspect_links=task.suspect)

    with page.timer_paused():
        uids = list(previous.documents)
        old = indexed_text(await context.on_stores(lambda: context.index.get(uids)))
    # A pipeline may keep the text out of the documents.
    if old == new or (not old and are_alike(previous.simhash, text.simhash.value)):
        return Assessment()
    change = await pool.run(Parser.compare, old, new, task.url)
    if change.is_small or context.forced:
        return Assessment(is_notice=change.is_notice)
    return Assessment(change, has_suspect_links=change.is_unrelated or not old)


def _is_same_response(context: JobContext, previous: Entry, archived: Archived, etag: str) -> bool:
    if previous.payload_hash:
        return archived.payload_hash == previous.payload_hash
    # With no archive there is only the site's word, taken when the extraction is known to differ.
    has_other_extraction = previous.extraction_hash not in ("", context.extraction_hash)
    return bool(has_other_extraction and etag and etag == previous.etag)


def _holds_new_page(context: JobContext, page: PageContext, text: str) -> bool:
    # After the state was lost, indexed pages go first, so they win over new duplicates.
    if "recovered" in context.metadata and context.config.features.dedup.enabled:
        return True
    is_short = "recrawl" in context.metadata and len(text) <= SHORT_PAGE
    return (page.task.suspect or is_short) and not context.forced
