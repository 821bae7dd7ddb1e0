"""Recognising the page that a site sends with a 200 where there is no page."""

import asyncio
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self
from urllib.parse import unquote

from scrapy.utils.datatypes import LocalCache

from scrapix_scrapy.frontier.messages import Task
from scrapix_scrapy.jobs.limits import TRAP
from scrapix_scrapy.parsing.parser import Parser
from scrapix_scrapy.parsing.pool import ParserPool
from scrapix_scrapy.urls.identity import origin, route_of, short_hash
from scrapix_scrapy.urls.patterns import glob_from_repeat, path_of, without_ids
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.probes import NO_PAGE, always_exists
from scrapix_scrapy.worker.fetch.responses import Responses
from scrapix_scrapy.worker.fetch.traps import self_repeating_links, title_and_text
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.results import Requeue, Result

if TYPE_CHECKING:
    from scrapix_scrapy.content.page import ParsedPage

_LONG_TEXT = 2000
"""Characters. Longer texts are compared as they are."""
_MAX_WAITING = 6
"""More pages than this go back to the queue, so that the worker has room for the probe."""
_PAGES_KEPT_PER_TEXT = 20
_COMMIT_SECONDS = 30
_NUMBER = re.compile(r"\b\d+\b")
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Signature:
    """Hashes of a page's text with its own address and any ids set aside."""

    strict: tuple[str, ...]
    """The second, if any, is also without the last segment of the path, which may be a word."""
    loose: tuple[str, ...]
    """The same, without numbers."""
    names_path: bool

    @classmethod
    def of(cls, text: str, url: str) -> Self:
        if len(text) > _LONG_TEXT:
            whole = (short_hash(text),)
            return cls(whole, whole, names_path=False)
        path, query = path_of(url).strip("/"), "".join(url.partition("?")[1:])
        forms = [path_of(url) + query, f"/{path}", path if "/" in path else ""] if path else []
        rest = text = text.lower()
        for form in filter(None, forms):
            rest = rest.replace(form.lower(), "").replace(unquote(form).lower(), "")
        name = unquote(path).lower().rpartition("/")[2]
        nameless = re.sub(rf"\b{re.escape(name)}\b", "", rest) if name and name in rest else rest
        texts = [" ".join(_WORD.findall(without_ids(it))) for it in dict.fromkeys((rest, nameless))]
        loose = (" ".join(_NUMBER.sub("", each).split()) for each in texts)
        return cls(tuple(map(short_hash, texts)), tuple(map(short_hash, loose)), rest != text)


@dataclass(frozen=True)
class _SeenPage:
    """A page that was read before anything spoke against it."""

    task: Task
    signature: Signature
    was_indexed: bool


