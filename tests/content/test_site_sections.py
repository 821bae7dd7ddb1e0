"""The config's `sections`, and the top level of DocSearch records."""

import json

import pytest

from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.config.views import extraction_hash
from scrapix_scrapy.content.page import read_page
from scrapix_scrapy.errors import ConfigError

SITE = "https://example.com"
PAGE = """<meta name=author content=Ada><main><h1>Tea</h1><p>Hi<p class=old>Old
    <h2 id=brew>Brew</h2><p>Boil.<p class=beta>Beta</main><div id=api><p>Reference"""
SPLITS = [{}, {"block_split": {}}, {"docsearch": {}}, {"chunks": {}}]


def config(**keys):
    return load_config({"start_urls": [f"{SITE}/docs/"], **keys}).config


def documents(path, html=PAGE, **keys):
    return read_page(html, SITE + path, config(**keys)).documents


@pytest.mark.parametrize("split", SPLITS)
def test_fields_boost_and_custom_values_are_on_every_document(split):
    keys = {
        "sections": [{"match": "/docs/v2/**", "boost": 2, "fields": {"version": 2, "os": ["a"]}}],
        "features": split | {"custom_selectors": {"selectors": {"author": "meta"}}},
    }
    for each in documents("/docs/v2/tea", **keys):
        assert (each["version"], each["os"], each["_boost"]) == (2, ["a"], 2)
        assert each["custom"] == {"author": "Ada"}
    assert not {"version", "_boost", "_fields"} & documents("/docs/tea", **keys)[0].keys()


@pytest.mark.parametrize("split", SPLITS)
def test_no_field_may_have_the_name_of_one_of_ours(split):
    for name in {name for each in documents("/docs/tea", features=split) for name in each}:
        with pytest.raises(ConfigError, match=r"sections\[0\]\.fields"):
            config(sections=[{"match": "/**", "fields": {name: "x"}}])


@pytest.mark.parametrize(
    "section",
    [{"match": []}, {"boost": 0}, {"fields": {"a.b": 1}}, {"fields": {"a": {"b": 1}}}],
)
def test_wrong_sections_are_refused(section):
    with pytest.raises(ConfigError, match=r"sections\[0\]"):
        config(sections=[{"match": "/**"} | section])


@pytest.mark.parametrize("order", [1, -1])
def test_the_more_specific_section_wins_each_key(order):
    sections = [
        {"match": f"{SITE}/**", "boost": 3, "fields": {"version": "current", "product": "tea"}},
        {"match": ["/blog/**", "/v1/**"], "boost": 1, "fields": {"version": "1"}},
    ]
    [page] = documents("/v1/tea", sections=sections[::order])
    assert (page["version"], page["product"], page.get("_boost")) == ("1", "tea", None)


def test_a_section_has_its_own_selectors():
    keys = {
        "content": {"selector": "main", "exclude_selectors": [".old"]},
        "sections": [
            {"match": "/api/**", "content": {"selector": "#api"}},
            {"match": "/stable/**", "content": {"exclude_selectors": [".beta"]}},
        ],
    }
    texts = [documents(path, **keys)[0]["content"] for path in ("/a", "/api/a", "/stable/a")]
    assert texts == ["Tea Hi Brew Boil. Beta", "Reference", "Tea Hi Brew Boil."]


def test_globs_may_name_either_address():
    rewrite = {"from": f"{SITE}/build", "to": "https://example.org/"}
    sections = [
        {"match": "/build/**", "fields": {"crawled": True}},
        {"match": "example.org/**", "fields": {"public": True}},
    ]
    [page] = documents("/build/tea", url_rewrite=rewrite, sections=sections)
    assert page["crawled"] and page["public"]


def test_pages_are_read_again_when_sections_change():
    options = [[], [{"match": "/**", "boost": 2}], [{"match": "/**", "fields": {"a": 1}}]]
    hashes = [extraction_hash(config(sections=each), "site") for each in options]
    assert len(set(hashes)) == 3 and hashes[0] == extraction_hash(config(), "site")


CRUMBS = [("Home", "/"), ("Docs", "/docs/"), ("Guides", "/docs/g/"), ("Tea", "/docs/g/tea")]
LISTED = "".join(f'<li><a href="{url}">{name}</a> <span>/</span>' for name, url in CRUMBS)
DECLARED = [
    {"position": number, "name": name, "item": SITE + url}
    for number, (name, url) in enumerate(CRUMBS, 8)
]


@pytest.mark.parametrize(
    ("markup", "top_level"),
    [
        (f"<nav aria-label=Breadcrumb><ol>{LISTED}</ol></nav>", "Guides"),
        (
            "<ul class=breadcrumbs><li><a href=/><svg/></a><li>Guides<li>Hot<li>Tea</ul>",
            "Guides > Hot",
        ),
        (
            "<div id=breadcrumbs><a href=/>Start</a> » <a href=.>Vec&lt;T></a> » Tea</div>",
            "Vec\u2039T\u203a",
        ),
        (
            "<ul class=wy-breadcrumbs><li><a href=.>Guides</a> »<li>Tea"
            "<li class=wy-breadcrumbs-aside><a href=/src>View source</a></ul>",
            "Guides",
        ),
        (
            "<script type=application/ld+json>"
            + json.dumps({"@type": "BreadcrumbList", "itemListElement": DECLARED[::-1]})
            + "</script>",
            "Guides",
        ),
        ("<link rel=up href=. title=Guides>", "Guides"),
        ("<div class=has-breadcrumbs><p><a href=/a/b>Elsewhere</a></p></div>", "Documentation"),
        ("", "Documentation"),
    ],
)
def test_the_top_level_comes_from_breadcrumbs(markup, top_level):
    found = documents("/docs/g/tea", markup + PAGE, features={"docsearch": {}})
    assert {each["hierarchy_lvl0"] for each in found} == {top_level}


def test_a_category_wins_over_breadcrumbs():
    sections = [{"match": "/docs/**", "fields": {"category": "Q&A"}}]
    html = f"<ol class=breadcrumb>{LISTED}</ol>{PAGE}"
    found = documents("/docs/g/tea", html, features={"docsearch": {}}, sections=sections)
    assert {each["hierarchy_lvl0"] for each in found} == {"Q&A"}
