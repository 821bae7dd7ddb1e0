"""`scrapix scrape` and `scrapix parse`: print one page or file in the chosen formats."""

import mimetypes
import re
import sys
import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from scrapix_scrapy.cli.files import file_text, with_files_on
from scrapix_scrapy.cli.terminal import load, say_json, tell
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.content.files import FileText
from scrapix_scrapy.content.files.types import feature_for, true_type
from scrapix_scrapy.content.formats import view_page
from scrapix_scrapy.content.source import decode
from scrapix_scrapy.errors import ConfigError, PageRefusedError, ScrapixError
from scrapix_scrapy.scrape.body import check_size, is_readable


def scrape(arguments: Namespace) -> None:
    from scrapix_scrapy.scrape.fetch import fetch_once
    from scrapix_scrapy.scrape.result import scrape_result
    from scrapix_scrapy.worker.fetch import media

    formats = formats_of(arguments)
    screenshot = "screenshot" in formats
    prints_png = formats == ["screenshot"] and not arguments.json
    if prints_png and sys.stdout.isatty():
        raise ConfigError("a screenshot is a PNG file: add `> page.png`, or --json")
    config = _config(arguments, arguments.url, renders=arguments.js or screenshot)
    if config.auth or config.headers:
        tell("warning: only a crawl uses `auth` and `headers`, so this page is fetched without")
    began = time.monotonic()
    fetched = fetch_once(
        config.start_urls[0], with_files_on(config), Environment.read(), screenshot=screenshot
    )
    response, view = fetched.response, {}
    if fetched.is_success:
        media_type = media.media_type(response)
        if not is_readable(media_type):
            raise ScrapixError(f"{response.url} is not a page: {media_type}")
        content_type = media.header(response, "Content-Type")
        text = _text(
            response.url, response.body, media_type, content_type, config, media.file_name(response)
        )
        if not prints_png:
            names = [name for name in formats if name != "screenshot"]
            view = view_page(text, response.url, config, names, media_type)
    result = scrape_result(fetched, view, screenshot=screenshot, began=began)
    if fetched.is_success and prints_png:
        sys.stdout.buffer.write(fetched.screenshot)
    elif fetched.is_success or arguments.json:
        print_view(arguments, result)
    if not fetched.is_success:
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
    if not is_readable(media_type):
        raise ConfigError(f"{path} is not a page: {media_type}")
    text = _text(str(path), body, media_type, None, config)
    url = config.start_urls[0]
    print_view(arguments, view_page(text, url, config, formats_of(arguments), media_type))


def _text(
    name: str,
    body: bytes,
    media_type: str,
    content_type: str | None,
    config: CrawlConfig,
    file_name: str = "",
) -> str | FileText:
    try:
        check_size(body, media_type, Environment.read())
    except PageRefusedError as refusal:
        raise ScrapixError(f"{name} is {refusal}") from None
    if feature_for(media_type):
        return replace(file_text(name, body, media_type, config), name=file_name)
    return decode(body, content_type, file_name)


def _config(arguments: Namespace, url: str, *, renders: bool = False) -> CrawlConfig:
    content = {
        "selector": arguments.selector,
        "only_main_content": False if arguments.whole_page else None,
    }
    ocr = {"features": {"ocr": {"mode": "auto"}}} if arguments.ocr else {}
    crawler_type = "browser" if renders else None
    overrides = {"start_urls": [url], "content": content, "crawler_type": crawler_type}
    if arguments.selector or arguments.whole_page:
        overrides["sections"] = []  # Their `content` would win over the command line.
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
