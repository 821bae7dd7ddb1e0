"""The Scrapy settings that a job runs under. Whatever the user has set wins."""

from collections.abc import Mapping
from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.utils.misc import load_object

from scrapix_scrapy._compat import use_bundled_public_suffixes
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.urls.identity import MAX_URL_LENGTH

DEFAULTS = {
    "SCRAPIX_FLUSH_SECONDS": 2.0,
    "SCRAPIX_LEASE_SECONDS": 20.0,
    "SCRAPIX_OUTAGE_SECONDS": 60.0,
    "SCRAPIX_PAGE_SECONDS": 60.0,
    "SCRAPIX_PARSERS": 0,
}
PIPELINES = {
    "scrapix_scrapy.pipelines.ArchivePipeline": 100,
    "scrapix_scrapy.pipelines.DedupPipeline": 200,
    "scrapix_scrapy.pipelines.MarkdownPipeline": 250,
    "scrapix_scrapy.pipelines.AiPipeline": 800,
    "scrapix_scrapy.pipelines.IndexPipeline": 900,
}
_SAFE = {
    "DOWNLOAD_VERIFY_CERTIFICATES": True,
    "REMOTE_CONTROL_ENABLED": False,
    "TELNETCONSOLE_ENABLED": False,
}
_GUARD = {"scrapix_scrapy.middlewares.guard.GuardMiddleware": 90}
_FAST = {
    "CONCURRENT_ITEMS": 1,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 16,
    "DOWNLOAD_WARNSIZE": 0,
    "LOG_FORMATTER": "scrapix_scrapy.logformatter.BriefLogFormatter",
    "SCRAPER_SLOT_MAX_ACTIVE_SIZE": 64 * 2**20,
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
}
_OUR_LIMITS = {
    "RETRY_HTTP_CODES": [408, 425, 429, *range(500, 600)],
    "URLLENGTH_LIMIT": MAX_URL_LENGTH,
}
_HEADERS = {"scrapix_scrapy.middlewares.headers.HeadersMiddleware": 710}
_Components = dict[str, dict[str, int | None]]
_FOR_ANY_JOB: _Components = {
    "DOWNLOADER_MIDDLEWARES": {
        "scrapix_scrapy.middlewares.politeness.PolitenessMiddleware": 60,
        "scrapix_scrapy.middlewares.replay.ReplayMiddleware": 70,
        **_HEADERS,
    },
    "SPIDER_MIDDLEWARES": {
        "scrapix_scrapy.middlewares.output.OutputMiddleware": 1,
        "scrapix_scrapy.middlewares.output.CallbackMiddleware": 9999,
    },
}
_FOR_OUR_SPIDERS: _Components = {
    "DOWNLOADER_MIDDLEWARES": {
        "scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware": None,
        "scrapix_scrapy.middlewares.robots.RobotsMiddleware": 100,
        "scrapix_scrapy.middlewares.conditional.ConditionalMiddleware": 560,
    },
}
# These act only on a spider's own requests, and the generic spiders make none.
_NOT_FOR_GENERIC_SPIDERS: _Components = {
    "DOWNLOADER_MIDDLEWARES": {
        "scrapy.downloadermiddlewares.offsite.OffsiteMiddleware": None,
        "scrapy.downloadermiddlewares.retry.RetryMiddleware": None,
        "scrapy.downloadermiddlewares.redirect.MetaRefreshMiddleware": None,
    },
    "SPIDER_MIDDLEWARES": {
        "scrapy.spidermiddlewares.depth.DepthMiddleware": None,
        "scrapy.spidermiddlewares.httperror.HttpErrorMiddleware": None,
        "scrapy.spidermiddlewares.metacopy.MetaCopyDetectionMiddleware": None,
        "scrapy.spidermiddlewares.urllength.UrlLengthMiddleware": None,
    },
}
_DURABLE_FEEDS = "scrapix_scrapy.extensions.feeds.DurableFeeds"
PAGE_COOKIES = {"scrapix_scrapy.middlewares.render.PageCookiesMiddleware": 705}
_RENDERING = {"scrapix_scrapy.middlewares.render.RenderMiddleware": 80, **PAGE_COOKIES}
_PROXIES = {"scrapix_scrapy.middlewares.proxies.ProxyMiddleware": 760}


def wire_nothing(settings: BaseSettings) -> None:
    """For a spider that could not join a job, and is about to close."""
    settings.setdict(_SAFE, "addon")
    settings.set("ITEM_PIPELINES", {}, "cmdline")
    # An empty feed would replace the items of a job that is still to be resumed.
    settings.set("FEED_STORE_EMPTY", False, "cmdline")


def wire_limits(
    settings: BaseSettings, config: CrawlConfig, environment: Environment, kind: str
) -> None:
    """A plain spider keeps Scrapy's defaults, and gets only what its config asks for."""
    settings.setdict(DEFAULTS, "addon")
    if kind != "plain":
        wire_fetching(settings, config, environment)
        settings.setdict(_FAST | _OUR_LIMITS, "addon")
        return
    _wire_config(settings, config)
    if "respect_robots_txt" in config.rate_limit.model_fields_set:
        settings.set("ROBOTSTXT_OBEY", config.rate_limit.respect_robots_txt, "spider")


def wire_command(
    settings: BaseSettings, config: CrawlConfig, environment: Environment, kind: str
) -> None:
    """For a Scrapy command that fetches a few pages, and so has no job."""
    wire_limits(settings, config, environment, kind)
    add_components(settings, "DOWNLOADER_MIDDLEWARES", _HEADERS)


