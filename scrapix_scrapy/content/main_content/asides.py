"""Readers' comments and pointers to other articles, where they stand inside an article."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.main_content.clutter import Pruner, linked_size, text_size
from scrapix_scrapy.content.main_content.translations import TRANSLATIONS
from scrapix_scrapy.content.tree import ancestors

_COMMENT_WORDS = "|".join(("comments?", *TRANSLATIONS["comments"].split()))
# A section of a manual may be called "Comments", so the label must have a count or a verb.
_COMMENTS = re.compile(
    rf"\d+\W*(?:件の|条)?(?:{_COMMENT_WORDS})(?: \w+)?\W*|(?:{_COMMENT_WORDS})\W*\d+\W*"
    r"|(?:show|view|read|reader|readers')(?: all)?(?: \d+)? comments\W*\d*\W*"
    r"|leserkommentare|kommentare anzeigen",
    re.IGNORECASE,
)
# Not "see also", with which a manual points to a page that its reader needs.
_READ_ALSO = re.compile(
    r"\W{0,3}(?:read also|also read|read next|related (?:article|story|stories|post)s?"
    r"|you (?:may|might) also like|lesen sie auch|lies auch|auch interessant|auch lesenswert"
    r"|mehr zum thema|lesetipp|das könnte (?:sie|dich) auch interessieren"
    r"|(?:[aà] )?lire (?:aussi|également)|sur le même sujet|lee también|lea también"
    r"|te puede interesar|leia também|leggi anche|lees ook|czytaj (?:także|też|również)|läs också"
    r"|читайте также|関連記事|あわせて読みたい|相关阅读|延伸阅读)(?!\w)",
    re.IGNORECASE,
)
_MAX_TEASER = 400


def remove_asides(pruner: Pruner) -> None:
    root = pruner.root
    summaries = root.css("details > summary")
    labels = (each for each in summaries if _COMMENTS.fullmatch(" ".join(each.text().split())))
    pruner.remove([label.parent for label in labels if label.parent])
    pruner.remove(list(_teasers(root)))


def _teasers(root: LexborNode) -> Iterator[LexborNode]:
    for label in root.css("p, aside, h2, h3, h4, h5, div > strong, div > span"):
        first = label
        while (child := first.first_child) is not None:
            is_blank = child.is_text_node and not (child.text_content or "").strip()
            first = child.next if is_blank and child.next else child
        if not _READ_ALSO.match((first.text_content or "").lstrip()):
            continue
        following = label.next
        while following is not None and not following.is_element_node:
            following = following.next
        if box := next(filter(_is_teaser, (label, *ancestors(label, 1))), None):
            yield box
        elif following is not None and _is_teaser(following):
            yield from (label, following)


def _is_teaser(node: LexborNode) -> bool:
    size = text_size(node)
    return 0 < size <= _MAX_TEASER and linked_size(node) >= size / 3
