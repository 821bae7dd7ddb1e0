"""What a worker tells the extensions that watch it."""

from scrapix_scrapy.frontier.messages import SyncReply, SyncRequest
from scrapix_scrapy.worker.page.context import PageContext


class Observer:
    """Add one to `Crawl.observers`. It is called on the event loop, so it must not block."""

    def synced(self, request: SyncRequest, reply: SyncReply) -> None:
        """The frontier has taken a report."""

    def retried(self, page: PageContext, reason: str) -> None:
        """A fetch failed for now, and will be made again."""

    def flushed(self, documents: int, seconds: float) -> None:
        """A batch is in the archive, the index and the ledger."""

    def concluded(self, page: PageContext) -> None:
        """A visit has its outcome, and is about to be acknowledged."""
