"""The contract of a place that keeps segments."""

import re
import secrets
from abc import ABC, abstractmethod
from datetime import UTC, datetime

SEGMENT_NAME = re.compile(r"\d{8}T\d{12}Z-[0-9a-f]{16}\.warc\.gz")


def new_segment_name() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}-{secrets.token_hex(8)}.warc.gz"


class Segments(ABC):
    """Files that are written once, whole. Methods block, and raise what those of Archive do."""

    location: str

    @abstractmethod
    def subfolder(self, name: str) -> "Segments": ...

    @abstractmethod
    def check(self) -> None: ...

    @abstractmethod
    def names(self) -> list[str]:
        """Every segment, oldest first. Other files are ignored."""

    @abstractmethod
    def put(self, name: str, data: bytes) -> None:
        """Return once the segment is durable. No reader ever sees a part of it."""

    @abstractmethod
    def get(self, name: str, offset: int = 0, length: int | None = None) -> bytes | None:
        """As much of a segment, or of a range of it, as there is. None if the segment is gone."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """Return once the segment is durably deleted."""

    @abstractmethod
    def sweep(self) -> None:
        """Delete the partial files of killed writers. Only safe while nobody writes."""
