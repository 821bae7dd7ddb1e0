"""Content that a documentation generator marks as such."""

from typing import NamedTuple

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.main_content.clutter import Pruner, text_size


class Generator(NamedTuple):
    container: str
    furniture: str
    """What it puts in the container that is not content."""


_SPHINX_FURNITURE = ".viewcode-link, .sphx-glr-download-link-note"

# The first that matches wins. Each that does not costs a pass over the page.
_GENERATORS = {
    "Sphinx": Generator(
        "div.body[role=main], .bodywrapper > div.body, div[itemprop=articleBody]:is(.rst-content *),"
        "article#furo-main-content, article.bd-article, article.yue",
        _SPHINX_FURNITURE,
    ),
    "Django": Generator("#yui-main > .yui-b > div.yui-g, #docs-content", _SPHINX_FURNITURE),
    "DocBook": Generator(
        "#docContent, body:has(> .navheader, > .navfooter)", ".navheader, .navfooter"
    ),
    "Material for MkDocs": Generator(
        "article.md-content__inner",
        ".md-content__button, .md-source-file, .md-feedback, .md-tags, #__comments",
    ),
    "MkDocs": Generator(
        ".rst-content > div[role=main], .col-md-9[role=main]:is(body:has(#mkdocs_search_modal) *)",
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
        ".sl-anchor-link, .sl-banner, footer.sl-flex",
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
    "MediaWiki": Generator(
        "#content:has(#mw-content-text)",
        ".mw-editsection, .mw-jump-link, .mw-indicators, .mw-cite-backlink, .mw-portlet, .navbox,"
        ".noprint, .printfooter, .catlinks, .vector-page-toolbar, .vector-dropdown, #toc,"
        "#siteSub, #siteNotice, #contentSub, #jump-to-nav",
    ),
}
_TABLES_OF_CONTENTS = "div.toc, div.contents, .table-of-contents"
_WIDGETS = (
    "[class]:is([class*=feedback i], .copybtn, .breadcrumb, .breadcrumbs, .edit-this-page,"
    ".theme-edit-this-page)"
)


def declared_content(body: LexborNode) -> LexborNode | None:
    for generator in _GENERATORS.values():
        root = body.css_first(generator.container)
        if root is not None and text_size(root):
            pruner = Pruner(root)
            pruner.remove_clutter(generator.furniture)
            pruner.remove(filter(_is_furniture, root.css(f"{_TABLES_OF_CONTENTS},{_WIDGETS}")))
            return root
    return None


def _is_furniture(node: LexborNode) -> bool:
    """A table of contents is, when it lists this page's own headings and no other pages."""
    classes = (node.attrs.get("class") or "").split()
    if {"toc", "contents", "table-of-contents"}.isdisjoint(classes):
        return True
    targets = [(link.attrs.get("href") or "").partition("#") for link in node.css("a[href]")]
    return len({page for page, _, _ in targets}) == 1 and all(part for _, _, part in targets)
