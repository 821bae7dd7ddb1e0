"""A static search bundle, which Pagefind's own program makes from a plain copy of each page."""

import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from html import escape
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from scrapix_scrapy.errors import ConfigError, ScrapixError
from scrapix_scrapy.exports.output import check_folder, new_folder
from scrapix_scrapy.exports.pages import IndexedPage, fields_of, pages, text_field
from scrapix_scrapy.search.passages import passages, text_in
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.urls.identity import short_hash

_INDEX_FILE = "index.html"
_SITE = "site"
_PLAIN_NAME = re.compile(r"[^.].{0,199}")
_MAX_PATH_LENGTH = 900


def write_pagefind(documents: Iterable[Document], output: Path) -> int:
    if not find_spec("pagefind"):
        raise ConfigError("the pagefind format needs an extra: pip install '.[pagefind]'")
    check_folder(output)
    # Its Python API waits a tenth of a second for each page, so it is given a folder of them.
    with TemporaryDirectory() as work, new_folder(output) as bundle:
        site, count = Path(work, _SITE), 0
        site.mkdir()
        for page in pages(documents):
            if page.url.startswith(("http://", "https://")):
                count += 1
                _file_for(page.url, site, count).write_text(_html(page), encoding="utf-8")
        if not count:
            raise ScrapixError("there is no page to export, and Pagefind needs at least one")
        _run_pagefind(Path(work), bundle)
        languages = orjson.loads((bundle / "pagefind-entry.json").read_bytes())["languages"]
        return sum(language["page_count"] for language in languages.values())


def _run_pagefind(work: Path, bundle: Path) -> None:
    """Outside the pages' folder and the user's, since it reads a pagefind.yml where it runs."""
    options = ["--site", _SITE, "--glob", "**/*", "--output-path", str(bundle)]
    command = [sys.executable, "-P", "-m", "pagefind", *options]
    result = subprocess.run(command, cwd=work, capture_output=True, text=True, check=False)
    if result.returncode:
        raise ScrapixError(f"Pagefind failed: {(result.stderr or result.stdout).strip()[-500:]}")


def _file_for(url: str, site: Path, number: int) -> Path:
    """Pagefind's `url` is the file's path, so that is the URL's where a file can have it."""
    path = "".join(url.split("/", 3)[3:])
    *folders, name = path.split("/")
    file = site.joinpath(*folders, name or _INDEX_FILE)
    is_plain = path.isascii() and path.isprintable() and len(path) <= _MAX_PATH_LENGTH
    if is_plain and all(map(_PLAIN_NAME.fullmatch, (*folders, file.name))):
        _make_folders(site, folders)
        file = file / _INDEX_FILE if file.is_dir() else file
        if not file.exists():
            return file
    return site / f"{number}-{short_hash(url)}.html"


def _make_folders(folder: Path, names: list[str]) -> None:
    for name in names:
        folder /= name
        if folder.is_file():  # The page `/docs` becomes `/docs/`, for `/docs/intro`.
            page = folder.read_bytes()
            folder.unlink()
            folder.mkdir()
            (folder / _INDEX_FILE).write_bytes(page)
        folder.mkdir(exist_ok=True)


def _html(page: IndexedPage) -> str:
    metas = [_meta("meta", "title", page.title or page.url), _meta("meta", "url", page.url)]
    for name, given in fields_of(page.first).items():
        values = given if isinstance(given, list) else [given]
        metas += [_meta("filter", name, text_in(it) or str(it).lower()) for it in values]
    language = escape(text_field(page.first, "language"))
    attribute = f' lang="{language}"' if language else ""
    body = "\n".join(_sections(page))
    return (
        f"<!doctype html><html{attribute}><head>{''.join(metas)}</head><body>{body}</body></html>"
    )


def _meta(kind: str, name: str, value: str) -> str:
    return f'<meta data-pagefind-{kind}="{escape(name)}[content]" content="{escape(value)}">'


def _sections(page: IndexedPage) -> Iterator[str]:
    """A heading with an id is a result of its own, which leads to that place."""
    anchors: set[str] = set()
    path: tuple[str, ...] = ()
    for passage in (each for document in page.documents for each in passages(document)):
        text = passage.text if passage.is_continued else passage.text.removeprefix(passage.heading)
        is_new_anchor = passage.anchor and passage.anchor not in anchors
        if passage.heading and (passage.path != path or is_new_anchor):
            path, tag = passage.path, f"h{min(len(passage.path), 6)}"
            anchors.add(anchor := passage.anchor or "")
            attribute = f' id="{escape(anchor)}"' if is_new_anchor else ""
            yield f"<{tag}{attribute}>{escape(passage.heading)}</{tag}>"
        yield f"<p>{escape(text)}</p>"
