"""Content that a documentation generator marks as such."""

from typing import NamedTuple

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.main_content.clutter import Pruner, text_size


class Generator(NamedTuple):
    container: str
    boilerplate: str
    """What it puts in the container that is not content."""


_SPHINX_BOILERPLATE = ".viewcode-link, .sphx-glr-download-link-note"

# The first that matches wins.
_GENERATORS = {
    "Sphinx": Generator(
        "div.bodywrapper > div.body, div.rst-content div[itemprop=articleBody],"
        "article#furo-main-content, article.bd-article, article.yue",
        _SPHINX_BOILERPLATE,
    ),
    "Django": Generator(
        "#yui-main > .yui-b > div.yui-g, article#docs-content", _SPHINX_BOILERPLATE
    ),
    "DocBook": Generator(
        "#docContent, body:has(> .navheader, > .navfooter)", ".navheader, .navfooter"
    ),
    "Material for MkDocs": Generator(
        "article.md-content__inner",
        ".md-content__button, .md-source-file, .md-feedback, .md-tags, #__comments",
    ),
    "MkDocs": Generator(
        "div.rst-content > div[role=main], .col-md-3:has(> .bs-sidebar) + div[role=main]",
        ".rst-footer-buttons",
    ),
    "Docusaurus": Generator(
        "div.theme-doc-markdown, div[class*=generatedIndexPage]",
        ".theme-doc-version-banner, .theme-doc-version-badge, footer:has(> nav)",
    ),
    "VitePress and VuePress": Generator(
        "main .vp-doc, div.theme-default-content", ".line-numbers-wrapper, span.lang"
    ),
    "Starlight": Generator(
        "main:has(> .content-panel .sl-markdown-content)",
        ".sl-anchor-link, .sl-banner, .sl-markdown-content ~ *",
    ),
    "mdBook": Generator("#mdbook-content > main, .page > #content.content > main", ".buttons"),
    "GitBook": Generator(
        ".page-inner section.normal, main.page-has-toc, main.page-no-toc",
        "main > div:has(> a.group), main > div:has(> p > time)",
    ),
    "rustdoc": Generator(
        "body.rustdoc #main-content",
        ".src, .out-of-band, .sub-heading, .rustdoc-breadcrumbs, summary.hideme, a.tooltip,"
        "#synthetic-implementations, #synthetic-implementations-list,"
        "#blanket-implementations, #blanket-implementations-list",
    ),
    "Javadoc": Generator(
        "body[class$=-page] > :is(.flex-box, .main-grid) main[role=main],"
        "body[class$=-declaration-page] main, main:has(> .header + .contentContainer)",
        ".table-tabs",
    ),
    "Doxygen": Generator(
        "#doc-content:has(> .header + .contents), body:has(> #top ~ .header + .contents)",
        "#top, .header > .summary, address.footer, hr.footer, [id^=MSearch], .ttc",
    ),
    "AsciiDoc": Generator(
        "body:is(.article, .book, .manpage):has(> #header + #content)", "#toc, body > #footer"
    ),
    "MediaWiki": Generator(
        "#content:has(#mw-content-text)",
        ".mw-editsection, .mw-jump-link, .mw-indicators, .mw-cite-backlink, .mw-portlet, .navbox,"
        ".noprint, .printfooter, .catlinks, .vector-page-toolbar, .vector-dropdown, #toc,"
        "#siteSub, #siteNotice, #contentSub, #jump-to-nav",
    ),
}
_ANY_CONTAINER = ",".join(generator.container for generator in _GENERATORS.values())
_WIDGETS = "div[class*=feedback i], form[class*=feedback i], ul.breadcrumb, ol.breadcrumb"
_TABLES_OF_CONTENTS = "div.toc, div.contents:not(.header + *), div.table-of-contents"


def declared_content(body: LexborNode) -> LexborNode | None:
    if body.css_first(_ANY_CONTAINER) is None:  # One pass is cheaper than one for each.
        return None
    for generator in _GENERATORS.values():
        root = body.css_first(generator.container)
        if root is not None and text_size(root):
            pruner = Pruner(root)
            pruner.remove_clutter(generator.boilerplate, _WIDGETS)
            pruner.remove(filter(_lists_one_page, root.css(_TABLES_OF_CONTENTS)))
            return root
    return None


def _lists_one_page(contents: LexborNode) -> bool:
    """A list of this page's own headings is navigation. A list of other pages is content."""
    targets = [(link.attrs.get("href") or "").partition("#") for link in contents.css("a[href]")]
    return len({page for page, _, _ in targets}) == 1 and all(part for _, _, part in targets)
