"""The robots.txt of each origin, fetched by one worker and shared with the rest."""

import time
from typing import NamedTuple

from protego import Protego
from scrapy.utils.datatypes import LocalCache

from scrapix_scrapy.urls.agents import product_token, with_exact_agents
from scrapix_scrapy.urls.identity import origin
from scrapix_scrapy.worker.context import JobContext

MAX_ROBOTS_BYTES = 512 * 1024
_LIFETIME_SECONDS = 24 * 3600


class _Rules(NamedTuple):
    """One origin's parsed robots.txt."""

    parser: Protego
    fetched_at: float


class Robots:
    """A cache of parsed robots.txt files, over the job's table of their bodies."""

    def __init__(self, context: JobContext) -> None:
        self._context = context
        self._agent = product_token(
            context.settings["ROBOTSTXT_USER_AGENT"] or context.settings["USER_AGENT"]
        )
        self._shared = context.job.robots
        self._known: LocalCache[str, _Rules] = LocalCache(20_000)

    def _parser(self, url: str) -> Protego | None:
        rules = self._known.get(origin(url))
        is_fresh = rules and time.time() - rules.fetched_at < _LIFETIME_SECONDS
        return rules.parser if rules and is_fresh else None

    async def look_up(self, url: str) -> bool:
        """Whether the rules for this URL are known, here or from another worker."""
        if self._parser(url) is None:
            stored = await self._context.on_state(lambda: self._shared.get(origin(url)))
            if stored:
                self._cache(url, stored)
        return self._parser(url) is not None

    async def store(self, url: str, body: bytes) -> None:
        stored = b"%d %b" % (time.time(), body[:MAX_ROBOTS_BYTES])
        await self._context.on_state(lambda: self._shared.put_many({origin(url): stored}))
        self._cache(url, stored)

    def _cache(self, url: str, stored: bytes) -> None:
        fetched_at, _, body = stored.partition(b" ")
        text = body.decode("utf-8-sig", errors="replace")
        parser = Protego.parse(with_exact_agents(text, self._agent))
        self._known[origin(url)] = _Rules(parser, float(fetched_at))

    def forbids(self, url: str) -> bool:
        """False also while the rules are not known."""
        parser = self._parser(url)
        return parser is not None and not parser.can_fetch(url, self._agent)

    def crawl_delay(self, url: str) -> float | None:
        parser = self._parser(url)
        delay = parser.crawl_delay(self._agent) if parser else None
        return delay if delay is not None and delay >= 0 else None

    def sitemaps(self, url: str) -> list[str] | None:
        parser = self._parser(url)
        return list(parser.sitemaps) if parser else None
