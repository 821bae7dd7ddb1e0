"""Every difference from plain Scrapy that is allowed, with its reason."""

from collections.abc import Callable
from typing import NamedTuple

from tests.habits.results import result_of

STANDARD_FIELDS = (
    "uid",
    "url",
    "domain",
    "source",
    "urls_tags",
    "crawled_at",
    "_crawl_job_id",
    "_owner",
    "_spider",
)
TIMING_STATS = (
    "start_time",
    "finish_time",
    "elapsed_time_seconds",
    "items_per_minute",
    "responses_per_minute",
)
BOTH, SUBCLASS = ("subclass", "scheduler"), ("subclass",)


def drop_stats(matches):
    def adjust(expected, actual):
        for result in (expected, actual):
            result["stats"] = {key: it for key, it in result["stats"].items() if not matches(key)}

    return adjust


def rename_queue_stats(expected, _):
    for key in ("scheduler/enqueued", "scheduler/dequeued"):
        if f"{key}/memory" in expected["stats"]:
            expected["stats"][f"{key}/frontier"] = expected["stats"].pop(f"{key}/memory")


def drop_added_fields(expected, actual):
    own = {field for item in expected.get("items", ()) for field in item["fields"]}
    for item in actual.get("items", ()):
        for field in set(STANDARD_FIELDS) - own if item["type"] == "dict" else ():
            item["fields"].pop(field, None)


def close_as_failed(expected, _):
    expected["stats"]["finish_reason"] = "failed"
    expected["signals"]["spider_closed failed"] = expected["signals"].pop("spider_closed finished")


def fail_first_page(expected, actual):
    outcome = {"items": [], "requests": expected["requests"][:1], "pages_failed": 1}
    actual["pages_failed"] = actual["stats"].get("scrapix/pages/failed")
    for part in set(actual) - set(outcome):
        expected[part] = actual[part]
    expected |= outcome


def drop_requeue_stats(expected, actual):
    """The page that waits for robots.txt is dequeued twice, and leaves by an exception."""
    assert actual["stats"]["scheduler/dequeued"] == expected["stats"]["scheduler/dequeued"] + 1
    drop_stats(lambda key: key.startswith(("scheduler/dequeued", "downloader/exception")))(
        expected, actual
    )


def drop_tracked_url(expected, actual):
    for part in ("items", "requests"):
        expected[part] = [each for each in expected[part] if "utm_source" not in str(each)]
    assert actual["stats"]["dupefilter/filtered"] == 1
    expected |= {part: actual[part] for part in ("signals", "stats")}


def count_unserializable(expected, _):
    expected["stats"]["scheduler/unserializable"] = 1


class Difference(NamedTuple):
    reason: str
    modes: tuple[str, ...]
    habit: str | None = None
    """None stands for every habit."""
    adjust: Callable[[dict, dict], None] | None = None
    """Edits the expected and the actual result."""
    behaves_as: str | None = None
    """The habit, with one setting more, whose result on plain Scrapy is expected instead."""


ALLOWED = (
    Difference(
        "A subclass obeys robots.txt unless ROBOTSTXT_OBEY is set",
        *(SUBCLASS, "DefaultRobots"),
        behaves_as="RobotsObeyed",
    ),
    Difference(
        "A subclass sends our User-Agent unless USER_AGENT is set",
        *(SUBCLASS, "DefaultUserAgent"),
        behaves_as="OurUserAgent",
    ),
    Difference(
        "A subclass has our retry count unless RETRY_TIMES is set",
        *(SUBCLASS, "DefaultRetries"),
        behaves_as="OurRetryCount",
    ),
    Difference("A subclass crawls breadth first", SUBCLASS, "DefaultOrder", behaves_as="FifoOrder"),
    *(
        Difference(reason, modes, habit, adjust)
        for habit in ("LambdaCallback", "DataUri")
        for reason, modes, adjust in [
            (
                "In a subclass, a request that cannot be stored fails its page",
                SUBCLASS,
                fail_first_page,
            ),
            (
                "As with a disk queue, such requests are counted",
                ("scheduler",),
                count_unserializable,
            ),
        ]
    ),
    *(
        Difference(
            "In a subclass, robots.txt takes the first page's turn at the host",
            *(SUBCLASS, habit, drop_requeue_stats),
        )
        for habit in ("DefaultRobots", "RobotsObeyed", "DontObeyRobotsMeta")
    ),
    Difference(
        "In a subclass, URLs that differ only in tracking parameters are one page",
        *(SUBCLASS, "SimilarUrlsAreDistinct", drop_tracked_url),
    ),
    Difference(
        "A subclass's dict items are documents, and get the standard fields",
        SUBCLASS,
        adjust=drop_added_fields,
    ),
    Difference(
        "A job whose callbacks raise, and that gives no item, has failed",
        *(BOTH, "EveryCallbackRaises"),
        adjust=close_as_failed,
    ),
    *(
        Difference(
            "A job with an index has failed if most of its pages give items that cannot be indexed",
            *(SUBCLASS, habit, close_as_failed),
        )
        for habit in ("BytesInItem", "ItemsWithoutUrlOrKey")
    ),
    Difference(
        "Requests are queued in the frontier, not in memory", BOTH, adjust=rename_queue_stats
    ),
    Difference(
        "A job has stats of its own",
        BOTH,
        adjust=drop_stats(lambda key: key.startswith("scrapix/")),
    ),
    Difference(
        "No two runs take the same time", BOTH, adjust=drop_stats(TIMING_STATS.__contains__)
    ),
)


def rules_for(name, mode):
    return [rule for rule in ALLOWED if mode in rule.modes and rule.habit in (None, name)]


def reference_for(name, mode):
    return next((rule.behaves_as for rule in rules_for(name, mode) if rule.behaves_as), name)


def expected_and_actual(name, mode, folder):
    expected = result_of(reference_for(name, mode), "plain", folder)
    actual = result_of(name, mode, folder)
    if "error" not in expected | actual:
        for rule in rules_for(name, mode):
            if rule.adjust:
                rule.adjust(expected, actual)
    return expected, actual
