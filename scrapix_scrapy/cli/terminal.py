"""Printing. Text from users and crawled pages is never markup, nor a control sequence."""

import json
import logging
import sys
from argparse import Namespace

from scrapix_scrapy import logs
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.loading import ConfigSource, load_config
from scrapix_scrapy.errors import printable


def say(line: object = "") -> None:
    """A result, on standard output."""
    print(printable(line))


def tell(line: object = "") -> None:
    """A message for the user, on standard error."""
    print(printable(line), file=sys.stderr)


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def start_urls(arguments: Namespace, config_ending: str) -> list[str]:
    """A lone argument with no scheme and this ending is the config, and becomes `file`."""
    urls: list[str] = arguments.urls + arguments.start_url
    is_lone = len(urls) == 1 and not arguments.file and "://" not in urls[0]
    if is_lone and urls[0].endswith(config_ending):
        arguments.file = urls.pop()
    return urls


def load(source: ConfigSource, overrides: dict[str, object] | None = None) -> CrawlConfig:
    loaded = load_config(source, overrides)
    for warning in loaded.warnings:
        tell(f"warning: {warning}")
    return loaded.config


class _StderrHandler(logging.Handler):
    def __init__(self, *, silent: bool) -> None:
        super().__init__()
        self._silent = silent

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "is_final_error"):
            return
        if record.levelno >= (logging.ERROR if self._silent else logging.WARNING):
            label = "" if logs.wants_json() else f"{record.levelname.lower()}: "
            for line in f"{label}{self.format(record)}".splitlines():
                tell(line)
        elif hasattr(record, "notice") and not self._silent:
            tell(record.getMessage())


def show_log(*, silent: bool = False) -> None:
    """Show warnings and notices. The error that ends a command is printed when it does."""
    handler = _StderrHandler(silent=silent)
    handler.setFormatter(logging.Formatter(logs.line_format("%(message)s")))
    logging.getLogger().addHandler(handler)
    logging.getLogger("scrapix_scrapy").setLevel(logging.INFO)
