"""Configs that were written for DocSearch's scraper or for docs-scraper."""

import itertools
import json
import re

import pytest

from scrapix_scrapy.cli import main
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.config.loading import load_config
from scrapix_scrapy.content.page import read_page
from scrapix_scrapy.errors import ConfigError
from scrapix_scrapy.urls.globs import matches_any
from tests.support.running import save

SITE = "https://example.com"
SELECTORS = {
    "lvl0": {"selector": ".menu .active", "global": True, "default_value": "Manual"},
    "lvl1": ".doc h1",
    "lvl2": ".doc h2",
    "text": ".doc p, .doc li",
}
PAGE = """<ul class=menu><li>Other<li class=active>Guides</ul><p>Banner</p>
    <div class=doc><h1>Tea</h1><div>Advert</div><h2 id=brew>Brew</h2><p>Boil.<p class=note>Aside
    <ul><li>Pour.</ul></div><div class=faq><h3 id=why>Why?</h3><div class=answer>Because.</div>"""


def load(**keys):
    given = {"index_uid": "docs", "start_urls": [f"{SITE}/docs/"], "selectors": SELECTORS} | keys
    return load_config(given, environment=Environment(meilisearch_url="http://localhost:7700/"))


def records(config, path, html=PAGE):
    return read_page(html, SITE + path, config).documents


def test_the_selectors_choose_what_is_indexed():
    loaded = load(selectors_exclude=[".note"], stop_urls=[], min_indexed_level=0)
    assert loaded.warnings == []
    assert (loaded.config.index, loaded.config.index_strategy) == ("docs", "replace")
    last = records(loaded.config, "/docs/tea")[-1]
    assert [last[f"hierarchy_lvl{level}"] for level in range(3)] == ["Guides", "Tea", "Brew"]
    assert (last["url"], last["content"]) == (f"{SITE}/docs/tea#brew", "Boil.\nPour.")
    assert not re.search("Banner|Advert|Aside|Because", str(records(loaded.config, "/docs/tea")))
    unmarked = records(loaded.config, "/docs/tea", PAGE.replace("active", "idle"))
    assert unmarked[0]["hierarchy_lvl0"] == "Manual"


def test_start_urls_become_the_scope_and_sections():
    versioned = {
        "url": SITE + "/(?P<language>.*?)/(?P<version>.*?)/",
        "variables": {"language": ["en"], "version": ["1.0", 2]},
        "tags": ["api"],
        "page_rank": 5,
    }
    faq = {"url": f"{SITE}/docs/faq", "selectors_key": "faq", "page_rank": -10}
    questions = {"lvl0": {"selector": "", "default_value": "FAQ"}, "lvl1": "h3", "text": ".answer"}
    loaded = load(
        start_urls=[f"{SITE}/docs/", versioned, faq],
        selectors={"default": SELECTORS, "faq": questions},
        scrape_start_urls=False,
    )
    config = loaded.config
    assert loaded.warnings == [
        "'language' is a field of Scrapix, so yours is named 'site_language'"
    ]
    paths = ["/docs/", "/en/1.0/", "/en/2/", "/docs/faq"]
    assert config.start_urls == config.url_patterns.index_exclude == [SITE + it for it in paths]
    assert config.url_patterns.include == [f"{SITE}{it}**" for it in paths]
    record = records(config, "/en/2/tea")[-1]
    assert (record["version"], record["site_language"], record["tags"]) == ("2", "en", ["api"])
    answer = records(config, "/docs/faq.html")[-1]
    assert (answer["hierarchy_lvl0"], answer["content"]) == ("FAQ", "Because.")
    assert record["page_rank"] > records(config, "/docs/a")[0]["page_rank"] > answer["page_rank"]


