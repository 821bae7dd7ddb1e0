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

_EDGE = 8
"""Only so many of an element's first and last children can be regions: the rest is content."""
_MAX_REGIONS = 1000
_TEXT_TAGS = HEADING_TAGS | {"a", "p", "pre", "code", "li", "dl", "blockquote", "svg", "select"}
_NO_DIGITS = str.maketrans("", "", "0123456789")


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
        yield f"text {_hash(opening[:40].translate(_NO_DIGITS)):x}"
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
        first_class = "".join(node.attrs.sget("class").split()[:1]).translate(_NO_DIGITS)
        name = _hash(f".{first_class}", own_path)
        yield Region(
            node, own_path, name, bool(first_class), number == 0, number == len(children) - 1
        )


def body_path(url: str) -> int:
    """Not of the port, since a local build may be served on another each time."""
    return _hash(urlsplit(url).hostname or "")


def unlinked_size(node: LexborNode) -> int:
    return text_size(node) - linked_size(node)


def _hash(text: str, seed: int = 0) -> int:
    return xxh32_intdigest(text.encode(errors="replace"), seed)


def is_cluttered(template: Template, url: str) -> bool:
    return CLUTTERED in template.rules.get(body_path(url), {})


def remove_template(template: Template, body: LexborNode, url: str) -> Match:
    """A page that the template does not fit, or would leave with no text, stays as it is."""
    rules, top = template.rules, body_path(url)
    looked_up, found, fits = {top}, [], False
    parents = [(body, top)] if top in rules else []
    for parent, path in parents:
        for region in regions_in(parent, path):
            looked_up.add(region.name)
            rule = rules.get(region.name, {})
            fits |= CONTENT in rule
            if rule.keys() - {CONTENT} and _is_boilerplate(region, rule):
                found.append(region.node)
            elif region.path in rules and len(parents) < _MAX_REGIONS:
                parents.append((region.node, region.path))
            elif region.path not in rules:
                looked_up.add(region.path)
    if fits := (fits or bool(found)) and sum(map(text_size, found)) < text_size(body):
        for node in found:
            node.decompose()
    return Match(fits, template.trace(looked_up, has_removed=bool(found)))


def _is_boilerplate(region: Region, rule: Mapping[str, int]) -> bool:
    """A region with much more text than it had in the sample may hold content on this page."""
    for variant in region.variants():
        if rule.get(variant) == NO_LIMIT:
            return True
        if limit := rule.get(variant) or rule.get(variant + WITH_LINKS):
            size, linked = text_size(region.node), linked_size(region.node)
            if size - linked <= limit and (variant in rule or linked >= size / 20):
                return True
    return False
