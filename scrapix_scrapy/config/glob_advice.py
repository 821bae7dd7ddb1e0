"""Warnings for globs that match no URL, such as regular expressions."""

import re

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.urls.identity import site_host

_REGEX = re.compile(r"^\^|\$$|\\|\.\+|\.\*(?!\*)|\[\^|\]\+|\([^()]*\|")
_CHOICE = re.compile(r"\((?:\?:)?([^()|]*)\|[^()]*\)|\{([^{},]*),[^{}]*\}")
_REGEX_PART = re.compile(
    r"(?P<any>\.[*+]\??)|(?P<some>(?:\\[dwS]|\[[^\[\]]+\])(?:[*+]|\{[\d,]+\})?)|\\(?P<plain>.)|[()]"
)


def glob_advice(glob: str, config: CrawlConfig) -> str | None:
    """Why the glob cannot do what it seems meant to, and one that does."""
    each = " (and one for each other choice)" if _CHOICE.search(glob) else ""
    chosen = _CHOICE.sub(lambda choice: choice[1] or choice[2] or "", glob)
    if _REGEX.search(glob) and not glob.endswith("**/.*"):
        return f"is read as a glob, not as a regular expression: use {_from_regex(chosen)!r}{each}"
    if each:
        return f"matches braces as they are written: use {chosen!r}{each}"
    if glob.startswith("!"):
        return f"matches no URL, as `!` is literal: put {glob[1:]!r} in the opposite list"
    if "#" in glob and not config.keeps_routes:
        return f"matches no URL, as fragments are dropped: use {glob.partition('#')[0] or '/'!r}"
    if glob.startswith("*"):
        is_one_segment = "/" not in glob and "**" not in glob
        wider = f"*{glob}" + "*" * glob.endswith("*")
        return f"matches no URL, as `*` stops at `/`: use {wider!r}" if is_one_segment else None
    if not glob.startswith("/") and not _starts_with_host(glob, config):
        path = "/" + glob.removeprefix("./")
        return f"matches no URL, as it starts with no host of the crawl: use {path!r}"
    return None


def _starts_with_host(glob: str, config: CrawlConfig) -> bool:
    first, slash, _ = glob.partition("/")
    if ":" in first or "**" in first or (slash and re.search(r"\w\.|\*", first)):
        return True
    hosts = [
        site_host(it)
        for it in (*config.start_urls, *map(config.rewriter.public, config.start_urls))
    ]
    hosts += config.allowed_domains + config.url_patterns.allowed_domains
    is_file = re.search(r"\.(?:html?|php|aspx?|pdf|md|txt)$", first)
    return first in hosts or (bool(re.search(r"\w\.", first)) and not is_file)


def _from_regex(pattern: str) -> str:
    def part(match: re.Match[str]) -> str:
        return "**" if match["any"] else "*" if match["some"] else match["plain"] or ""

    inner = pattern.removeprefix("^").removesuffix("$").replace("https?:", "https:")
    glob = _REGEX_PART.sub(part, inner) + "**" * (not pattern.endswith("$"))
    return re.sub(r"\*{3,}", "**", glob if glob.startswith(("/", "http")) else "**" + glob)
