"""A folder of markdown files that mirrors the site."""

import json
import re
import unicodedata
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path
from urllib.parse import unquote

from scrapix_scrapy.exports.output import new_folder
from scrapix_scrapy.exports.pages import IndexedPage, pages, text_field
from scrapix_scrapy.stores.index import Document
from scrapix_scrapy.stores.index.files import scratch_database

_MAX_NAME_BYTES = 100
_MAX_FOLDER_BYTES = 500
_MAX_DEPTH = 20
_UNSAFE = re.compile(r'[<>:"/\\|?*\s]|^[.-]|\.$')
_WINDOWS_DEVICE = re.compile(r"^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))", re.IGNORECASE)


def write_markdown_tree(documents: Iterable[Document], output: Path) -> int:
    count = 0
    with new_folder(output) as root, scratch_database("CREATE TABLE taken (name UNIQUE);") as db:
        for page in pages(documents):
            name = _file_name(page.url)
            # Names are claimed without their case, so that the tree can be copied to any disk.
            claim = "INSERT OR IGNORE INTO taken VALUES (?)"
            if "?" in page.url or not db.execute(claim, (name.casefold(),)).rowcount:
                name += "~" + blake2b(page.id.encode(), digest_size=8).hexdigest()
            path = root / f"{name}.md"
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8", newline="\n") as file:
                file.write(f"{_front_matter(page)}\n{page.markdown.rstrip()}\n")
            count += 1
    return count


def _file_name(url: str) -> str:
    """A relative path, less `.md`, that stays in its folder whatever the URL holds."""
    host, _, path = re.split(r"[?#]", url.split("://", 1)[-1])[0].partition("/")
    *parents, last = path.split("/")
    # No folder is named like a file, so their names cannot collide.
    folders = [
        re.sub(r"\.(?=md$)", "_", _safe(part), flags=re.IGNORECASE)
        for part in [host or "_", *filter(None, parents)][:_MAX_DEPTH]
    ]
    while len("/".join(folders).encode()) > _MAX_FOLDER_BYTES:
        folders.pop()
    stem = re.sub(r"\.(html?|md)$", "", last, flags=re.IGNORECASE)
    return "/".join([*folders, _safe(stem or "index")])


def _safe(segment: str) -> str:
    text = unicodedata.normalize("NFC", unquote(segment))
    text = text.encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
    text = "".join(sign if sign.isprintable() and sign != "~" else "_" for sign in text)
    return _WINDOWS_DEVICE.sub("_", _UNSAFE.sub("_", text))


def _front_matter(page: IndexedPage) -> str:
    fields = {
        "title": page.title,
        "url": page.url,
        "uid": page.id,
        "description": page.description,
        "language": text_field(page.first, "language"),
        "crawled_at": text_field(page.first, "crawled_at"),
    }
    lines = "".join(f"{name}: {_yaml_text(value)}\n" for name, value in fields.items() if value)
    return f"---\n{lines}---\n"


def _yaml_text(text: str) -> str:
    """YAML reads a JSON string, but for some characters that JSON leaves bare."""
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(sign if sign.isprintable() else f"\\U{ord(sign):08x}" for sign in quoted)
