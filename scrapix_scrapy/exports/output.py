"""Writing files and folders atomically."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from scrapix_scrapy.errors import ConfigError, ScrapixError
from scrapix_scrapy.stores.index.files import scratch_database

STDOUT = Path("-")
MANIFEST = ".scrapix-export"
"""Lists the files of an exported folder, so that only ours are ever replaced."""

_OS_METADATA_FILES = (".DS_Store", "Thumbs.db")


def write_lines(rows: Iterable[dict[str, Any]], output: Path) -> int:
    count = 0
    with new_file(output) as file:
        for row in rows:
            file.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
            count += 1
    return count


@contextmanager
def new_file(output: Path) -> Iterator[BinaryIO]:
    with _translated_errors(output):
        if output == STDOUT:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif output.is_dir():
            raise ConfigError(f"{output} is a folder, and this format is one file")
        elif output.exists() and not output.is_file():
            # A pipe or a device, such as /dev/null, must not be replaced.
            with output.open("wb") as file:
                yield file
        else:
            target = output.resolve()
            partial = _temporary_sibling(target, "partial")
            try:
                with partial.open("xb") as file:
                    if target.exists():
                        shutil.copymode(target, partial)
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)


def check_folder(output: Path) -> None:
    if output == STDOUT:
        raise ConfigError("This format is a folder of files, so it cannot go to standard output")
    with _translated_errors(output):
        if output.exists() and not output.is_dir():
            raise ConfigError(f"{output} is a file, and this format is a folder")


@contextmanager
def new_folder(output: Path) -> Iterator[Path]:
    """An empty folder to fill, which then takes the place of `output`."""
    check_folder(output)
    with _translated_errors(output):
        target = output.resolve()
        if target == Path.cwd() or target.is_mount():
            raise ConfigError(f"An export replaces its folder: name a new one inside {target}")
        _check_replaceable(target)
        partial, old = _temporary_sibling(target, "partial"), _temporary_sibling(target, "old")
        partial.mkdir()
        try:
            yield partial
            with (partial / MANIFEST).open("w", encoding="utf-8", newline="\n") as manifest:
                manifest.writelines(f"{name}\n" for name in _files(partial))
            _check_replaceable(target)
            if target.exists():
                shutil.copymode(target, partial)
                target.rename(old)
            partial.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
            for leftover in filter(Path.exists, (partial, old)):
                shutil.rmtree(leftover)


def _check_replaceable(folder: Path) -> None:
    if not folder.exists():
        return
    with scratch_database("CREATE TABLE ours (name PRIMARY KEY);") as db:
        if (folder / MANIFEST).is_file():
            with (folder / MANIFEST).open("rb") as manifest:
                names = ((line.rstrip(b"\r\n"),) for line in manifest)
                db.executemany("INSERT OR IGNORE INTO ours VALUES (?)", names)
        for name in _files(folder):
            if not db.execute("SELECT 1 FROM ours WHERE name = ?", (os.fsencode(name),)).fetchone():
                raise ConfigError(
                    f"{folder} holds {name!r}, which no export wrote: "
                    "move that away, or name another folder"
                )


def _files(folder: Path, prefix: str = "") -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _files(Path(entry), f"{prefix}{entry.name}/")
            elif entry.name not in _OS_METADATA_FILES and prefix + entry.name != MANIFEST:
                yield prefix + entry.name


def _temporary_sibling(target: Path, state: str) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.{state}")


@contextmanager
def _translated_errors(output: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # The reader closed the pipe, as `head` does. The CLI handles that.
    except OSError as error:
        raise ScrapixError(f"Cannot write {output}: {error.strerror or error}") from error
