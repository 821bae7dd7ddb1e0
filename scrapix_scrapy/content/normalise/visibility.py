"""Show what a reader can reveal, and hide what only takes up room."""

import re

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.text import HEADING_TAGS, text_of
from scrapix_scrapy.content.tree import ancestors, retag, select

CONCEALED = "noscript, [aria-controls], [style*=visibility i]"

_INVISIBLE = re.compile(r"(?<![\w-])visibility\s*:\s*(?:hidden|collapse)", re.IGNORECASE)
_NOT_DISPLAYED = re.compile(r"display\s*:\s*none", re.IGNORECASE)
# A script fades such an element in, or slides it open.
_ANIMATED = re.compile(r"opacity|animation|transition|transform|height\s*:\s*0", re.IGNORECASE)
_POP_UPS = frozenset({"dialog", "alertdialog", "menu", "listbox", "tooltip", "navigation"})
_TOGGLE_LABEL = re.compile(r"\b(?:more|less|show|hide|expand|collapse|toggle)\b", re.IGNORECASE)
_ABOUT_SCRIPTS = re.compile(r"script|browser|cookies", re.IGNORECASE)
_MIN_POST_LENGTH = 80
_MAX_NOTICE_LENGTH = 600
_MAX_MEASURED = 500
"""Elements may nest, so measuring all of them could take time in the square of the page."""


def settle_visibility(body: LexborNode, concealed: list[LexborNode]) -> None:
    controls: dict[str, LexborNode] = {}
    for node in concealed:
        attributes = node.attrs
        style = attributes.sget("style")
        if style and _INVISIBLE.search(style) and not _ANIMATED.search(style):
            attributes["hidden"] = ""
        if attributes.sget("aria-haspopup") in ("", "false") and attributes.sget("role") != "tab":
            controls |= dict.fromkeys(attributes.sget("aria-controls").split(), node)
    if controls:
        _open_panels(body, controls)
    _show_posts(body, [node for node in concealed if node.tag == "noscript"][:_MAX_MEASURED])


def _open_panels(body: LexborNode, controls: dict[str, LexborNode]) -> None:
    """Those that a control names and that hold prose. Menus and forms stay hidden."""
    panels = [
        panel
        for panel in body.css("[id]:is([hidden], [style]):not(nav, dialog)")
        if panel.id in controls
        and panel.attrs.sget("role") not in _POP_UPS
        and ("hidden" in panel.attrs or _NOT_DISPLAYED.search(panel.attrs.sget("style")))
    ]
    for panel in panels[:_MAX_MEASURED]:
        if not _prose_length(panel):
            continue
        for name in {"hidden", "aria-hidden", "style"} & set(panel.attributes):
            del panel.attrs[name]
        _keep_label(controls[panel.id or ""])


def _keep_label(control: LexborNode) -> None:
    """A short button would be removed as a control, but this one says what its panel is about."""
    parent = control.parent
    is_on_its_own = control.tag == "button" and parent and parent.tag not in {"p", *HEADING_TAGS}
    if is_on_its_own and not _TOGGLE_LABEL.search(control.text()):
        retag(control, "div")


def _prose_length(node: LexborNode) -> int:
    """Zero if links and controls have most of the text."""
    length = len(node.text(strip=True))
    others = select(node, "a[href], button, label, option, style, script, iframe")
    prose = length - sum(len(other.text(strip=True)) for other in others)
    return prose if prose > length / 2 else 0


def _show_posts(body: LexborNode, noscripts: list[LexborNode]) -> None:
    """Not a request to turn scripts on, nor a copy of what scripts have put on the page."""
    posts = [node for node in noscripts if _is_post(node)]
    if not posts:
        return
    page, main = text_of(body), body.css_first("main, [role=main]")
    is_main_empty = main and len(text_of(main)) < _MAX_NOTICE_LENGTH
    for post in posts:
        runs = ((node.text_content or "").strip() for node in post.traverse(include_text=True))
        longest = " ".join(max(runs, key=len).split())
        if page.count(longest) > text_of(post).count(longest):
            continue
        if main and is_main_empty and not _are_nested(main, post):
            main.insert_child(post, move=True)
        post.unwrap()


def _is_post(noscript: LexborNode) -> bool:
    if len(noscript.text(strip=True)) < _MIN_POST_LENGTH:
        return False
    length = _prose_length(noscript)
    is_notice = length < _MAX_NOTICE_LENGTH and _ABOUT_SCRIPTS.search(text_of(noscript))
    return length >= _MIN_POST_LENGTH and not is_notice


def _are_nested(one: LexborNode, other: LexborNode) -> bool:
    return any(
        outer.mem_id in {node.mem_id for node in ancestors(inner, 1000)}
        for outer, inner in ((one, other), (other, one))
    )
