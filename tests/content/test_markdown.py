"""Markdown from both converters, checked where it matters by parsing it again."""

import random
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from scrapix_scrapy import MarkdownConverter, extract
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.content.markdown import to_markdown
from scrapix_scrapy.content.page import read_page
from scrapix_scrapy.errors import ConfigError

URL = "https://example.com/guide/intro"
COMMONMARK = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.fixture(params=["fast", "markdownify"])
def converter(request):
    return request.param


@pytest.fixture
def convert(converter):
    return lambda html: to_markdown(html, URL, converter)


def fences(markdown):
    return [(t.info, t.content) for t in COMMONMARK.parse(markdown) if t.type == "fence"]


def rendered(markdown):
    return LexborHTMLParser(COMMONMARK.render(markdown))


def cells(markdown):
    return [[cell.text() for cell in row.iter()] for row in rendered(markdown).css("tr")]


HIGHLIGHTED = {
    "spaces in spans": '<pre class="language-yaml"><span>a:</span>\n<span> </span><span> </span>'
    "<span>b:</span><span> </span><span>1</span></pre>",
    "sphinx": '<div class="highlight-yaml notranslate"><div class="highlight"><pre>'
    '<span class="linenos">1</span>a:\n<span class="linenos">2</span>  b: 1\n</pre></div></div>',
    "pygments table": '<div class="language-yaml"><table class="highlighttable"><tr>'
    '<td class="linenos"><pre>1\n2</pre></td><td class="code"><div><pre>a:\n  b: 1</pre></div>'
    "</td></tr></table></div>",
    "rouge": '<pre><code class="language-yaml"><table><tr><td class="rouge-gutter"><pre>1\n2\n'
    '</pre></td><td class="rouge-code"><pre>a:\n  b: 1\n</pre></td></tr></table></code></pre>',
    "chroma": '<pre><code data-lang="yaml"><span class="line"><span class="ln">1</span>a:\n</span>'
    '<span class="line"><span class="ln">2</span>  b: 1\n</span></code></pre>',
    "shiki": '<pre data-language="yaml"><code><span class="line">a:</span>\n'
    '<span class="line">  b: 1</span></code><button>Copy</button></pre>',
    "lines as blocks": '<pre lang="yaml"><div><div class="gutter">1</div><div>a:</div></div>'
    "<div><div>  b: 1</div></div></pre>",
    "line breaks": '<pre class="brush: yaml;">a:<br>  b: 1<br></pre>',
    "gist": '<table data-language="yaml"><tr>\n<td class="blob-num"></td>\n<td>a:</td>\n</tr>\n'
    '<tr><td class="blob-num"></td><td>  b: 1</td></tr></table>',
}


@pytest.mark.parametrize("html", HIGHLIGHTED.values(), ids=HIGHLIGHTED)
def test_code_is_identical_whatever_highlighted_it(convert, html):
    assert convert(html) == "```yaml\na:\n  b: 1\n```"


@pytest.mark.parametrize("around", ["{}", "<ol><li>x{}</ol>", "<ul><li><blockquote>{}"])
def test_code_keeps_blank_lines_tabs_and_fences(convert, around):
    code = "\n    a  \n\n\n\n\t```\n<b> &amp; \\1 | *\n\n"
    html = "<pre><code>" + code.replace("&", "&amp;").replace("<", "&lt;") + "</code></pre>"
    assert fences(convert(around.format(html))) == [("", code)]


