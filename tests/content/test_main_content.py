import random
import subprocess
import sys
from pathlib import Path

import pytest
from selectolax.lexbor import LexborHTMLParser

from scrapix_scrapy.config.features import Content
from scrapix_scrapy.content.main_content import main_content
from scrapix_scrapy.content.main_content.outline import outline_of
from scrapix_scrapy.content.text import text_of
from tests.support.themes import sentences

NEWS = (Path(__file__).parent / "pages/main/news.html").read_text(encoding="utf-8")
NAV = "<nav><a href='/'>Home</a> <a href='/about'>About</a></nav>"
LINKS = "<a href='/'>Home</a> | <a href='/about'>About</a>"
BODY = "<h1>Tides</h1><p>The sea rises twice a day.</p>"
TEXT = "Tides The sea rises twice a day."
# Enough named boxes that a page is not plain, and text that only a generator's container shuts out.
THEME = (
    "<div class='x'><p>A long sentence of the theme, which reads just like content.</p></div>" * 9
)


def root_of(html, **options):
    return main_content(LexborHTMLParser(html), Content(**options)).root


def content_of(html, **options):
    return text_of(root_of(html, **options))


def sphinx(html):
    return f"{NAV}<div class='bodywrapper'><div class='body' role='main'>{html}</div></div>"


def styled(html):
    menu = "".join(f"<div class='item'><a href='/{n}'>Menu {n}</a></div>" for n in range(9))
    return f"<div class='menu'>{menu}</div><div class='content'>{html}</div>"


def in_main(html):
    return f"{NAV}<main>{html}</main>"


EVERY_WAY = pytest.mark.parametrize("page", [sphinx, in_main, styled])

GENERATED = {
    "sphinx": sphinx("{}<a class='viewcode-link' href='m.html'>[source]</a>"),
    "read the docs": "<div class='rst-content'>Edit<div itemprop='articleBody'>{}</div></div>",
    "furo": "<article id='furo-main-content'>{}</article>",
    "pydata": "<article class='bd-article'>{}</article>",
    "django": "<div id='yui-main'><div class='yui-b'><div class='yui-g'>{}</div></div></div>",
    "docbook": "<div id='docContent'><div class='navheader'>Up</div>{}<div class='navfooter'>Up",
    "material": "<article class='md-content__inner'>{}<form class='md-feedback'>Useful?</form>",
    "mkdocs": "<div class='col-md-3'><div class='bs-sidebar'>Up</div></div><div role='main'>{}",
    "docusaurus": "<article><div class='theme-doc-markdown'>{}</div><footer>Edit</footer>",
    "vitepress": "<main><div class='vp-doc'>{}<span class='lang'>js</span></div></main>",
    "starlight": "<main><div class='content-panel'><div class='sl-markdown-content'>{}</div>"
    "<footer>Edit</footer></div></main>",
    "mdbook": "<div class='page'><div id='content' class='content'><main>{}</main>Next</div></div>",
    "gitbook": "<div class='page-inner'><section class='normal'>{}</section>No results</div>",
    "rustdoc": "<body class='rustdoc'><section id='main-content'>{}<a class='src'>Source</a>",
    "javadoc": "<body class='class-declaration-page'><main role='main'>{}</main>",
    "mediawiki": "<div id='content'><div id='siteSub'>From Wiki</div><div id='mw-content-text'>{}"
    "<span class='mw-editsection'>[edit]</span></div><div class='catlinks'>Category</div></div>",
}


@pytest.mark.parametrize("generator", GENERATED)
def test_a_generators_container_is_taken_without_its_furniture(generator):
    assert content_of(THEME + GENERATED[generator].format(BODY)) == TEXT


def test_docbook_without_a_container():
    assert content_of(f"<div class='navheader'>Prev Up</div><div class='sect1'>{BODY}") == TEXT


def test_contents_stay_only_when_they_lead_to_other_pages():
    own = "<div class='toc'><a href='a.html#one'>One</a> <a href='a.html#two'>Two</a></div>"
    others = "<div class='toc'><a href='a.html'>One</a> <a href='b.html#two'>Two</a></div>"
    assert content_of(sphinx(BODY + own)) == TEXT
    assert content_of(sphinx(BODY + others)) == f"{TEXT} One Two"


