"""The delay between requests to a host."""

import time
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from scrapix_scrapy.config.fetching import RateLimit
from scrapix_scrapy.frontier.messages import UNPACED_HOSTS, Task
from scrapix_scrapy.urls.identity import is_loopback, site_host
from scrapix_scrapy.worker.frontier_client import FrontierClient

DEFAULT_DELAY = 0.1
MAX_WAIT = 3600.0
"""The longest Crawl-delay or Retry-After that is kept to."""
_FIRST_SLOWDOWN, _MAX_SLOWDOWN = 0.1, 2.0
_SUCCESSES_TO_SPEED_UP = 20


def back_off(tries: int) -> float:
    return min(0.5 * 2.0 ** min(tries, 10), 60)


def retry_after(header: bytes | None) -> float | None:
    """Seconds from a Retry-After header in either form, or None if it gives none."""
    text = (header or b"").decode("latin-1").strip()
    try:
        if text.replace(".", "", 1).isdecimal():
            return min(float(text), MAX_WAIT)
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return min(max(seconds, 0), MAX_WAIT)


class Pacer:
    """Tells the frontier each host's delay: the config's, robots.txt's, or more after a 429."""

    def __init__(self, limits: RateLimit, client: FrontierClient, *, is_polite: bool) -> None:
        """`is_polite` gives hosts a delay even where the config names none."""
        self._usual = DEFAULT_DELAY * is_polite
        self._limits, self._client = limits, client
        self._delays: dict[str, float] = {}
        self._slowdowns: dict[str, tuple[float, int]] = {}
        self._paused_until: dict[str, float] = {}

    def set_delay(self, task: Task, crawl_delay: float | None = None) -> None:
        """For the task's host. Until it has one, the frontier leases one request at a time."""
        delay = 0 if task.host in UNPACED_HOSTS else self._least_delay(task.url, crawl_delay)
        if delay > self._delays.get(task.host, -1):
            self._delays[task.host] = delay
            self._send_delay(task.host)

    def delay_before(self, url: str, crawl_delay: float | None) -> float:
        """For a request that is no task, whose host the frontier may not know."""
        slowdown = self._slowdowns.get(site_host(url), (0, 0))[0]
        return max(self._least_delay(url, crawl_delay), slowdown)

    def _least_delay(self, url: str, crawl_delay: float | None) -> float:
        configured = self._limits.per_domain_delay_ms
        usual = 0 if is_loopback(url) else self._usual
        if crawl_delay is None:
            crawl_delay = (self._limits.default_crawl_delay_ms or 0) / 1000
        return max(usual if configured is None else configured / 1000, min(crawl_delay, MAX_WAIT))

    def is_paused(self, host: str) -> bool:
        return self._paused_until.get(host, 0) > time.monotonic()

    def pause(self, host: str, seconds: float) -> None:
        """Send the host nothing for a while, and then use a longer delay."""
        if not self.is_paused(host) and host in self._delays:
            current = max(self._slowdowns.get(host, (0, 0))[0], self._delays[host])
            self._slowdowns[host] = min(max(2 * current, _FIRST_SLOWDOWN), _MAX_SLOWDOWN), 0
            self._send_delay(host)
        until = max(time.monotonic() + seconds, self._paused_until.get(host, 0))
        self._paused_until[host] = until
        self._client.pending.pauses[host] = until - time.monotonic()

    def succeeded(self, host: str) -> None:
        if host not in self._slowdowns:
            return
        slowdown, successes = self._slowdowns[host]
        self._slowdowns[host] = slowdown, successes + 1
        if successes + 1 >= _SUCCESSES_TO_SPEED_UP:
            self._slowdowns[host] = slowdown / 2, 0
            if slowdown <= _FIRST_SLOWDOWN:
                del self._slowdowns[host]
            self._send_delay(host)

    def _send_delay(self, host: str) -> None:
        slowdown = self._slowdowns.get(host, (0, 0))[0]
        self._client.pending.delays[host] = max(self._delays[host], slowdown)
        self._client.wake()
