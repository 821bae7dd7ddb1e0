"""The ways, other than `a[href]`, in which a site names its pages."""

import pytest

from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.content.page import read_page
from scrapix_scrapy.content.sitemaps import read_sitemap
from scrapix_scrapy.content.source import decode
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.urls.agents import product_token
from tests.support.running import config_for, crawl
from tests.support.site import Reply, html, prose

URL = "http://h/"


def links(page, media_type="text/html"):
    found = read_page(page, URL, CrawlConfig(start_urls=[URL]), media_type).links
    return [link.removeprefix(URL) for link in found]


@pytest.mark.parametrize(
    "page",
    [
        "<map><area href=x></map>",
        "<svg><a xlink:href=x></a></svg>",
        "<frameset><frame src=x></frameset>",
        "<frameset><noframes><a href=x>x</a></noframes></frameset>",
        "<iframe src=x></iframe>",
        "<iframe src=unused srcdoc='<a href=x>x</a>'></iframe>",
        "<object type=text/html data=x></object>",
        "<embed type=text/html src=x>",
        "<blockquote cite=x>Said</blockquote>",
        "<link rel=alternate hreflang=de href=x>",
        "<link rel=NEXT href=x>",
        "<link rel='privacy-policy help' href=x>",
        "<meta http-equiv=refresh content='5; url=x'>",
    ],
)
def test_what_names_a_page(page):
    assert links(page) == ["x"]


@pytest.mark.parametrize(
    "page",
    [
        "<link rel='alternate stylesheet' href=x><link rel=preload href=x><link rel=icon href=x>",
        "<link rel=alternate type=text/markdown href=x><link rel=alternate media=print href=x>",
        "<link rel='next nofollow' href=x><map><area rel=nofollow href=x></map>",
        "<object type=video/mp4 data=x></object><form action=x></form><iframe src=''></iframe>",
        "<meta http-equiv=refresh content='1800; url=logout'>",
        "<noscript><meta http-equiv=refresh content='0; url=x'></noscript>",
    ],
)
def test_what_names_no_page(page):
    assert links(page) == []


def test_the_links_of_a_markdown_page():
    page = (
        "[a](a 'Title') ![b](b.png) `[c](c)` [d](<d e>) [f](f_(g)) <http://h/h>\n"
        "```\n[i](i)\n```\n[j]: j?x=1&amp;copy=2\n[^1]: A note\n"
    )
    assert links(page, "text/markdown") == ["a", "d%20e", "f_(g)", "h", "j?x=1&copy=2"]


@pytest.mark.parametrize(
    ("encoding", "word", "sent"),
    [
        ("gbk", "中文", "%D6%D0%CE%C4"),
        ("windows-1251", "да", "%E4%E0"),
        ("windows-1251", "&#20013;", "%26%2320013%3B"),
        ("utf-16", "да", "%D0%B4%D0%B0"),
    ],
)
def test_a_query_is_in_the_pages_encoding_and_a_path_in_utf_8(encoding, word, sent):
    body = f"<a href='я?q={word}'>x</a>".encode(encoding)
    assert links(decode(body, f"text/html; charset={encoding}")) == [f"%D1%8F?q={sent}"]


def test_frames_headers_and_feeds_are_followed_on_every_crawl(site):
    header = (
        '</de>; title="a, <b>"; rel=alternate; hreflang=de, </style>; rel=preload, '
        '</other>; rel=next; anchor="/de"'
    )
    query = "<meta charset=gbk><p>中文<a href='/s?q=中文'>x</a>"
    site.pages = {
        "/": "<link rel=alternate type=application/rss+xml href=/feed>"
        "<link rel=alternate type=application/atom+xml href=/stale><frameset><frame src=/menu>",
        "/menu": Reply(html("Menu"), headers={"Link": header, "Refresh": "3; url=/later"}),
        "/de": Reply(query.encode("gbk"), content_type="text/html"),
        "/s?q=%D6%D0%CE%C4": html("Found"),
        "/later": html("Later", "/copy"),
        "/copy": Reply(html("Later"), headers={"Link": "</later>; rel=canonical"}),
        "/feed": f"<rss><channel><item><link>{site / 'post'}</link></item></channel></rss>",
        "/post": html("Post"),
    }
    config = config_for(site, index_strategy="replace")
    for crawled in (crawl(config), crawl(config)):
        assert crawled.paths == {"/menu", "/de", "/s?q=%D6%D0%CE%C4", "/later", "/post"}
        assert "canonical" in crawled.report["/copy"]["reason"]
        assert "failed" not in crawled.counts
    assert not {"/style", "/other"} & set(site.asked)


