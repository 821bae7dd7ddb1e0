"""Doxygen's titles, listings and signatures, which it lays out with `div` and `table`."""

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.text import text_of
from scrapix_scrapy.content.tree import children, element, has_text, prepend, retag, select

MARKS = "div:is(.headertitle, .fragment)"

_DECORATION = "div.ttc, .memtitle > .permalink, td.memSeparator"


def normalise_doxygen(body: LexborNode) -> None:
    for node in select(body, _DECORATION):
        (node.parent if node.tag == "td" and node.parent else node).decompose(recursive=False)
    if title := body.css_first("div.headertitle > div.title"):
        for tag in select(title, ".mlabels, .ingroups"):
            title.insert_after(tag, move=True)
        retag(title, "h1")
    for label in body.css("span.mlabel"):
        label.insert_after(" ")
    for listing in body.css("div.fragment:not(div.fragment *)"):
        if lines := listing.css("div.line:not(div.line *)"):
            listing.replace_with(element(body, "pre", "\n".join(map(_line, lines))), move=True)
    for signature in body.css("table.memname:not(table.memname *)"):
        text = text_of(signature).replace(" ( ", "(").replace(" )", ")").replace("( ", "(")
        signature.replace_with(element(body, "p", element(body, "code", text)), move=True)
    for table in select(body, "table.mlabels"):
        table.attrs["role"] = "presentation"
    for left in body.css("td.memItemLeft, td.mdescLeft"):
        # A member's type and its name are one line.
        if (right := left.next) and right.tag == "td":
            prepend(right, element(body, "span", *children(left), " ") if has_text(left) else "")
            left.decompose(recursive=False)


def _line(line: LexborNode) -> str:
    for number in line.css("span.lineno"):
        number.decompose(recursive=False)
    return line.text().removeprefix("\xa0").rstrip()