EXACT = [
    ("<p>Call <code>a_b(*c)</code> now.</p>", "Call `a_b(*c)` now."),
    ("<code><a href=x><b>y</b></a></code>", "[`y`](https://example.com/guide/x)"),
    (
        "<p>snake_case, 1.5 - 2 * 3, a[0] &amp; b &lt; c</p>",
        "snake_case, 1.5 - 2 * 3, a[0] & b < c",
    ),
    ("<p>&lt;script&gt; *x* [a](b)</p>", r"\<script> \*x\* \[a\](b)"),
    ("<sup><pre>&lt;b&gt;</pre></sup>", "```\n<b>\n```"),
    ("<p>10<sup>6</sup></p>", "10<sup>6</sup>"),
    ("<p>See $a_1 * b_{2}$ and \\(x_*\\).</p>", "See $a_1 * b_{2}$ and \\(x_*\\)."),
    ("<p>$&lt;img src=x&gt;$</p>", "$< img src=x>$"),
    ('<span class="math">\\(a_1 &lt; b\\)</span>', "$a_1 < b$"),
    ('<span class="MathJax_Preview">x</span><script type="math/tex">x_1</script>', "$x_1$"),
    ('<math display="block" alttext="x^2"><mi>x</mi></math>', "$$x^2$$"),
    ("<math><mfrac><mi>a</mi><msup><mi>b</mi><mn>2</mn></msup></mfrac></math>", r"$\frac{a}{b^2}$"),
    ("<ul><li>a<ul><li>b</ul><li>c</ul>", "- a\n  - b\n- c"),
    ("<ul><li>a</li><ul><li>b</ul></ul>", "- a\n  - b"),
    ('<ol start="3"><li>a<li>b</ol>', "3. a\n4. b"),
    ("<dl><dt>Term<dd>Meaning</dl>", "**Term**\n\nMeaning"),
    ('<div class="note"><h3 class="title">Note</h3><p>Hot</p></div>', "> **Note**\n>\n> Hot"),
    ('<base href="/v2/"><a href="a b#c">x</a>', "[x](https://example.com/v2/a%20b#c)"),
    ('<a href="javascript:go()">x</a> <a href="mailto:a@b.c">y</a>', "x [y](mailto:a@b.c)"),
    ('<a href="/p"><h2>T</h2><p>b</p></a>', "## [T](https://example.com/p)\n\nb"),
    ('<img src="data:image/png;base64,AAAA" alt="Logo"><svg><text>z</text></svg>', "Logo"),
    ('<img src="data:," data-src="/a.png" alt="A">', "![A](https://example.com/a.png)"),
    ("<table><tr><td><p>Only layout</p></td></tr></table>", "Only layout"),
    (
        '<div role="tablist"><button role="tab" id="a">Go</button><button role="tab" id="b">C'
        '</button></div><div role="tabpanel" aria-labelledby="b" hidden><pre>c</pre></div>'
        '<div role="tabpanel" aria-labelledby="a"><pre>go</pre></div>',
        "**C**\n\n```\nc\n```\n\n**Go**\n\n```\ngo\n```",
    ),
]


@pytest.mark.parametrize(("html", "markdown"), EXACT)
def test_exact_markdown(convert, html, markdown):
    assert convert(html) == markdown


WRITTEN_FROM_THE_TREE = [
    ("<p>Run <code>DROP\n      TABLE </code>now", "Run `DROP TABLE` now"),
    ("<code>`a</code> <code>b</code><code>c</code>", "`` `a `` `bc`"),
    ("<b>a</b><b>b</b> <code>=</code><i><code>c</code></i>", "**ab** `=`*`c`*"),
    ("<i> a<br><br>b<br></i>c", "*a*\n\n*b*  \nc"),
    ("<p>&nbsp;</p><p>a&nbsp;<br></p><ul><li> </li></ul>", "a"),
    ("<p>&amp;<span>amp;</span> --- -</p><p>--- -</p>", "\\&amp; --- -\n\n\\--- -"),
    ("<del>~ a</del><p>b", "~~\\~ a~~\n\nb"),
    ("<b>a * </b>b", "**a \\*** b"),
    ("<h2>1. <img src=/a alt=A> B</h2>", "## 1. ![A](https://example.com/a) B"),
    ("<ol><li>a</ol><ol><li>b</ol><ol start=-1><li>c</ol>", "1. a\n\n1) b\n\n1. c"),
    ("<div><li>a<li>b</div>c", "- a\n- b\n\nc"),
    ("<ul><li><hr>a</ul>", "- ***\n\n  a"),
    ("<ul><li><p>a<li>b</ul>", "- a\n\n- b"),
    ("<ul><li>a<ol start=2><li>b</ol></ul>", "- a\n\n  2. b"),
    ('<a href="http://a.b/_c">http://a.b/_c</a>', "<http://a.b/_c>"),
    ('<a href="mailto:a@b.c">a@b.c</a>', "<a@b.c>"),
    ('<a href="mailto:a@b.c?x">a@b.c?x</a>', "[a@b.c?x](mailto:a@b.c?x)"),
    ('Go!<a href="/a#b&#9;c">x</a>', "Go\\![x](https://example.com/a#b%09c)"),
]


@pytest.mark.parametrize(("html", "markdown"), WRITTEN_FROM_THE_TREE)
def test_exact_markdown_of_the_fast_converter(html, markdown):
    assert to_markdown(html, URL) == markdown


@pytest.mark.parametrize("tag", ["<div class=note>", "<blockquote>", "<ul>", "<ol><li>", "<sup>"])
def test_the_deepest_nesting_is_converted(tag):
    assert "deep" in to_markdown(f"{tag}a" * 500 + "deep", URL)


@pytest.mark.parametrize(
    "formula",
    ['<span class="math">\\(`\\)</span>', "<span data-tex>\\</span>", "<b data-tex>`</b> "],
)
def test_a_formula_does_not_turn_the_code_after_it_into_markup(convert, formula):
    page = rendered(convert(f"<p>{formula}<code>&lt;img src=x&gt;</code>"))
    assert [code.text() for code in page.css("code")] == ["<img src=x>"]