def test_documentation_and_plain_pages_never_load_the_scorer():
    script = (
        "import sys; from selectolax.lexbor import LexborHTMLParser as Tree;"
        "from scrapix_scrapy.config.features import Content;"
        "from scrapix_scrapy.content.main_content import main_content;"
        "[main_content(Tree(html), Content()) for html in sys.argv[1:]];"
        "print('numpy' in sys.modules)"
    )
    command = [sys.executable, "-c", script, THEME + sphinx(BODY), in_main(BODY), BODY]
    assert subprocess.check_output(command, text=True).strip() == "False"


@pytest.mark.parametrize(
    "html",
    [
        BODY,
        NAV + BODY,
        BODY + NAV,
        LINKS + BODY,
        f"<div><div class='tagline'>Wet. Salty.</div><div class='menu'>{LINKS}</div></div>{BODY}",
        f"<ul><li><a href='/'>Home</a></li></ul><div>{BODY}</div>",
        f"{BODY}<div class='nav'>{LINKS}</div><div id='footer'>Copyright</div>",
        f"<header><h1>Site</h1>{NAV}</header><article>{BODY}</article><footer>Legal</footer>",
        f"<header><h1>Tides</h1>{NAV}</header><p>The sea rises twice a day.</p>",
        f"<div>Banner</div><main>{NAV}{BODY}<aside>Elsewhere</aside></main><p>Legal</p>",
        f"{NAV}<h1>Tides</h1><main><p>The sea rises twice a day.</p></main>",
        f"<main><article>{BODY}</article><section id='comments'>First!</section></main>",
        f"<main></main>{NAV}{BODY}",
        f"<p>Banner</p><main role='main'>{BODY}</main>",
        f"<nav>{LINKS}<main>{BODY}</main>",
    ],
)
def test_a_small_page_comes_out_whole_without_its_navigation(html):
    assert content_of(html) == TEXT


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (f"<a href='/x'>Ports</a> are listed below.{BODY}", f"Ports are listed below. {TEXT}"),
        (f"{BODY}<section id='navigation'>By stars.</section>", f"{TEXT} By stars."),
        (f"{BODY}<ul><li><a href='/x'>Spring tides</a></li></ul>", f"{TEXT} Spring tides"),
        (f"<p><a href='/x'>Only link</a></p>{NAV}", "Only link"),
    ],
)
def test_a_small_page_keeps_what_only_looks_like_navigation(html, text):
    assert content_of(html) == text


def test_an_article_is_kept_with_its_structure():
    root = root_of(NEWS)
    text = text_of(root)
    assert text.startswith("Harbour wall to be raised after winter floods The harbour wall")
    assert text.endswith("can be seen at the library until then.")
    assert len(root.css("p")) == 6
    assert text_of(root.css_first("h2#cost")) == "What it will cost"
    assert [len(row.css("th, td")) for row in root.css("tr")] == [2, 2, 2, 2]
    assert root.css_first("a[href='/plans']")
    assert root.css_first("img[src='/wall.jpg']")


@pytest.mark.parametrize(
    "noise",
    ["cookies", "Sport", "Share on", "Photo:", "Ferry", "About time", "Most read", "Copyright"],
)
def test_an_article_loses_what_surrounds_it(noise):
    assert noise in NEWS
    assert noise not in content_of(NEWS)


def test_list_items_wrapped_in_spans_are_kept():
    assert [text_of(item) for item in root_of(NEWS).css("li")] == [
        "Parking for delivery vans",
        "Rents",
        "A footpath to the lifeboat station",
    ]


@EVERY_WAY
def test_a_listing_keeps_its_headings_and_teasers(page):
    entries = [(f"Walk {n} along the coast", f"About {n} miles, with one climb.") for n in range(8)]
    html = "".join(
        f"<div><h2><a href='/{n}'>{heading}</a></h2><p>{teaser}</p></div>"
        for n, (heading, teaser) in enumerate(entries)
    )
    assert content_of(page(f"<h1>Walks</h1>{html}")) == "Walks " + " ".join(map(" ".join, entries))


