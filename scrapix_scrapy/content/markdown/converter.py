"""The converter that a spider can subclass."""

import re
from typing import Any

import markdownify
from bs4 import BeautifulSoup
from bs4.element import NavigableString, PageElement, Tag

from scrapix_scrapy._compat import MARKDOWNIFY_INLINE, MARKDOWNIFY_VERBATIM
from scrapix_scrapy.content.markdown import syntax
from scrapix_scrapy.content.text import BLOCK_TAGS

_LINE_BREAKING_TAGS = BLOCK_TAGS | {"br"}
_WHITESPACE = re.compile(r"[ \t\r\n]+")
_LINE_WITH_TEXT = re.compile(r"\n(?=[^\n])")
_Base: Any = markdownify.MarkdownConverter  # Its stubs leave out most of the methods.


class MarkdownConverter(_Base):  # type: ignore[misc]
    """markdownify, set up for CommonMark with tables. Override `convert_TAG` to change a tag.

    It is given simplified HTML: addresses are absolute, tables are rectangular, and each code
    block is `<pre><code class="language-x">`.
    """

    class Options:
        bullets = "-"
        heading_style = markdownify.ATX
        sub_symbol = "<sub>"
        sup_symbol = "<sup>"

    def convert_soup(self, soup: BeautifulSoup) -> str:
        # markdownify counts an item's siblings again for each item, which is quadratic.
        self._numbers: dict[int, int] = {}
        for ordered in soup.find_all("ol"):
            start = str(ordered.get("start", ""))
            first = int(start) if re.fullmatch(r"[0-9]{1,8}", start) else 1
            for number, item in enumerate(ordered.find_all("li", recursive=False), first):
                self._numbers[id(item)] = number
        return str(super().convert_soup(soup))

    def process_text(self, el: NavigableString, parent_tags: set[str] | None = None) -> str:
        parent_tags = parent_tags or set()
        if "pre" in parent_tags:
            return str(el)
        if el.parent and el.parent.has_attr("data-tex") and syntax.is_formula(el):
            return syntax.inert_tex(el)
        text = _WHITESPACE.sub(" ", super().process_text(el, parent_tags | {MARKDOWNIFY_VERBATIM}))
        if MARKDOWNIFY_VERBATIM in parent_tags:
            return text
        text = syntax.escape(text, runs_on=not _is_at_edge(el, "next_sibling"))
        if text.endswith("!") and getattr(el.next_sibling, "name", None) == "a":
            text = text[:-1] + "\\!"
        if _is_at_edge(el, "previous_sibling"):
            text = text.lstrip(" ") if el.previous_sibling else text
            return text if MARKDOWNIFY_INLINE in parent_tags else syntax.escape_block_start(text)
        return text

    def convert_pre(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        names = el.code.get_attribute_list("class") if el.code else []
        language = names[0].removeprefix("language-") if names else ""
        return f"\n\n{syntax.fenced(text, language)}\n\n"

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if not (text := text.strip()):
            return ""
        number = self._numbers.get(id(el))
        marker = f"{self.options['bullets'][0]} " if number is None else f"{number}. "
        body = _LINE_WITH_TEXT.sub("\n" + " " * len(marker), text)
        return f"{marker}{body}\n\n" if "\n\n" in body else f"{marker}{body}\n"

    def convert_list(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        # Only a bullet or the number 1 may follow a line of text without a blank line between.
        tight = el.parent and el.parent.name == "li" and text.startswith(("- ", "1. "))
        last = el.find_next_sibling() is None and not str(el.next_sibling or "").strip()
        return ("\n" if tight else "\n\n") + text.rstrip() + ("\n" if last and tight else "\n\n")

    convert_ul = convert_ol = convert_list

    def convert_blockquote(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"\n{super().convert_blockquote(el, text, parent_tags)}"

    def convert_input(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return "[x]" if el.has_attr("checked") else "[ ]"

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"![{syntax.escape(str(el.get('alt', '')), runs_on=False)}]({el['src']})"

    def convert_table(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        header, _, body = text.strip().partition("\n")
        columns = len(el.tr.find_all(["td", "th"])) if el.tr else 0
        return f"\n\n{header}\n|{' --- |' * columns}\n{body}".rstrip() + "\n\n"

    def convert_tr(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"|{text}\n"

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        cell = _WHITESPACE.sub(" ", text).strip().replace("|", "\\|")
        return f" {cell} |" if cell else " |"

    convert_th = convert_td


def _is_at_edge(node: PageElement, direction: str) -> bool:
    """Whether the line ends on that side of the node."""
    while (sibling := getattr(node, direction)) is None:
        if node.parent is None or node.parent.name in _LINE_BREAKING_TAGS:
            return True
        node = node.parent
    return sibling.name in _LINE_BREAKING_TAGS
