"""A unified diff of two texts, in bounded time."""

from difflib import SequenceMatcher
from typing import Any

MAX_COMPARED_LINES = 5000
"""Between the first and the last change. The time to compare them may grow as their square."""
_CONTEXT = 2


def line_diff(name: str, before: str, after: str) -> str:
    """Empty if they have the same lines."""
    old, new = before.splitlines(), after.splitlines()
    if old == new:
        return ""
    lines = [f"--- {name}", f"+++ {name}"]
    for hunk in _Matcher(old, new).get_grouped_opcodes(_CONTEXT):
        first, last = hunk[0], hunk[-1]
        lines.append(f"@@ -{_span(first[1], last[2])} +{_span(first[3], last[4])} @@")
        for tag, old_start, old_end, new_start, new_end in hunk:
            lines += [("-", " ")[tag == "equal"] + line for line in old[old_start:old_end]]
            lines += ["+" + line for line in new[new_start:new_end] if tag != "equal"]
    return "\n".join(lines) + "\n"


class _Matcher(SequenceMatcher[str]):
    """Compares only the middle that differs, and takes too long a middle as replaced whole."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_opcodes(self) -> list[Any]:
        head = _shared_lines(self._old, self._new)
        tail = _shared_lines(self._old[head:][::-1], self._new[head:][::-1])
        old_end, new_end = len(self._old) - tail, len(self._new) - tail
        old, new = self._old[head:old_end], self._new[head:new_end]
        middle: list[Any] = [("replace", 0, len(old), 0, len(new))]
        if min(len(old), len(new)) <= MAX_COMPARED_LINES:
            middle = SequenceMatcher(None, old, new).get_opcodes()
        return [
            ("equal", 0, head, 0, head),
            *((tag, *(head + at for at in bounds)) for tag, *bounds in middle),
            ("equal", old_end, old_end + tail, new_end, new_end + tail),
        ]


def _shared_lines(old: list[str], new: list[str]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _span(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
