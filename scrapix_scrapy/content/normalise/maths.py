"""Formulas as `<span data-tex>$TeX$</span>`, once each, without their rendered copies."""

import re

from selectolax.lexbor import LexborNode

from scrapix_scrapy.content.tree import classes, element, select

# `[class*=at]` is true of all those classes, and spares most elements the five tests.
FORMULAS = """math, mjx-container, script[type^="math/tex"],
    [class*=at]:is(.katex, .katex-display, .math, .arithmatex, .mwe-math-element)"""

_MATHJAX_2_COPIES = """.MathJax_Preview, span.MathJax, .MathJax_Display, .MathJax_SVG,
    .MathJax_SVG_Display, .MathJax_CHTML, .MJXc-display"""
_SHOWN_APART = """:is(.katex-display, math[display=block], mjx-container[display=true],
    script[type*="mode=display"], div.math, div.arithmatex, .math.display)"""
_DELIMITED = re.compile(
    r"\\\((.*)\\\)|\\\[(.*)\\\]|\$\$(.*)\$\$|\$(.*)\$|(\\begin\{.*\})", re.DOTALL
)
_COMMENT = re.compile(r"(?<!\\)%[^\n]*\n")
_MATHML_FORMS = {
    "msub": "{}_{}",
    "munder": "{}_{}",
    "msup": "{}^{}",
    "mover": "{}^{}",
    "msubsup": "{}_{}^{}",
    "munderover": "{}_{}^{}",
    "mfrac": r"\frac{}{}",
    "mroot": "{}^{{1/{}}}",
}
_ACCENTS = {
    (tag, mark): command
    for tag, marks, command in (
        ("mover", "→\u20d7", "vec"),
        ("mover", "^\u02c6\u0302", "hat"),
        ("mover", "~\u02dc\u0303", "tilde"),
        ("mover", "¯‾―_\u02c9\u0304\u0305", "overline"),
        ("mover", ".˙\u0307", "dot"),
        ("mover", "¨\u0308", "ddot"),
        ("mover", "ˇ\u030c", "check"),
        ("mover", "⏞︷", "overbrace"),
        ("munder", "_¯‾―\u0332", "underline"),
        ("munder", "⏟︸", "underbrace"),
    )
    for mark in marks
}
_LITERALS = str.maketrans(
    {character: "\\" + character for character in "{}%#&$_"}
    | {"\\": r"\backslash "}
    | dict.fromkeys("\u2061\u2062\u2063\u2064", "")  # Invisible operators.
)


def normalise_maths(body: LexborNode) -> None:
    if body.css_first('script[type^="math/tex"]'):
        for copy in select(body, _MATHJAX_2_COPIES):
            copy.decompose(recursive=False)
    done = {node.mem_id for node in body.css(f":is(pre, code) :is({FORMULAS})")}
    for formula in select(body, FORMULAS):
        if formula.mem_id in done or not (tex := _tex(formula)):
            continue
        done.update(node.mem_id for node in select(formula, FORMULAS))
        tex = " ".join(_COMMENT.sub(" ", tex).split())
        apart = formula.css_first(_SHOWN_APART) is not None
        plain = element(formula, "span", f"$${tex}$$" if apart else f"${tex}$")
        plain.attrs["data-tex"] = ""
        formula.replace_with(element(formula, "div", plain) if apart else plain, move=True)


def _tex(formula: LexborNode) -> str:
    if formula.tag == "script":
        return formula.text().strip()
    if formula.tag == "img":
        return formula.attrs.sget("alt").strip()
    if formula.tag != "math" and {"math", "arithmatex"} & set(classes(formula)):
        # Anything may have this class, so trust only delimiters. What it wraps comes up next.
        for number in select(formula, ".eqno"):
            formula.insert_after(number, move=True)
        match = _DELIMITED.fullmatch(formula.text().strip())
        return "".join(match.groups("")).strip() if match else ""
    if source := formula.css_first('annotation[encoding*="tex" i]:not([encoding^="text/" i])'):
        return source.text().strip()
    if math := formula.css_first("math"):
        written = math.attrs.sget("alttext") or math.attrs.sget("data-latex")
        return (written or _from_mathml(math)).strip()
    return ""


def _from_mathml(node: LexborNode) -> str:
    """TeX for the common layout elements, where the page gives no source."""
    if node.is_text_node:
        return (node.text_content or "").strip().translate(_LITERALS)
    if not node.is_element_node or node.tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    found = [child for child in node.iter(include_text=True) if not child.is_empty_text_node]
    parts = [_from_mathml(child) for child in found]
    if len(parts) == 2 and (accent := _ACCENTS.get((node.tag or "", parts[1].lstrip("\\")))):
        return rf"\{accent}{{{parts[0]}}}"
    if node.tag == "mtext" and any(parts):
        return rf"\text{{{node.text().translate(_LITERALS)}}}"
    if node.tag == "mfenced":
        given = {"open": "(", "close": ")", "separators": ","} | node.attributes
        left, right, between = (given[name] or "" for name in ("open", "close", "separators"))
        return left.translate(_LITERALS) + between[:1].join(parts) + right.translate(_LITERALS)
    form = _MATHML_FORMS.get(node.tag or "")
    if form and form.count("{}") == len(parts):
        bare = node.tag != "mfrac"
        return form.format(*(part if bare and len(part) == 1 else f"{{{part}}}" for part in parts))
    if node.tag == "msqrt":
        return rf"\sqrt{{{''.join(parts)}}}"
    if node.tag == "mtable":
        return r"\begin{matrix}" + r" \\ ".join(parts) + r"\end{matrix}"
    return (" & " if node.tag == "mtr" else "").join(parts)
