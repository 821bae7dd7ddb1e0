"""llms.txt, a site's table of contents for language models, and llms-full.txt, all of its text."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, takewhile
from pathlib import Path
from urllib.parse import quote, unquote

import orjson

from scrapix_scrapy.exports.output import check_folder, new_file
from scrapix_scrapy.exports.pages import IndexedPage, pages, text_field
from scrapix_scrapy.exports.rag import excerpt
from scrapix_scrapy.exports.titles import SiteNames
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.stores.index.files import scratch_database

_CONTENTS, _FULL = "llms.txt", "llms-full.txt"
_SCHEMA = """
CREATE TABLE pages (description, json);
CREATE INDEX by_description ON pages (description);
CREATE TABLE links (url, title, summary, line);
"""
_SHARED_BY = 3
_OPENING_CHARACTERS = 8000
_LINK = re.compile(r"\[[^\[\]]*\]\([^()]*\)")
_SENTENCE = re.compile(r"^.{20,}([.!?]( |$)|.{20}:$|[\u3002\uff01\uff1f])")
_MARKUP = re.compile(r"[\\`*\[\]<>]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^#|#$")


def write_llms_txt(documents: Iterable[Document], output: Path) -> int:
    """Only these two files are touched, so the folder can be the site's own."""
    folder = output.parent if output.name in (_CONTENTS, _FULL) else output
    check_folder(folder)
    with (
        new_file(folder / _CONTENTS) as contents,
        new_file(folder / _FULL) as full,
        scratch_database(_SCHEMA) as db,
    ):
        names, count = SiteNames(db), 0
        for page in pages(documents):
            names.add(text_field(page.first, "domain"), page.title)
            row = page.description, orjson.dumps(page.documents)
            db.execute("INSERT INTO pages VALUES (?, ?)", row)
            count += 1
        for (json,) in db.execute("SELECT json FROM pages ORDER BY rowid"):
            page = IndexedPage(orjson.loads(json))
            own, site = names.split(text_field(page.first, "domain"), page.title, page.site_name)
            # A part's title may end in its `h1`, after the site's name.
            if (h1 := text_field(page.first, "h1")) and not site and own.endswith(f" - {h1}"):
                own = h1
            title, url = _inline(own or page.url), _link_target(page.url)
            full.write(f"# {title}\nSource: {url}\n\n{_under_title(page, own)}\n\n".encode())
            summary = _inline(excerpt(_description(page, db)))
            line = f"- [{title}]({url})" + (f": {summary}" if summary else "")
            link = page.url, _inline(site) or title, _inline(excerpt(page.description)) or summary
            db.execute("INSERT INTO links VALUES (?, ?, ?, ?)", (*link, line))
        contents.writelines(f"{line}\n".encode() for line in _table_of_contents(db))
    return count


def _description(page: IndexedPage, db: sqlite3.Connection) -> str:
    """Many sites give every page the site's own description, which tells none from another."""
    query = "SELECT count(*) FROM (SELECT 1 FROM pages WHERE description = ? LIMIT ?)"
    (sharing,) = db.execute(query, (page.description, _SHARED_BY)).fetchone()
    own = page.description if sharing < _SHARED_BY else ""
    return own or text_field(page.first, "ai_summary") or _opening(page)


def _opening(page: IndexedPage) -> str:
    """Its first paragraph of prose, or else the first that has any text."""
    from scrapix_scrapy.content.split.outline import FRONT_MATTER, outline, plain_text

    if not text_field(page.first, "markdown"):
        texts = (
            text_field(each, "content") for each in page.documents if each.get("type") != "lvl1"
        )
        return next(filter(None, texts), "")
    blocks = outline(FRONT_MATTER.sub("", page.markdown[:_OPENING_CHARACTERS]))
    paragraphs = [block.markdown for block in blocks if block.kind == "paragraph"]
    prose = (it for it in paragraphs if _SENTENCE.search(plain_text(_LINK.sub("", it))))
    return next(filter(None, map(plain_text, chain(prose, paragraphs))), "")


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


def _under_title(page: IndexedPage, title: str) -> str:
    """The page's markdown, less a first line that only says its title again."""
    first, _, rest = page.markdown.strip("\n").partition("\n")
    return (rest if first in (f"# {page.title}", f"# {title}") else page.markdown).strip("\n")


def _inline(text: str) -> str:
    """Text on one line, which markdown shows as it is."""
    line = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())
    return _MARKUP.sub(r"\\\g<0>", line)


def _link_target(url: str) -> str:
    return quote(url, safe="%/:?#[]@!$&'*+,;=")
