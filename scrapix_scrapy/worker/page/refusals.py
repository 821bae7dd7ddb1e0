"""Why a page that was fetched may not be indexed. No I/O."""

from collections.abc import Set

from scrapy.http import Response

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.urls.scope import Scope
from scrapix_scrapy.worker.fetch import media


def robots_directives(response: Response, in_page: Set[str], user_agent: str) -> set[str]:
    """Those of the headers and of the page's meta tags."""
    found = media.robots_header_directives(response, user_agent) | set(in_page)
    return found | {"noindex", "nofollow"} if "none" in found else found


def index_refusal(
    config: CrawlConfig, scope: Scope, response: Response, directives: Set[str], *, any_url: bool
) -> str:
    """Empty if the site and the config allow it."""
    patterns, url = config.url_patterns, response.url
    if "noindex" in directives:
        return "noindex"
    if not any_url and patterns.index_only and not scope.matches(patterns.index_only, url):
        return "followed only: not in url_patterns.index_only"
    if scope.matches(patterns.index_exclude, url):
        return "followed only: in url_patterns.index_exclude"
    if config.response_filter and not media.passes_filter(config.response_filter, response):
        return "refused by response_filter"
    return ""


def held_by(owner: str) -> str:
    return f"held by the owner {owner!r}; --force takes it over"
