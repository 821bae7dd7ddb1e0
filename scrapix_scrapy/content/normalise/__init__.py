"""Give code, maths, tabs and admonitions one plain form each, whatever tool made the page."""

from selectolax.lexbor import LexborHTMLParser

from scrapix_scrapy.content.normalise import code, maths, tabs

# Most pages have none of these, and one search of the tree costs less than one for each.
_RARE = f":is({maths.FORMULAS}, {tabs.PANELS})"


def normalise(tree: LexborHTMLParser) -> None:
    """Run before pruning, which would take hidden tabs and a formula's source for clutter."""
    if (body := tree.body) is None:
        return
    code.unwrap_code_layouts(body)
    code.normalise_code_blocks(tree)
    if body.css_first(_RARE):
        maths.normalise_maths(body)
        tabs.open_tabs(body)
