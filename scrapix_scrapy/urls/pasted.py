"""URLs as people paste them."""

import re
import unicodedata
from urllib.parse import unquote

from scrapix_scrapy.urls.identity import MAX_URL_LENGTH, resolve, route_of, site_host

# Zero-width characters and marks of direction. Persian paths do hold U+200C, so it stays.
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_MARKDOWN_LINK = re.compile(r"\[[^\]]*\]\((.+)\)")
_BRACKETS = ("<>", '""', "''", "``", "()", "\u201c\u201d", "\u2018\u2019", "\u00ab\u00bb")
_HOST_FIRST = re.compile(r"[^/?#\s]+:\d+(?:[/?#]|$)|[^/?#\s]+\.[^\W\d_]{2,}/|www\.")
_PAGE_SUFFIX = re.compile(r"(?:/index)?(?:\.html?|\.php)?/*$")


def pasted_urls(text: str, base: str = "", *, routes: bool = False) -> list[str]:
    """What the text may mean, the likeliest first. A path is taken from `base`, if there is one."""
    text = _INVISIBLE.sub("", text).strip().encode(errors="replace").decode()
    if not text or len(text) > 3 * MAX_URL_LENGTH:
        return []
    if link := _MARKDOWN_LINK.fullmatch(text):
        text = link[1]
    if text[0] + text[-1] in _BRACKETS:
        text = text[1:-1].strip()
    first = re.split(r"[/?#]", text)[0].lower().removeprefix("www.")
    forms = [text]
    if _HOST_FIRST.match(text) or (base and first == site_host(base)):
        schemes = ("http", "https") if base.startswith("http:") else ("https", "http")
        forms = [f"{scheme}://{text}" for scheme in schemes]
    return [url for form in forms if form and (url := resolve(base or form, form, routes=routes))]


def loose_form(url: str) -> str:
    """Equal for URLs that a person would take for one page."""
    path = unquote(url.partition("#")[0].partition("?")[0].split("/", 3)[3])
    path = unicodedata.normalize("NFKC", "/" + path).casefold().rstrip(".,;:!) ")
    return site_host(url) + _PAGE_SUFFIX.sub("", path, count=1) + route_of(url)