def wire_job(settings: BaseSettings, config: CrawlConfig, kind: str) -> None:
    """The components, which need the crawler to have joined its job."""
    # A project's own scheduler is for its other spiders: a job cannot run without this one.
    if kind != "plain":
        settings.set("SCHEDULER", "scrapix_scrapy.scheduler.FrontierScheduler", "cmdline")
    groups = [_FOR_ANY_JOB]
    groups += [_FOR_OUR_SPIDERS] * (kind != "plain") + [_NOT_FOR_GENERIC_SPIDERS] * (
        kind == "generic"
    )
    for group in groups:
        for name, components in group.items():
            add_components(settings, name, components)
    if config.crawler_type != "http" and kind != "plain":
        add_components(settings, "DOWNLOADER_MIDDLEWARES", _RENDERING)
    wire_session(settings, config)


def wire_session(settings: BaseSettings, config: CrawlConfig) -> None:
    """The job's cookies, and the login of `auth.form`."""
    middlewares = {"scrapix_scrapy.middlewares.cookies.JobCookiesMiddleware": 10}
    if config.auth and config.auth.form:
        middlewares["scrapix_scrapy.middlewares.login.LoginMiddleware"] = 708
    add_components(settings, "DOWNLOADER_MIDDLEWARES", middlewares)


def wire_pipelines(settings: BaseSettings, *, indexes: bool) -> None:
    """A project's subclass of a pipeline takes its place, or each item would pass through both."""
    wanted = {
        path: order
        for path, order in PIPELINES.items()
        if (indexes or "Archive" in path) and not has_pipeline(settings, path.rpartition(".")[2])
    }
    add_components(settings, "ITEM_PIPELINES", wanted)


def has_pipeline(settings: BaseSettings, name: str) -> bool:
    """Whether that pipeline of ours, or a subclass, is enabled."""
    ours = load_object(f"scrapix_scrapy.pipelines.{name}")
    pipelines = settings.getdict("ITEM_PIPELINES")
    enabled = (path for path, order in pipelines.items() if order is not None)
    return any(isinstance(it, type) and issubclass(it, ours) for it in map(load_object, enabled))


def is_set_by_user(settings: BaseSettings, name: str) -> bool:
    return (settings.getpriority(name) or 0) > SETTINGS_PRIORITIES["addon"]


def wire_extensions(settings: BaseSettings, config: CrawlConfig, environment: Environment) -> None:
    """One that is off is not even imported."""
    wanted = {
        "webhooks.Webhooks": any(webhook.enabled for webhook in config.webhooks),
        "metrics.Metrics": environment.wake_port or environment.scrapix_metrics,
        "analytics.Analytics": environment.clickhouse_url,
    }
    paths = [f"scrapix_scrapy.extensions.{name}" for name, is_on in wanted.items() if is_on]
    add_components(settings, "EXTENSIONS", dict.fromkeys(paths, 0))
    if settings["FEEDS"] or settings["FEED_URI"]:
        # After Scrapy's FeedExporter, or a project's subclass of it.
        add_components(settings, "EXTENSIONS", {_DURABLE_FEEDS: 9999})


def wire_fetching(settings: BaseSettings, config: CrawlConfig, environment: Environment) -> None:
    settings.setdict(_SAFE | _from_environment(environment, config), "addon")
    for scheme in ("data", "file", "ftp", "s3"):
        settings["DOWNLOAD_HANDLERS"].set(scheme, None, "addon")
    _wire_config(settings, config)
    add_components(settings, "DOWNLOADER_MIDDLEWARES", _GUARD)


def _wire_config(settings: BaseSettings, config: CrawlConfig) -> None:
    settings.setdict(_from_config(config), "spider")
    use_bundled_public_suffixes()
    if config.proxy:
        settings.set("SCRAPIX_PROXY", config.proxy, "cmdline")
        add_components(settings, "DOWNLOADER_MIDDLEWARES", _PROXIES)


def add_components(settings: BaseSettings, name: str, components: Mapping[str, int | None]) -> None:
    for path, priority in components.items():
        settings.setdefault_in_component_priority_dict(name, load_object(path), priority)


def _from_environment(environment: Environment, config: CrawlConfig) -> dict[str, Any]:
    file_size_mb = environment.document_max_size_mb if config.features.reads_files else 0
    return {
        "CONCURRENT_REQUESTS": environment.concurrency
        or config.concurrency.max_concurrent_requests,
        "DOWNLOAD_MAXSIZE": int(max(environment.max_body_size_mb, file_size_mb) * 2**20),
        "DOWNLOAD_TIMEOUT": environment.request_timeout,
        "REACTOR_THREADPOOL_MAXSIZE": config.concurrency.dns_concurrency,
        "RETRY_TIMES": environment.max_retries,
        "USER_AGENT": environment.user_agent,
    }


def _from_config(config: CrawlConfig) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    if "max_concurrent_requests" in config.concurrency.model_fields_set:
        settings["CONCURRENT_REQUESTS"] = config.concurrency.max_concurrent_requests
    if "dns_concurrency" in config.concurrency.model_fields_set:
        settings["REACTOR_THREADPOOL_MAXSIZE"] = config.concurrency.dns_concurrency
    if config.user_agents:
        settings["USER_AGENT"] = config.user_agents[0]
    return settings
