"""Which URLs belong to a crawl."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from scrapix_scrapy.urls.globs import matches_any
from scrapix_scrapy.urls.identity import (
    MAX_URL_LENGTH,
    request_key,
    resolve,
    site_host,
    without_port,
)
from scrapix_scrapy.urls.patterns import path_of, without_session_id
from scrapix_scrapy.urls.rewrite import Rewriter

DATA_EXTENSIONS = frozenset({"json", "xml", "rss", "atom"})
OFFICE_EXTENSIONS = frozenset(
    {"doc", "docx", "xls", "xlsx", "ppt", "pptx", "odt", "ods", "odp", "rtf", "epub", "csv"}
)
ASSET_EXTENSIONS = frozenset(
    {
        *("png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "ico", "bmp", "tif", "tiff", "psd"),
        *("mp3", "wav", "ogg", "flac", "m4a", "mp4", "webm", "mov", "avi", "mkv", "wmv"),
        *("zip", "gz", "tgz", "bz2", "xz", "zst", "tar", "rar", "7z", "whl", "jar"),
        *("exe", "msi", "dmg", "iso", "deb", "rpm", "apk", "bin", "wasm"),
        *("woff", "woff2", "ttf", "otf", "eot", "css", "js", "mjs"),
    }
)


def root_of(start_url: str, landed_at: str, links: Iterable[str] | None = None) -> str:
    """The host and directory that a start URL limits the crawl to, as `host/path/`.

    `links` are those of the page it landed at, or None while that page is still unread.
    """
    host, path = site_host(landed_at), path_of(landed_at)
    if path_of(start_url) == "/" and host == site_host(start_url):
        return host + "/"
    parent, _, name = path.rpartition("/")
    beneath = f"{host}{path}/"
    if not name:
        return host + path
    if links is None:
        is_directory = "." not in name
    else:
        is_directory = (not parent and "." not in name) or any(
            (place := site_host(link) + path_of(link)).startswith(beneath) and place != beneath
            for link in links
        )
    return beneath if is_directory else f"{host}{parent}/"


@dataclass(frozen=True)
class ScopeRules:
    start_urls: list[str]
    allowed_domains: list[str]
    include: list[str]
    exclude: list[str]
    skipped_extensions: frozenset[str]
    rewriter: Rewriter
    parent_domains: tuple[str, ...] = ()
    """These and their subdomains are on the site too, as in a spider's `allowed_domains`."""


class Scope:
    def __init__(self, rules: ScopeRules, moved_roots: Mapping[str, str] | None = None) -> None:
        """`moved_roots` holds the root of each start URL that turned out to have another."""
        self._rules = rules
        self._allowed = {_domain(text) for text in rules.allowed_domains}
        self._suffixes = tuple(f".{domain}" for domain in rules.parent_domains)
        self._roots = {url: root_of(url, url) for url in rules.start_urls}
        self._root_counts = Counter(self._roots.values())
        self._host_counts = Counter(root.partition("/")[0] for root in self._roots.values())
        self.version = 0
        """It rises whenever a URL that was refused may have come into scope."""
        self.move_roots(moved_roots or {})
        self._start_hosts = {site_host(url) for url in rules.start_urls}
        self._plain_hosts = {site_host(url) for url in rules.start_urls if url.startswith("http:")}

    def root(self, start_url: str) -> str | None:
        """None for any other URL."""
        return self._roots.get(start_url)

    def is_start(self, key: str) -> bool:
        """Whether this is the key of a start URL's request."""
        return key in self._start_keys

    @cached_property
    def _start_keys(self) -> set[str]:
        return {request_key(without_session_id(url)) for url in self._rules.start_urls}

    def move_roots(self, roots: Mapping[str, str]) -> None:
        for start_url, root in roots.items():
            if (old := self._roots.get(start_url, root)) != root:
                self._roots[start_url] = root
                self.version += not self._root_counts[root]
                for each, change in ((root, 1), (old, -1)):
                    self._root_counts[each] += change
                    self._host_counts[each.partition("/")[0]] += change

    def is_on_site(self, url: str) -> bool:
        host = site_host(url)
        if self._suffixes and f".{without_port(url.split('/', 3)[2])}".endswith(self._suffixes):
            return True
        return self._is_allowed_domain(host) if self._allowed else self._host_counts[host] > 0

    def was_configured(self, url: str) -> bool:
        """Whether the config itself names this URL's host. A redirect to a host does not count."""
        host = site_host(url)
        return host in self._start_hosts or self._is_allowed_domain(host)

    def may_get_credentials(self, url: str) -> bool:
        """Credentials given for an https site are never sent over http."""
        return self.was_configured(url) and (url.startswith("https:") or bool(self._plain_hosts))

    def link_refusal(self, url: str) -> str | None:
        """Like `refusal`, for a URL that may be on another site."""
        return self.refusal(url) if self.is_on_site(url) else "off the site"

    def refusal(self, url: str) -> str | None:
        """Why a URL on the site is not crawled, or None if it is."""
        if reason := self.pattern_refusal(url):
            return reason
        path = path_of(url)
        if not self._rules.include and self._is_outside_roots(site_host(url), path):
            return "excluded: outside the start URL's directory"
        _, dot, extension = path.rpartition(".")
        if dot and extension.lower() in self._rules.skipped_extensions:
            return f"not a page: .{extension.lower()} file"
        return None

    def pattern_refusal(self, url: str, *, needs_include: bool = True) -> str | None:
        if len(url) > MAX_URL_LENGTH:
            return f"URL longer than {MAX_URL_LENGTH} characters"
        if self.matches(self._rules.exclude, url):
            return "excluded by url_patterns.exclude"
        if needs_include and self._rules.include and not self.matches(self._rules.include, url):
            return "excluded: not in url_patterns.include"
        return None

    def matches(self, globs: list[str], url: str) -> bool:
        """Globs may name the address that is crawled or the one that is published."""
        return bool(globs) and any(
            matches_any(globs, form) for form in {url, self._rules.rewriter.public(url)}
        )

    def _is_outside_roots(self, host: str, path: str) -> bool:
        if not self._host_counts.get(host):
            return False
        directory = ""
        for name in (host + path).split("/"):
            directory += name + "/"
            if self._root_counts.get(directory):
                return False
        return True

    def _is_allowed_domain(self, host: str) -> bool:
        return host in self._allowed or without_port(host) in self._allowed


def _domain(text: str) -> str:
    """People write a domain with a scheme, capitals or a closing slash."""
    address = text.strip() if re.match(r"\s*https?://", text) else f"http://{text.strip()}"
    url = resolve(address, address)
    return site_host(url) if url else text
