"""`scrapix map`."""

from argparse import Namespace
from typing import Any

from pydantic import ValidationError

from scrapix_scrapy.cli.terminal import say, say_json, tell
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.scraping import MapRequest
from scrapix_scrapy.errors import ConfigError


def map_urls(arguments: Namespace) -> None:
    from scrapix_scrapy.jobs import background
    from scrapix_scrapy.scrape.mapping import map_site

    asked = map_request(arguments)
    show_map(arguments, background.submit(map_site(asked, Environment.read())).result())


def map_request(arguments: Namespace) -> MapRequest:
    # A plain list of URLs needs no page fetched.
    wants_pages = bool(arguments.json or arguments.search) and not arguments.no_metadata
    given = {name: getattr(arguments, name) for name in ("url", "limit", "depth", "search")}
    given |= {"get_title": wants_pages, "get_description": wants_pages}
    given |= {"sitemap": not arguments.no_sitemap, "timeout_ms": 1000 * arguments.timeout}
    try:
        return MapRequest.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        message = first["msg"].removeprefix("Value error, ")
        raise ConfigError(f"{first['loc'][0]}: {message}") from None


def show_map(arguments: Namespace, result: dict[str, Any]) -> None:
    if "warning" in result:
        tell(f"warning: {result['warning']}")
    if arguments.json:
        say_json(result)
        return
    for link in result["links"]:
        say(link["url"])
