"""A run of markdown blocks, in which items that follow each other make a list."""

import re
from typing import Self

_LINE_WITH_TEXT = re.compile(r"\n(?=[^\n])")
_MAY_FOLLOW_TEXT = ("- ", "1. ")
"""A list that starts in any other way needs a blank line before it."""


class Blocks:
    def __init__(self) -> None:
        self._blocks: list[str] = []
        self._items: list[str] = []
        self._is_loose = False
        self._sign = ""
        """What ends the markers of the last block, if that is a list."""

    def add(self, block: str) -> None:
        self.end_list()
        self._blocks.append(block)
        self._sign = ""

    def add_item(self, content: Self, number: int | None, *, is_loose: bool) -> None:
        """If any item is loose, all those of its list are set apart by blank lines."""
        if not (body := content.joined(is_tight=not is_loose)):
            return
        if body.partition("\n")[0] == "---":
            # With the bullet, the whole line would be a rule.
            body = "***" + body[3:]
        if not self._items:
            # Markdown would number on from an ordered list just before, with the same sign.
            self._sign = "-" if number is None else ")" if self._sign == "." else "."
        marker = "- " if number is None else f"{number}{self._sign} "
        self._is_loose = self._is_loose or is_loose or "\n\n" in body
        self._items.append(marker + _LINE_WITH_TEXT.sub("\n" + " " * len(marker), body))

    def end_list(self) -> None:
        if self._items:
            self._blocks.append(("\n\n" if self._is_loose else "\n").join(self._items))
            self._items, self._is_loose = [], False

    def joined(self, *, is_tight: bool = False) -> str:
        """With `is_tight`, a text and the list under it have no blank line between them."""
        self.end_list()
        blocks = self._blocks
        if is_tight and self._sign and len(blocks) == 2 and blocks[1].startswith(_MAY_FOLLOW_TEXT):
            return "\n".join(blocks)
        return "\n\n".join(blocks)