@EVERY_WAY
def test_text_with_no_spaces_is_found(page):
    sentence = "海水每天涨落两次。这种现象叫做潮汐、主要由月球和太阳的引力造成。" * 3
    html = "<h1>潮汐</h1>" + "".join(f"<p>{n}{sentence}</p>" for n in "一二三")
    assert content_of(page(html)) == f"潮汐 一{sentence} 二{sentence} 三{sentence}"


@EVERY_WAY
@pytest.mark.parametrize(
    "clutter",
    [
        "<script>track()</script><style>p {}</style><template>Later</template>",
        "<noscript>Enable JavaScript</noscript>",
        "<p hidden>Secret</p><p style='color: red; DISPLAY: none'>Secret</p>",
        "<button class='copybtn'>Copy</button>",
        "<a class='headerlink' href='#tides'>¶</a><a class='hash-link' href='#t'>\u200b</a>",
        "<div role='navigation'>Previous</div><select><option>v1</option></select>",
    ],
)
def test_clutter_goes(page, clutter):
    assert content_of(page(BODY + clutter)) == TEXT


@EVERY_WAY
def test_a_permalink_that_is_a_target_keeps_its_id(page):
    root = root_of(page(BODY.replace("</h1>", "<a id='top' href='#top'>#</a></h1>")))
    assert text_of(root) == TEXT
    assert root.css_first("h1 > a#top")


@EVERY_WAY
def test_code_is_never_pruned(page):
    code = (
        "<pre><code><span class='nav'>a</span><span> </span><a href='#x'>#</a>\n"
        "<span hidden>b</span><div class='comments'># c</div><div>d</div></code></pre>"
    )
    expected = LexborHTMLParser(code).css_first("pre").html
    assert root_of(page(BODY + code)).css_first("pre").html == expected


@pytest.mark.parametrize("page", [sphinx, in_main])
def test_what_a_click_reveals_is_kept_and_no_longer_hidden(page):
    root = root_of(
        page(
            f"{BODY}<div role='tabpanel' hidden>Tab</div><details><summary>More</summary>Detail"
            "</details><h2><button>Question</button></h2><div hidden='until-found'>Answer</div>"
        )
    )
    assert text_of(root) == f"{TEXT} Tab More Detail Question Answer"
    assert not root.css("[hidden]")


@pytest.mark.parametrize(
    "html",
    [
        "Tides",
        "<nav>Tides</nav>",
        "<footer>Tides</footer>",
        "<div hidden>Tides</div>",
        "<body><noscript>Tides</noscript>",
        "<button>Tides</button>",
        sphinx("").replace(NAV, "Tides"),
        "<div class='menu'>" * 9 + "<a href='/'>Tides</a>",
    ],
)
def test_a_page_with_text_never_gives_nothing(html):
    assert content_of(html) == "Tides"


@pytest.mark.parametrize("html", ["", "<frameset></frameset>", "<div class='a'></div>" * 20])
def test_a_page_without_text(html):
    assert content_of(html) == ""


def test_random_markup_keeps_some_text_and_invents_none():
    tags = "div p nav main a li ul table td h1 pre span button figure footer header aside noscript"
    attributes = ["", "", " class=a", " class=menu", " hidden", " href=#x", " id=b", " role=main"]
    chance = random.Random(1)
    for _ in range(300):
        parts = ["<body>"]
        for number in range(chance.randrange(1, 80)):
            tag = chance.choice(tags.split())
            opening = f"<{tag}{chance.choice(attributes)}>"
            parts.append(chance.choice([opening, opening, f"</{tag}>", f" w{number} ", " \0¶ "]))
        html = "".join(parts) + " end"
        kept = content_of(html).split()
        whole = iter(text_of(LexborHTMLParser(html).body).split())
        assert kept, html
        assert all(word in whole for word in kept), html


@pytest.mark.parametrize("opening", ["<div>", "<div class='a'>", "<div hidden>", "<nav>", "<b>"])
def test_deep_nesting(opening):
    assert content_of(opening * 5000 + BODY) == TEXT