def test_spans_leave_values_in_their_columns(convert):
    html = """<table><tr><th>A<th>B<th>C<tr><td rowspan=2>a<td>b<td>c<tr><td colspan=2>d
        <tr><td colspan=2>e<td>f<tr><td>g</table>"""
    assert cells(convert(html)) == [
        ["A", "B", "C"],
        ["a", "b", "c"],
        ["a", "d", ""],
        ["e", "", "f"],
        ["g", "", ""],
    ]


def test_pipes_and_formulas_stay_in_their_cells(convert):
    html = """<table><tr><th>a|b<th>F<tr><td><code>int | None</code><td><math><semantics><mi>x</mi>
        <annotation encoding="application/x-tex">|x_1|</annotation></semantics></math></table>"""
    assert cells(convert(html)) == [["a|b", "F"], ["int | None", "$|x_1|$"]]


def test_a_huge_span_adds_no_columns(convert):
    html = "<table><tr><td colspan=1000000 rowspan=1000000>a<td>b<tr><td>c</table>"
    assert cells(convert(html)) == [["a", "b"], ["a", "c"]]


def test_a_table_that_holds_a_program_gives_way_to_it(convert):
    markdown = convert("<table><tr><th>Name<th>Use<tr><td>f<td><pre>a\n b</pre></table>")
    assert markdown == "**Name**\n\nf\n\n**Use**\n\n```\na\n b\n```"


@pytest.mark.parametrize("generator", ["mkdocs-material", "docusaurus"])
def test_pages_of_real_generators(converter, generator):
    html = (Path(__file__).parent / "pages" / "generators" / f"{generator}.html").read_text()
    config = CrawlConfig(start_urls=[URL], features={"markdown": {"converter": converter}})
    [document] = read_page(html, URL, config).documents
    markdown = document["markdown"]
    assert fences(markdown) == [
        ("python", "def boil(litres):\n    if litres:\n        return litres * 2\n"),
        ("bash", "kettle --boil | tee log\n"),
        ("yaml", "kettle:\n  litres: 2\n\n  modes: [fast, quiet]\n"),
    ]
    assert markdown.startswith("# Brewing\n\nCall `boil()` before you pour.\n\n## Install\n")
    assert "**Shell**\n\n```bash" in markdown
    assert "> **Hot water**\n>\n> Keep the lid shut." in markdown
    assert "- [x] Fill\n- [ ] Pour" in markdown
    assert markdown.endswith("It takes $E_k = m_w * c_p$ joules.\n\n$$\\sum_{i=1}^{n} t_i$$")
    assert "Chapter" not in document["content"]
    assert extract(html, URL).content == document["content"]


def test_a_subclass_wins_over_the_config():
    class Shouting(MarkdownConverter):
        def convert_p(self, el, text, parent_tags):
            return text.upper() if "loud" in el.get("class", []) else text

    page = read_page(
        '<p class="loud">hey</p>', URL, CrawlConfig(start_urls=[URL]), converter=Shouting
    )
    assert page.documents[0]["markdown"] == "HEY"
    with pytest.raises(ConfigError, match="subclass"):
        to_markdown("x", URL, dict)


AWKWARD = r"a * **x** _ _y_ a_b ` [ ](u) ] &lt;b&gt; &amp;amp; # 1. - + &gt; | \ ~~ ! === [x]:"
WORDS = AWKWARD.split()
INLINE = ["{}", "<b>w{}w</b>", "<code>{}</code>", "<a href=/x>{}</a>", "{}<br>z", "z<br>{}"]
LEAVES = ["<p>{}</p>", "<h2>{}</h2>", "<table><tr><td>{}<td>q</table>", "<pre> c\n\n.</pre>{} "]
CONTAINERS = ["<ul><li>{}<li>{}</ul>", "<blockquote>{}{}</blockquote>", "<dl><dt>t<dd>{}{}</dl>"]


def random_html(chance, depth):
    if depth:
        inner = (random_html(chance, chance.randrange(depth)) for _ in range(2))
        return chance.choice(CONTAINERS).format(*inner)
    line = (chance.choice(INLINE).format(" ".join(chance.choices(WORDS, k=2))) for _ in range(2))
    return chance.choice(LEAVES).format(" ".join(line))


def test_text_and_structure_survive_a_round_trip(convert):
    def summary(tree):
        counts = [len(tree.css(tags)) for tags in ("td, th", "li", "h1, h2", "pre", "a")]
        return "".join(tree.body.text().split()), counts

    for seed in range(300):
        html = random_html(random.Random(seed), seed % 3)
        assert summary(rendered(convert(html))) == summary(LexborHTMLParser(html)), html


