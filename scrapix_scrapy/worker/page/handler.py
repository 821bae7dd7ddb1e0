"""The generic handling of a page: from its response to its links and documents."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from scrapy.http import Response

from scrapix_scrapy.content.template import Template
from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.urls.globs import is_selected
from scrapix_scrapy.urls.identity import page_url, request_key, route_of
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch import media
from scrapix_scrapy.worker.fetch.admission import LinkAdmission
from scrapix_scrapy.worker.fetch.header_links import with_header_links
from scrapix_scrapy.worker.fetch.responses import Responses
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.documents import stamped
from scrapix_scrapy.worker.page.entries import unchanged
from scrapix_scrapy.worker.page.files import FileHandler, Parsed
from scrapix_scrapy.worker.page.holding import assess
from scrapix_scrapy.worker.page.refusals import held_by, index_refusal, robots_directives
from scrapix_scrapy.worker.page.results import (
    NO_TEXT,
    Archived,
    Deferred,
    Extracted,
    Held,
    NoDocuments,
    Reading,
    Result,
    Untouched,
)
from scrapix_scrapy.worker.page.templates import TemplateLearner

if TYPE_CHECKING:
    from scrapix_scrapy.content.page import ParsedPage


class PageHandler:
    """Parses a response, follows its links, and decides whether it gives documents."""

    def __init__(
        self,
        context: JobContext,
        admission: LinkAdmission,
        responses: Responses,
        pool: ParserPool,
        files: FileHandler,
        learner: TemplateLearner,
    ) -> None:
        self._context, self._admission, self._responses = context, admission, responses
        self._pool, self._files, self.learner = pool, files, learner
        self._user_agent: str = context.settings["USER_AGENT"]
        self.checks: list[Callable[[PageContext, ParsedPage], Awaitable[Result | None]]] = []
        """Each sees a parsed page before its links are followed, and may give its result."""

    def repeat_from_ledger(self, page: PageContext) -> Result | None:
        """For a shorter path to a page that this job has read: only its links need following."""
        task, previous = page.task, page.previous
        is_repeat = previous.job == self._context.job.id and previous.status != "failed"
        # The entry of a page that is held or gone has the links of its last good reading.
        has_old_links = previous.documents and (previous.held or previous.gone)
        if not is_repeat or has_old_links or task.recheck or task.start or page.lease.deaths:
            return None
        if not self._context.rules.exact_depth or (links := previous.links) is None:
            return None
        self._admission.follow_from(page, links, suspect=bool(previous.held))
        return Untouched(previous.status, previous.reason)

    async def not_modified(
        self, page: PageContext, response: Response, *, gives_items: bool
    ) -> Result | Extracted:
        """Follow the ledger's links. With `gives_items`, read the documents from the index."""
        context, previous = self._context, page.previous
        self._admission.set_scope_from(page, previous.links or [])
        self._admission.follow_from(page, previous.links or [])
        if previous.documents and "noindex" in self._directives(response, None):
            return NoDocuments("skipped", "noindex")
        if not gives_items or not previous.documents:
            return unchanged(page, context.job.id)
        uids = list(previous.documents)
        return Extracted(None, await context.on_stores(lambda: context.index.get(uids)))

    async def read(
        self, page: PageContext, response: Response, archived: Archived
    ) -> Result | Extracted:
        template = await self.learner.current(page)
        if (result := await self.parse(page, response, template)) is None:
            reading = self.follow_links(page, response, None, archived)
            return NoDocuments("skipped", f"not a page: {media.media_type(response)}", reading)
        parsed, fingerprint = result.page, result.fingerprint
        refresh = parsed.refresh if self._context.limits.follows_meta_refresh else None
        if refresh and page_url(refresh) != page_url(response.url):
            return self._responses.redirect(page, refresh)
        for check in self.checks:
            if decided := await check(page, parsed):
                return decided
        etag = media.header(response, "ETag")
        seen = await assess(self._context, self._pool, page, parsed, fingerprint, archived, etag)
        reading = replace(
            self.follow_links(page, response, parsed, archived, suspect=seen.has_suspect_links),
            missing=result.missing,
            is_repeatable=result.is_repeatable and not page.previous.holder,
            is_notice=seen.is_notice,
            template=parsed.match.trace if parsed.match else "",
            kept_share=parsed.kept_share,
        )
        simhash, is_indexed = fingerprint.simhash.value, bool(page.previous.documents)
        reason = self.refusal(page, response, parsed, any_url=False)
        # An error page often says noindex or names a canonical URL, so its text is judged first.
        if seen.held_for and (is_indexed or not reason):
            return Held(replace(reading, seen_simhash=simhash), seen.held_for.to_stored())
        if is_indexed and not parsed.documents:
            return NoDocuments("skipped", NO_TEXT, reading)
        if reason:
            return NoDocuments("skipped", reason, reading)
        if await self.learner.offer(page, response, parsed, fingerprint.text_hash):
            return Deferred(reading)
        if canonical := self._other_canonical(page, parsed):
            reading = replace(reading, canonical_key=request_key(canonical), seen_simhash=simhash)
            # The leader asks for a recheck if the canonical URL is not indexed, or is not alike.
            if not page.task.recheck or page.previous.held or page.task.new_template:
                reason = f"duplicate of {canonical}, its canonical URL"
                reading = reading if parsed.documents else replace(reading, seen_simhash=None)
                return NoDocuments("duplicate", reason, reading)
        if not parsed.documents:
            return NoDocuments("skipped", NO_TEXT, reading)
        reading = replace(reading, title=parsed.title[:200], fingerprint=fingerprint)
        documents = [stamped(self._context, page, document) for document in parsed.documents]
        return Extracted(reading, documents, await self.needs_duplicate_check(page, reading))

    async def parse(
        self, page: PageContext, response: Response, template: Template | None = None
    ) -> Parsed | None:
        """None for a type of response that the job does not read."""
        result = await self._parse_body(page, response, template)
        return result and result._replace(page=with_header_links(result.page, response))

    async def _parse_body(
        self, page: PageContext, response: Response, template: Template | None
    ) -> Parsed | None:
        media_type, expression = media.media_type(response), self._context.config.response_filter
        if self._files.takes(response, media_type):
            return await self._files.parse(page, response, media_type)
        is_chosen = bool(expression and media.passes_filter(expression, response))
        if media_type not in media.READABLE_TYPES and not is_chosen:
            return None
        content_type, name = media.header(response, "Content-Type"), media.file_name(response)
        return Parsed(
            *await self._pool.run(
                Parser.read, response.body, content_type, media_type, response.url, name, template
            )
        )

    def follow_links(
        self,
        page: PageContext,
        response: Response,
        parsed: "ParsedPage | None",
        archived: Archived,
        *,
        suspect: bool = False,
        follows: bool = True,
    ) -> Reading:
        """Admit the page's links, and return them with its validators."""
        may_follow = follows and "nofollow" not in self._directives(response, parsed)
        links = parsed.links if parsed and may_follow else []
        self._admission.set_scope_from(page, parsed.links if parsed else [])
        if parsed and parsed.canonical and follows:
            links = [*links, parsed.canonical]
        links = self._admission.links_to_keep(page, parsed, links, follows=may_follow)
        self._admission.follow_from(page, links, suspect=suspect)
        if parsed and parsed.is_shell and "rendered" not in response.flags:
            page.counters["shells"] = int(not page.task.recheck)
            if not parsed.documents:
                # With no validators it is fetched again, so that every job counts it as a shell.
                return Reading(links, is_repeatable=True, archived=archived)
        etag, modified = media.header(response, "ETag"), media.header(response, "Last-Modified")
        return Reading(links, etag, modified, is_repeatable=True, archived=archived)

    def refusal(
        self, page: PageContext, response: Response, parsed: "ParsedPage | None", *, any_url: bool
    ) -> str:
        """Why the page may not be indexed, or nothing."""
        config, scope = self._context.config, self._context.scope
        directives = self._directives(response, parsed)
        if reason := index_refusal(config, scope, response, directives, any_url=any_url):
            return reason
        if page.previous.holder:
            return held_by(page.previous.holder)
        return ""

    async def needs_duplicate_check(self, page: PageContext, reading: Reading) -> bool:
        """Not for unchanged text. A page that dedup no longer applies to leaves its records."""
        context, previous, config = self._context, page.previous, self._context.config
        assert reading.fingerprint
        text = reading.title, reading.fingerprint.text_hash
        is_current = previous.documents and previous.extraction_hash == context.extraction_hash
        if is_current and text == (previous.title, previous.text_hash):
            return False
        dedup, url = config.features.dedup, config.rewriter.public(page.task.url)
        if dedup.enabled and is_selected(url, dedup.include_pages, dedup.exclude_pages):
            if not self._only_template_changed(page, reading):
                return True
            add = partial(context.duplicates.check_and_add, page.task.key, page_url(url))
            await context.on_state(partial(add, reading.fingerprint))
            return False
        if previous.text_hash:
            await context.on_state(lambda: context.duplicates.forget([page.task.key]))
        return False

    def _only_template_changed(self, page: PageContext, reading: Reading) -> bool:
        """A page that an earlier job indexed is not removed for what a template makes of it."""
        previous, job = page.previous, self._context.job.id
        is_old = previous.documents and not (previous.job == job and previous.status == "new")
        is_first_template = reading.template and not previous.template
        return bool(is_old and (page.task.new_template or is_first_template))

    def _directives(self, response: Response, parsed: "ParsedPage | None") -> set[str]:
        return robots_directives(response, parsed.robots if parsed else set(), self._user_agent)

    def _other_canonical(self, page: PageContext, parsed: "ParsedPage") -> str | None:
        """The page's canonical URL, if that is another page of the site with the same fields."""
        task, context = page.task, self._context
        target = self._admission.crawled(parsed.canonical or task.url)
        # All the routes of an application share its head, and so its canonical URL.
        if request_key(target) in (task.key, request_key(task.url)) or route_of(task.url):
            return None
        if context.config.options_for(target).fields != context.config.options_for(task.url).fields:
            return None
        return target if context.from_archive or context.scope.is_on_site(target) else None
