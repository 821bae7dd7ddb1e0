"""Keeping the shortest URL of each group of duplicates, whichever page came first.

It takes two of the leader's steps. In the first, the kept page is marked as superseded and loses
its fingerprint, and the shorter URL is read again, and so indexed. In the second, the marked page
is read again, and found to be its duplicate.
"""

from collections.abc import Iterable, Iterator

from scrapix_scrapy.frontier.messages import INDEXED
from scrapix_scrapy.urls.identity import origin, page_url, site_host
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.leader.groups import PageStatus, RemovalRules
from scrapix_scrapy.worker.leader.leadership import batches


class ShortestUrls:
    def __init__(self, context: JobContext, rules: RemovalRules) -> None:
        self._context = context
        self._is_on = context.is_indexed and not (rules.is_capped or context.only)
        self._home = origin(context.config.start_urls[0]) + "/"
        self._shortest: dict[str, PageStatus] = {}
        """By the key of the page that is kept in its place."""
        self._marked: list[PageStatus] = []
        self.superseded: list[PageStatus] = []
        """Their text is indexed under a shorter URL, so the removal guard need not count them."""

    def without_superseded(self, pages: Iterable[PageStatus]) -> Iterator[PageStatus]:
        """Note what needs doing, and pass on all the pages but the superseded."""
        for page in pages:
            entry, original = page.entry, page.original
            is_duplicate = page.outcome and page.outcome.status == "duplicate"
            if not (self._is_on and page.outcome):
                pass
            elif entry.superseded_by and not entry.duplicate_of:
                self._marked.append(page)
            elif is_duplicate and original and _holds_text_of(original, page):
                if entry.superseded_by and entry.documents:
                    self.superseded.append(page)
                    continue
                best = self._shortest.get(original.key, original)
                if _can_be_kept(page) and self._rank(page) < self._rank(best):
                    self._shortest[original.key] = page
            yield page

    def pages_to_read_again(self) -> list[PageStatus]:
        context = self._context
        if self._marked:
            return self._marked
        for keys in batches(self._shortest):
            entries = context.ledger.get_many(keys)
            for key, entry in entries.items():
                shorter = self._shortest[key]
                entry.superseded_by = shorter.key
                entry.require_rereading()
                if _is_new(shorter.original):
                    entry.disown_documents()
            context.ledger.put_many(entries)
            context.duplicates.forget(keys)
        return list(self._shortest.values())

    def _rank(self, page: PageStatus) -> tuple[int, bool, str]:
        """The scheme and `www.` do not count, and the start URL's win a tie."""
        url = page_url(page.entry.url)
        length = len(site_host(url)) + len(url) - len(origin(url))
        return length, not url.startswith(self._home), url


def _holds_text_of(original: PageStatus, page: PageStatus) -> bool:
    entry, outcome = original.entry, original.outcome
    is_good = outcome and outcome.status in INDEXED and not outcome.probed
    is_indexed = entry.documents and not (entry.gone or entry.held or entry.request)
    is_alike = page.entry.duplicate_of == [original.key, entry.text_hash]
    return bool(is_good and is_indexed and is_alike)


def _is_new(page: PageStatus | None) -> bool:
    """Such a page ends as a duplicate, not as removed, as if it had come second."""
    return bool(page and page.outcome and page.outcome.status == "new")


def _can_be_kept(page: PageStatus) -> bool:
    """One that has documents used to show another text, which is for the removal plan to judge."""
    entry, outcome = page.entry, page.outcome
    is_probed = outcome and outcome.probed
    return not (entry.documents or entry.same_as or entry.request or is_probed)
