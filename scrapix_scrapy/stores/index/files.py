"""Places on disk for the embedded index and the archive."""

import re
import tempfile
from hashlib import blake2b
from pathlib import Path


def safe_name(text: str) -> str:
    """A short, readable file name. Its hash keeps apart texts that differ only in case or signs."""
    words = re.sub(r"[^a-z0-9]+", "-", text.lower())[:60].strip("-")
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
    return f"{words}-{digest}".lstrip("-")


def probe_writable(folder: Path) -> None:
    """Raise OSError unless files could be made in `folder`, which need not exist yet."""
    folder = folder.absolute()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    with tempfile.TemporaryFile(dir=nearest):
        pass
