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
