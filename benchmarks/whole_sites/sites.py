"""The sites, what their content truly is, and the two forms in which they are scored."""

import re
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser

from scrapix_scrapy.content.text import text_of

_LANDMARKS = re.compile(r"<(/?)(?:main|nav|header|footer|aside|article|section)\b", re.IGNORECASE)
_UNSEEN_TEXT = "script, style, svg, button, select, [hidden], .screen-reader-text, .headerlink"


@dataclass(frozen=True)
class Site:
    name: str
    generator: str
    content: str
    """The selector of a page's content. A page that it does not match is not scored."""
    less: str = "nav"
    """What is not content inside that."""
    is_unseen: bool = False
    """Its results were not looked at while the extractor was being written."""

    def pages(self, folder: Path, limit: int = 150) -> dict[str, str]:
        """By path: the first of them, in the order of a hash."""
        root = folder / "sites" / self.name
        paths = [str(it.relative_to(root)) for it in root.rglob("*.html") if it.is_file()]
        pages = {}
        for path in sorted(paths, key=_scrambled):
            html = (root / path).read_text(errors="replace")
            # Texinfo writes a redirect for each anchor.
            if len(pages) < limit and 'http-equiv="refresh"' not in html[:3000].lower():
                pages[path] = html
        return pages

    def truth(self, html: str) -> tuple[str, list[str]]:
        """The content's text, and its code blocks."""
        tree = LexborHTMLParser(html)
        for node in tree.css(f":is({self.less}, {_UNSEEN_TEXT})"):
            node.decompose()
        roots = tree.css(f":is({self.content}):not(:is({self.content}) *)")
        code = [text_of(pre) for root in roots for pre in root.css("pre")]
        return " ".join(map(text_of, roots)), list(filter(None, code))


SITES = [
    Site("git", "AsciiDoc", "#header, #content, #footnotes", "#toc"),
    Site(
        "sqlite",
        "its own scripts",
        "body",
        "body > .nosearch:first-child, .fancy_toc, p:has(#mtimelink), [style*='display:none']",
    ),
    Site("jsoncpp", "Doxygen", ".headertitle, .contents", ".lineno, .ttc, .permalink"),
    Site("octave", "Texinfo", "body", "div.header, .copiable-anchor"),
    Site("django", "Sphinx", "#yui-main .yui-g", ".viewcode-link"),
    Site("handbook-de", "Publican", "body", "#banner, #title, .docnav"),
    Site("mkdocs", "MkDocs", "div[role=main]"),
    Site("pelican", "Pelican", "#featured, #content", ".paginator"),
    Site("wordpress-blog-de", "WordPress", "main", "#comments, nav, .entry-footer"),
    Site("apache-fr", "XSLT", "#page-content", "#quickview, .toplang, .permalink", is_unseen=True),
    Site("glib", "GTK-Doc", "body", "table.navigation, div.footer", is_unseen=True),
    Site("jekyll", "Jekyll", "main", is_unseen=True),
    Site("hexo-ja", "Hexo", "#main", "nav, .article-footer", is_unseen=True),
    Site(
        "wordpress-news",
        "WordPress",
        "main",
        ".wp-block-comments, nav, .wp-block-template-part",
        is_unseen=True,
    ),
    Site(
        "oscar-shop",
        "django-oscar",
        "article.product_page",
        "form, #reviews, #reviews ~ *, .sub-header:has(+ ul), ul:has(.product_pod)",
        is_unseen=True,
    ),
]


def scramble(html: str) -> str:
    """With meaningless class names and ids, no roles, and every landmark a `div`."""
    tree = LexborHTMLParser(_LANDMARKS.sub(r"<\1div", html))
    for node in tree.css(":is([class], [id], [role], [itemprop], a[href^='#'])"):
        attributes = node.attributes
        for name in {"class", "id"} & attributes.keys():
            node.attrs[name] = " ".join(map(_scrambled, (attributes[name] or "").split()))
        for name in {"role", "itemprop"} & attributes.keys():
            del node.attrs[name]
        if (href := attributes.get("href") or "").startswith("#"):
            node.attrs["href"] = "#" + _scrambled(href[1:])
    return tree.html


def _scrambled(name: str) -> str:
    return "x" + blake2b(name.encode(), digest_size=5).hexdigest()
