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

from scrapix_scrapy.cli.files import file_text, with_files_on
from scrapix_scrapy.cli.terminal import load, say_json, tell
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.content.files import FileText
from scrapix_scrapy.content.files.types import feature_for, true_type
from scrapix_scrapy.content.formats import view_page
from scrapix_scrapy.errors import ConfigError, ScrapixError

_PAGE_TYPES = ("text/html", "application/xhtml+xml", "text/plain", "text/markdown")


def scrape(arguments: Namespace) -> None:
    from scrapix_scrapy.scrape.fetch import fetch
    from scrapix_scrapy.worker.fetch import media

    formats = formats_of(arguments)
    wants_picture = "screenshot" in formats
    prints_picture = formats == ["screenshot"] and not arguments.json
    if prints_picture and sys.stdout.isatty():
        raise ConfigError("a screenshot is a PNG file: add `> page.png`, or --json")
    config = _config(arguments, arguments.url, renders=arguments.js or wants_picture)
    began = time.monotonic()
    response, picture, warning = fetch(
        config.start_urls[0], with_files_on(config), Environment.read(), screenshot=wants_picture
    )
    result: dict[str, Any] = {
        "success": response.status < 300,
        "url": response.url,
        "status_code": response.status,
    }
    if warning:
        result["warning"] = warning
    if result["success"]:
        media_type = media.media_type(response)
        if media_type not in media.READABLE_TYPES and not feature_for(media_type):
            raise ScrapixError(f"{response.url} is not a page: {media_type}")
        content_type = media.header(response, "Content-Type")
        text = _text(response.url, response.body, media_type, content_type, config)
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
        print_view(arguments, result)
    if not result["success"]:
        raise ScrapixError(f"{response.url} answered HTTP {response.status}")


def parse(arguments: Namespace) -> None:
    path, environment = Path(arguments.path).expanduser(), Environment.read()
    limit = int(max(environment.max_body_size_mb, environment.document_max_size_mb) * 2**20)
    config = _config(arguments, arguments.url or f"http://localhost/{quote(path.name)}")
    media_type = (
        "text/markdown"
        if path.suffix.lower() in (".md", ".markdown")
        else mimetypes.guess_type(path)[0]
    )
    try:
        with path.open("rb") as file:
            body = file.read(limit + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    media_type = true_type(media_type or "", path.name, body) or "text/html"
    if media_type not in _PAGE_TYPES and not feature_for(media_type):
        raise ConfigError(f"{path} is not a page: {media_type}")
    text = _text(str(path), body, media_type, None, config)
    url = config.start_urls[0]
    print_view(arguments, view_page(text, url, config, formats_of(arguments), media_type))


def _text(
    name: str, body: bytes, media_type: str, content_type: str | None, config: CrawlConfig
) -> str | FileText:
    is_file = feature_for(media_type)
    limit = "document_max_size_mb" if is_file else "max_body_size_mb"
    if len(body) > getattr(Environment.read(), limit) * 2**20:
        raise ScrapixError(f"{name} is too large: over {limit.upper()}")
    if is_file:
        return file_text(name, body, media_type, config)
    return html_to_unicode(content_type, body)[1]


def _config(arguments: Namespace, url: str, *, renders: bool = False) -> CrawlConfig:
    content = {
        "selector": arguments.selector,
        "only_main_content": False if arguments.whole_page else None,
    }
    ocr = {"features": {"ocr": {"mode": "auto"}}} if arguments.ocr else {}
    crawler_type = "browser" if renders else None
    overrides = {"start_urls": [url], "content": content, "crawler_type": crawler_type}
    return load(arguments.file or {}, {**overrides, **ocr})


def formats_of(arguments: Namespace) -> list[str]:
    names = ",".join(arguments.format or ["markdown"]).replace("rawhtml", "raw_html")
    return [name.strip() for name in names.split(",")]


def print_view(arguments: Namespace, result: dict[str, Any]) -> None:
    formats = formats_of(arguments)
    if "warning" in result and not arguments.json:
        tell(f"warning: {result['warning']}")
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
