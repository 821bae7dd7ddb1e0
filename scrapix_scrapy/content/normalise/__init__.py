"""Give code, maths, tabs, panels and tables one plain form each, whatever tool made the page."""

from selectolax.lexbor import LexborHTMLParser

from scrapix_scrapy.content.normalise import code, doxygen, layout, maths, tabs, visibility
from scrapix_scrapy.content.tree import select

# Most pages have none of these, and one search of the tree costs less than one for each.
_RARE_AROUND_CODE = f":is({code.LAYOUTS}, {doxygen.MARKS})"
_RARE = f":is({maths.FORMULAS}, {tabs.PANELS})"
_STYLED_OR_CONCEALED = f":is({visibility.CONCEALED}, {layout.STYLED})"


def normalise(tree: LexborHTMLParser) -> None:
    """Run before pruning, which would take hidden tabs and a formula's source for clutter."""
    if (body := tree.body) is None:
        return
    if body.css_first(_RARE_AROUND_CODE):
        if body.css_first(doxygen.MARKS):
            doxygen.normalise_doxygen(body)
        code.unwrap_code_layouts(body)
    code.normalise_code_blocks(tree)
    if body.css_first(_RARE):
        maths.normalise_maths(body)
        tabs.open_tabs(body)
    if body.css_first(_STYLED_OR_CONCEALED):
        visibility.settle_visibility(body, select(body, visibility.CONCEALED))
        layout.restore_layout(select(body, layout.STYLED))
