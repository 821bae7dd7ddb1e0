"""A job's limits: from its config, else from the Scrapy settings that the user set, else ours."""

from dataclasses import dataclass
from typing import Self

from scrapy.settings import BaseSettings

from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.frontier.messages import QueueOrder, Rules
from scrapix_scrapy.urls.identity import MAX_URL_LENGTH
from scrapix_scrapy.wiring import is_set_by_user
from scrapix_scrapy.worker.spec import JobSpec

_NO_LIMIT = 10**9
SPARE_SLOTS = 200


@dataclass(frozen=True)
class Limits:
    """For the links that a job follows itself. Scrapy's middlewares limit a spider's requests."""

    max_depth: int
    max_url_length: int
    max_redirects: int
    follows_meta_refresh: bool
    retries: int
    retried_statuses: frozenset[int]
    obeys_robots: bool
    """Through our RobotsMiddleware. A plain spider has Scrapy's."""
    spare_slots: int
    """Beyond CONCURRENT_REQUESTS, for requests to slow hosts. None past a user's own limit."""

    @classmethod
    def of(cls, spec: JobSpec, environment: Environment, settings: BaseSettings) -> Self:
        rate_limit, max_depth = spec.config.rate_limit, spec.config.max_depth
        if max_depth is None:
            is_set = is_set_by_user(settings, "DEPTH_LIMIT")
            max_depth = settings.getint("DEPTH_LIMIT") or _NO_LIMIT if is_set else None
        obeys_robots = rate_limit.respect_robots_txt
        is_in_config = "respect_robots_txt" in rate_limit.model_fields_set
        if not is_in_config and is_set_by_user(settings, "ROBOTSTXT_OBEY"):
            obeys_robots = settings.getbool("ROBOTSTXT_OBEY")
        is_limited = environment.concurrency or is_set_by_user(settings, "CONCURRENT_REQUESTS")
        return cls(
            max_depth=environment.max_depth if max_depth is None else max_depth,
            max_url_length=settings.getint("URLLENGTH_LIMIT") or MAX_URL_LENGTH,
            max_redirects=settings.getint("REDIRECT_MAX_TIMES")
            * settings.getbool("REDIRECT_ENABLED"),
            follows_meta_refresh=settings.getbool("METAREFRESH_ENABLED"),
            retries=settings.getint("RETRY_TIMES") * settings.getbool("RETRY_ENABLED"),
            retried_statuses=frozenset(map(int, settings.getlist("RETRY_HTTP_CODES"))),
            obeys_robots=obeys_robots and not spec.is_plain,
            spare_slots=0 if is_limited or spec.is_plain else SPARE_SLOTS,
        )


def frontier_rules(spec: JobSpec, settings: BaseSettings) -> Rules:
    config = spec.config
    # As with scrapy-redis, each worker's downloader keeps a plain spider to Scrapy's limits.
    per_host = _NO_LIMIT if spec.is_plain else settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")
    limits_variants = not spec.is_plain or "max_query_variants" in config.model_fields_set
    has_depth_limit = not spec.has_parse and settings.getint("DEPTH_LIMIT") > 0
    return Rules(
        per_host=per_host or _NO_LIMIT,
        interval=0 if spec.from_archive else config.rate_limit.request_interval,
        lease_seconds=settings.getfloat("SCRAPIX_LEASE_SECONDS"),
        max_variants=config.max_query_variants if limits_variants else _NO_LIMIT,
        exact_depth=not spec.is_plain and (config.max_depth is not None or has_depth_limit),
        order=_queue_order(spec, settings),
    )


def uses_priorities(settings: BaseSettings) -> bool:
    """scrapy-redis's FIFO and LIFO queues do not."""
    name = _class_name(settings["SCHEDULER_QUEUE_CLASS"])
    return not name.endswith(("FifoQueue", "LifoQueue", "SpiderQueue", "SpiderStack"))


def _queue_order(spec: JobSpec, settings: BaseSettings) -> QueueOrder:
    if name := _class_name(settings["SCHEDULER_QUEUE_CLASS"]):
        return "lifo" if name.endswith(("LifoQueue", "SpiderStack")) else "fifo"
    if spec.is_plain or is_set_by_user(settings, "SCHEDULER_MEMORY_QUEUE"):
        return "lifo" if "Lifo" in _class_name(settings["SCHEDULER_MEMORY_QUEUE"]) else "fifo"
    return "shallowest"


def _class_name(setting: object) -> str:
    return str(getattr(setting, "__name__", setting or ""))
