"""The config key or rule behind the reason that a job recorded, and what to do. No I/O."""

import json
import re
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.urls.globs import matches_any
from scrapix_scrapy.urls.scope import DATA_EXTENSIONS, OFFICE_EXTENSIONS

_REDIRECT = re.compile(r"redirects to (https?://\S+)(?: \(.*)?")
_DUPLICATE = re.compile(r"duplicate of (https?://\S+?)(?:, its canonical URL)?")
_Rule = str | Callable[[CrawlConfig, str], str]


class Cause(NamedTuple):
    rule: str = ""
    advice: str = ""


def target_in_reason(reason: str) -> str | None:
    match = _REDIRECT.fullmatch(reason)
    return match[1] if match else None


def other_page(reason: str) -> str | None:
    """The URL that a page redirects to, names as canonical or duplicates."""
    match = _DUPLICATE.fullmatch(reason)
    return match[1] if match else target_in_reason(reason)


def _setting(key: str, value: object) -> str:
    return f"{key}: {json.dumps(value, ensure_ascii=False)}" if value not in (None, []) else key


def _value(key: str) -> _Rule:
    return lambda config, _: _setting(key, attrgetter(key)(config))


def _glob(key: str) -> _Rule:
    def first_match(config: CrawlConfig, url: str) -> str:
        forms = config.rewriter.crawled(url), config.rewriter.public(url)
        globs = attrgetter(key)(config)
        found = (glob for glob in globs if any(matches_any([glob], form) for form in forms))
        return _setting(key, next(found, None))

    return first_match


def _hosts(config: CrawlConfig, _: str) -> str:
    if hosts := config.allowed_domains or config.url_patterns.allowed_domains:
        return _setting("allowed_domains", hosts)
    return _start_urls(config, "")


def _start_urls(config: CrawlConfig, _: str) -> str:
    return _setting("start_urls", config.start_urls[:5])


_FILE = "not a page: "
_OFFICE_TYPES = r"text/csv|application/(.*(officedocument|opendocument|msword|ms-|rtf|epub).*)"
# The first that matches the start of the reason counts. Stored reasons must go on matching.
_CAUSES: list[tuple[str, _Rule, str]] = [
    ("excluded by url_patterns", _glob("url_patterns.exclude"), "Remove or narrow that pattern."),
    ("excluded: not in", _value("url_patterns.include"), "Add a pattern that matches it."),
    ("excluded: outside", _start_urls, "Start higher up, or match it in url_patterns.include."),
    ("off the site", _hosts, "Add its host to allowed_domains, beside the site's own."),
    ("followed only: not in", _value("url_patterns.index_only"), "Add a pattern that matches it."),
    ("followed only: in", _glob("url_patterns.index_exclude"), "Remove or narrow that pattern."),
    ("refused by response_filter", _value("response_filter"), "Widen that expression."),
    ("past max_pages", _value("max_pages"), "Raise max_pages, or go on with --resume."),
    ("deeper than max_depth", _value("max_depth"), "Raise max_depth, or add it to start_urls."),
    ("past max_query_variants", _value("max_query_variants"), "Raise that limit."),
    ("URL longer than", "URLLENGTH_LIMIT", "Link to the page by a shorter URL."),
    (
        "forbidden by robots.txt",
        "robots.txt",
        "Allow it there, or on a site of your own set rate_limit.respect_robots_txt to false.",
    ),
    ("robots.txt is unavailable", "robots.txt", "No page is fetched until that file answers."),
    (
        "noindex",
        '<meta name="robots"> or X-Robots-Tag',
        "The site asks for this: remove noindex from the page or its headers.",
    ),
    ("no followed link", "nofollow", "Link to it without nofollow, or list it in a sitemap."),
    (
        "duplicate of .*, its canonical URL|its canonical URL",
        '<link rel="canonical">',
        "If it is a page of its own, correct its canonical URL.",
    ),
    ("duplicate of", "features.dedup", "To index both, add it to features.dedup.exclude_pages."),
    ("redirects (in a loop|to no)", "HTTP redirect", "Correct the redirect on the site."),
    ("redirects to", "HTTP redirect", ""),
    ("crawl trap", "crawl trap detection", "If it is a real page, list it in a sitemap."),
    ("soft 404", "soft 404 detection", "If it is a real page, give it a text of its own."),
    (
        "held back|not indexed: it is like",
        "outage detection",
        "If the page is meant to be so, crawl with --force.",
    ),
    ("left as it was until", "outage detection", "The job decides when it ends."),
    ("to be read with", "content.learn_template", "It is read before the job ends."),
    ("kept only", "content", "If the rest is content too, set content.selector."),
    ("held by the owner", "source", "Crawl with --force to take it over."),
    ("not due", _value("recrawl.strategy"), "To fetch it now, crawl with --only and its URL."),
    ("no longer linked", _value("index_strategy"), "Link to it, or list it in a sitemap."),
    (_FILE + r"(\.pdf|application/pdf)", "features.pdf", "Turn that feature on."),
    (
        _FILE + rf"(\.({'|'.join(OFFICE_EXTENSIONS)}) |{_OFFICE_TYPES})",
        "features.documents",
        "Turn that feature on.",
    ),
    (
        _FILE + rf"(\.({'|'.join(DATA_EXTENSIONS)}) |.*(json|xml))",
        "response_filter",
        "A response_filter that accepts it has it indexed as text.",
    ),
    (_FILE, "file type", "Only HTML, text, markdown, PDF and office files are read."),
    (".*scanned", "features.ocr", "Turn OCR on, or raise its max_pages."),
    (
        "no text",
        "content",
        'If scripts add its text, set "crawler_type": "auto". If not, check content.selector.',
    ),
    ("too large: over MAX_BODY", "MAX_BODY_SIZE_MB", "Raise that variable."),
    ("too large: over DOCUMENT", "DOCUMENT_MAX_SIZE_MB", "Raise that variable."),
    ("took over", "SCRAPIX_PAGE_SECONDS", "Raise that setting."),
    (".*(auth.form|the session)", "auth.form", ""),
    ("no document reached", "ITEM_PIPELINES", "The spider gave no item, or a pipeline dropped it."),
    ("dropped by a middleware", "DOWNLOADER_MIDDLEWARES", ""),
    ("refused by a spider middleware", "SPIDER_MIDDLEWARES", ""),
    (".* is not a public address", "SCRAPIX_ALLOW_NETWORKS", ""),
    ("HTTP 40[13]", "auth", "The site wants a login, or refuses this crawler."),
    ("HTTP 4(04|10)", "", "Restore the page, or correct the links to it."),
    ("HTTP 429", "rate_limit", "Crawl more slowly, then use --retry-failed."),
]


def cause_of(reason: str, url: str, config: CrawlConfig) -> Cause:
    for start, rule, advice in _CAUSES:
        if re.match(start, reason):
            return Cause(rule if isinstance(rule, str) else rule(config, url), advice)
    return Cause()
