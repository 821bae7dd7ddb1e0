"""Asking a site for a URL that cannot exist, to learn how it says "not found".

A probe is a task like any other, so robots.txt, politeness, credentials and rendering hold for it,
and only one worker makes it. Its answer goes in the job's metadata.
"""

import re
import time
from collections.abc import Callable, Collection

from scrapy.utils.datatypes import LocalCache

from scrapix_scrapy.frontier.messages import Task
from scrapix_scrapy.urls.identity import document_uid, origin, short_hash
from scrapix_scrapy.urls.patterns import path_of
from scrapix_scrapy.worker.context import TEMPLATE, JobContext
from scrapix_scrapy.worker.fetch.robots import Robots
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.results import Untouched

MAX_PROBES = 40
"""For a job, so that neither its metadata nor the sites' logs fill up."""
NO_PAGE = "-"
"""The answer to a probe that got an error. Others are a text's signature or a redirect's key."""

_ANSWER_SECONDS = 30
_SIBLING_SECONDS = 5
_PREFIX = "probe:"
_MADE_UP = "scrapix404check"
_INDEX_PAGE = re.compile(r"/(index|default)\.\w+$", re.IGNORECASE)
_EXTENSION = re.compile(r"\.[a-z]{3,5}$")


def section_of(url: str) -> str:
    """The top directory that a page lies in, or the root."""
    top, _, rest = path_of(url)[1:].partition("/")
    return origin(url) + (f"/{top}/" if rest else "/")


def is_index_page(url: str) -> bool:
    """Another name for a directory, which may rightly show its page or redirect to it."""
    return path_of(url) == "/" or bool(_INDEX_PAGE.search(path_of(url)))


def always_exists(task: Task) -> bool:
    return bool(task.start) or is_index_page(task.url)


def is_made_up(url: str) -> bool:
    return _MADE_UP in path_of(url)


class Probes:
    """Sends probes, and shares their answers between the job's workers."""

    def __init__(self, context: JobContext, client: FrontierClient, robots: Robots) -> None:
        self._context, self._client, self._robots = context, client, robots
        self._deadlines: dict[str, float] = {}
        self._sent: set[str] = set()
        self._unchanged: LocalCache[str, str] = LocalCache(1000)
        self.is_the_spiders: Callable[[str], object] = lambda _: False
        """Whether a spider's method would be given the page at this URL."""

    def named(self, question: str) -> str:
        """A page's text depends on the template, so an answer holds for one template only."""
        rules = self._context.metadata.get(TEMPLATE, "{}")
        return question if rules == "{}" else f"{question} {short_hash(rules)}"

    def _answer(self, name: str) -> str | None:
        """None until it has come."""
        return self._context.metadata.get(_PREFIX + short_hash(name))

    def record(self, name: str, answer: str) -> None:
        metadata = {_PREFIX + short_hash(name): answer}
        if self._answer(name) is None and not self._is_full():
            self._client.pending.metadata |= metadata
            self._context.update_metadata(metadata)

    def finish(self, task: Task, answer: str) -> Untouched:
        """Its status is none of a page's, so it is not counted as one."""
        self.record(task.asks, answer)
        return Untouched("probe", "asked to learn how the site answers for a missing page")

    def has_answer_among(self, answers: Collection[str]) -> bool:
        return any(answer in self._context.metadata.values() for answer in answers)

    def note_unchanged(self, task: Task) -> None:
        """An indexed page that is still there can show later that its section is up."""
        if not (always_exists(task) or task.request):
            self._unchanged[section_of(task.url)] = task.url

    def is_missing(self, url: str, answers: Collection[str], *, was_indexed: bool) -> bool | None:
        """Whether a URL that gave one of these answers does not exist. None until that is known.

        In an outage, a made-up URL gets the same answer as every other. So an indexed page counts
        as missing only if another of its section still answers in its own way after the probe.
        """
        section = section_of(url)
        if (answer := self._answer(self.named(section))) is None:
            made_up = self._made_up_url(url, section)
            return None if made_up and self._ask(self.named(section), made_up) else False
        if answer not in answers or not was_indexed or self._context.forced:
            return answer in answers
        name = self.named(f"sibling in {section}")
        if (its_answer := self._answer(name)) is not None:
            return its_answer not in (NO_PAGE, answer)
        if sibling := self._unchanged.get(section):
            return None if self._ask(name, sibling) else False
        return None if self._is_in_time(f"finding a {name}", _SIBLING_SECONDS) else False

    def _made_up_url(self, url: str, section: str) -> str | None:
        """In the section's directory, or the nearest below it that may be crawled."""
        path = path_of(url)
        name = _MADE_UP + document_uid(self._context.job.id)[:8] + "".join(_EXTENSION.findall(path))
        parents = (origin(url) + path[: at + 1] for at, sign in enumerate(path[:-1]) if sign == "/")
        urls = (parent + name for parent in parents if parent.startswith(section))
        return next(filter(self._allows, urls), None)

    def _ask(self, name: str, url: str) -> bool:
        """Returns whether an answer may still come. The frontier takes one task for each name."""
        if self._is_full():
            return False
        if name not in self._sent:
            self._sent.add(name)
            task = Task(short_hash(_PREFIX + name), url, free=True, probe=True, asks=name)
            self._client.pending.admit.append(task)
            self._client.wake()
        return self._is_in_time(name, _ANSWER_SECONDS + 3 * (self._robots.crawl_delay(url) or 0))

    def _is_in_time(self, name: str, seconds: float) -> bool:
        return time.monotonic() < self._deadlines.setdefault(name, time.monotonic() + seconds)

    def _allows(self, url: str) -> bool:
        is_in_scope = not self._context.scope.link_refusal(url)
        is_the_spiders = self._context.spec.has_parse or self.is_the_spiders(url)
        return is_in_scope and not (is_the_spiders or self._robots.forbids(url))

    def _is_full(self) -> bool:
        return sum(name.startswith(_PREFIX) for name in self._context.metadata) >= MAX_PROBES
