"""`scrapix scrape` and `scrapix parse`: what a page would become."""

import mimetypes
import re
import sys
import time
from argparse import Namespace
from base64 import b64encode
from pathlib import Path
from typing import Any
from urllib.parse import quote

from w3lib.encoding import html_to_unicode

from scrapix_scrapy.cli.terminal import load, say_json
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.content.formats import view_page
from scrapix_scrapy.errors import ConfigError, ScrapixError


def scrape(arguments: Namespace) -> None:
    from scrapix_scrapy.jobs.fetch import fetch
    from scrapix_scrapy.worker import media

    formats = _formats(arguments)
    wants_picture = "screenshot" in formats
    prints_picture = formats == ["screenshot"] and not arguments.json
    if prints_picture and sys.stdout.isatty():
        raise ConfigError("a screenshot is a PNG file: add `> page.png`, or --json")
    config = _config(arguments, arguments.url, renders=arguments.js or wants_picture)
    began = time.monotonic()
    response, picture = fetch(
        config.start_urls[0], config, Environment.read(), screenshot=wants_picture
    )
    result: dict[str, Any] = {
        "success": response.status < 300,
        "url": response.url,
        "status_code": response.status,
    }
    if result["success"]:
        if (media_type := media.media_type(response)) not in media.READABLE_TYPES:
            raise ScrapixError(f"{response.url} is not a page: {media_type}")
        _, text = html_to_unicode(media.header(response, "Content-Type"), response.body)
        if wants_picture and not picture:
            raise ScrapixError(f"{response.url} has no HTML to take a screenshot of")
        if prints_picture:
            sys.stdout.buffer.write(picture)
            return
        views = [name for name in formats if name != "screenshot"]
        result |= view_page(text, response.url, config, views, media_type)
        if wants_picture:
            result["screenshot"] = b64encode(picture).decode()
    result["scrape_duration_ms"] = round(1000 * (time.monotonic() - began))
    if result["success"] or arguments.json:
        _print(arguments, result)
    if not result["success"]:
        raise ScrapixError(f"{response.url} answered HTTP {response.status}")


def parse(arguments: Namespace) -> None:
    path, limit = (
        Path(arguments.path).expanduser(),
        int(Environment.read().max_body_size_mb * 2**20),
    )
    config = _config(arguments, arguments.url or f"http://localhost/{quote(path.name)}")
    media_type = (
        "text/markdown"
        if path.suffix.lower() in (".md", ".markdown")
        else mimetypes.guess_type(path)[0]
    )
    if media_type not in (
        None,
        "text/html",
        "application/xhtml+xml",
        "text/plain",
        "text/markdown",
    ):
        raise ConfigError(f"{path} is not a page: {media_type}")
    try:
        with path.open("rb") as file:
            body = file.read(limit + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if len(body) > limit:
        raise ScrapixError(f"{path} is too large: over MAX_BODY_SIZE_MB")
    _, text = html_to_unicode(None, body)
    url = config.start_urls[0]
    _print(arguments, view_page(text, url, config, _formats(arguments), media_type or "text/html"))


def _config(arguments: Namespace, url: str, *, renders: bool = False) -> CrawlConfig:
    content = {
        "selector": arguments.selector,
        "only_main_content": False if arguments.whole_page else None,
    }
    crawler_type = "browser" if renders else None
    overrides = {"start_urls": [url], "content": content, "crawler_type": crawler_type}
    return load(arguments.file or {}, dict(overrides))


def _formats(arguments: Namespace) -> list[str]:
    names = ",".join(arguments.format or ["markdown"]).replace("rawhtml", "raw_html")
    return [name.strip() for name in names.split(",")]


def _print(arguments: Namespace, result: dict[str, Any]) -> None:
    formats = _formats(arguments)
    value = result if arguments.json or len(formats) > 1 else result[formats[0]]
    if (
        not arguments.json
        and formats in (["links"], ["images"])
        and all(isinstance(item, str) for item in value)
    ):
        value = "\n".join(value)
    if not isinstance(value, str):
        say_json(value)
    elif sys.stdout.isatty():
        print(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", value))
    else:
        print(value)