@pytest.mark.parametrize(
    "regex",
    [
        *(f"{SITE}/docs/old", r"^https?://example\.com/docs/v[1-2]/", "/tests$", r"index\.html$"),
        *(r"\?", "/(old|tests)/a", "old|v1", "/docs/.*/a$", "/docs/[^/]*/a$", r"/v\d/", "old/?$"),
    ],
)
def test_stop_urls_exclude_what_the_expression_finds(regex):
    loaded = load(stop_urls=[regex])
    names = ["old", "older", "tests", "v1", "v3", "a", "index.html", "a?b=1"]
    urls = [
        "/".join([SITE, "docs", *parts])
        for count in (1, 2, 3)
        for parts in itertools.product(names, repeat=count)
    ]
    excluded = {url for url in urls if matches_any(loaded.config.url_patterns.exclude, url)}
    found = {url for url in urls if re.search(regex, url)}
    # In a glob, `/**` and `/**/` may also stand for no directory at all.
    loosely = {url for url in urls if re.search(regex.replace("/.*/", "/"), url)}
    loosely |= {url for url in urls if re.search(regex, f"{url}/")}
    assert found and found <= excluded <= found | loosely
    assert loaded.warnings == []


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ({"stop_urls": ["/(?!v2)"]}, "cannot be written as a glob, so its pages are crawled"),
        ({"stop_urls": ["(a|b)" * 40]}, "cannot be written as a glob"),
        ({"stop_urls": ["/examples/.+"]}, "is read as '**/examples/**', which may match more"),
        ({"selectors": SELECTORS | {"lvl0": {"selector": "//b", "type": "xpath"}}}, "breadcrumbs"),
        ({"selectors": SELECTORS | {"text": "p:has-text(a)"}}, "found automatically"),
        ({"selectors": SELECTORS | {"lvl3": ".name"}}, "only headings start a record"),
        ({"selectors": SELECTORS | {"author": ".by"}}, "indexed as `custom.author`"),
        ({"selectors": SELECTORS | {"lvl2": {"selector": "h2", "strip_chars": "#"}}}, "lvl2.strip"),
        ({"selectors_exclude": ["//nav"]}, "'//nav' is not standard CSS"),
        ({"start_urls": [{"url": SITE, "rank": 1}]}, "start_urls[0].rank has no effect"),
        ({"min_indexed_level": 2}, "min_indexed_level has no effect"),
        ({"stop_content": ["Not found"]}, "stop_content has no effect"),
        ({"strict_redirect": False}, "strict_redirect has no effect"),
        ({"custom_settings": {"separatorsToIndex": "_"}}, "separatorsToIndex has no effect"),
        ({"custom_settings": {"attributesForFaceting": ["type"]}}, "'type' is not made filterable"),
        ({"made_up": 1}, "unknown key 'made_up'"),
    ],
)
def test_what_cannot_be_honoured_is_named(keys, warning):
    [given] = load(**keys).warnings
    assert warning in given


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"start_urls": [{"url": SITE + "/(?P<v>.*?)/", "variables": {"v": {"js": ""}}}]}, "list"),
        ({"start_urls": [{"url": SITE, "selectors_key": "api"}]}, "no set 'api'"),
        ({"start_urls": [{"url": SITE, "page_rank": "high"}]}, r"start_urls\[0\].page_rank"),
        ({"start_urls": [5]}, r"start_urls\[0\].url"),
        ({"stop_urls": [1]}, "stop_urls: must be a list of texts"),
        ({"selectors": SELECTORS | {"lvl1": ["h1"]}}, "selectors.lvl1: must be a selector"),
    ],
)
def test_what_cannot_be_read_is_refused(keys, message):
    with pytest.raises(ConfigError, match=message):
        load(**keys)


def test_an_attribute_to_filter_by_comes_from_its_meta_tag():
    loaded = load(custom_settings={"attributesForFaceting": ["language", "filterOnly(version)"]})
    assert loaded.warnings == ["version is read from its meta tag: filter by `custom.version`"]
    found = records(loaded.config, "/docs/tea", "<meta name=docsearch:version content=2.0>" + PAGE)
    assert [each["custom"] for each in found] == [{"version": "2.0"}] * len(found)
    assert not loaded.config.features.dedup.enabled


def test_the_other_keys_and_our_own_beside_them():
    config = load(
        js_render=True,
        js_wait=2,
        user_agent="Ours",
        sitemap_urls=[f"{SITE}/map.xml"],
        custom_settings={"stopWords": ["the"], "synonyms": [["js", "javascript"]]},
        stop_urls=["/old$"],
        url_patterns={"exclude": ["/new"]},
        index_strategy="update",
    ).config
    assert (config.crawler_type, config.browser.settle_ms) == ("browser", 2000)
    assert (config.user_agents, config.sitemap.urls) == (["Ours"], [f"{SITE}/map.xml"])
    assert config.meilisearch.settings.stop_words == ["the"]
    assert config.meilisearch.settings.synonyms == {"js": ["javascript"], "javascript": ["js"]}
    assert (config.url_patterns.exclude, config.index_strategy) == (["/new", "**/old"], "update")


def test_validate_prints_a_config_that_means_the_same(tmp_path, capsys):
    start = {"url": f"{SITE}/docs/", "tags": ["guide"], "page_rank": 1}
    given = {"index_name": "my.docs", "start_urls": [start], "selectors": SELECTORS}
    assert main(["validate", str(save(tmp_path, given))]) == 0

    printed, told = capsys.readouterr()
    assert "is a DocSearch config" in told and "MEILISEARCH_URL is not set" in told
    again = load_config(json.loads(printed))
    assert (again.config, again.warnings) == (load_config(given).config, [])
    assert again.config.index == "my-docs"
