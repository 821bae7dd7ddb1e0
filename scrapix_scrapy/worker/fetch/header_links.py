"""The pages that a response's headers name."""

from dataclasses import replace
from typing import TYPE_CHECKING

from scrapy.http import Response

from scrapix_scrapy.content.head import refresh_target
from scrapix_scrapy.content.relations import (
    links_in_header,
    names_list_of_pages,
    names_page,
    relations_of,
)
from scrapix_scrapy.urls.identity import resolve
from scrapix_scrapy.worker.fetch.media import header

if TYPE_CHECKING:
    from scrapix_scrapy.content.page import ParsedPage


def with_header_links(page: "ParsedPage", response: Response) -> "ParsedPage":
    """`Link` and `Refresh` add to what the page itself names. Its own canonical URL wins."""
    values, refresh = response.headers.getlist("Link"), header(response, "Refresh")
    if not (values or refresh):
        return page
    links, lists, canonical = list(page.links), list(page.lists), page.canonical
    for link in links_in_header(b",".join(values).decode(errors="replace")):
        url, relations = resolve(response.url, link["href"]), relations_of(link)
        if url is None or "nofollow" in relations:
            continue
        if "canonical" in relations:
            canonical = canonical or url
        elif names_page(link):
            links.append(url)
        elif names_list_of_pages(link):
            lists.append(url)
    if (target := refresh_target(refresh)) and (url := resolve(response.url, target)):
        links.append(url)
    return replace(page, links=list(dict.fromkeys(links)), lists=lists, canonical=canonical)
