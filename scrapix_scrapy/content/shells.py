"""Detecting an application shell: a page whose content only scripts add."""

from selectolax.lexbor import LexborHTMLParser

from scrapix_scrapy.content.tree import parse

LITTLE_TEXT = 150
"""Characters, less white space: more than a loading notice has, and less than most pages."""

_SCRIPTS = 'script:is(:not([type]), [type=""], [type=module i], [type*=javascript i])'
_MOUNT_POINTS = "#root, #app, #__next, #__nuxt, #___gatsby, #swagger-ui, app-root, redoc, [ng-view]"
_INVISIBLE_TAGS = ["script", "style", "template", "noscript", "svg"]
_BOILERPLATE_TAGS = ["nav", "footer", "aside"]


def is_shell(html: str) -> bool:
    """Whether the page runs scripts, and has almost no text where its content belongs."""
    tree = parse(html)
    return tree.css_first(_SCRIPTS) is not None and _own_text_length(tree) < LITTLE_TEXT


def own_text_length(html: str) -> int:
    return _own_text_length(parse(html))


def _own_text_length(tree: LexborHTMLParser) -> int:
    tree.strip_tags(_INVISIBLE_TAGS + _BOILERPLATE_TAGS, recursive=True)
    places = tree.css("main, [role=main]") or tree.css(_MOUNT_POINTS) or tree.css("body")
    return max((len("".join(place.text().split())) for place in places[:20]), default=0)
