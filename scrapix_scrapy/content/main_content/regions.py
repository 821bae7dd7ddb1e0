"""Naming a page's regions, and removing those that belong to the site's template."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from selectolax.lexbor import LexborNode
from xxhash import xxh32_intdigest

from scrapix_scrapy.content.main_content.clutter import linked_size, text_size
from scrapix_scrapy.content.template import CLUTTERED, CONTENT, NO_LIMIT, Match, Template
from scrapix_scrapy.content.text import HEADING_TAGS

ANY = "any"
"""The variant that every element of a name is."""
WITH_LINKS = " with links"
"""After a variant in a rule: only if the region has links."""
PARAGRAPHS = " paragraphs"
"""After a variant in a rule: the most that the region may have."""

_EDGE = 8
"""Only so many of an element's first and last children can be regions: the rest is content."""
_MAX_REGIONS = 1000
_PARAGRAPH_BYTES = 40
_MIN_ARTICLE_BYTES = 200
_TEXT_TAGS = HEADING_TAGS | {"a", "p", "pre", "code", "li", "dl", "blockquote", "svg", "select"}
NO_DIGITS = str.maketrans("", "", "0123456789")


class Region(NamedTuple):
    """An element, with the hashes by which it is found on other pages."""

    node: LexborNode
    path: int
    """Of the host, and the tags from the body down to it."""
    name: int
    """Of its path and its first class."""
    has_class: bool
    is_first: bool
    is_last: bool

    def variants(self) -> Iterator[str]:
        """What tells it from others of its name, the most general first."""
        yield ANY
        if identity := self.node.id:
            yield f"id {_hash(identity):x}"
        texts = (each.text_content or "" for each in self.node.traverse(include_text=True))
        opening = next(filter(None, map(str.strip, texts)), "")
        yield f"text {_hash(opening[:40].translate(NO_DIGITS)):x}"
        if self.is_first:
            yield "first"
        if self.is_last:
            yield "last"

    @property
    def is_text(self) -> bool:
        return self.node.tag in _TEXT_TAGS


def regions_in(parent: LexborNode, path: int) -> Iterator[Region]:
    children = [node for node in parent.iter() if node.is_element_node]
    if len(children) > 2 * _EDGE:
        del children[_EDGE:-_EDGE]
    for number, node in enumerate(children):
        own_path = _hash(node.tag or "", path)
        first_class = "".join(node.attrs.sget("class").split()[:1]).translate(NO_DIGITS)
        name = _hash(f".{first_class}", own_path)
        yield Region(
            node, own_path, name, bool(first_class), number == 0, number == len(children) - 1
        )


def body_path(url: str) -> int:
    """Not of the port, since a local build may be served on another each time."""
    return _hash(urlsplit(url).hostname or "")


def unlinked_size(node: LexborNode) -> int:
    return text_size(node) - linked_size(node)


def paragraphs_in(node: LexborNode) -> int:
    """Those with more unlinked text than a label has."""
    return sum(_unlinked_bytes(each) >= _PARAGRAPH_BYTES for each in node.css("p, pre"))


def _unlinked_bytes(node: LexborNode) -> int:
    """Bytes, since a character of Chinese says about as much as three of English."""
    size, *links = (len(it.text(strip=True).encode()) for it in (node, *node.css("a[href]")))
    return size - sum(links)


def _hash(text: str, seed: int = 0) -> int:
    return xxh32_intdigest(text.encode(errors="replace"), seed)


def is_cluttered(template: Template, url: str) -> bool:
    return CLUTTERED in template.rules.get(body_path(url), {})


def remove_template(template: Template, body: LexborNode, url: str) -> Match:
    """A page that the template does not fit, or would leave with no text, stays as it is."""
    rules, top = template.rules, body_path(url)
    looked_up, found, appended = {top}, [], []
    fits = is_unusual = False
    parents = [(body, top)] if top in rules else []
    for parent, path in parents:
        for region in regions_in(parent, path):
            looked_up.add(region.name)
            rule = rules.get(region.name, {})
            fits |= CONTENT in rule
            variants = _variants_to_remove(region, rule)
            if any(rule.get(variant) == NO_LIMIT for variant in variants):
                appended.append(region.node)
                continue
            if any(_is_as_in_sample(region.node, rule, variant) for variant in variants):
                found.append(region.node)
                continue
            # A region with no class often shares its name with a part of the content.
            is_unusual |= bool(variants) and (region.has_class or variants[0] in rule)
            if region.path in rules and len(parents) < _MAX_REGIONS:
                parents.append((region.node, region.path))
            elif region.path not in rules:
                looked_up.add(region.path)
    has_found = bool(found or appended)
    if fits := (fits or has_found) and sum(map(text_size, found)) < text_size(body):
        for node in found:
            node.decompose()
        _remove_appended(body, appended)
    return Match(fits, template.trace(looked_up, has_removed=has_found), is_unusual)


def _variants_to_remove(region: Region, rule: Mapping[str, int]) -> list[str]:
    if not rule.keys() - {CONTENT}:
        return []
    return [it for it in region.variants() if it in rule or it + WITH_LINKS in rule]


def _is_as_in_sample(node: LexborNode, rule: Mapping[str, int], variant: str) -> bool:
    """A region with more text than it had in the sample may hold content on this page."""
    size, linked = text_size(node), linked_size(node)
    if size - linked > (rule.get(variant) or rule[variant + WITH_LINKS]):
        return False
    if variant not in rule and linked < size / 20:
        return False
    most = rule.get(variant + PARAGRAPHS)
    return most is None or paragraphs_in(node) <= most


def _remove_appended(body: LexborNode, appended: list[LexborNode]) -> None:
    """Cards that follow an article are teasers. With little else, they are the page's content."""
    if not appended:
        return
    rest = _unlinked_bytes(body) - sum(map(_unlinked_bytes, appended))
    for node in appended:
        is_comments = node.css_first("textarea") is not None
        least = _PARAGRAPH_BYTES if is_comments else max(_MIN_ARTICLE_BYTES, text_size(node) / 3)
        if rest >= least:
            node.decompose()
