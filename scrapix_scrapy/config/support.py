"""Keys that a config may hold and that this release cannot act on."""

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.features import is_on
from scrapix_scrapy.errors import ConfigError

_FEATURES = ("ai_summary", "ai_extraction", "pdf", "documents", "embeddings")


def unsupported_keys(config: CrawlConfig) -> list[str]:
    keys = [f"features.{name}" for name in _FEATURES if is_on(getattr(config.features, name))]
    if config.features.ocr:
        keys.append("features.ocr")
    if any(webhook.enabled for webhook in config.webhooks):
        keys.append("webhooks")
    return keys


def require_support(config: CrawlConfig) -> None:
    if keys := unsupported_keys(config):
        raise ConfigError(f"this release does not support {', '.join(keys)}")
