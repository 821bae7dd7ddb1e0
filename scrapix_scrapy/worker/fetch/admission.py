"""Link admission: deciding which URLs become tasks."""

import logging
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal

from scrapix_scrapy.content.sitemaps import Location
from scrapix_scrapy.frontier.messages import Outcome, Task
from scrapix_scrapy.jobs.events import event
from scrapix_scrapy.jobs.limits import LEFT_OUT, TOO_DEEP, TRAP
from scrapix_scrapy.urls.identity import origin, request_key, resolve, site_host
from scrapix_scrapy.urls.patterns import without_session_id
from scrapix_scrapy.urls.scope import root_of
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.fetch.robots import Robots
from scrapix_scrapy.worker.fetch.traps import Traps, title_and_text
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.context import PageContext

if TYPE_CHECKING:
    from scrapix_scrapy.content.page import ParsedPage

logger = logging.getLogger(__name__)

REMEMBERED_LINKS = 100_000
FORBIDDEN = "forbidden by robots.txt"
_TRAP_MARK = "#scrapix-trap="
"""With a glob, it ends a link that leads into a trap. The ledger keeps it for the next 304."""
_LIST_MARK = "#scrapix-list"
"""It ends a start page's link to a feed or a sitemap."""
_MAX_LISTS = 10
_MAX_ANNOUNCED_ROOTS = 5


