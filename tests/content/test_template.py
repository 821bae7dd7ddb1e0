"""Learning a site's template from some of its pages, and reading others with it."""

import pytest

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.content.main_content.learning import learn
from scrapix_scrapy.content.main_content.outline import outline_of
from scrapix_scrapy.content.parse import read
from scrapix_scrapy.content.template import Template
from tests.support.themes import BANNER, WARNING, article, sentences, text, themed, title

URL = "https://example.com/"
CONFIG = CrawlConfig(start_urls=[URL])


def learnt(pages):
    return learn(outline_of(html, URL, CONFIG.content) for html in pages)


def read_with(template, html, url=URL):
    return read(html, url, CONFIG, "text/html", set(), template=template)


@pytest.fixture(scope="module")
def template():
    return learnt(map(themed, range(8)))


def test_what_surrounds_the_content_goes(template):
    assert BANNER in read_with(None, themed(99)).content
    assert read_with(template, themed(99)).content == text(99)


def test_the_order_of_the_sample_does_not_matter_nor_does_storing_it(template):
    assert learnt(map(themed, reversed(range(8)))) == template
    assert Template.from_json(template.to_json()) == template


def test_a_page_of_links_is_kept(template):
    links = "".join(f"<li><a href='/{n}'>{title(n)}</a></li>" for n in range(30))
    page = read_with(template, themed(99, f"<ul>{links}</ul>"))
    assert page.content == " ".join(map(title, (99, *range(30))))


@pytest.mark.parametrize("place", [0, 1, 3])
@pytest.mark.parametrize(
    "shared",
    [
        f"<p>{WARNING}</p>",
        f"<div class='box'><p>Warning</p><p>{WARNING}</p></div>",
        f"<div><h2>Options</h2><dl><dt>--alone</dt><dd>{WARNING}</dd></dl></div>",
    ],
)
def test_text_that_repeats_inside_the_content_stays(shared, place):
    def page(number):
        blocks = article(number).replace("</p>", "</p>\n").splitlines()
        return themed(number, "".join([*blocks[:place], shared, *blocks[place:]]))

    content = read_with(learnt(map(page, range(8))), page(99)).content
    assert WARNING in content and BANNER not in content


def test_a_price_is_not_repeated_text():
    def page(number):
        return themed(
            number, f"<div class='p'><p>£{number}.99</p></div><div>{article(number)}</div>"
        )

    assert "£99.99" in read_with(learnt(map(page, range(8))), page(99)).content


def test_comments_go():
    def page(number):
        replies = "".join(f"<li>{sentences(number * 9 + n, 2)}</li>" for n in range(number % 4))
        form = "<form><label>Your reply</label><textarea></textarea></form>"
        return themed(number, after=f"<div class='r'><ol>{replies}</ol>{form}</div>")

    assert read_with(learnt(map(page, range(8))), page(99)).content == text(99)


def test_a_forums_replies_stay():
    def page(number):
        replies = "".join(f"<li>{sentences(number * 9 + n, 8)}</li>" for n in range(4))
        return themed(number, after=f"<div class='r'><ol>{replies}</ol><textarea></textarea></div>")

    assert sentences(99 * 9, 8) in read_with(learnt(map(page, range(8))), page(99)).content


def test_a_footer_goes_although_some_pages_have_no_text_to_tell_it_from():
    def page(number):
        links = "".join(f"<li><a href='/{n}'>{title(number * 9 + n)}</a></li>" for n in range(2))
        content = f"<h1>{title(number)}</h1>{article(number)}" if number % 4 else links
        return (
            f"<div class='b' id='top'><a href='/'>Tides</a></div><div class='b'>{content}</div>"
            "<div class='b' id='end'><address>Proudly powered by <a href='/x'>Tides</a>, which "
            "takes great advantage of <a href='/y'>Python</a>.</address></div>"
        )

    assert read_with(learnt(map(page, range(16))), page(99)).content == text(99)


def test_a_region_that_holds_content_on_one_page_stays_there(template):
    long = sentences("sidebar", 20)
    assert long in read_with(template, themed(99).replace("<h3>Latest</h3>", long)).content


