"""Whether a page explains things, or only lists them."""

from selectolax.lexbor import LexborNode

_SHORT_PAGE = 200
"""Characters. A page of about this length is too short to judge."""


def prose_factor(root: LexborNode, length: int) -> float:
    """From 1 down to 0.5 for a page that is mostly links, like an index, or code, like a listing.

    It moves in steps, so that a small edit seldom changes every piece of a split page.
    """
    links, code = (
        _text_length(root, selector) / (length + _SHORT_PAGE) for selector in ("a[href]", "pre")
    )
    return round(1 - 0.5 * max(_ramp(links, 0.3, 0.55), _ramp(code, 0.7, 0.9)), 1)


def _text_length(root: LexborNode, selector: str) -> int:
    return len(" ".join(" ".join([node.text() for node in root.css(selector)]).split()))


def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0), 1)
