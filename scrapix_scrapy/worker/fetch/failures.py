"""What a download that gave no response means for its page."""

import re

from scrapy.exceptions import DownloadCancelledError, IgnoreRequest
from scrapy.utils.misc import load_object
from twisted.python.failure import Failure

from scrapix_scrapy.errors import PageRefusedError, ScrapixError
from scrapix_scrapy.worker.context import JobContext
from scrapix_scrapy.worker.page.results import (
    Failed,
    PageDecided,
    Result,
    TransientFailure,
    Untouched,
)

# What OpenSSL's versions say when a server answers in plain HTTP.
_NOT_TLS = re.compile("wrong version number|record layer failure|packet length too long")


class Failures:
    """Turns the downloader's exceptions into results."""

    def __init__(self, context: JobContext) -> None:
        self._too_large = "too large: over MAX_BODY_SIZE_MB"
        if context.config.features.reads_files:
            self._too_large += " and DOCUMENT_MAX_SIZE_MB"
        self._transient = tuple(map(load_object, context.settings.getlist("RETRY_EXCEPTIONS")))

    def result_of(self, error: BaseException) -> Result:
        """Raises the error again if it is the job's, and not the page's."""
        if isinstance(error, PageDecided):
            return error.result
        if isinstance(error, ScrapixError) and not isinstance(error, PageRefusedError):
            raise error
        if isinstance(error, DownloadCancelledError) or "DOWNLOAD_MAXSIZE" in str(error):
            return Failed(self._too_large)
        if isinstance(error, IgnoreRequest):
            return Untouched("skipped", f"dropped by a middleware: {error}")
        if isinstance(error, self._transient):
            return TransientFailure(describe(error))
        return Failed(describe(error))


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
    if _NOT_TLS.search(text):
        return "it does not answer over TLS: try http:// instead of https://"
    name = re.sub(r"(?<!^)(?=[A-Z][a-z])", " ", type(error).__name__.removeprefix("Download"))
    is_ours = type(error).__module__.startswith(("scrapy", "twisted"))
    return (
        f"{name.removesuffix(' Error').lower()}: {text}"
        if is_ours
        else f"{type(error).__name__}: {error}"
    )