@EVERY_WAY
def test_a_long_page_is_kept_to_its_end(page):
    lines = [f"On day {n} the tide came in, stood for a while, and went out." for n in range(3000)]
    html = "<h1>Log</h1>" + "".join(f"<p>{line}</p>" for line in lines)
    assert content_of(page(html)) == " ".join(["Log", *lines])


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"selector": ".note"}, "One Two Three"),
        ({"selector": "nav"}, "Home About"),
        ({"selector": "#missing"}, TEXT),
        ({"selector": "hr"}, TEXT),
        ({"selector": ".note", "exclude_selectors": ["b"]}, "One Three"),
        ({"exclude_selectors": ["main > p", "body"]}, "Tides"),
        ({"only_main_content": False}, f"Home About {TEXT} One Two Three"),
        ({"only_main_content": False, "exclude_selectors": ["nav", ".note"]}, TEXT),
    ],
)
def test_options(options, text):
    notes = "<div class='note'>One <b class='note'>Two</b></div><i class='note'>Three</i>"
    assert content_of(f"{in_main(BODY)}<hr>{notes}<script>x</script>", **options) == text


STORY = "".join(f"<p>{sentences(n)}</p>" for n in range(5))


@pytest.mark.parametrize("page", [in_main, styled])
@pytest.mark.parametrize(
    "aside",
    [
        "<p><strong>Read also:</strong> <a href='/x'>The ferry that never sailed</a></p>",
        "<div><h3>Lesen Sie auch</h3><ul><li><a href='/x'>Die Fähre</a></li></ul></div>",
        "<h4>À lire aussi</h4> <p><a href='/x'>Le ferry ne part pas</a></p>",
        f"<details><summary>12 comments</summary><p>My ferry. {sentences(9)}</p></details>",
        f"<details><summary>Kommentare (3)</summary><p>My ferry. {sentences(9)}</p></details>",
    ],
)
def test_teasers_and_folded_comments_go(page, aside):
    assert content_of(page(BODY + STORY + aside + STORY)) == content_of(page(BODY + STORY * 2))


@pytest.mark.parametrize(
    "kept",
    [
        "<p>See also: <a href='/x'>Spring tides</a></p>",
        "<details><summary>Comments</summary><p>A line that starts with a hash.</p></details>",
        "<div id='menu'><p>We serve fish soup on Fridays, and crab when there is any.</p></div>",
    ],
)
def test_what_only_looks_like_an_aside_stays(kept):
    assert content_of(in_main(BODY + kept)) == text_of(LexborHTMLParser(BODY + kept).body)


@pytest.mark.parametrize("name", ["kommentare", "commentaires", "reacties"])
def test_class_names_count_in_other_languages(name):
    def score(name):
        html = NEWS.replace('class="comment', 'class="x').replace('id="comments"', f'id="{name}"')
        return outline_of(html, "", Content()).scores.sum()

    assert score(name) < score("wide")


def test_every_card_is_kept():
    cards = "".join(
        f"<div class='card'><h3>Boat {n}</h3><p>{sentences(n, 1)}</p><p>From £{n} a day</p></div>"
        for n in range(60)
    )
    assert text_of(LexborHTMLParser(cards).body) in content_of(styled(f"<h1>Boats</h1>{cards}"))


def test_a_very_long_list_of_options_is_kept():
    options = "".join(
        f"<dt class='k'>tide.option{n}</dt><dd><p>{sentences(n, 1 + n % 3)}</p>"
        f"{'<div class=p><p>It is off by default.</p></div>' * (n % 2)}</dd>"
        for n in range(1500)
    )
    html = f"{BODY}{STORY}<div class='list'><dl>{options}</dl></div>"
    assert content_of(styled(html)) == text_of(LexborHTMLParser(html).body)


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (
            "<body class='manpage'><div id='header'><h1>tide(1)</h1><h2>NAME</h2><p>tide - Rise</p>"
            "</div><div id='content'>Twice.</div><div id='footer'>Last updated</div>",
            "tide(1) NAME tide - Rise Twice.",
        ),
        (
            "<div id='top'>Project</div><div class='header'><div class='summary'>Types</div>Tide"
            "</div><div class='contents'><a href='tide.html#a'>rise</a></div>"
            "<address class='footer'>Generated</address>",
            "Tide rise",
        ),
    ],
)
def test_asciidoc_and_doxygen_keep_their_headers(html, text):
    assert content_of(html) == text
