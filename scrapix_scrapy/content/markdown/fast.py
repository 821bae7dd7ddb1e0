"""The fast converter: html-to-markdown.

The library trims code blocks, escapes either too little or every full stop, and turns some tables
into lists. So those parts pass through it as placeholders, made of Unicode noncharacters.
"""

import re
from html import unescape

import html_to_markdown
from html_to_markdown import ConversionOptions, PreprocessingOptions

from scrapix_scrapy.content.markdown import syntax
from scrapix_scrapy.content.text import BLOCK_TAGS

_OPTIONS = ConversionOptions(
    bullets="-",
    expand_abbreviations=False,
    extract_metadata=False,
    hidden_content="all",
    highlight_style="none",
    include_blockquote_citations=False,
    preprocessing=PreprocessingOptions(enabled=False),
    sub_symbol="<sub>",
    sup_symbol="<sup>",
)

_OPEN, _CLOSE, _BAR = "\ufdd0", "\ufdd1", "\ufdd2"
_OWN_CHARACTERS = re.compile(f"[{_OPEN}{_CLOSE}{_BAR}]")
_PLACEHOLDER = re.compile(rf"{_OPEN}(\d+){_CLOSE}")
_CODE_PLACEHOLDER = re.compile(rf"```\n([ >]*){_OPEN}(\d+){_CLOSE}\n[ >]*```")

# The HTML is the parser's own output, in which every `<` and `>` belongs to a tag.
_CODE_BLOCK = re.compile(r'<pre\b[^>]*><code(?: class="language-([^"]*)")?>([^<]*)</code></pre>')
_TEX = re.compile(r'<span data-tex="">([^<]*)</span>')
_SPAN = re.compile(r"</?span(?: [^>]*)?>")
_TEXT = re.compile(r"(<code(?: [^>]*)?>[^<]*<)|>([^<]*[\\`*_~&\[\]][^<]*)(?=</?([\w-]*))")
_TABLE = re.compile(r"<table\b[^>]*>(.*?)</table>")
_ROW = re.compile(r"<tr\b[^>]*>(.*?)</tr>")
_CELL = re.compile(r"<t[dh]\b[^>]*>(.*?)</t[dh]>")


def convert(html: str) -> str:
    held: list[str] = []

    def hold(markdown: str) -> str:
        held.append(markdown)
        return f"{_OPEN}{len(held) - 1}{_CLOSE}"

    def hold_code(match: re.Match[str]) -> str:
        return f"<pre>{hold(syntax.fenced(_decoded(match[2]), match[1] or ''))}</pre>"

    def hold_text(match: re.Match[str]) -> str:
        if match[1] or not syntax.may_be_markup(text := _decoded(match[2])):
            return match[0]
        escaped = syntax.escape(text, runs_on=match[3] not in BLOCK_TAGS)
        # Leading and trailing spaces stay outside, where the library can move them past emphasis.
        words = " ".join(filter(None, syntax.escape_block_start(escaped).split(" ")))
        return f">{' ' * text.startswith(' ')}{hold(words)}{' ' * text.endswith(' ')}"

    def restore_code(match: re.Match[str]) -> str:
        indent = match[1]
        first, *lines = held[int(match[2])].split("\n")
        return "\n".join([first, *(indent + line if line else indent.rstrip() for line in lines)])

    html = _CODE_BLOCK.sub(hold_code, _OWN_CHARACTERS.sub("\ufffd", html))
    html = _TEX.sub(lambda match: hold(syntax.inert_tex(_decoded(match[1]))), html)
    html = _SPAN.sub("", html).replace("\n", " ").replace("\t", " ").replace("\r", " ")
    html = _TEXT.sub(hold_text, html.replace("!<a ", hold("\\!") + "<a "))
    html = _TABLE.sub(_table_as_lines, html)

    markdown = html_to_markdown.convert(html, _OPTIONS).content or ""
    if "> " in markdown:
        markdown = _space_quotes(markdown)
    markdown = _CODE_PLACEHOLDER.sub(restore_code, markdown)
    while _OPEN in markdown:
        markdown = _PLACEHOLDER.sub(lambda match: held[int(match[1])], markdown)
    if _BAR in markdown:
        markdown = "\n".join(map(_finish_row, markdown.split("\n")))
    return markdown.strip()


def _decoded(text: str) -> str:
    return unescape(text) if "&" in text else text


def _space_quotes(markdown: str) -> str:
    """One blank line before a quote and between its blocks: the library gives none, or several."""
    lines: list[str] = []
    for line in markdown.split("\n"):
        previous = lines[-1] if lines else ""
        if not line.strip("> ") and not previous.strip("> ") and lines:
            lines[-1] = min(previous, line, key=len)
            continue
        if line.startswith(">") and previous[:1] not in ("", ">"):
            lines.append("")
        lines.append(line)
    return "\n".join(lines)


def _table_as_lines(table: re.Match[str]) -> str:
    rows = [_CELL.findall(row) for row in _ROW.findall(table[1])]
    rows.insert(1, ["---"] * len(rows[0]))
    lines = (f"{_BAR} {f' {_BAR} '.join(cells)} {_BAR}" for cells in rows)
    return f"<p>{'<br>'.join(lines)}</p>"


def _finish_row(line: str) -> str:
    return line.rstrip().replace("|", "\\|").replace(_BAR, "|") if _BAR in line else line
