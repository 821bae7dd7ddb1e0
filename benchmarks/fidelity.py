"""How faithfully manuals come out: identical code blocks, and navigation left in `content`.

    python benchmarks/fidelity.py [--converter markdownify] [--show] [SITE...]

A site is a folder of HTML; the default is Debian's Django, Python and PostgreSQL manuals. For
MkDocs Material and Docusaurus, see fidelity_sites/write_sources.py. The page's own text is read
with lxml and the markdown with markdown-it, so neither side shares code with the product.
"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path

import lxml.html
from markdown_it import MarkdownIt

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.content.page import read_page

DEBIAN_MANUALS = [
    Path("/usr/share/doc", package, "html")
    for package in ("python-django-doc", "python3.11", "postgresql-doc-15")
]
LEAST_IDENTICAL = 0.995
NAVIGATION = ", ".join(
    [
        "#hd, #sidebar, #ft",  # Django
        ".related, .sphinxsidebar, .mobile-nav, div.footer",  # Python
        ".navheader, .navfooter",  # PostgreSQL
        ".md-header, .md-sidebar, .md-footer, .md-path, .md-skip, .md-top",  # MkDocs Material
        ".navbar, .theme-doc-sidebar-container, .theme-doc-breadcrumbs, .theme-doc-toc-mobile",
        ".theme-doc-toc-desktop, .theme-doc-footer, .pagination-nav, footer.footer",  # Docusaurus
        "a.headerlink, a.hash-link",
    ]
)
COMMONMARK = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table")


def squeezed(text):
    return "".join(text.split())


def own_code_blocks(page):
    for pre in page.xpath("//pre[not(ancestor::pre or ancestor::td[@class='linenos'])]"):
        text = "".join(
            node if isinstance(node, str) else "\n" for node in pre.xpath(".//text() | .//br")
        )
        # Browsers drop a line feed that comes straight after <pre>, and lxml does not.
        text = text[1:] if (pre.text or "").startswith("\n") else text
        if text.strip():
            yield text.removesuffix("\n")


def fenced_blocks(markdown):
    tokens = COMMONMARK.parse(markdown)
    return [token.content.removesuffix("\n") for token in tokens if token.type == "fence"]


def leaked_navigation(page, content):
    """Phrases of the navigation that `content` has more often than the rest of the page does."""
    phrases = set()
    for region in page.cssselect(NAVIGATION):
        phrases.update(squeezed(text) for text in region.itertext())
        region.drop_tree()
    rest, content = squeezed(page.body.text_content()), squeezed(content)
    phrases = {phrase for phrase in phrases if len(phrase) > 3 or phrase == "¶"}
    return sorted(phrase for phrase in phrases if content.count(phrase) > rest.count(phrase))


def measure(site, config, show):
    totals = Counter()
    for path in sorted(site.rglob("*.html")):
        html = path.read_text()
        started = time.process_time()
        page = read_page(html, f"https://docs.example/{path.relative_to(site)}", config)
        totals["seconds"] += time.process_time() - started
        source = lxml.html.document_fromstring(html.encode(), lxml.html.HTMLParser(encoding="utf8"))
        expected = Counter(own_code_blocks(source))
        markdown = page.documents[0]["markdown"] if page.documents else ""
        damaged = expected - Counter(fenced_blocks(markdown))
        leaked = leaked_navigation(source, page.content)
        totals.update(pages=1, blocks=expected.total(), damaged=damaged.total(), leaks=bool(leaked))
        if show and (damaged or leaked):
            print(path, [code[:60] for code in damaged][:3], leaked[:5], file=sys.stderr)
    return totals


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sites", nargs="*", type=Path, default=DEBIAN_MANUALS)
    parser.add_argument("--converter", choices=["fast", "markdownify"], default="fast")
    parser.add_argument("--show", action="store_true", help="name each page that falls short")
    arguments = parser.parse_args()
    features = {"metadata": {}, "markdown": {"converter": arguments.converter}}
    config = CrawlConfig(start_urls=["https://docs.example/"], features=features)
    passed = True
    print("| Site | Pages | Code blocks | Identical | Pages with navigation | CPU ms a page |")
    print("|---|---|---|---|---|---|")
    for site in arguments.sites:
        totals = measure(site, config, arguments.show)
        if not totals["blocks"]:
            sys.exit(f"{site} has no pages with code blocks")
        identical = 1 - totals["damaged"] / totals["blocks"]
        passed &= identical >= LEAST_IDENTICAL and not totals["leaks"]
        print(
            f"| {site} | {totals['pages']} | {totals['blocks']} | {identical:.2%} "
            f"| {int(totals['leaks'])} | {1000 * totals['seconds'] / totals['pages']:.1f} |"
        )
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