@pytest.mark.parametrize(
    "body",
    [
        "<rss xmlns:a='y'><channel><link>http://h/</link><image><url>http://h/i</url></image>"
        "<item><a:link href='x'/><link> http://h/a </link><title>&nbsp;</title></item>"
        "</channel></rss>",
        "<rss><channel><item><guid>http://h/a</guid></item></channel></rss>",
        "<r:RDF xmlns:r='x' xmlns='y'><item><link>http://h/a</link></item></r:RDF>",
        "<feed xmlns='x' xml:base='http://h/'><link href='self'/><entry>"
        "<link rel='edit' href='e'/><link href='a'/></entry></feed>",
        "# Site\n\n> About it\n\n## Docs\n\n- [A](http://h/a): Notes\n- [All](/llms-full.txt)",
    ],
)
def test_feeds_and_llms_txt_are_lists_of_pages(body):
    assert [each.text for each in read_sitemap(body.encode())] == ["http://h/a"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_bare_ampersand_changes_no_address(encoding):
    written = ["/?a&copy=1", "/?a&amp;b", "<![CDATA[/?c&d]]>", "/?e&#38;f"]
    body = "".join(f"<url><loc>{each}</loc></url>" for each in written)
    found = [each.text for each in read_sitemap(f"<urlset>{body}</urlset>".encode(encoding))]
    assert found == ["/?a&copy=1", "/?a&b", "/?c&d", "/?e&f"]


@pytest.mark.parametrize("how", ["no sitemap", "named", "start URL", "linked"])
def test_when_llms_txt_is_read(site, how):
    site.pages = {
        "/": html("Home", *["/llms.txt"] * (how == "linked")),
        "/llms.txt": Reply("# Site\n\n- [A](a.md): Notes", content_type="text/plain"),
        "/a.md": Reply("# A\n\nText", content_type="text/plain"),
    }
    if how != "no sitemap":
        site.pages["/sitemap.xml"] = "<urlset></urlset>"
    keys = {
        "named": {"sitemap": {"urls": [site / "llms.txt"]}},
        "start URL": {"start_urls": [site / "llms.txt"]},
    }
    assert ("/a.md" in crawl(config_for(site) | keys.get(how, {})).paths) == (how != "linked")


@pytest.mark.parametrize(
    ("agent", "token"),
    [
        ("Scrapix/0.1 (search indexer)", "scrapix"),
        ("Mozilla/5.0 (compatible; My-Bot/2.1; +http://h/bot)", "my-bot"),
        ("Mozilla/5.0 (X11) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/1 MJ12bot/1", "mj12bot"),
        ("Mozilla/5.0 (X11) Gecko/20100101 Firefox/130.0", "mozilla"),
    ],
)
def test_the_product_token(agent, token):
    assert product_token(agent) == token


def test_rules_are_matched_on_the_product_token_alone(site):
    groups = {"indexer": "/a", "scrap": "/a", "Scrapix/1.2": "/b", "SCRAPIX": "/c", "*": "/"}
    site.pages = {
        "/robots.txt": "".join(f"User-agent: {n}\rDisallow: {p}\r" for n, p in groups.items()),
        "/": html("Home", "/a", "/b", "/c"),
        "/a": Reply(html("A"), headers={"X-Robots-Tag": "indexer: noindex"}),
    }
    assert crawl(config_for(site)).paths == {"/", "/a"}
    assert site.asked == ["/", "/a"]


def warnings_for(*globs):
    return load_config({"start_urls": [URL], "url_patterns": {"exclude": list(globs)}}).warnings


@pytest.mark.parametrize(
    ("pattern", "glob"),
    [
        ("^/blog/.*$", "/blog/**"),
        ("/blog/.*", "/blog/**"),
        (r"\.pdf$", "**.pdf"),
        (r"^https?://h/v\d+/", "https://h/v*/**"),
        ("/(blog|news)/.+", "/blog/**"),
        ("/{blog,news}/**", "/blog/**"),
        ("blog/**", "/blog/**"),
        ("about.html", "/about.html"),
        ("*.pdf", "**.pdf"),
        ("*print*", "**print**"),
        ("/faq#old", "/faq"),
    ],
)
def test_a_pattern_that_matches_nothing_gives_a_warning_with_the_glob_to_use(pattern, glob):
    [warning] = warnings_for(pattern)
    assert warning.startswith("url_patterns.exclude: ")
    assert f"use {glob!r}" in warning
    assert warnings_for(glob) == []


def test_good_globs_give_no_warning():
    globs = ["h/a/**", "example.com", "*/a/*", "**", "/a?b=*", "localhost:3000/**", "/wiki/A_(b)"]
    assert warnings_for(*globs) == []


def test_a_meilisearch_address_with_no_scheme_is_http():
    config = load_config({"start_urls": [URL], "meilisearch_url": "localhost:7700"}).config
    assert config.meilisearch.url == "http://localhost:7700/"
    with pytest.raises(ConfigError, match="http://"):
        load_config({"start_urls": [URL], "meilisearch_url": "ftp://localhost:7700"})


def test_a_download_is_titled_by_the_name_that_it_is_sent_under(site):
    names = {
        "/get?1": ('attachment; filename="Price list.csv"', "Price list.csv"),
        "/get?2": ("inline; filename=a.csv; filename*=UTF-8''%E4%BB%B7.csv", "价.csv"),
        "/get?3": ('attachment; filename="../notes.txt"', "notes.txt"),
    }
    site.pages = {"/": html("Home", *names)} | {
        path: Reply(
            f"a,b\n{path},2", headers={"Content-Disposition": value}, content_type="text/plain"
        )
        for path, (value, _) in names.items()
    }
    crawled = crawl(config_for(site, features={"documents": {}}))
    titles = {document["title"] for document in crawled.documents}
    assert titles == {"Home", *(name for _, name in names.values())}


def test_the_shortest_url_is_kept_whichever_comes_first(site, back_end):
    """The removal guard does not count what only moves to a shorter URL."""

    def under(prefix):
        return {f"{prefix}/p{n}": html(f"Page {n}", text=prose(n)) for n in range(12)}

    long, middle, short = under("/docs/next"), under("/docs/1.0"), under("/docs")
    site.pages = long | middle | short
    site.pages |= {"/": html("Home", *long, "/old"), "/old": html("Old", *middle)}
    config = config_for(site)
    first = crawl(config)
    assert (first.paths, first.counts) == ({"/", "/old", *middle}, {"new": 14, "duplicate": 12})
    site.pages["/old"] = html("Old", *middle, *short)
    assert crawl(config).paths == {"/", "/old", *short}
    crawled = crawl(config)
    assert crawled.paths == {"/", "/old", *short}
    assert crawled.counts == {"unchanged": 14, "duplicate": 24}
