"""The Scrapy settings that a job runs under. Whatever the user has set wins."""

from collections.abc import Mapping
from typing import Any

from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from scrapix_scrapy._compat import use_bundled_public_suffixes
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment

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
# The worker does the work of those that are None, across nodes and through the frontier.
_COMPONENTS: dict[str, dict[str, int | None]] = {
    "DOWNLOADER_MIDDLEWARES": {
        "scrapy.downloadermiddlewares.offsite.OffsiteMiddleware": None,
        "scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware": None,
        "scrapy.downloadermiddlewares.retry.RetryMiddleware": None,
        "scrapy.downloadermiddlewares.redirect.MetaRefreshMiddleware": None,
        "scrapix_scrapy.middlewares.politeness.PolitenessMiddleware": 60,
        "scrapix_scrapy.middlewares.replay.ReplayMiddleware": 70,
        "scrapix_scrapy.middlewares.robots.RobotsMiddleware": 100,
        "scrapix_scrapy.middlewares.conditional.ConditionalMiddleware": 560,
        "scrapix_scrapy.middlewares.headers.HeadersMiddleware": 710,
    },
    "SPIDER_MIDDLEWARES": {
        "scrapy.spidermiddlewares.depth.DepthMiddleware": None,
        "scrapy.spidermiddlewares.httperror.HttpErrorMiddleware": None,
        "scrapy.spidermiddlewares.metacopy.MetaCopyDetectionMiddleware": None,
        "scrapy.spidermiddlewares.urllength.UrlLengthMiddleware": None,
        "scrapix_scrapy.middlewares.output.OutputMiddleware": 1,
    },
    "ITEM_PIPELINES": dict(PIPELINES),
}
PAGE_COOKIES = {"scrapix_scrapy.middlewares.render.PageCookiesMiddleware": 705}
_RENDERING = {"scrapix_scrapy.middlewares.render.RenderMiddleware": 80, **PAGE_COOKIES}
_PROXIES = {"scrapix_scrapy.middlewares.proxies.ProxyMiddleware": 760}


def wire_nothing(settings: BaseSettings) -> None:
    """For a spider that could not join a job, and is about to close."""
    settings.setdict(_SAFE, "addon")
    settings.set("ITEM_PIPELINES", {}, "cmdline")


def wire_limits(settings: BaseSettings, config: CrawlConfig, environment: Environment) -> None:
    wire_fetching(settings, config, environment)
    settings.setdict(DEFAULTS | _FAST, "addon")


def wire_job(settings: BaseSettings, config: CrawlConfig) -> None:
    """The components, which need the spider to have joined its job."""
    # A project's own scheduler is for its other spiders: a job cannot run without this one.
    settings.set("SCHEDULER", "scrapix_scrapy.scheduler.FrontierScheduler", "cmdline")
    for name, components in _COMPONENTS.items():
        add_components(settings, name, components)
    if config.crawler_type != "http":
        add_components(settings, "DOWNLOADER_MIDDLEWARES", _RENDERING)
    wire_session(settings, config)


def wire_session(settings: BaseSettings, config: CrawlConfig) -> None:
    """The job's cookies, and the login of `auth.form`."""
    middlewares = {"scrapix_scrapy.middlewares.cookies.JobCookiesMiddleware": 10}
    add_components(settings, "DOWNLOADER_MIDDLEWARES", middlewares)


def has_index_pipeline(settings: BaseSettings) -> bool:
    """Whether IndexPipeline or a subclass is enabled, once the job's pipelines have been added."""
    add_components(settings, "ITEM_PIPELINES", PIPELINES)
    ours = load_object("scrapix_scrapy.pipelines.IndexPipeline")
    enabled = (path for path, order in settings["ITEM_PIPELINES"].items() if order is not None)
    return any(isinstance(it, type) and issubclass(it, ours) for it in map(load_object, enabled))


def wire_extensions(settings: BaseSettings, config: CrawlConfig, environment: Environment) -> None:
    """One that is off is not even imported."""
    wanted = {
        "webhooks.Webhooks": any(webhook.enabled for webhook in config.webhooks),
        "metrics.Metrics": environment.wake_port or environment.scrapix_metrics,
        "analytics.Analytics": environment.clickhouse_url,
    }
    paths = [f"scrapix_scrapy.extensions.{name}" for name, is_on in wanted.items() if is_on]
    add_components(settings, "EXTENSIONS", dict.fromkeys(paths, 0))


def wire_fetching(settings: BaseSettings, config: CrawlConfig, environment: Environment) -> None:
    settings.setdict(_SAFE | _from_environment(environment, config), "addon")
    settings.setdict(_from_config(config), "spider")
    use_bundled_public_suffixes()
    for scheme in ("data", "file", "ftp", "s3"):
        settings["DOWNLOAD_HANDLERS"].set(scheme, None, "addon")
    if config.proxy:
        settings.set("SCRAPIX_PROXY", config.proxy, "cmdline")
        add_components(settings, "DOWNLOADER_MIDDLEWARES", _PROXIES)
    add_components(settings, "DOWNLOADER_MIDDLEWARES", _GUARD)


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
