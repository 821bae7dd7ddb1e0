"""The text and inline markup of one paragraph, heading or cell."""

import re

from scrapix_scrapy.content.markdown import syntax

_MAY_BE_MARKUP = re.compile(r"[$\\`*_~<&#\[\]]")
_SPACES = re.compile(r"[ \t\n\r\f]+")
_BLANK_LINE = re.compile(" ?\n\n+")
_TILDE_AT_EDGE = re.compile(r"\A~|(?<!\\)~\Z")
_BACKTICKS = re.compile("`+")

_Closed = tuple[int, str]
"""The number of parts up to a closing mark, and that mark."""
_NOTHING_CLOSED = -1, ""


class Lines:
    """Two elements of a kind with nothing between them become one, as their marks would touch."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        """Markdown. Spaces and line breaks at the edge of a text are parts of their own."""
        self._code: list[str] = []
        self._text: list[str] = []
        """These two follow the parts, and are not yet written: `&amp;` may span several nodes."""
        self.add_text = self._text.append
        self._closed = _NOTHING_CLOSED

    def add_code(self, code: str) -> None:
        if self._text:
            self._write_pending(runs_on=True)
        self._code.append(code)

    def add_markup(self, markdown: str) -> None:
        self._write_pending(runs_on=True)
        self._parts.append(markdown)

    def add_break(self) -> None:
        self._write_pending(runs_on=False)
        self._parts.append("\n")

    def open(self) -> tuple[int, _Closed]:
        """Begin an element. The result is for `close`."""
        self._write_pending(runs_on=True)
        previous, self._closed = self._closed, _NOTHING_CLOSED
        return len(self._parts), previous

    def close(self, opened: tuple[int, _Closed], before: str, after: str) -> None:
        """Put marks around what was added since. Spaces at its edges stay outside."""
        self._write_pending(runs_on=True, touches_mark=True)
        (start, self._closed), parts, end = opened, self._parts, len(self._parts)
        while start < end and parts[start].isspace():
            start += 1
        while start < end and parts[end - 1].isspace():
            end -= 1
        if start == end:
            return
        inner, following = "".join(parts[start:end]), parts[end:]
        del parts[start:]
        if "\n" in inner:
            # No mark reaches across a blank line.
            inner = f"{after}\n\n{before}".join(_BLANK_LINE.split(inner))
        if before == "~~":
            # Three at the start of a line would open a code block.
            inner = _TILDE_AT_EDGE.sub(r"\\~", inner)
        if self._closed == (start, before):
            parts[-1] = before = ""
        elif before == "[" and parts and parts[-1].endswith("!"):
            parts[-1] = parts[-1][:-1] + "\\!"
        parts += before + inner, after
        self._closed = len(parts), after
        parts += following

    def take_line(self) -> str:
        return self._take().replace("\n", " ")

    def take_paragraph(self) -> str:
        """It is several, if two line breaks follow each other."""
        if "\n" not in (text := self._take()):
            return text and syntax.escape_block_start(text)
        return "\n\n".join(
            "  \n".join(syntax.escape_block_start(line.strip(" ")) for line in each.split("\n"))
            for each in _BLANK_LINE.split(text)
        )

    def _take(self) -> str:
        self._write_pending(runs_on=False)
        text = "".join(self._parts).strip(" \n")
        self._parts.clear()
        self._closed = _NOTHING_CLOSED
        return text

    def _write_pending(self, *, runs_on: bool, touches_mark: bool = False) -> None:
        if self._code:
            code = _SPACES.sub(" ", "".join(self._code))
            self._code.clear()
            self._write(code, _code_span(code.strip()))
        if self._text:
            text = "".join(self._text)
            self._text.clear()
            words = " ".join(text.split())
            if _MAY_BE_MARKUP.search(words):
                space = " " * (text[-1].isspace() and not touches_mark)
                words = syntax.escape(words + space, runs_on=runs_on).rstrip(" ")
            self._write(text, words)

    def _write(self, source: str, markdown: str) -> None:
        """With a space at each end at which the source has one."""
        parts = self._parts
        if source[:1].isspace() and parts and not parts[-1].isspace():
            parts.append(" ")
        if markdown:
            parts.append(markdown)
            if source[-1].isspace():
                parts.append(" ")


def _code_span(code: str) -> str:
    if "`" not in code:
        return code and f"`{code}`"
    fence = "`" * (max(map(len, _BACKTICKS.findall(code))) + 1)
    space = " " * (code[0] == "`" or code[-1] == "`")
    return f"{fence}{space}{code}{space}{fence}"
