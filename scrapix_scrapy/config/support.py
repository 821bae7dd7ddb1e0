"""Keys that a config may hold and that this release cannot act on."""

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.errors import ConfigError


def unsupported_keys(config: CrawlConfig) -> list[str]:
    keys = []
    if any(webhook.enabled for webhook in config.webhooks):
        keys.append("webhooks")
    return keys


def require_support(config: CrawlConfig) -> None:
    if keys := unsupported_keys(config):
        raise ConfigError(f"this release does not support {', '.join(keys)}")
