"""Repairing a feed's file, which a killed worker may have left in the middle of a record."""

import csv
import json
import mmap
import os
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

_ANY_FIELD_SIZE = 2**31 - 1


def end_last_json_line(path: Path, encoding: str) -> int:
    """Finish a last line that lacks only its line feed, or remove it. Returns the bytes removed."""
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0) as content:
            end = content.rfind(b"\n") + 1
            last = content[end:]
        try:
            json.loads(last.decode(encoding))
        except ValueError:
            file.truncate(end)
            return len(last)
    end_last_line(path)
    return 0


def end_last_line(path: Path) -> None:
    with path.open("r+b") as file:
        file.seek(-1, os.SEEK_END)
        if file.read() != b"\n":
            file.write(b"\n")


def end_last_csv_row(path: Path, encoding: str, options: dict[str, Any]) -> tuple[list[str], int]:
    """Remove an unfinished last row. Returns the first row, if any is left, and the bytes removed.

    A quoted value may hold line feeds, so the file is read from its start.
    """
    first: list[str] = []
    end, has_run_out = 0, False
    dialect = {n: v for n, v in options.items() if n == "dialect" or hasattr(csv.excel, n)}
    with path.open("r+b") as file:

        def whole_lines() -> Iterator[str]:
            nonlocal has_run_out
            yield from (line.decode(encoding, "replace") for line in file if line.endswith(b"\n"))
            has_run_out = True

        usual_limit = csv.field_size_limit(_ANY_FIELD_SIZE)
        try:
            for row in csv.reader(whole_lines(), **dialect):
                if not has_run_out:
                    first, end = first or row, file.tell()
        finally:
            csv.field_size_limit(usual_limit)
        removed = file.tell() - end
        file.truncate(end)
    return first, removed


def set_aside(path: Path) -> Path:
    """Rename `items.json` to the first free one of `items.1.json`, `items.2.json` and so on."""
    names = (path.with_name(with_infix(path.name, str(number))) for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))


def with_infix(name: str, infix: str) -> str:
    stem, dot, suffixes = name.partition(".")
    return f"{stem}.{infix}{dot}{suffixes}"
