"""Code blocks as `<pre><code class="language-x">text</code></pre>`."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from scrapix_scrapy.content.tree import ancestors, classes, element, retag, select, set_children

_GUTTERS = "td:is(.linenos, .gutter, .rouge-gutter, .lntd:first-child, .blob-num)"
_OTHER_BLOCKS = "xmp, listing, plaintext, div:is(.cm-content, .CodeMirror-code)"
_STYLED_AS_CODE = """:is(code, div)[style*=white-space i],
    code:is(.whitespace-pre, .whitespace-pre-wrap)"""
LAYOUTS = f"{_GUTTERS}, {_OTHER_BLOCKS}, {_STYLED_AS_CODE}"
_KEEPS_SPACES = re.compile(r"white-space\s*:\s*(?:pre(?!-line)|break-spaces)", re.IGNORECASE)
_UNSELECTABLE = re.compile(r"user-select\s*:\s*none|(?<!\S)(?:select-none|unselectable)(?!\S)")
_LINE_NUMBER = re.compile(r"\s*+\d++[\s.:|]*+")

_CONTROLS = frozenset({"button", "script", "style", "svg"})
_NOT_CODE = frozenset(
    """linenos lineno ln lnt line-number linenumber line-numbers-rows hljs-ln-numbers gutter
    CodeMirror-gutter-wrapper copy-button twoslash-popup-container""".split()  # noqa: SIM905
)
_LINE_TAGS = frozenset({"div", "p", "li", "tr", "pre"})
_LINES = frozenset({"line", "token-line", "code-line"})
# Cheap for the thousands of token spans, and true of all that the sets above name.
_MORE_THAN_TEXT = ":is(:not(span), [class*=l], [class*=-], .gutter, [data-line], [style*=select])"

_LINE_START, _LINE_END = "\ufdd3", "\ufdd4"
# It opens with the mark, since a search for a literal is many times faster than a look-behind.
_NEEDLESS_ENDS = re.compile(
    f"{_LINE_END}(?:(?<=\n.){_LINE_END}*|(?<!{_LINE_END}.){_LINE_END}*+(?=\n|\\Z))"
)

_NAMED_IN_CLASS = re.compile(r"(?:^|\s)(?:language|highlight(?:-source|-text)?)-([^\s:{]+)")
_NAMED_IN_OWN_CLASS = re.compile(
    r"(?:^|\s)(?:lang-|src-|brush:\s*|(?:sourceCode|hljs|highlight) (?=[a-z]+$))([^\s;]+)"
)
_LANGUAGE = re.compile(r"[\w+#.-]{1,40}")
_NOT_LANGUAGES = frozenset({"default", "none", "undefined", "null", "wrapper", "container"})
_WRAPPER_LEVELS = 4


def unwrap_code_layouts(body: LexborNode) -> None:
    """Turn editors, and tables that set line numbers beside code, into `pre` elements."""
    tables = {}
    for gutter in select(body, _GUTTERS):
        table = next((node for node in ancestors(gutter, 3) if node.tag == "table"), None)
        if table and re.fullmatch(r"[\d\s]*", gutter.text()) and _numbers_code(gutter):
            tables[table.mem_id] = table
            gutter.decompose(recursive=False)
    for table in tables.values():
        holds_pre = table.css_first("pre") is not None
        table.unwrap_tags(["td", "tbody"])
        for row in table.css("tr"):
            for blank in [node for node in row.iter(include_text=True) if _is_line_feed(node)]:
                blank.decompose()
            retag(row, "div")
        for blank in [node for node in table.iter(include_text=True) if node.is_text_node]:
            blank.decompose()
        _retag_with_class(table, "div" if holds_pre else "pre")
    for block in select(body, _OTHER_BLOCKS):
        _retag_with_class(block, "pre")
    for block in body.css(f":is({_STYLED_AS_CODE}):not(pre *)"):
        if _is_styled_as_code(block):
            _retag_with_class(block, "pre")


def _is_styled_as_code(node: LexborNode) -> bool:
    """It has several lines, keeps its spaces, and is `code` or in a font for code."""
    style = node.attrs.sget("style")
    if "white-space" in style.lower() and not _KEEPS_SPACES.search(style):
        return False
    if node.tag != "code" and "monospace" not in style:
        return False
    return "\n" in node.text().strip() or node.css_first("br, div + div") is not None


def _numbers_code(gutter: LexborNode) -> bool:
    """Mail and page layouts have empty cells named `gutter` too."""
    return "gutter" not in classes(gutter) or bool(gutter.text().strip())


def _is_line_feed(node: LexborNode) -> bool:
    return node.is_empty_text_node and "\n" in (node.text_content or "")


def _retag_with_class(node: LexborNode, tag: str) -> None:
    attributes = node.attributes
    replacement = retag(node, tag)
    for name in ("class", "data-language"):
        if value := attributes.get(name):
            replacement.attrs[name] = value


def normalise_code_blocks(tree: LexborHTMLParser) -> None:
    nested: set[int] = set()
    for pre in tree.tags("pre"):
        if pre.mem_id in nested:
            continue
        language = _language(pre)
        # The `pre` itself is always the first match.
        marked = pre.css(_MORE_THAN_TEXT)[1:]
        nested.update(node.mem_id for node in marked)
        code = element(pre, "code", _text_by_lines(pre, marked) if marked else pre.text())
        if language:
            code.attrs["class"] = f"language-{language}"
        set_children(pre, code)


def _text_by_lines(pre: LexborNode, marked: list[LexborNode]) -> str:
    """The text of a block whose lines are elements, or that holds line numbers and buttons."""
    for node in marked:
        names = classes(node)
        if node.tag == "br":
            node.replace_with("\n")
        elif (
            node.tag in _CONTROLS
            or (node.tag != "code" and not _NOT_CODE.isdisjoint(names))
            or _is_line_number(node)
        ):
            node.decompose(recursive=False)
        elif node.tag in _LINE_TAGS or "data-line" in node.attrs or _LINES.intersection(names):
            node.insert_before(_LINE_START)
            node.insert_after(_LINE_END)
    if _LINE_END in (text := pre.text()):
        text = re.sub(f"{_LINE_END}+", "\n", _NEEDLESS_ENDS.sub("", text))
    return text.replace(_LINE_START, "")


def _is_line_number(node: LexborNode) -> bool:
    """A number that is not copied with the code. A prompt or a diff's sign stays."""
    attributes = node.attrs
    styling = f"{attributes.sget('style')} {attributes.sget('class')}"
    is_unselectable = "select" in styling and _UNSELECTABLE.search(styling)
    return bool(is_unselectable and _LINE_NUMBER.fullmatch(node.text()))


def _language(pre: LexborNode) -> str:
    own = [node for node in (pre.css_first("code"), pre) if node]
    for node in own + ancestors(pre, _WRAPPER_LEVELS):
        if node.tag not in ("code", "pre", "div", "figure"):
            break
        attributes = node.attributes
        class_names = attributes.get("class") or ""
        match = _NAMED_IN_CLASS.search(class_names)
        if node.tag != "div":
            match = match or _NAMED_IN_OWN_CLASS.search(class_names)
        name = (
            attributes.get("data-language")
            or attributes.get("data-lang")
            or (match and match[1])
            or (node.tag == "pre" and attributes.get("lang"))
        )
        if name and _LANGUAGE.fullmatch(name) and name not in _NOT_LANGUAGES:
            return name.lower()
    return ""
