"""The fast converter: html-to-markdown.

The library trims code blocks, escapes either too little or every full stop,
runs a quote's paragraphs together and turns some tables into lists. So those parts pass
through it as placeholders, made of Unicode noncharacters.
"""

import re
from html import unescape

import html_to_markdown as library
from html_to_markdown import ConversionOptions, PreprocessingOptions

from scrapix_scrapy.content.markdown import syntax
from scrapix_scrapy.content.text import BLOCK_TAGS

# Each choice is an enum, even a default: the library would parse a string again on every call.
_OPTIONS = ConversionOptions(
    bullets="-",
    expand_abbreviations=False,
    extract_metadata=False,
    code_block_style=library.CodeBlockStyle.BACKTICKS,
    heading_style=library.HeadingStyle.ATX,
    hidden_content=library.HiddenContent.ALL,
    highlight_style=library.HighlightStyle.NONE,
    inline_data_media=library.InlineDataMedia.KEEP,
    link_style=library.LinkStyle.INLINE,
    list_indent_type=library.ListIndentType.SPACES,
    newline_style=library.NewlineStyle.SPACES,
    output_format=library.OutputFormat.MARKDOWN,
    tier_strategy=library.TierStrategy.AUTO,
    url_escape_style=library.UrlEscapeStyle.ANGLE,
    whitespace_mode=library.WhitespaceMode.NORMALIZED,
    include_blockquote_citations=False,
    preprocessing=PreprocessingOptions(enabled=False, preset=library.PreprocessingPreset.STANDARD),
    sub_symbol="<sub>",
    sup_symbol="<sup>",
)

_OPEN, _CLOSE, _BAR = "\ufdd0", "\ufdd1", "\ufdd2"
_PLACEHOLDER = re.compile(rf"{_OPEN}(\d+){_CLOSE}")
_BLOCK_PLACEHOLDER = re.compile(rf"```\n( *){_OPEN}(\d+){_CLOSE}\n *```")

# The HTML is the parser's own output, in which every `<` and `>` belongs to a tag.
_CODE_BLOCK = re.compile(r'<pre\b[^>]*><code(?: class="language-([^"]*)")?>([^<]*)</code></pre>')
_TEX = re.compile(r'<span data-tex="">([^<]*)</span>')
_DIV = re.compile(r"<div [^>]*>")
_SPAN = re.compile(r"</?span(?: [^>]*)?>")
_TEXT_THAT_MAY_BE_MARKUP = re.compile(
    r"(<code(?: [^>]*)?>[^<]*<)"
    r"|>([^<\\`*_~&#\[\]]*+[^<]++| ?[-+\d][-+\d.) ]{0,12}+)(?=</?([\w-]*))"
)
_TAG_NAME = re.compile(r"</?(\w+)")
_QUOTE_TAG = re.compile(r"<(/?)blockquote(?: [^>]*)?>")
_TABLE = re.compile(r"<table\b[^>]*>(.*?)</table>")
_ROW = re.compile(r"<tr\b[^>]*>(.*?)</tr>")
_CELL = re.compile(r"<t[dh]\b[^>]*>(.*?)</t[dh]>")


def convert(html: str) -> str:
    for own in (_OPEN, _CLOSE, _BAR):
        html = html.replace(own, "\ufffd")
    # Their attributes are much of a modern page, and every later pass would read them.
    return _Conversion().run(_DIV.sub("<div>", html))


class _Conversion:
    def __init__(self) -> None:
        self._held: list[str] = []

    def run(self, html: str) -> str:
        html = _CODE_BLOCK.sub(self._hold_code, html)
        html = _TEX.sub(lambda match: self._hold(syntax.inert_tex(unescape(match[1]))), html)
        html = _SPAN.sub("", html).replace("\n", " ").replace("\t", " ").replace("\r", " ")
        html = html.replace("!<a ", self._hold("\\!") + "<a ")
        html = _TEXT_THAT_MAY_BE_MARKUP.sub(self._hold_text, html)
        html = _TABLE.sub(_table_as_lines, html)
        return self._through_library(self._hold_quotes(html))

    def _hold(self, markdown: str) -> str:
        self._held.append(markdown)
        return f"{_OPEN}{len(self._held) - 1}{_CLOSE}"

    def _hold_block(self, markdown: str) -> str:
        """As code, the placeholder gets a line of its own with the indentation of its place."""
        return f"<pre>{self._hold(markdown)}</pre>" if markdown else "<p></p>"

    def _hold_code(self, match: re.Match[str]) -> str:
        return self._hold_block(syntax.fenced(unescape(match[2]), match[1] or ""))

    def _hold_text(self, match: re.Match[str]) -> str:
        if match[1]:
            return match[0]
        text = unescape(match[2])
        escaped = syntax.escape(text, runs_on=match[3] not in BLOCK_TAGS)
        words = " ".join(filter(None, escaped.split(" ")))
        before = _TAG_NAME.match(match.string, match.string.rfind("<", 0, match.start()))
        if before and (before[1] in BLOCK_TAGS or before[1] == "br"):
            words = syntax.escape_block_start(words)
        if "\\" not in words and "$" not in words:
            return match[0]
        # Leading and trailing spaces stay outside, where the library can move them past emphasis.
        return f">{' ' * text.startswith(' ')}{self._hold(words)}{' ' * text.endswith(' ')}"

    def _hold_quotes(self, html: str) -> str:
        first, *rest = _QUOTE_TAG.split(html)
        levels = [[first]]
        for closing, following in zip(rest[::2], rest[1::2], strict=True):
            if closing:
                lines = self._through_library("".join(levels.pop())).split("\n")
                quote = "\n".join(f"> {line}" if line else ">" for line in lines)
                levels[-1] += [self._hold_block(quote if any(lines) else ""), following]
            else:
                levels.append([following])
        return "".join(levels[0])

    def _through_library(self, html: str) -> str:
        markdown = library.convert(html, _OPTIONS).content or ""
        markdown = _BLOCK_PLACEHOLDER.sub(self._restore_block, markdown)
        while _OPEN in markdown:
            markdown = _PLACEHOLDER.sub(lambda match: self._held[int(match[1])], markdown)
        if _BAR in markdown:
            markdown = "\n".join(map(_finish_row, markdown.split("\n")))
        return markdown.strip()

    def _restore_block(self, match: re.Match[str]) -> str:
        indent, block = match[1], self._held[int(match[2])]
        return re.sub(r"\n(?=[^\n])", "\n" + indent, block) if indent else block


def _table_as_lines(table: re.Match[str]) -> str:
    rows = [_CELL.findall(row) for row in _ROW.findall(table[1])]
    rows.insert(1, ["---"] * len(rows[0]))
    lines = (f"{_BAR} {f' {_BAR} '.join(cells)} {_BAR}" for cells in rows)
    return f"<p>{'<br>'.join(lines)}</p>"


def _finish_row(line: str) -> str:
    return line.rstrip().replace("|", "\\|").replace(_BAR, "|") if _BAR in line else line
