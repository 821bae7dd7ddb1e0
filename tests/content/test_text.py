import pytest
from selectolax.lexbor import LexborHTMLParser

from scrapix_scrapy.content.text import text_of


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<h1>Title</h1><p>One</p><p>Two</p>", "Title One Two"),
        ("before<div>inside</div>after", "before inside after"),
        ("<a href='/'><div>card</div></a>after", "card after"),
        ("<ul><li>a<ul><li>b</li></ul>c</li></ul>", "a b c"),
        ("<table><tr><th>a</th><td>b</td></tr><tr><td>c</td></tr></table>", "a b c"),
        ("one<br>two<hr>three", "one two three"),
        ("<button>npm</button><button>yarn</button>", "npm yarn"),
        ("un<b>believ</b><i>able</i>", "unbelievable"),
        ("<pre><span>os</span><span>.</span><span>sep</span><span> </span>x</pre>", "os.sep x"),
        ("<p>\n  a \t b&nbsp;c\r\n</p>", "a b c"),
        ("<p>a<!-- note -->b<script>x()</script><style>p {}</style></p>", "ab"),
        ("<p>&lt;b&gt; &amp;amp; 潮汐</p>", "<b> &amp; 潮汐"),
        ("<p> </p>", ""),
    ],
)
def test_spaces_fall_where_a_reader_sees_them(html, text):
    assert text_of(LexborHTMLParser(html).body) == text


def test_reads_only_the_node_and_leaves_it_as_it_was():
    tree = LexborHTMLParser("<p>one <b>two</b></p><p>three</p>")
    before = tree.html
    assert text_of(tree.css_first("p")) == "one two"
    assert text_of(tree.css_first("p").first_child) == "one"
    assert tree.html == before


def test_deep_nesting():
    assert text_of(LexborHTMLParser("<div>a" * 5000).body) == " ".join("a" * 5000)
