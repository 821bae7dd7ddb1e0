"""What a reader sees or can reveal is content. Decoration is not."""

import pytest

from scrapix_scrapy import extract
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.content.language import language_of
from scrapix_scrapy.content.page import read_page

URL = "https://example.com/tides"
POST = (
    "The tide comes in twice a day, and each time it is about fifty minutes later than on the "
    "day before, because the moon has moved on."
)


def content(main, after=""):
    return extract(f"<body><main><h1>Tides</h1>{main}</main>{after}", URL).content


@pytest.mark.parametrize(
    "hiding", ["hidden", "style='display: none'", "style='visibility:hidden' aria-hidden=true"]
)
def test_a_panel_that_a_control_names_is_kept_under_its_label(hiding):
    html = f"<button aria-controls='x a'>Timing</button><div id=a {hiding}>Twice a day.</div>"
    assert content(html) == "Tides Timing Twice a day."
    assert content(html.replace("Timing", "Show more")) == "Tides Twice a day."


@pytest.mark.parametrize(
    "clutter",
    [
        "<button aria-controls=a>Go</button><div id=a hidden><a href=/x>Other pages</a></div>",
        "<button aria-controls=a aria-haspopup=true>Go</button><div id=a hidden>Sign in</div>",
        "<button aria-controls=a>Go</button><div id=a role=dialog hidden>Sign in</div>",
        "<p style='visibility: hidden'>Spacer</p>",
        "<svg><title>Wave icon</title><desc>Made with a drawing program</desc></svg>",
        f"<noscript>Please turn JavaScript on. {POST}</noscript>",
        "<template><p>For a script</p></template>",
    ],
)
def test_decoration_is_left_out(clutter):
    assert content(f"<p>{POST}</p>{clutter}") == f"Tides {POST}"


def test_text_that_fades_in_is_kept():
    assert content("<p style='opacity:0;visibility:hidden'>Soon</p>") == "Tides Soon"


def test_streamed_parts_take_the_place_of_their_fallbacks():
    main = '<!--$?--><template id="B:0"></template><p>Loading…</p><!--/$--><p>Last.</p>'
    late = (
        '<footer>Imprint</footer><div hidden id="S:0"><p>First.</p><template id="P:a"></template>'
        '</div><div hidden id="S:a"><p>Second.</p></div>'
    )
    assert content(main, late) == "Tides First. Second. Last."


def test_a_streamed_part_with_no_marker_goes_in_main():
    late = '<div hidden id="S:0"><p>First.</p><template id="B:0"></template></div>'
    assert content("", late) == "Tides First."


def test_a_shadow_root_is_shown_with_its_slots_filled_and_its_links_followed():
    html = (
        "<main><x-card><template shadowrootmode=open><h2><slot name=t>Untitled</slot></h2>"
        "<p><slot></slot> <slot name=none>By the sea.</slot></p><x-more>"
        "<template shadowrootmode=closed><a href=/more>More</a></template></x-more></template>"
        "Twice a day.<span slot=t>Timing</span></x-card></main>"
    )
    page = read_page(html, URL, CrawlConfig(start_urls=[URL]))
    assert page.content == "Timing Twice a day. By the sea. More"
    assert page.links == ["https://example.com/more"]


def test_a_post_in_noscript_is_kept_once():
    post = f"<noscript><p>{POST}</p></noscript>"
    assert content(f"<p>A note.</p>{post}") == f"Tides A note. {POST}"
    assert content("", post) == content(f"<p>{POST}</p>{post}") == f"Tides {POST}"


@pytest.mark.parametrize("hyphen", ["&shy;", "\xad", "&#173;", "&#xAD;"])
def test_a_soft_hyphen_does_not_split_a_word(hyphen):
    page = extract(f"<title>Regen{hyphen}fass</title><p>Regen{hyphen}wasser", URL)
    assert (page.title, page.content, page.markdown) == ("Regenfass", "Regenwasser", "Regenwasser")


def test_a_reading_does_not_split_a_word():
    page = extract(
        "<p><ruby>東<rp>(</rp><rt>とう</rt><rp>)</rp>京<rt>きょう</rt></ruby>タワー", URL
    )
    assert page.content == page.markdown == "東京タワー"


def test_a_page_with_no_title_or_h1_takes_what_it_calls_its_title():
    assert extract("<div class=title>Tides</div><h2>Timing</h2><p>Twice", URL).title == "Tides"
    assert extract("<h2>Timing</h2><div class=title>Note</div><p>Twice", URL).title == "Timing"


COMMAND = " sudo apt-get install --reinstall linux-image-amd64 "


@pytest.mark.parametrize(
    ("text", "language"),
    [
        (f"请运行{COMMAND}来安装这个软件包。" * 5, "zh"),
        (f"次のコマンド{COMMAND}を実行してください。" * 5, "ja"),
        (f"Чтобы установить этот пакет, выполните{COMMAND}" * 5, "ru"),
        (f"{POST} The Chinese word for it is 潮汐. " * 5, "en"),
    ],
    ids=["zh", "ja", "ru", "en"],
)
def test_commands_do_not_hide_the_language(text, language):
    assert language_of("", text) == language


@pytest.mark.parametrize("media_type", ["text/html", "text/plain"])
def test_the_configs_language_wins(media_type):
    config = CrawlConfig(start_urls=[URL], language="pt-BR")
    [document] = read_page(f"<html lang=en><p>{POST}", URL, config, media_type).documents
    assert document["language"] == "pt"
