"""What a worker tells the extensions that watch it."""

from scrapix_scrapy.frontier.messages import Orders, Report
from scrapix_scrapy.worker.visit import Visit


class Observer:
    """Add one to `Crawl.observers`. It is called on the event loop, so it must not block."""

    def exchanged(self, report: Report, orders: Orders) -> None:
        """The frontier has taken a report."""

    def retried(self, visit: Visit, reason: str) -> None:
        """A fetch failed for now, and will be made again."""

    def flushed(self, documents: int, seconds: float) -> None:
        """A batch is in the archive, the index and the ledger."""

    def concluded(self, visit: Visit) -> None:
        """A visit has its outcome, and is about to be acknowledged."""
