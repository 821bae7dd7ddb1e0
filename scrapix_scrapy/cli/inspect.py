"""`scrapix inspect`: why a URL is or is not indexed."""

import re
from argparse import Namespace
from contextlib import closing
from typing import Any
from urllib.parse import quote, unquote

from scrapix_scrapy.cli.terminal import load, say, say_json, tell
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.indexes import recorded_backend
from scrapix_scrapy.config.views import without_secrets
from scrapix_scrapy.errors import ConfigError, ScrapixError
from scrapix_scrapy.jobs.state import State
from scrapix_scrapy.stores.index import open_index, open_index_by_uid

_PAGES_SHOWN, _LINES_SHOWN, _LINE_LENGTH = 20, 12, 160
_VERBATIM = ("Rule", "Title")
_ENCODED_LETTERS = re.compile(r"(?:%[89a-f][0-9a-f])+", re.IGNORECASE)
_KEYS_THAT_DECIDE = (
    *("start_urls", "allowed_domains", "url_patterns", "max_pages", "max_depth", "sitemap"),
    *("max_query_variants", "response_filter", "crawler_type", "content", "features"),
)


def inspect(arguments: Namespace) -> None:
    from scrapix_scrapy.inspection.explain import explain, locate
    from scrapix_scrapy.inspection.sites import sites_of_config, sites_of_index

    environment = Environment.read()
    config = load(arguments.file) if arguments.file else None
    with closing(State.open(environment)) as state:
        if config:
            sites = sites_of_config(state, config)
        elif not (sites := sites_of_index(state, arguments.index_uid)):
            raise ScrapixError(
                f"no job in {state.store.location} has written the index {arguments.index_uid!r}"
            )
        site, url = locate(sites, arguments.url)
        shown = site.job.record.config if site.job else {}
        if config:
            _warn_of_changes(config, shown)
            index = open_index(config, state.directory)
        elif backend := recorded_backend(shown, environment):
            index = open_index_by_uid(arguments.index_uid, backend, state.directory)
        else:
            raise ConfigError("a job's record holds no key for its index: give its config with -f")
        with closing(index):
            answer = explain(site, url, index)
        if arguments.fetch:
            from scrapix_scrapy.inspection.live import fetch_now

            answer["live"] = fetch_now(site, url, config, environment, answer.get("page"))
    show_inspection(arguments, answer)


def _warn_of_changes(config: CrawlConfig, crawled_with: dict[str, Any]) -> None:
    now = without_secrets(config)
    changed = [key for key in _KEYS_THAT_DECIDE if now.get(key) != crawled_with.get(key)]
    if crawled_with and changed:
        tell(f"warning: the outcome is of a crawl that had another {', '.join(changed)}")


def show_inspection(arguments: Namespace, answer: dict[str, Any]) -> None:
    if arguments.json:
        say_json(answer)
        return
    lines_shown = None if arguments.all else _LINES_SHOWN
    say(_readable(answer["url"]))
    _field("Indexed", "yes" if answer["indexed"] else "no")
    _field("Outcome", answer["outcome"])
    _reason(answer)
    if target := answer.get("target"):
        state = "indexed" if target["indexed"] else f"not indexed: {target['reason']}"
        _field("Leads to", f"{target['url']} ({state})")
    for url in answer.get("similar", ()):
        _field("Similar", None if target and url == target["url"] else url)
    _field("Sitemap", answer.get("sitemap"))
    _field("Job", answer.get("job_id"))
    if pages := answer["linked_from"]:
        pages = list(map(_readable, pages))
        _block(f"Linked from ({len(pages):,})", pages, None if arguments.all else _PAGES_SHOWN)
    if page := answer.get("page"):
        say()
        say(f"Stored, as {_documents(len(answer['documents']))}")
        _field("Title", page.get("metadata", {}).get("title"))
        _field("Crawled", page.get("crawled_at"))
        if "markdown" not in answer.get("live", {}):
            _text("Stored text", page.get("markdown") or page.get("content") or "", lines_shown)
    if live := answer.get("live"):
        _show_live(live, lines_shown)


def _show_live(live: dict[str, Any], lines_shown: int | None) -> None:
    say()
    say("Fetched now" + (f": HTTP {live['http_status']}" if "http_status" in live else ""))
    _field(
        "Indexable",
        f"yes, as {_documents(live['document_count'])}" if live["would_index"] else "no",
    )
    _reason(live)
    _field("Title", live.get("title"))
    _field("Warning", live.get("warning"))
    _field("Changed", "no" if live.get("diff") == "" else None)
    _text("Changed since it was indexed", live.get("diff", ""), lines_shown and 4 * lines_shown)
    _text("Kept", live.get("markdown", ""), lines_shown)
    runs = (run.replace("\n", " | ") for run in live.get("dropped", ()))
    _text("Dropped", "\n".join(runs), lines_shown)


def _reason(found: dict[str, Any]) -> None:
    for name in ("reason", "rule", "advice"):
        _field(name.capitalize(), found.get(name))


def _readable(text: str) -> str:
    """With the letters of other scripts decoded. What is unseen, or is not UTF-8, stays encoded."""

    def decoded(run: re.Match[str]) -> str:
        letters = unquote(run[0], errors="surrogateescape")
        return "".join(
            c if c.isprintable() else quote(c, errors="surrogateescape") for c in letters
        )

    return _ENCODED_LETTERS.sub(decoded, text)


def _documents(count: int) -> str:
    return f"{count:,} document" + "s" * (count != 1)


def _field(name: str, value: str | None) -> None:
    if value:
        say(f"  {name:<10} {value if name in _VERBATIM else _readable(value)}")


def _text(title: str, text: str, most: int | None) -> None:
    lines = [line.expandtabs() for line in text.splitlines() if line.strip() or not most]
    if most:
        lines = [it[:_LINE_LENGTH] + "..." * (len(it) > _LINE_LENGTH) for it in lines]
    if lines:
        _block(title, lines, most)


def _block(title: str, lines: list[str], most: int | None) -> None:
    say()
    say(title)
    for line in lines[:most]:
        say(f"  {line}".rstrip())
    if most and len(lines) > most:
        say(f"  and {len(lines) - most:,} more, which --all shows")