class Soft404s:
    """Compares pages with the answer to a made-up URL, which it asks for only on evidence."""

    def __init__(
        self,
        context: JobContext,
        client: FrontierClient,
        responses: Responses,
        pool: ParserPool,
        is_stopping: Callable[[], bool],
    ) -> None:
        self._context, self._client, self._responses = context, client, responses
        self._probes, self._pool, self._is_stopping = responses.probes, pool, is_stopping
        self._seen: LocalCache[tuple[str, str], list[_SeenPage]] = LocalCache(5000)
        self._waiting = 0
        self._sample: tuple[PageContext, bytes] | None = None
        self._sample_template = context.template

    async def check(self, page: PageContext, parsed: "ParsedPage") -> Result | None:
        task, previous, signature = page.task, page.previous, self._signature(page, parsed)
        if task.asks:
            return self._probes.finish(task, signature.loose[-1] if signature else NO_PAGE)
        if signature is None:
            return None
        if self._sample and parsed.match and self._sample_template != self._context.template:
            await self._read_sample(*self._sample)
        is_new = previous.job == self._context.job.id and previous.status == "new"
        seen = _SeenPage(task, signature, was_indexed=bool(previous.documents) and not is_new)
        is_retitled = seen.was_indexed and parsed.title[:200] != previous.title
        has_evidence = (is_retitled and signature.names_path) or self._has_evidence(seen)
        if has_evidence and not always_exists(task):
            if self._waiting >= _MAX_WAITING and self._is_missing(seen) is None:
                return Requeue(task, 1)
            if (is_missing := await self._wait_for_answer(page, seen)) is None:
                return Requeue(task)
            if is_missing:
                await self._read_again(page, signature)
                return await self._gone(page, parsed, is_new=is_new)
        elif seen.was_indexed and not is_retitled:
            self._probes.note_unchanged(task)
        for text in signature.loose:
            key = origin(task.url), text
            self._seen[key] = [*self._seen.get(key, [])[-_PAGES_KEPT_PER_TEXT:], seen]
        return None

    async def note_sample(self, page: PageContext, body: bytes) -> None:
        """A page in the place of a guessed sitemap may be the site's "not found" page."""
        if b"<" not in body[:1000]:
            return
        self._sample = page, body
        if signature := await self._read_sample(page, body):
            await self._read_again(page, signature)

    async def _read_sample(self, page: PageContext, body: bytes) -> Signature | None:
        url = page.task.url
        template = self._sample_template = self._context.template
        parsed, _ = await self._pool.run(Parser.read, body, "", "text/html", url, "", template)
        if signature := self._signature(page, parsed):
            self._probes.record(self._probes.named(f"sample {origin(url)}"), signature.loose[-1])
        return signature

    def _signature(self, page: PageContext, parsed: "ParsedPage") -> Signature | None:
        """None for a page that is never taken for a soft 404."""
        url = page.task.url
        if self._context.from_archive or route_of(url) or parsed.asks_password:
            return None
        signature = Signature.of(title_and_text(parsed), url)
        # An application sends one shell for all its pages, until it is rendered.
        is_shell = parsed.is_shell and not (page.download.unrendered or signature.names_path)
        return signature if parsed.documents and not is_shell else None

    def _has_evidence(self, new: _SeenPage) -> bool:
        """Whether a probe, or a page at another path, had the same text."""
        url, ours = new.task.url, new.signature
        return self._probes.has_answer_among(ours.loose) or any(
            path_of(old.task.url).rstrip("/") != path_of(url).rstrip("/")
            # Many honest pages differ only in their numbers.
            and (ours.names_path or not {*old.signature.strict}.isdisjoint(ours.strict))
            for text in ours.loose
            for old in self._seen.get((origin(url), text), [])
        )

    def _is_missing(self, seen: _SeenPage) -> bool | None:
        answers = seen.signature.loose
        return self._probes.is_missing(seen.task.url, answers, was_indexed=seen.was_indexed)

    async def _wait_for_answer(self, page: PageContext, seen: _SeenPage) -> bool | None:
        """None if the worker has to stop first."""
        while (is_missing := self._is_missing(seen)) is None and await self._pause(page):
            pass
        return is_missing

    async def _pause(self, page: PageContext) -> bool:
        """Returns whether the page may go on waiting."""
        self._waiting += 1
        try:
            with page.timer_paused():
                await asyncio.sleep(0.05)
        finally:
            self._waiting -= 1
        is_running = self._client.reply.status == "running" and not self._is_stopping()
        return is_running and not page.lease_lost

    async def _read_again(self, page: PageContext, signature: Signature) -> None:
        """Queue the pages with this text that were read before the evidence came."""
        site, visited = origin(page.task.url), self._context.job.frontier.visited
        found = (seen for text in signature.loose for seen in self._seen.pop((site, text), []))
        for key, seen in {seen.task.key: seen for seen in found}.items():
            if always_exists(seen.task) or not await self._wait_for_answer(page, seen):
                continue
            # The frontier takes a task again only once it is done.
            deadline = time.monotonic() + _COMMIT_SECONDS
            while not await self._context.on_state(partial(visited, [key])):
                if time.monotonic() > deadline or not await self._pause(page):
                    break
            again = replace(seen.task, tries=0, recheck=not seen.was_indexed)
            self._client.pending.readmit.append(again)

    async def _gone(self, page: PageContext, parsed: "ParsedPage", *, is_new: bool) -> Result:
        context, task, previous = self._context, page.task, page.previous
        if is_new:
            # The removal guard has nothing to protect.
            page.previous = replace(previous)
            page.previous.disown_documents()
            await context.on_state(lambda: context.duplicates.forget([task.key]))
        reason = "it shows what a made-up URL shows"
        if self_repeating_links(parsed.links, task.url):
            reason += f", and its relative links are a {TRAP}{glob_from_repeat(task.url)}"
        return self._responses.soft_404(page, reason)
