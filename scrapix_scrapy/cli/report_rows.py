"""The parts of `scrapix report` that are the same locally and against a server."""

import csv
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from scrapix_scrapy.cli.terminal import say
from scrapix_scrapy.errors import ConfigError, printable

Row = dict[str, Any]

_LINKS_SHOWN, _PAGES_SHOWN = 200, 50
_COLUMNS = ("url", "outcome", "reason", "http_status", "linked_from", "broken_link")


def check_format(arguments: Namespace) -> None:
    if arguments.json and arguments.csv:
        raise ConfigError("--csv does not go with --json")


def print_broken_links(links: Iterable[Row], count: int, *, shows_all: bool) -> None:
    if not count:
        return
    say()
    say(f"Broken links ({count:,})")
    for link in islice(links, None if shows_all else _LINKS_SHOWN):
        say(f"  {link['url']}  {link['reason']}")
        if sitemap := link.get("sitemap"):
            say(f"    in {sitemap}")
        pages = link["linked_from"]
        for page in pages if shows_all else pages[:_PAGES_SHOWN]:
            say(f"    on {page}")
        if len(pages) > _PAGES_SHOWN and not shows_all:
            say(f"    and on {len(pages) - _PAGES_SHOWN:,} more, which --all lists")
    if count > _LINKS_SHOWN and not shows_all:
        say(f"  and {count - _LINKS_SHOWN:,} more, which --all lists")


def print_csv(rows: Iterable[Row], broken_link: Callable[[str], Row | None]) -> None:
    """A row for each URL, and for a broken link one for each page or sitemap that holds it."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for row in rows:
        lines = [row]
        if link := broken_link(row["url"]):
            holders = filter(None, [*link["linked_from"], link.get("sitemap")])
            lines = [link | {"linked_from": it, "broken_link": "true"} for it in holders]
        writer.writerows([_cell(line.get(name) or "") for name in _COLUMNS] for line in lines)


def _cell(value: object) -> str:
    """A spreadsheet would run text that starts as a formula does."""
    text = printable(value)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
