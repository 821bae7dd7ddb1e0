"""From a page's response to its links and documents."""

from typing import TYPE_CHECKING

from scrapy.http import Response

from scrapix_scrapy.content.fingerprints import Fingerprint, SimHash
from scrapix_scrapy.control.job import rfc3339
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.stores.ledger import Entry
from scrapix_scrapy.urls.globs import is_selected
from scrapix_scrapy.urls.identity import page_url, request_key, route_of, site_host
from scrapix_scrapy.worker import media
from scrapix_scrapy.worker.crawl import Crawl
from scrapix_scrapy.worker.files import Files
from scrapix_scrapy.worker.intake import Intake
from scrapix_scrapy.worker.pool import Pool
from scrapix_scrapy.worker.reading import Reader
from scrapix_scrapy.worker.responses import Responses
from scrapix_scrapy.worker.verdicts import Verdicts
from scrapix_scrapy.worker.visit import Visit

if TYPE_CHECKING:
    from scrapix_scrapy.content.page import Page

NO_TEXT = "no text"
UNRELATED_BITS = 16
"""SimHashes of unrelated texts differ in about 32 bits, and those of a page's edits in a few."""


class Pages:
    def __init__(
        self,
        crawl: Crawl,
        intake: Intake,
        responses: Responses,
        verdicts: Verdicts,
        pool: Pool,
        files: Files,
    ) -> None:
        self._crawl, self._intake, self._responses = crawl, intake, responses
        self._verdicts, self._pool = verdicts, pool
        self._files = files
        self._user_agent: str = crawl.settings["USER_AGENT"]

    async def not_modified(
        self, visit: Visit, response: Response, *, echoes: bool
    ) -> list[Document]:
        """Go on from the ledger. With `echoes`, the page's documents are read back, for a feed."""
        previous = visit.previous
        self._verdicts.place_start(visit, previous.links or [])
        self._verdicts.follow(visit, previous.links or [])
        if previous.documents and "noindex" in self._directives(response):
            self._verdicts.give_nothing(visit, "skipped", "noindex")
        if visit.settled or not echoes or not previous.documents:
            return []
        return await self._crawl.on_stores(lambda: self._crawl.index.get(list(previous.documents)))

    async def documents(self, visit: Visit, response: Response) -> list[Document]:
        """Read a page that no method of the spider takes."""
        parsed = await self.parse(visit, response)
        if parsed is None:
            self._begin(visit, response, None, False, follows=True)
            self._verdicts.give_nothing(
                visit, "skipped", f"not a page: {media.media_type(response)}"
            )
            return []
        page, fingerprint = parsed
        if page.refresh and page_url(page.refresh) != page_url(response.url):
            self._responses.redirect(visit, page.refresh)
            return []
        is_doubtful = self._is_doubtful(visit, page, fingerprint)
        self._begin(visit, response, page, is_doubtful, follows=True)
        if self._is_refused(visit, response, page) or self._is_alias(visit, page):
            return []
        if not page.documents:
            self._verdicts.give_nothing(visit, "skipped", NO_TEXT)
        elif is_doubtful or self._waits_for_recovered_pages(visit):
            retitled = not visit.previous.title.startswith(page.title)
            seen: dict[str, str | bool] = {
                "text": fingerprint.text_hash,
                "retitled": retitled,
                "password": page.asks_password,
            }
            self._verdicts.hold(visit, seen)
        else:
            await self.note_text(visit, page.title, fingerprint)
            visit.documents = [self.stamped(visit, document) for document in page.documents]
            return visit.documents
        return []

    async def begin_for_method(self, visit: Visit, response: Response, *, follows: bool) -> str:
        """For a page that a spider's method takes. Returns why it may not be indexed, if so."""
        is_html = media.media_type(response) in media.HTML_TYPES
        parsed = await self.parse(visit, response) if is_html else None
        self._begin(visit, response, parsed[0] if parsed else None, False, follows=follows)
        assert visit.entry
        # The method may have changed, so its pages are always read again.
        visit.entry.recipe = ""
        return self._refusal(visit, response, parsed[0] if parsed else None, any_url=True)

    async def parse(self, visit: Visit, response: Response) -> tuple["Page", Fingerprint] | None:
        media_type, expression = media.media_type(response), self._crawl.config.response_filter
        if self._files.takes(response, media_type):
            return await self._files.parse(visit, response, media_type)
        is_chosen = bool(expression and media.passes_filter(expression, response))
        if media_type not in media.READABLE_TYPES and not is_chosen:
            return None
        content_type = media.header(response, "Content-Type")
        return await self._pool.run(
            Reader.read, response.body, content_type, media_type, response.url
        )

    def _directives(self, response: Response, page: "Page | None" = None) -> set[str]:
        found = media.robots_directives(response, self._user_agent) | (
            page.robots if page else set()
        )
        return found | {"noindex", "nofollow"} if "none" in found else found

    def _begin(
        self, visit: Visit, response: Response, page: "Page | None", doubted: bool, *, follows: bool
    ) -> None:
        """Start the new ledger entry, and follow the links."""
        links = page.links if page and follows else []
        if "nofollow" in self._directives(response, page):
            links = []
        self._verdicts.place_start(visit, page.links if page else [])
        host, is_on_site = site_host(response.url), self._crawl.scope.is_on_site
        if page and page.canonical and follows:
            links = [*links, page.canonical]
        links = [
            link
            for link in links
            if site_host(link) == host or is_on_site(self._intake.crawled(link))
        ]
        self._verdicts.follow(visit, links, doubted=doubted)
        entry = self._verdicts.new_entry(visit)
        entry.recipe, entry.packed_links = self._crawl.recipe, Entry.pack_links(links)
        if page and page.is_shell and "rendered" not in response.flags:
            visit.tally["shells"] = int(not visit.task.second_look)
            if not page.documents:
                # With no validators it is seen again, so every job can say what it is.
                return
        entry.etag = media.header(response, "ETag")
        entry.last_modified = media.header(response, "Last-Modified")

    def _is_refused(self, visit: Visit, response: Response, page: "Page") -> bool:
        if reason := self._refusal(visit, response, page, any_url=False):
            self._verdicts.give_nothing(visit, "skipped", reason)
        return bool(reason)

    def _refusal(
        self, visit: Visit, response: Response, page: "Page | None", *, any_url: bool
    ) -> str:
        config, scope, url = self._crawl.config, self._crawl.scope, response.url
        patterns = config.url_patterns
        if "noindex" in self._directives(response, page):
            return "noindex"
        if not any_url and patterns.index_only and not scope.matches(patterns.index_only, url):
            return "followed only: not in url_patterns.index_only"
        if scope.matches(patterns.index_exclude, url):
            return "followed only: in url_patterns.index_exclude"
        if config.response_filter and not media.passes_filter(config.response_filter, response):
            return "refused by response_filter"
        if visit.previous.holder:
            assert visit.entry
            visit.entry.recipe = ""
            return f"held by the owner {visit.previous.holder!r}; --force takes it over"
        return ""

    def _is_alias(self, visit: Visit, page: "Page") -> bool:
        """It stands aside for its canonical URL, and gets a second look if that is not indexed."""
        assert visit.entry
        target = self._intake.crawled(page.canonical or visit.task.url)
        key, scope = request_key(target), self._crawl.scope
        is_itself = key in (visit.task.key, request_key(visit.task.url))
        # All the routes of an application share its head, and so its canonical URL.
        if is_itself or route_of(visit.task.url):
            return False
        if not (self._crawl.from_archive or scope.is_on_site(target)):
            return False
        visit.entry.same_as = key
        if visit.task.second_look:
            return False
        self._verdicts.give_nothing(visit, "duplicate", f"duplicate of {target}, its canonical URL")
        return True

    def _is_doubtful(self, visit: Visit, page: "Page", fingerprint: Fingerprint) -> bool:
        """Whether this may be a login or error page in the place of the real one."""
        previous = visit.previous
        if visit.task.second_look or self._crawl.forced:
            return False
        if not previous.documents:
            return visit.task.doubted
        if (
            page.asks_password
            and fingerprint.text_hash != previous.text_hash
            and page.title != previous.title
        ):
            return True
        if previous.simhash is None:
            return not previous.title.startswith(page.title)
        return fingerprint.simhash.distance(SimHash(previous.simhash)) > UNRELATED_BITS

    def _waits_for_recovered_pages(self, visit: Visit) -> bool:
        """With the state lost, pages that the index has go first, to stay the kept ones."""
        is_new = not visit.previous.documents and not visit.task.second_look
        return (
            is_new
            and "recovered" in self._crawl.facts
            and self._crawl.config.features.dedup.enabled
        )

    async def note_text(self, visit: Visit, title: str, fingerprint: Fingerprint) -> None:
        """Remember what the page says, and have it checked for duplicates if that is news."""
        previous, entry, config = visit.previous, visit.entry, self._crawl.config
        assert entry
        entry.title, entry.text_hash = title[:200], fingerprint.text_hash
        entry.simhash = fingerprint.simhash.value
        is_same = (previous.title, previous.text_hash) == (entry.title, entry.text_hash)
        if is_same and previous.documents and previous.recipe == self._crawl.recipe:
            return
        dedup, url = config.features.dedup, config.rewriter.public(visit.task.url)
        if dedup.enabled and is_selected(url, dedup.include_pages, dedup.exclude_pages):
            visit.fingerprint = fingerprint
        elif previous.text_hash:
            await self._crawl.on_state(lambda: self._crawl.duplicates.forget([visit.task.key]))

    def stamped(self, visit: Visit, document: Document) -> Document:
        return document | {
            "crawled_at": rfc3339(visit.fetched_at.timestamp()),
            "_crawl_job_id": self._crawl.job.id,
            "_owner": self._crawl.config.owner,
        }
