"""The links of a markdown file, such as llms.txt."""

import re
from collections.abc import Iterator
from html import unescape

# Code and pictures are matched so that they are skipped. Every part is read once.
_LINK = re.compile(
    r"""^[ ]{0,3}(?P<fence>```|~~~)(?s:.*?)(?:^[ ]{0,3}(?P=fence)|\Z)
    | `[^`\n]{1,500}+` | !\[[^\[\]\n]*+\]
    | \]\(\s*+(?:<([^<>\n]++)>|((?:[^\s()]|\([^\s()]*+\))++))
    | ^[ ]{0,3}\[(?!\^)[^\[\]\n]++\]:[ ]*+<?([^\s<>]++)>?(?=[ ]*+(?:["'(\r]|$))
    | ^(?:[ ]*+[-*+][ ]++)?(https?://[^\s<>]++) | <(https?://[^\s<>]++)>""",
    re.MULTILINE | re.VERBOSE,
)
_REFERENCE = re.compile(r"&#?\w+;")


def markdown_links(text: str) -> Iterator[str]:
    """As they are written, which may be relative."""
    for match in _LINK.finditer(text):
        if link := "".join(match.groups("")[1:]):
            yield _REFERENCE.sub(lambda reference: unescape(reference[0]), link)


def is_llms_txt(url: str) -> bool:
    return url.partition("?")[0].endswith("/llms.txt")