class LinkAdmission:
    """Checks links against the scope, the depth limit and robots.txt, and queues them."""

    def __init__(self, context: JobContext, client: FrontierClient, robots: Robots) -> None:
        self._context, self._client, self._robots = context, client, robots
        self._rewriter = context.config.rewriter
        self._scope, self._scope_version = context.scope, context.scope.version
        self._announced: set[str] = set()
        # Most links of a page are on every page: dropping them here spares all further work.
        self._depths: dict[str, int] = {}
        self._traps = Traps()
        self.screen: Callable[[Task], bool] | None = None
        """`scrapix map` sets it to see each page in scope, and to say whether it is fetched."""
        self.on_sitemap_entry: Callable[[str, Location], None] | None = None

    def crawled(self, url: str) -> str:
        return without_session_id(self._rewriter.crawled(url))

    def links_to_keep(
        self, page: PageContext, parsed: "ParsedPage | None", links: list[str], *, follows: bool
    ) -> list[str]:
        """A page's links as the ledger keeps them: those on the site, with traps marked."""
        if parsed is None:
            return []
        host, is_on_site = site_host(page.task.url), self._context.scope.is_on_site
        links = [it for it in links if site_host(it) == host or is_on_site(self.crawled(it))]
        task = page.task
        # A refresh cannot tell whether a start URL leads to its page.
        if task.start or self._context.only:
            lists = [it for it in parsed.lists if is_on_site(self.crawled(it))]
            return links + [url + _LIST_MARK for url in lists[:_MAX_LISTS] if follows]
        if task.probe or task.recheck or self._context.from_archive:
            return links
        globs = self._traps.among(links, task.url, task.depth, title_and_text(parsed))
        return [link + _TRAP_MARK + globs[link] if link in globs else link for link in links]

    def follow_from(self, page: PageContext, links: list[str], *, suspect: bool = False) -> None:
        """Admit a page's links, and the site's sitemaps if it is a start page."""
        task = page.task
        if task.probe or task.recheck or self._context.from_archive or self._context.only:
            return
        lists = [it.removesuffix(_LIST_MARK) for it in links if it.endswith(_LIST_MARK)]
        links = [it for it in links if not it.endswith(_LIST_MARK)] if lists else links
        if task.start:
            self._find_sitemaps(task.url, lists)
        if count := self.follow(links, task.depth + 1, task.url, suspect=suspect):
            job = self._context.job.id
            page.events.append(event("urls_discovered", job, source_url=task.url, count=count))

    def follow(
        self, links: Iterable[str], depth: int, referrer: str, *, suspect: bool = False
    ) -> int:
        """Admit those of the links that are in scope. Returns how many were new to this worker."""
        if self._scope_version != self._scope.version or len(self._depths) > REMEMBERED_LINKS:
            self._scope_version, self._depths = self._scope.version, {}
        depths, admitted, if_due = self._depths, 0, self._context.skips_pages
        for link in links:
            if depths.get(link, depth + 1) <= depth:
                continue
            if _TRAP_MARK in link:
                self._refuse_trap(link, referrer)
                continue
            depths[link] = depth
            url = self.crawled(link)
            if self._scope.is_on_site(url):
                task = Task(
                    request_key(url), url, depth, referrer=referrer, suspect=suspect, if_due=if_due
                )
                admitted += self.offer(task, self._scope.refusal(url))
        return admitted

    def _refuse_trap(self, marked: str, referrer: str) -> None:
        link, _, glob = marked.partition(_TRAP_MARK)
        url = self.crawled(link)
        if link in self._depths or not self._scope.is_on_site(url):
            return
        task = Task(request_key(url), url, referrer=referrer)
        if refusal := self._scope.refusal(url):
            self.admit(task, refusal)
            return
        self.admit(task, TRAP + glob)
        # Indexed pages may lie beyond it, so none is removed for not being reached.
        self.set_once("incomplete", url[:200])

    def set_once(self, name: str, value: str) -> None:
        """Every change of the metadata is sent to all the workers."""
        if name not in self._context.metadata:
            self._client.pending.metadata[name] = value

    def offer(self, task: Task, refusal: str | None = None) -> bool:
        """Admit the task, or record why not."""
        limits = self._context.limits
        if refusal is None and task.kind == "page" and task.depth > limits.max_depth:
            refusal = f"{TOO_DEEP}{limits.max_depth}"
            self.set_once(LEFT_OUT, "1")
        if refusal is None and len(task.url) > limits.max_url_length:
            refusal = f"URL longer than {limits.max_url_length} characters"
        if refusal is None and not task.start and self._robots.forbids(task.url):
            refusal = FORBIDDEN
        return self.admit(task, refusal)

    def admit(self, task: Task, refusal: str | None) -> bool:
        """Like `offer`, with no check of its own."""
        if refusal:
            note = Outcome(task.key, task.url[:2000], "skipped", refusal, referrer=task.referrer)
            self._client.pending.notes.append(note)
        elif self.screen is None or task.kind != "page" or self.screen(task):
            self._client.pending.admit.append(task)
        return not refusal

    def set_scope_from(self, page: PageContext, links: list[str] | None) -> None:
        if page.task.start and not page.task.recheck:
            self.set_scope(page.task.start, page.task.url, links)

    def set_scope(self, start: str, landed_at: str, links: list[str] | None) -> None:
        """Move the scope to where a start URL led. `links` is None while that page is unread."""
        context, known = self._context, self._scope.root(start)
        if known is None or context.spec.is_plain:
            return
        root = root_of(start, landed_at, links and [self.crawled(link) for link in links])
        if root != known:
            self._client.move_root(start, root)
        if links is not None and root.partition("/")[2] and not context.config.url_patterns.include:
            self._announce(root)

    def _announce(self, root: str) -> None:
        is_few = len(self._context.start_urls) <= _MAX_ANNOUNCED_ROOTS
        place = root if is_few else "each start URL's directory"
        if place not in self._announced:
            self._announced.add(place)
            logger.info(
                "Keeping to %s, as the start URL has a path; url_patterns.include widens that",
                place,
                extra={"notice": True},
            )

    def _find_sitemaps(self, landed_at: str, named_by_page: list[str]) -> None:
        config = self._context.config
        spec = self._context.spec
        is_spider_led = spec.has_parse or not spec.has_start_urls
        if not config.reads_sitemaps or (is_spider_led and not config.sitemap):
            return
        if config.sitemap and config.sitemap.urls:
            self.read_sitemaps(config.sitemap.urls, landed_at)
            return
        # As guesses, so that a stale link to a feed does not make the crawl incomplete.
        for url in map(self.crawled, named_by_page):
            self._admit_sitemap(url, landed_at, 0, guessed=True)
        if (listed := self._robots.sitemaps(landed_at)) is None:
            self._admit_sitemap(origin(landed_at) + "/robots.txt", "", 0, guessed=True)
        else:
            self.read_listed_sitemaps(listed, landed_at)

    def sitemap_is_absent(self, guessed_url: str) -> None:
        if guessed_url.endswith("/robots.txt"):
            self.read_listed_sitemaps([], guessed_url)
        elif guessed_url == origin(guessed_url) + "/sitemap.xml":
            self._admit_sitemap(origin(guessed_url) + "/llms.txt", "", 0, guessed=True)

    def read_listed_sitemaps(self, listed: list[str], site_url: str) -> None:
        """Those that robots.txt lists, or else the usual place and those that were read before."""
        site = origin(site_url)
        self.read_sitemaps(listed, site + "/robots.txt")
        if not listed:
            earlier = self._context.metadata.get("sitemaps", "").splitlines()
            for url in (site + "/sitemap.xml", *(it for it in earlier if origin(it) == site)):
                self._admit_sitemap(url, "", 0, guessed=True)

    def read_sitemaps(
        self, locations: Iterable[str], referrer: str, depth: int = 0, *, first: bool = True
    ) -> None:
        """Unless they go `first`, they queue among the pages, and max_pages leaves them unread."""
        for location in locations:
            if url := resolve(referrer, location):
                self._admit_sitemap(self.crawled(url), referrer, depth, guessed=False, first=first)

    def _admit_sitemap(
        self, url: str, referrer: str, depth: int, *, guessed: bool, first: bool = True
    ) -> None:
        key = request_key(url, "SITEMAP")
        kind: Literal["guessed sitemap", "sitemap"] = "guessed sitemap" if guessed else "sitemap"
        self._client.pending.admit.append(
            Task(key, url, depth, free=first, kind=kind, referrer=referrer)
        )
