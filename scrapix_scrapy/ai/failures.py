"""Whether a job got anything from its calls, by the counters that its pages add up."""

from collections.abc import Mapping

from scrapix_scrapy.ai import Call, OutageError
from scrapix_scrapy.frontier.messages import INDEXED

_FEATURES = ("ai_summary", "ai_extraction", "embeddings", "ocr")


def counter_of(call: Call, *, page_failed_before: bool) -> str:
    if call.failure is None:
        return f"{call.feature}:usable"
    is_known = page_failed_before and not isinstance(call.failure, OutageError)
    return f"{call.feature}:failed_again" if is_known else f"{call.feature}:failed"


def cause_key(feature: str) -> str:
    """The job metadata that holds why one of the feature's calls failed."""
    return f"{feature}:cause"


def every_call_failed(counters: Mapping[str, int], metadata: Mapping[str, str]) -> str | None:
    """The job's error, if a feature made calls and none gave a usable answer.

    A few pages that the model never takes are all that a quiet re-crawl asks about. They are
    reported, but do not fail it.
    """
    are_few = 2 * counters.get("partial", 0) < sum(counters.get(name, 0) for name in INDEXED)
    for feature in _FEATURES:
        usable, failed, again = (
            counters.get(f"{feature}:{name}") for name in ("usable", "failed", "failed_again")
        )
        if not usable and (failed or (again and not are_few)):
            cause = metadata.get(cause_key(feature), "see the report")
            return f"every AI call for features.{feature} failed: {cause}"
    return None
