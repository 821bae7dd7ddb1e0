"""Segments as files in a directory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.stores.archive.segments import SEGMENT_NAME, Segments
from scrapix_scrapy.stores.index.files import probe_writable


class DirectorySegments(Segments):
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self.location = str(self._folder)

    def subfolder(self, name: str) -> Segments:
        return DirectorySegments(self._folder / name)

    def check(self) -> None:
        with self._translated_errors("write to"):
            probe_writable(self._folder)

    def names(self) -> list[str]:
        with self._translated_errors("read"):
            try:
                names = [path.name for path in self._folder.iterdir()]
            except (FileNotFoundError, NotADirectoryError):
                return []
        return sorted(filter(SEGMENT_NAME.fullmatch, names))

    def put(self, name: str, data: bytes) -> None:
        partial = self._folder / f"{name}.partial"
        with self._translated_errors("write to"):
            _make_durably(self._folder)
            try:
                with partial.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                partial.replace(self._folder / name)
            finally:
                partial.unlink(missing_ok=True)
            _sync(self._folder)

    def get(self, name: str, offset: int = 0, length: int | None = None) -> bytes | None:
        with self._translated_errors("read"):
            try:
                with (self._folder / name).open("rb") as file:
                    file.seek(offset)
                    return file.read(length)
            except FileNotFoundError:
                return None

    def delete(self, name: str) -> None:
        with self._translated_errors("write to"):
            (self._folder / name).unlink(missing_ok=True)
            _sync(self._folder)

    def sweep(self) -> None:
        with self._translated_errors("write to"):
            for path in self._folder.glob("*.warc.gz.partial"):
                path.unlink(missing_ok=True)

    @contextmanager
    def _translated_errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"Cannot {action} the archive at {self.location}: {error.strerror}"
            raise ScrapixError(message) from error


def _make_durably(folder: Path) -> None:
    if not folder.exists():
        _make_durably(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
