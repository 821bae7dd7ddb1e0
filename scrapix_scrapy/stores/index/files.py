"""File names and temporary files for the embedded index, the archive and exports."""

import re
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from hashlib import blake2b
from pathlib import Path

from scrapix_scrapy.errors import ScrapixError


def safe_name(text: str) -> str:
    """A short, readable file name. Its hash separates texts that differ only in case or symbols."""
    words = re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-")
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
    return f"{words}-{digest}".lstrip("-")


def probe_writable(folder: Path) -> None:
    """Raise OSError unless files could be made in `folder`, which need not exist yet."""
    folder = folder.absolute()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    with tempfile.TemporaryFile(dir=nearest):
        pass


@contextmanager
def scratch_database(schema: str) -> Iterator[sqlite3.Connection]:
    """A database in a temporary file, which SQLite removes even if we are killed."""
    try:
        with closing(sqlite3.connect("", isolation_level=None, check_same_thread=False)) as db:
            db.executescript(f"PRAGMA temp_store = FILE; PRAGMA journal_mode = OFF; {schema}")
            yield db
    except sqlite3.OperationalError as error:
        message = f"Cannot write a temporary file: {error}. TMPDIR sets their directory"
        raise ScrapixError(message) from error