def test_a_site_may_have_two_templates():
    both = learnt(themed(number, theme="ab"[number % 2]) for number in range(12))
    assert [read_with(both, themed(99, theme=it)).content for it in "ab"] == [text(99)] * 2


def test_another_design_or_host_is_judged_alone(template):
    for page in (
        read_with(template, themed(9, theme="b")),
        read_with(template, themed(9), "https://b.test/"),
    ):
        assert not page.match.fits and text(9) in page.content


def test_too_few_pages_or_copies_of_one_give_no_rules():
    assert learnt(map(themed, range(4))) == Template()
    assert learnt(themed(1, f"<p>Request {n} was blocked</p>") for n in range(20)) == Template()


def test_a_trace_tells_whether_another_template_would_change_the_page(template):
    trace = read_with(template, themed(99)).match.trace
    assert learnt(map(themed, range(20, 30))).would_repeat(trace)
    assert not Template().would_repeat(trace)
    assert not template.would_repeat(read_with(Template(), themed(99)).match.trace)


@pytest.mark.parametrize("is_in_sample", [False, True])
def test_a_paragraph_that_one_page_adds_to_its_sidebar_stays(is_in_sample):
    note = sentences("note", 1)
    html = themed(99).replace("<h3>Latest</h3>", f"<h3>Latest</h3><p>{note}</p>")
    page = read_with(learnt([*map(themed, range(12)), *[html] * is_in_sample]), html)
    assert note in page.content and BANNER not in page.content


def test_a_sample_page_with_content_in_its_sidebar_does_not_raise_the_limit():
    html = themed(99).replace("<h3>Latest</h3>", long := sentences("sidebar", 20))
    assert long in read_with(learnt([*map(themed, range(12)), html]), html).content


@pytest.mark.parametrize(
    "column", ["<h2>Fast</h2> Boats leave hourly", f"<p>{WARNING}</p><a href='/'>Read on</a>"]
)
def test_the_column_of_a_menu_stays_where_it_holds_text(column):
    def page(number, left):
        return (
            f"<div class='row'><div class='third'>{left}</div><div class='rest'>"
            f"<h1>{title(number)}</h1>{article(number)}</div></div>"
        )

    menu = "".join(f"<a href='/{n}'>{title(n)}</a> " for n in range(20, 26))
    template = learnt(page(number, menu) for number in range(8))
    assert read_with(template, page(99, menu)).content == text(99)
    unusual = read_with(template, page(99, column))
    assert "Boats leave hourly" in unusual.content or WARNING in unusual.content
    assert unusual.match.is_unusual  # So it waits, in case the design is new.


def test_cards_go_after_an_article_and_stay_on_a_page_of_cards():
    def cards(numbers):
        each = "<div><a href='/{0}'><img src='/{0}.png'>{1}</a> By Ann</div>"
        inside = "".join(each.format(n, title(n)) for n in numbers)
        return f"<div class='related-cards'><h3>Read more</h3>{inside}</div>"

    def post(number):
        return themed(number, after=cards(range(200 + 3 * number, 203 + 3 * number)))

    template = learnt(map(post, range(8)))
    assert read_with(template, post(99)).content == text(99)
    listing = read_with(template, themed(99, "<p>All our posts.</p>", after=cards(range(50, 70))))
    assert all(title(n) in listing.content for n in range(50, 70))


@pytest.mark.parametrize("name", ["Comments", "Pagination", "Cookies", "Feedback"])
def test_a_section_whose_id_is_its_heading_stays(template, name):
    section = f"<div id='{name.lower()}'><h2>{name}</h2><p>{WARNING}</p></div>"
    assert WARNING in read_with(template, themed(99, article(99) + section)).content
    assert WARNING in read_with(None, f"<main>{article(99)}{section}</main>").content


def test_a_table_of_cookies_stays_and_readers_comments_go(template):
    table = "<table id='cookies'><tr><th>Name<th>Kept for<tr><td>sid<td>A week</table>"
    comments = f"<div id='comments'><h2>Comments</h2><p>{WARNING}</p><time>May</time></div>"
    page = read_with(template, themed(99, article(99) + table + comments))
    assert page.content == f"{text(99)} Name Kept for sid A week"
