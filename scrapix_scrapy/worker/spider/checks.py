"""Scrapy settings and config keys that a job cannot honour."""

from collections.abc import Iterator

from scrapy.settings import BaseSettings
from scrapy.utils.python import global_object_name
from scrapy.utils.reactor import is_asyncio_reactor_installed, is_reactor_installed

from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.wiring import is_set_by_user
from scrapix_scrapy.worker.spec import JobSpec

_ASYNCIO_REACTOR = "twisted.internet.asyncioreactor.AsyncioSelectorReactor"
_KEYS = "a job's Redis keys are named by its index and owner"
_UNUSED = {
    "JOBDIR": "the job keeps its queue in SCRAPIX_STATE_DIR or REDIS_URL; only `spider.state` "
    "is saved there, and not after a crash",
    "SCHEDULER_SERIALIZER": "requests are stored as JSON",
    "SCHEDULER_QUEUE_KEY": _KEYS,
    "SCHEDULER_DUPEFILTER_KEY": _KEYS,
    "SCHEDULER_IDLE_BEFORE_CLOSE": "use MAX_IDLE_TIME_BEFORE_CLOSE, or raise DontCloseSpider",
    "SCHEDULER_PRIORITY_QUEUE": "hosts take turns, and `priority` orders each host's requests",
    "SCHEDULER_START_MEMORY_QUEUE": "start requests are made in the order given",
}
_KNOWN_CLASSES = {
    "DUPEFILTER_CLASS": "set REQUEST_FINGERPRINTER_CLASS to say which requests are the same",
    "SCHEDULER_QUEUE_CLASS": "use scrapy-redis's PriorityQueue, FifoQueue or LifoQueue",
    "SCHEDULER_MEMORY_QUEUE": "use Scrapy's FifoMemoryQueue or LifoMemoryQueue",
}
_ONLY_FOR_GENERIC_PAGES = (
    *("browser", "content", "crawler_type"),
    *("response_filter", "sitemap", "url_patterns"),
)


def require_asyncio(settings: BaseSettings) -> None:
    if not settings.getbool("TWISTED_REACTOR_ENABLED"):
        return
    if is_reactor_installed():
        is_asyncio = is_asyncio_reactor_installed()
    else:
        is_asyncio = settings["TWISTED_REACTOR"] == _ASYNCIO_REACTOR
    if not is_asyncio:
        raise ConfigError(f'a job needs asyncio: set TWISTED_REACTOR = "{_ASYNCIO_REACTOR}"')


def unused_settings(spec: JobSpec, settings: BaseSettings) -> Iterator[str]:
    for name, instead in _UNUSED.items():
        if is_set_by_user(settings, name) and (settings[name] or "START" in name):
            yield f"{name} does not apply to a job's queue: {instead}"
    for name, instead in _KNOWN_CLASSES.items():
        is_custom = settings[name] and not _path(settings[name]).startswith(
            ("scrapy.", "scrapy_redis.")
        )
        if is_custom:
            yield f"{name} has no effect in a job: {instead}"
    if not spec.is_plain and is_set_by_user(settings, "ROBOTSTXT_PARSER"):
        yield "ROBOTSTXT_PARSER has no effect: a ScrapixSpider reads robots.txt with Protego"
    if spec.config.recrawl.is_adaptive and not spec.from_archive:
        ignored = 'recrawl.strategy "adaptive" has no effect'
        if spec.has_parse or spec.consumer.extract:
            yield f"{ignored}: a `parse` method or `extract` has to see every page"
        elif spec.needs_every_page:
            yield f"{ignored}: a feed or a reader gets every page, unless changes_only is set"
    if spec.is_plain:
        given = spec.config.model_dump(exclude_defaults=True, include=set(_ONLY_FOR_GENERIC_PAGES))
        for key in sorted(given):
            yield f"the config key {key} has no effect unless the spider is a ScrapixSpider"
        if any(section.content for section in spec.config.sections):
            yield "`content` in sections has no effect unless the spider is a ScrapixSpider"


def _path(setting: object) -> str:
    return setting if isinstance(setting, str) else global_object_name(setting)
