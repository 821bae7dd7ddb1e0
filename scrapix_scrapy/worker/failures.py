"""What a fetch that gave no response means for its visit."""

import re

from scrapy.exceptions import DownloadCancelledError, IgnoreRequest
from scrapy.utils.misc import load_object
from twisted.python.failure import Failure

from scrapix_scrapy.errors import PageRefusedError, ScrapixError
from scrapix_scrapy.worker.crawl import Crawl
from scrapix_scrapy.worker.pump import Pump
from scrapix_scrapy.worker.verdicts import Verdicts
from scrapix_scrapy.worker.visit import Visit


class Settled(IgnoreRequest):
    """A middleware has dealt with the visit, and there is nothing to fetch."""


class Failures:
    def __init__(self, crawl: Crawl, pump: Pump, verdicts: Verdicts) -> None:
        self._pump, self._verdicts = pump, verdicts
        self._too_large = "too large: over MAX_BODY_SIZE_MB"
        if crawl.config.features.reads_files:
            self._too_large += " and DOCUMENT_MAX_SIZE_MB"
        self._passing = tuple(
            load_object(kind) for kind in crawl.settings.getlist("RETRY_EXCEPTIONS")
        )

    def settle(self, visit: Visit, error: BaseException) -> None:
        """Raises the error again if it is the job's, and not the page's."""
        if isinstance(error, Settled) or visit.settled or visit.void:
            return
        if isinstance(error, ScrapixError) and not isinstance(error, PageRefusedError):
            raise error
        self._pump.free_slot(visit)
        reason = describe(error)
        if isinstance(error, DownloadCancelledError) or "DOWNLOAD_MAXSIZE" in str(error):
            self._verdicts.fail(visit, self._too_large)
        elif isinstance(error, IgnoreRequest):
            self._verdicts.end(visit, "skipped", f"dropped by a middleware: {error}")
        elif not (isinstance(error, self._passing) and self._verdicts.try_again(visit, reason)):
            self._verdicts.fail(visit, reason)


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
