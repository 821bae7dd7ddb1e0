"""Recognising links that lead to pages without end. No I/O.

A page with anything new on it always has its links followed. Each worker judges by the pages that
it has read itself: a chain of links ends at the first worker that stops it.
"""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from scrapy.utils.datatypes import LocalCache

from scrapix_scrapy.urls.identity import site_host
from scrapix_scrapy.urls.patterns import (
    glob_from_repeat,
    path_of,
    pattern_of,
    repeats_a_segment,
    without_ids,
)

if TYPE_CHECKING:
    from scrapix_scrapy.content.page import ParsedPage

RUN_PAGES = 50
"""A pattern is stopped after so many pages in a row with nothing new."""
RUN_DEPTH = 12
"""They must span so many links of depth, which a catalogue of look-alike pages does not."""
DUPLICATES_DEPTH = 3
"""That span, where the pages are exact duplicates."""
SELF_COPIES = 10
"""So many copies of one page, each linking to the same names beneath itself, are a trap."""

_FEW_PAGES = 5
_FEW_PIECES = 50
_FEW_WORDS = 4
_FEW_NUMBERS = 2
_REMEMBERED = 2000
_WORD = re.compile(r"[^\W\d_]+")
_NUMBER = re.compile(r"0*(\d+)")


def title_and_text(parsed: "ParsedPage") -> str:
    contents = (str(document.get("content") or "") for document in parsed.documents)
    return " ".join((parsed.title, *contents))


def self_repeating_links(links: list[str], url: str) -> dict[str, str]:
    """The links into subdirectories, with their names, if one is named as the page's own is."""
    directory = url.partition("?")[0].rpartition("/")[0] + "/"
    rests = {link: link[len(directory) :] for link in links if link.startswith(directory)}
    names = {link: rest.partition("/")[0] for link, rest in rests.items() if "/" in rest}
    return names if directory.rsplit("/", 2)[1] in names.values() else {}


@dataclass
class _Pattern:
    """What the pages of one URL pattern have given so far."""

    texts: set[int] = field(default_factory=set)
    tokens: set[str] = field(default_factory=set)
    """The words and numbers of their texts and links."""
    last_pieces: set[str] = field(default_factory=set)
    last_words: set[str] = field(default_factory=set)
    run: int = 0
    """The pages in a row with nothing new."""
    run_began: int = 0
    """The depth of the first of them."""
    duplicates: int = 0
    """The pages in a row with the very text of an earlier one."""
    duplicates_began: int = 0

    def differs_from_last(self, text: str) -> bool:
        """Most pages differ plainly, which splitting at spaces shows much sooner."""
        last_pieces, self.last_pieces = self.last_pieces, set(text.split())
        if len(self.last_pieces - last_pieces) > _FEW_PIECES:
            return True
        last_words, self.last_words = self.last_words, set(_WORD.findall(without_ids(text.lower())))
        return len(self.last_words - last_words) > _FEW_WORDS

    def is_stopped(self, depth: int) -> bool:
        span = depth - self.run_began
        if self.run >= RUN_PAGES:
            are_copies = self.duplicates >= self.run
            return span >= RUN_DEPTH or (
                are_copies and depth - self.duplicates_began >= DUPLICATES_DEPTH
            )
        # Of one long chain, each of several workers reads only a share.
        return self.run >= _FEW_PAGES and span >= RUN_PAGES


class Traps:
    """Sees each page that is read, and says which of its links not to follow."""

    def __init__(self) -> None:
        self._patterns: LocalCache[tuple[str, str], _Pattern] = LocalCache(200)
        self._copies: LocalCache[int, int] = LocalCache(_REMEMBERED)

    def among(self, links: list[str], url: str, depth: int, text: str) -> dict[str, str]:
        """Those of the page's links that lead into a trap, each with a glob that excludes it."""
        copies = self._beneath_copy(links, url, text)
        repeating = {
            it: glob_from_repeat(it) for it in (*copies, *filter(repeats_a_segment, links))
        }
        return repeating | self._run(links, url, depth, text)

    def _beneath_copy(self, links: list[str], url: str, text: str) -> list[str]:
        """A page that is served at any path makes new paths with its relative links."""
        if not (below := self_repeating_links(links, url)):
            return []
        key = hash((text.replace(path_of(url), ""), frozenset(below.values())))
        self._copies[key] = copies = self._copies.get(key, 0) + 1
        return list(below) if copies >= SELF_COPIES else []

    def _run(self, links: list[str], url: str, depth: int, text: str) -> dict[str, str]:
        glob = pattern_of(url)
        if "*" not in glob:
            return {}
        name = site_host(url), glob
        pattern = self._patterns[name] = self._patterns.get(name) or _Pattern()
        self._patterns.move_to_end(name)
        is_duplicate = hash(text) in pattern.texts
        if not pattern.duplicates:
            pattern.duplicates_began = depth
        pattern.duplicates = pattern.duplicates + 1 if is_duplicate else 0
        _remember(pattern.texts, {hash(text)})
        if pattern.differs_from_last(text) and not is_duplicate:
            pattern.run = 0
            return {}

        patterns = {link: (site_host(link), pattern_of(link)) for link in links}
        new = self._new_tokens(pattern, url, without_ids(text), patterns, name)
        if len(new) > _FEW_NUMBERS or not all(map(str.isdigit, new)):
            pattern.run = 0
        elif not new:
            pattern.run_began = min(pattern.run_began, depth) if pattern.run else depth
            pattern.run += 1
        # Otherwise it has a new number or two, such as a calendar's year, and the run goes on.
        if new or not pattern.is_stopped(depth):
            return {}
        return {
            link: other[1]
            for link, other in patterns.items()
            if (its := self._patterns.get(other)) and its.is_stopped(depth)
        }

    def _new_tokens(
        self,
        pattern: _Pattern,
        url: str,
        text: str,
        patterns: dict[str, tuple[str, str]],
        name: tuple[str, str],
    ) -> set[str]:
        """Less the page's own number and those of its neighbours, which are always new."""
        own, others = [url], []
        for link, other in patterns.items():
            its = self._patterns.get(other)
            if other == name:
                own.append(link)
            elif not (its and its.duplicates >= _FEW_PAGES):
                others.append(link)
        own_tokens = _tokens(" ".join(own))
        # A link to a page of another kind is new even if it differs only in a number.
        linked = {f"/{token}" for token in _tokens(" ".join(others)) - own_tokens}
        tokens = _tokens(text) - own_tokens | linked
        new = tokens - pattern.tokens
        _remember(pattern.tokens, tokens)
        return new


def _tokens(text: str) -> set[str]:
    return {*_WORD.findall(text.lower()), *_NUMBER.findall(text)}


def _remember(known: set[Any], more: set[Any]) -> None:
    if len(known) > _REMEMBERED:
        known.clear()
    known |= more
