"""From a page's response to its links and documents."""

from typing import TYPE_CHECKING

from scrapy.http import Response

from scrapix_scrapy.content.fingerprints import Fingerprint, SimHash
from scrapix_scrapy.jobs.job import rfc3339
from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.urls.globs import is_selected
from scrapix_scrapy.urls.identity import page_url, request_key, route_of, site_host
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch import media
from scrapix_scrapy.worker.fetch.admission import LinkAdmission
from scrapix_scrapy.worker.fetch.responses import Responses
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.files import Files
from scrapix_scrapy.worker.page.outcomes import Outcomes

if TYPE_CHECKING:
    from scrapix_scrapy.content.page import ParsedPage

NO_TEXT = "no text"
UNRELATED_BITS = 16
"""SimHashes of unrelated texts differ in about 32 bits, and those of a page's edits in a few."""


class Pages:
    def __init__(
        self,
        context: JobContext,
        admission: LinkAdmission,
        responses: Responses,
        outcomes: Outcomes,
        pool: ParserPool,
        files: Files,
    ) -> None:
        self._context, self._admission, self._responses = context, admission, responses
        self._outcomes, self._pool = outcomes, pool
        self._files = files
        self._user_agent: str = context.settings["USER_AGENT"]

    async def not_modified(
        self, page: PageContext, response: Response, *, echoes: bool
    ) -> list[Document]:
        """Go on from the ledger. With `echoes`, the page's documents are read back, for a feed."""
        previous = page.previous
        self._outcomes.place_start(page, previous.links or [])
        self._outcomes.follow(page, previous.links or [])
        if previous.documents and "noindex" in self._directives(response):
            self._outcomes.give_nothing(page, "skipped", "noindex")
        if page.settled or not echoes or not previous.documents:
            return []
        return await self._context.on_stores(
            lambda: self._context.index.get(list(previous.documents))
        )

    async def documents(self, page: PageContext, response: Response) -> list[Document]:
        """Read a page that no method of the spider takes."""
        result = await self.parse(page, response)
        if result is None:
            self._begin(page, response, None, False, follows=True)
            self._outcomes.give_nothing(
                page, "skipped", f"not a page: {media.media_type(response)}"
            )
            return []
        parsed, fingerprint = result
        if parsed.refresh and page_url(parsed.refresh) != page_url(response.url):
            self._responses.redirect(page, parsed.refresh)
            return []
        is_doubtful = self._is_doubtful(page, parsed, fingerprint)
        self._begin(page, response, parsed, is_doubtful, follows=True)
        if self._is_refused(page, response, parsed) or self._is_alias(page, parsed):
            return []
        if not parsed.documents:
            self._outcomes.give_nothing(page, "skipped", NO_TEXT)
        elif is_doubtful or self._waits_for_recovered_pages(page):
            retitled = not page.previous.title.startswith(parsed.title)
            seen: dict[str, str | bool] = {
                "text": fingerprint.text_hash,
                "retitled": retitled,
                "password": parsed.asks_password,
            }
            self._outcomes.hold(page, seen)
        else:
            await self.note_text(page, parsed.title, fingerprint)
            page.documents = [self.stamped(page, document) for document in parsed.documents]
            return page.documents
        return []

    async def begin_for_method(
        self, page: PageContext, response: Response, *, follows: bool
    ) -> str:
        """For a page that a spider's method takes. Returns why it may not be indexed, if so."""
        is_html = media.media_type(response) in media.HTML_TYPES
        result = await self.parse(page, response) if is_html else None
        self._begin(page, response, result[0] if result else None, False, follows=follows)
        assert page.entry
        # The method may have changed, so its pages are always read again.
        page.entry.extraction_hash = ""
        return self._refusal(page, response, result[0] if result else None, any_url=True)

    async def parse(
        self, page: PageContext, response: Response
    ) -> tuple["ParsedPage", Fingerprint] | None:
        media_type, expression = media.media_type(response), self._context.config.response_filter
        if self._files.takes(response, media_type):
            return await self._files.parse(page, response, media_type)
        is_chosen = bool(expression and media.passes_filter(expression, response))
        if media_type not in media.READABLE_TYPES and not is_chosen:
            return None
        content_type = media.header(response, "Content-Type")
        return await self._pool.run(
            Parser.read, response.body, content_type, media_type, response.url
        )

    def _directives(self, response: Response, parsed: "ParsedPage | None" = None) -> set[str]:
        found = media.robots_directives(response, self._user_agent) | (
            parsed.robots if parsed else set()
        )
        return found | {"noindex", "nofollow"} if "none" in found else found

    def _begin(
        self,
        page: PageContext,
        response: Response,
        parsed: "ParsedPage | None",
        suspect: bool,
        *,
        follows: bool,
    ) -> None:
        """Start the new ledger entry, and follow the links."""
        links = parsed.links if parsed and follows else []
        if "nofollow" in self._directives(response, parsed):
            links = []
        self._outcomes.place_start(page, parsed.links if parsed else [])
        host, is_on_site = site_host(response.url), self._context.scope.is_on_site
        if parsed and parsed.canonical and follows:
            links = [*links, parsed.canonical]
        links = [
            link
            for link in links
            if site_host(link) == host or is_on_site(self._admission.crawled(link))
        ]
        self._outcomes.follow(page, links, suspect=suspect)
        entry = self._outcomes.new_entry(page)
        entry.extraction_hash, entry.packed_links = (
            self._context.extraction_hash,
            Entry.pack_links(links),
        )
        if parsed and parsed.is_shell and "rendered" not in response.flags:
            page.counters["shells"] = int(not page.task.recheck)
            if not parsed.documents:
                # With no validators it is seen again, so every job can say what it is.
                return
        entry.etag = media.header(response, "ETag")
        entry.last_modified = media.header(response, "Last-Modified")

    def _is_refused(self, page: PageContext, response: Response, parsed: "ParsedPage") -> bool:
        if reason := self._refusal(page, response, parsed, any_url=False):
            self._outcomes.give_nothing(page, "skipped", reason)
        return bool(reason)

    def _refusal(
        self, page: PageContext, response: Response, parsed: "ParsedPage | None", *, any_url: bool
    ) -> str:
        config, scope, url = self._context.config, self._context.scope, response.url
        patterns = config.url_patterns
        if "noindex" in self._directives(response, parsed):
            return "noindex"
        if not any_url and patterns.index_only and not scope.matches(patterns.index_only, url):
            return "followed only: not in url_patterns.index_only"
        if scope.matches(patterns.index_exclude, url):
            return "followed only: in url_patterns.index_exclude"
        if config.response_filter and not media.passes_filter(config.response_filter, response):
            return "refused by response_filter"
        if page.previous.holder:
            assert page.entry
            page.entry.extraction_hash = ""
            return f"held by the owner {page.previous.holder!r}; --force takes it over"
        return ""

    def _is_alias(self, page: PageContext, parsed: "ParsedPage") -> bool:
        """It stands aside for its canonical URL, and gets a second look if that is not indexed."""
        assert page.entry
        target = self._admission.crawled(parsed.canonical or page.task.url)
        key, scope = request_key(target), self._context.scope
        is_itself = key in (page.task.key, request_key(page.task.url))
        # All the routes of an application share its head, and so its canonical URL.
        if is_itself or route_of(page.task.url):
            return False
        if not (self._context.from_archive or scope.is_on_site(target)):
            return False
        page.entry.same_as = key
        if page.task.recheck:
            return False
        self._outcomes.give_nothing(page, "duplicate", f"duplicate of {target}, its canonical URL")
        return True

    def _is_doubtful(
        self, page: PageContext, parsed: "ParsedPage", fingerprint: Fingerprint
    ) -> bool:
        """Whether this may be a login or error page in the place of the real one."""
        previous = page.previous
        if page.task.recheck or self._context.forced:
            return False
        if not previous.documents:
            return page.task.suspect
        if (
            parsed.asks_password
            and fingerprint.text_hash != previous.text_hash
            and parsed.title != previous.title
        ):
            return True
        if previous.simhash is None:
            return not previous.title.startswith(parsed.title)
        return fingerprint.simhash.distance(SimHash(previous.simhash)) > UNRELATED_BITS

    def _waits_for_recovered_pages(self, page: PageContext) -> bool:
        """With the state lost, pages that the index has go first, to stay the kept ones."""
        is_new = not page.previous.documents and not page.task.recheck
        return (
            is_new
            and "recovered" in self._context.metadata
            and self._context.config.features.dedup.enabled
        )

    async def note_text(self, page: PageContext, title: str, fingerprint: Fingerprint) -> None:
        """Remember what the page says, and have it checked for duplicates if that is news."""
        previous, entry, config = page.previous, page.entry, self._context.config
        assert entry
        entry.title, entry.text_hash = title[:200], fingerprint.text_hash
        entry.simhash = fingerprint.simhash.value
        is_same = (previous.title, previous.text_hash) == (entry.title, entry.text_hash)
        if (
            is_same
            and previous.documents
            and previous.extraction_hash == self._context.extraction_hash
        ):
            return
        dedup, url = config.features.dedup, config.rewriter.public(page.task.url)
        if dedup.enabled and is_selected(url, dedup.include_pages, dedup.exclude_pages):
            page.fingerprint = fingerprint
        elif previous.text_hash:
            await self._context.on_state(lambda: self._context.duplicates.forget([page.task.key]))

    def stamped(self, page: PageContext, document: Document) -> Document:
        return document | {
            "crawled_at": rfc3339(page.fetched_at.timestamp()),
            "_crawl_job_id": self._context.job.id,
            "_owner": self._context.config.owner,
        }