@pytest.mark.parametrize(
    "html",
    [
        '<pre><span style="user-select: none">1</span>a:\n'
        '<span class="select-none">2 </span>  b: 1</pre>',
        '<code style="white-space: pre">a:\n  b: 1</code>',
        '<div style="font-family:monospace;white-space:pre"><div>a:</div><div>  b: 1</div></div>',
        '<div class="fragment"><div class="line"><span class="lineno"> 1</span>&#160;a:</div>\n'
        '<div class="line">  b: 1</div>\n<div class="ttc">A tooltip</div></div>',
    ],
)
def test_code_that_styles_lay_out(convert, html):
    assert convert(html) == "```\na:\n  b: 1\n```"


def test_only_numbers_are_taken_for_line_numbers(convert):
    assert convert('<pre><span style="user-select:none">-</span>a</pre>') == "```\n-a\n```"
    assert convert('<p>Run <code style="white-space: pre">a b</code>.') == "Run `a b`."


@pytest.mark.parametrize("marking", ["data-as=p", "style='display:block'", "class=section-header"])
def test_spans_that_are_shown_as_blocks(convert, marking):
    assert convert(f"<span {marking}>One</span><span {marking}>Two</span>") == "One\n\nTwo"


@pytest.mark.parametrize(
    "html",
    [
        '<div class="summary-table"><div class="table-header">Method</div>'
        '<div class="table-header">Does</div>\n<div><code>bake</code></div><div><div>Heats</div>',
        "<div role=table><div role=row><span role=columnheader>Method</span>"
        "<span role=columnheader>Does</span></div><div role=rowgroup><div role=row>"
        "<div role=cell>bake</div><div role=cell>Heats</div>",
    ],
)
def test_tables_made_of_divs(convert, html):
    assert cells(convert(html)) == [["Method", "Does"], ["bake", "Heats"]]


@pytest.mark.parametrize(
    "html",
    [
        '<div class="tip"><table><tr><td rowspan="2"><img alt="[Tip]" src="tip.png"></td>'
        "<th>Tip</th></tr><tr><td><p>Rest it.</p></td></tr></table></div>",
        '<div class="admonitionblock tip"><table><tr><td class="icon"><i title="Tip"></i></td>'
        '<td class="content">Rest it.</td></tr></table></div>',
    ],
)
def test_an_admonition_that_is_laid_out_as_a_table(convert, html):
    assert convert(html) == "> **Tip**\n>\n> Rest it."


def test_a_doxygen_title_and_signature(convert):
    html = (
        '<div class="headertitle"><div class="title">Oven</div></div><h2 class="memtitle">'
        '<span class="permalink"><a href="#a">◆</a></span>bake()</h2><table class="memname">'
        "<tr><td>bool bake</td><td>(</td><td>int</td><td>heat,</td></tr>"
        "<tr><td></td><td></td><td>int</td><td>time</td><td>)</td></tr></table>"
    )
    assert convert(html) == "# Oven\n\n## bake()\n\n`bool bake(int heat, int time)`"


@pytest.mark.parametrize(
    ("mathml", "tex"),
    [
        ("<mover><mi>v</mi><mo>→</mo></mover>", r"\vec{v}"),
        ("<mover><mi>x</mi><mo>^</mo></mover>", r"\hat{x}"),
        ("<munder><mi>x</mi><mo>_</mo></munder>", r"\underline{x}"),
        ("<mover><mo>=</mo><mi>n</mi></mover>", "=^n"),
        ("<mo>{</mo><mn>0</mn><mo>}</mo>", r"\{0\}"),
        ("<mfenced open='{' close='}'><mi>a</mi><mi>b</mi></mfenced>", r"\{a,b\}"),
        ("<mn>5</mn><mo>%</mo><mtext> of it</mtext>", r"5\%\text{ of it}"),
    ],
)
def test_mathml_with_no_source(convert, mathml, tex):
    assert convert(f"<math>{mathml}</math>") == f"${tex}$"


@pytest.mark.parametrize(
    ("html", "emphasised"),
    [
        ("<strong>注意：</strong>开始", "注意"),  # noqa: RUF001
        ("请<b>「保存」</b>文件", "保存"),
        ("<span><em>Note:</em></span><span>rest</span>", "Note"),
        ("<b><i>Note:</i></b>rest", "Note"),
        ("<b>Note:</b> rest", "Note:"),
        ("用<b><code>ls</code></b>命令", None),
        ("a<b>:</b>b", None),
    ],
)
def test_emphasis_beside_punctuation_is_never_left_as_asterisks(convert, html, emphasised):
    page = rendered(convert(html))
    assert page.body.text().strip() == LexborHTMLParser(html).body.text()
    assert (node.text() if (node := page.css_first("strong, em")) else None) == emphasised
