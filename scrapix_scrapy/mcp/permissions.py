"""Which indexes the operator lets an agent write."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from scrapix_scrapy.errors import ScrapixError, printable


@dataclass(frozen=True)
class Writable:
    patterns: Sequence[str] = ("*",)
    """Index uids, in which `*` stands for any text. With none, the agent only reads."""

    def require(self, index_uid: str) -> None:
        if not any(fnmatchcase(index_uid, pattern) for pattern in self.patterns):
            raise ScrapixError(
                f"the operator does not let you change the index {printable(index_uid[:200])!r}. "
                f"You may write to an index_uid that matches: {', '.join(self.patterns)}"
            )
