"""What a fetch that gave no response means for its visit."""

import re

from scrapy.exceptions import DownloadCancelledError, IgnoreRequest
from scrapy.utils.misc import load_object
from twisted.python.failure import Failure

from scrapix_scrapy.errors import PageRefusedError, ScrapixError
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.frontier_client import FrontierClient
from scrapix_scrapy.worker.page.context import PageContext
from scrapix_scrapy.worker.page.outcomes import Outcomes


class Settled(IgnoreRequest):
    """A middleware has dealt with the visit, and there is nothing to fetch."""


class Failures:
    def __init__(self, context: JobContext, client: FrontierClient, outcomes: Outcomes) -> None:
        self._client, self._outcomes = client, outcomes
        self._too_large = "too large: over MAX_BODY_SIZE_MB"
        if context.config.features.reads_files:
            self._too_large += " and DOCUMENT_MAX_SIZE_MB"
        self._transient = tuple(
            load_object(kind) for kind in context.settings.getlist("RETRY_EXCEPTIONS")
        )

    def settle(self, page: PageContext, error: BaseException) -> None:
        """Raises the error again if it is the job's, and not the page's."""
        if isinstance(error, Settled) or page.settled or page.lease_lost:
            return
        if isinstance(error, ScrapixError) and not isinstance(error, PageRefusedError):
            raise error
        self._client.free_slot(page)
        reason = describe(error)
        if isinstance(error, DownloadCancelledError) or "DOWNLOAD_MAXSIZE" in str(error):
            self._outcomes.fail(page, self._too_large)
        elif isinstance(error, IgnoreRequest):
            self._outcomes.end(page, "skipped", f"dropped by a middleware: {error}")
        elif not (isinstance(error, self._transient) and self._outcomes.try_again(page, reason)):
            self._outcomes.fail(page, reason)


def describe(error: BaseException) -> str:
    """One line for a person, from under the wrappers of Scrapy and Twisted."""
    if isinstance(error, PageRefusedError):
        return str(error)
    cause: object = error.__cause__ or error
    for reason in getattr(cause, "reasons", ())[:1]:
        cause = reason.value if isinstance(reason, Failure) else cause
    text = " ".join(str(cause).split())
    if "certificate verify failed" in text or "VerificationError" in repr(cause):
        return "its TLS certificate could not be verified"
    name = re.sub(r"(?<!^)(?=[A-Z][a-z])", " ", type(error).__name__.removeprefix("Download"))
    is_ours = type(error).__module__.startswith(("scrapy", "twisted"))
    return (
        f"{name.removesuffix(' Error').lower()}: {text}"
        if is_ours
        else f"{type(error).__name__}: {error}"
    )
