"""llms.txt, a site's table of contents for language models, and llms-full.txt, all of its text."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile
from pathlib import Path
from urllib.parse import quote, unquote

from scrapix_scrapy.exports.output import check_folder, new_file
from scrapix_scrapy.exports.pages import IndexedPage, pages, text_of
from scrapix_scrapy.exports.rag import excerpt
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.stores.index.files import scratch_database

_CONTENTS, _FULL = "llms.txt", "llms-full.txt"
_MARKUP = re.compile(r"[\\`*\[\]<>]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^#|#$")


def write_llms_txt(documents: Iterable[Document], output: Path) -> int:
    """Only these two files are touched, so the folder can be the site's own."""
    folder = output.parent if output.name in (_CONTENTS, _FULL) else output
    check_folder(folder)
    count = 0
    with (
        new_file(folder / _CONTENTS) as contents,
        new_file(folder / _FULL) as full,
        scratch_database("CREATE TABLE links (url, title, summary, line);") as db,
    ):
        for page in pages(documents):
            title, url = _inline(page.title or page.url), _link_target(page.url)
            full.write(f"# {title}\nSource: {url}\n\n{_under_title(page)}\n\n".encode())
            summary = _inline(excerpt(page.description or text_of(page.first, "ai_summary")))
            line = f"- [{title}]({url})" + (f": {summary}" if summary else "")
            db.execute("INSERT INTO links VALUES (?, ?, ?, ?)", (page.url, title, summary, line))
            count += 1
        contents.writelines(f"{line}\n".encode() for line in _table_of_contents(db))
    return count


def _table_of_contents(db: sqlite3.Connection) -> Iterator[str]:
    """The home page names the site, and each folder under the pages' common one is a section."""
    first, last = db.execute("SELECT min(url), max(url) FROM links").fetchone()
    if first is None:
        yield "# No pages"
        return
    folders = (url.partition("?")[0].split("/")[:-1] for url in (first, last))
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(*folders, strict=False))
    root = "".join(f"{folder}/" for folder, _ in shared)
    title, summary = db.execute(
        "SELECT title, summary FROM links "
        "ORDER BY url NOT IN (:root, :root || 'index.html'), length(url), url LIMIT 1",
        {"root": root},
    ).fetchone()
    yield f"# {title}"
    if summary:
        yield f"\n> {summary}"

    def section(url: str) -> str:
        below = url.removeprefix(root).partition("?")[0].split("://", 1)[-1]
        return below.partition("/")[0] if "/" in below else ""

    db.create_function("section", 1, section)
    rows = db.execute("SELECT section(url), line FROM links ORDER BY 1, rowid")
    for name, links in groupby(rows, key=lambda row: row[0]):
        yield f"\n## {_inline(unquote(name)) or 'Pages'}\n"
        yield from (line for _, line in links)


def _under_title(page: IndexedPage) -> str:
    """The page's markdown, less a first line that only says its title again."""
    first, _, rest = page.markdown.strip("\n").partition("\n")
    return (rest if first == f"# {page.title}" else page.markdown).strip("\n")


def _inline(text: str) -> str:
    """Text on one line, which markdown shows as it is."""
    line = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())
    return _MARKUP.sub(r"\\\g<0>", line)


def _link_target(url: str) -> str:
    return quote(url, safe="%/:?#[]@!$&'*+,;=")
