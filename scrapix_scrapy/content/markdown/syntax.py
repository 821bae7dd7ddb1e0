"""The pieces of markdown syntax that both converters write the same way."""

import re

_TEX = r"""(?P<tex>\$\$[^$`]+\$\$ | \$(?![\s$])[^$`]+(?<!\s)\$(?!\w)
    | \\\( (?:[^\\`]|\\[^()])++ \\\) | \\\[ (?:[^\\`]|\\[^\[\]])++ \\\])"""
# The first lookahead rejects ordinary characters before the slower alternatives.
_MARKUP = rf"""(?=[$\\`*_~<&\#\[\]]) (?: {_TEX}
    | (?P<harmless>(?<=[^\W_])_++(?=[^\W_]) | (?<=\S\ )\*(?=\ ) | \[[^\[\]\\`*_~<&$]*\](?![(:]%s))
    | [`*_\[\]] | ~(?=~) | (?<=~)~ | \\(?![^\W_]|\ \S) | <(?![\s\d=]) | &(?=\#?\w+;)
    | (?<!\S)\#(?=\#*+\s*+\Z) )"""
_MARKUP_BEFORE_A_BREAK = re.compile(_MARKUP % "", re.VERBOSE)
_MARKUP_BEFORE_MORE_TEXT = re.compile(_MARKUP % r"|\Z", re.VERBOSE)
_BLOCK_START = re.compile(
    r"^( ?)(?:(\d{1,9})(?=[.)](?: |$))|(?=#{1,6}(?: |$)|>|[-+](?: |$)|-[- ]*$|[-=]+ ?$))"
)
_TAG_OR_LINK_IN_TEX = re.compile(r"<(?=[/!?]|[a-zA-Z][\w-]*+(?:\s+[a-zA-Z_:]|\s*/?>|:))|\](?=\()")


def escape(text: str, *, runs_on: bool) -> str:
    """Escape only what a parser would take for markup, and leave TeX as it is.

    `runs_on` says that more text may follow on the line, and complete a link.
    """
    pattern = _MARKUP_BEFORE_MORE_TEXT if runs_on else _MARKUP_BEFORE_A_BREAK
    return pattern.sub(_escaped, text)


def _escaped(match: re.Match[str]) -> str:
    if match["tex"]:
        return inert_tex(match[0])
    return match["harmless"] or "\\" + match[0]


def escape_block_start(text: str) -> str:
    """Keep text at the start of a line from becoming a heading, a list or a quote."""
    return _BLOCK_START.sub(r"\1\2\\", text)


def is_formula(text: str) -> bool:
    """As `normalise_maths` writes one. A page may use its `data-tex` attribute for any text."""
    return text.startswith("$") and text.endswith("$") and not ("\n" in text or "\r" in text)


def inert_tex(tex: str) -> str:
    """A space means nothing to TeX, and keeps a renderer without maths from seeing a tag.

    A backtick would pair with that of the next code span, whose text would then be markup.
    """
    return _TAG_OR_LINK_IN_TEX.sub(r"\g<0> ", tex).replace("`", "\u2018")


def fenced(code: str, language: str) -> str:
    longest = max(map(len, re.findall("`{3,}", code)), default=2) if "```" in code else 2
    fence = "`" * (longest + 1)
    code = code.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n")
    return f"{fence}{language}\n{code}\n{fence}"
