"""Reading and scoring WCXB, the Web Content eXtraction Benchmark (Murrough Foley, CC BY 4.0)."""

import json
import lzma
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from zlib import crc32

_SECOND_LEVELS = {"ac", "co", "com", "edu", "gov", "net", "org"}


@dataclass(frozen=True)
class Sample:
    url: str
    page_type: str
    html: str
    reference: str

    @property
    def domain(self) -> str:
        """The host less its subdomains, so that a site's blog and shop count as one site."""
        labels = (urlsplit(self.url).hostname or "").split(".")
        return ".".join(labels[-3:] if _SECOND_LEVELS & set(labels[-2:-1]) else labels[-2:])

    def fold(self, folds: int) -> int:
        return crc32(self.domain.encode()) % folds


def read_samples(folder: Path) -> list[Sample]:
    paths = sorted(folder.glob("*.jsonl.xz"))
    if not paths:
        raise SystemExit(f"{folder} has no .jsonl.xz files")
    samples = []
    for path in paths:
        with lzma.open(path, "rt", encoding="utf-8") as lines:
            for page in map(json.loads, lines):
                url = page["url"] or ""
                samples.append(Sample(url, page["page_type"], page["html"], page["main_content"]))
    return samples


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def f1(found: str, reference: str) -> float:
    """The F1 of the two bags of words."""
    ours, theirs = Counter(words(found)), Counter(words(reference))
    return 2 * (ours & theirs).total() / max(ours.total() + theirs.total(), 1)
