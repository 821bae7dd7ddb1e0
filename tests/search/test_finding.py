"""What a reader's query finds, from HTML to the reply, on both indexes, split or whole."""

import uuid
from contextlib import closing

import pytest

import scrapix_scrapy
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.content.page import read_page
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.search import run
from scrapix_scrapy.search.hits import SearchRequest
from scrapix_scrapy.stores.index import open_index
from scrapix_scrapy.stores.index.vectors import with_vector
from tests.support.running import ask, save

SITE = "https://example.com/"
DIGEST = "9f86d081" * 8


def entry(name, text):
    return f'<dl><dt id="{name}">def {name.partition(".")[2]}(value)</dt><dd>{text}</dd></dl>'


PAGES = {
    "email": '<h1>Sending email</h1><p>Mail goes out through a server.</p><h2 id="files">'
    "Attachments</h2><p>Add a spreadsheet, as in <code>&lt;img onerror=x&gt;</code>.</p>",
    "faq": "<h1>Questions</h1><p>How do I start? How do I stop? How do I get an email address?</p>",
    "middleware": "<h1>Middleware</h1><p>Hooks around each request.</p>",
    "api": '<h1>Reference</h1><h2 id="rows">Rows</h2>'
    + entry("db.Query.select_related", "Follows keys.")
    + entry("db.Query.close", "Ends it, unlike select_related.")
    + entry("db.Cursor.close", "Ends it.")
    + "<p>All of these are lazy.</p>",
    "v3": "<h1>Version 3.2</h1><p>Tuning is faster, and so is select_related. Tuning, tuning.</p>",
    "speed": "<h1>Speed</h1><p>On tuning a site, and tuning its database.</p>",
    "toc": "<h1>Contents</h1><p>" + '<a href="/speed">Tuning a site for speed</a> ' * 40 + "</p>",
    "de": '<html lang="de"><h1>Häuser</h1><p>Die Straße der Bücher.</p>',
    "fr": '<html lang="fr"><h1>Sécurité</h1><p>Les chevaux installés.</p>',
    "ru": '<html lang="ru"><h1>Ёлки</h1><p>Красные машины.</p>',
    "el": '<html lang="el"><h1>Οδός</h1><p>Καλημέρα.</p>',
    "ar": '<html lang="ar"><h1>مَدْرَسَة</h1><p>كِتَاب</p>',
    "zh": '<html lang="zh"><h1>防火墙</h1><p>本文介绍配置方法。</p>',
    "tr": '<html lang="tr"><h1>İstanbul</h1><p>Güzel çiçekler.</p>',
    "he": '<html lang="he"><h1>שָׁלוֹם</h1><p>סֵפֶר</p>',
    "vi": '<html lang="vi"><h1>Tiếng Việt</h1><p>Đường phố.</p>',
    "hi": '<html lang="hi"><h1>हिन्दी</h1><p>किताबें</p>',
    "ja": '<html lang="ja"><h1>データベース</h1><p>ファイルを削除する。</p>',
    "pool": "<h1>Pool connection</h1><p>The pool has a connection to the sea.</p>",
    "sockets": '<h1>Sockets</h1><h2 id="a">Connection or pool</h2><p>A pool, a connection.</p>'
    '<h2 id="b">Reuse</h2><p>They wait in the Connection-Pool until they are needed.</p>',
    "c": "<h1>Using C</h1><p>The C compiler builds C.</p>",
    "cpp": "<h1>Using C++</h1><p>The compiler builds templates and more.</p>",
    "cs": "<h1>Using C#</h1><p>The compiler builds generics and more.</p>",
    "cli": f"<h1>Options</h1><p>A dry run prints UTF-8. Its digest is {DIGEST}.</p>",
}


def config_of(request, backend, **features):
    keys = {"index_uid": uuid.uuid4().hex, "features": {"markdown": {}, **features}}
    if backend == "meilisearch":
        server = request.getfixturevalue("meilisearch_server")
        keys["meilisearch"] = {"url": server.url, "api_key": server.key}
    return CrawlConfig(start_urls=[SITE], content={"only_main_content": False}, **keys)


@pytest.fixture(scope="module", params=["sqlite", "meilisearch"])
def backend(request):
    return request.param


@pytest.fixture(scope="module", params=["whole", "block_split", "docsearch"])
def manual(request, backend, tmp_path_factory):
    config = config_of(
        request, backend, **({} if request.param == "whole" else {request.param: {}})
    )
    with closing(open_index(config, tmp_path_factory.mktemp("state"))) as index:
        pages = [read_page(html, SITE + name, config) for name, html in PAGES.items()]
        assert index.write([each for page in pages for each in page.documents]) == {}
        yield index


@pytest.fixture
def empty(request, backend, state_dir):
    with closing(open_index(config_of(request, backend), state_dir)) as index:
        yield index


def reply(index, query, **options):
    return run.search(index, SearchRequest(query, **options))


def places(index, query, **options):
    hits = reply(index, query, **options)["hits"]
    return [hit["_section"]["url"].removeprefix(SITE) for hit in hits]


def page(name, content, **fields):
    return {"uid": name, "url": SITE + name, "content": content, **fields}


def test_the_right_place_is_first(manual):
    wanted = {
        "How do I send an email?": "email",
        "attaching spreadsheets": "email#files",
        "midleware": "middleware",
        "middlewrae": "middleware",
        "middl": "middleware",
        "select_related()": "api#db.Query.select_related",
        "select related": "api#db.Query.select_related",
        "Cursor.close": "api#db.Cursor.close",
        "lazy": "api#rows",
        "tuning 3.2": "v3",
        "Haus": "de",
        "STRASSE buch": "de",
        "securite": "fr",
        "cheval installer": "fr",
        "красная машина": "ru",
        "елки": "ru",
        "ΟΔΟΣ": "el",
        "مدرسة": "ar",
        "如何配置防火墙": "zh",
        "ISTANBUL": "tr",
        "cicek": "tr",
        "שלום": "he",
        "duong pho": "vi",
        "किताब": "hi",
        "ﾃﾞｰﾀﾍﾞｰｽ": "ja",
        "dryrun": "cli",
        "C++": "cpp",
        "c# compiler": "cs",
        "C compiler": "c",
        'no attachments in "mine"': "email#files",
        DIGEST: "cli",
    }
    assert {query: places(manual, query)[:1] for query in wanted} == {
        query: [place] for query, place in wanted.items()
    }


def test_each_page_is_one_hit_and_notes_and_contents_come_after_the_guide(manual):
    assert places(manual, "ends") in (["api#db.Query.close"], ["api#db.Cursor.close"])
    assert places(manual, "tuning")[0] == "speed"


def test_a_phrase_in_quotes_must_be_there_and_gives_the_section(manual):
    for query in ('"connection pool"', "“Connection pool”"):
        assert places(manual, query) == ["sockets#b"]
    assert places(manual, '"sea pool"') == []
    assert places(manual, '"介绍配置"') == ["zh"]


def test_a_star_or_a_dotted_name_selects_fields_and_a_misspelt_one_is_refused(empty):
    empty.write([page("a", "walrus", source="x", custom={"price": 1, "size": 2})])

    def shown(*fields):
        return run.search(empty, SearchRequest("walrus"), fields=fields)["hits"][0]

    assert shown("*") == reply(empty, "walrus")["hits"][0]
    assert shown("custom.price")["custom"] == {"price": 1}
    counted = reply(empty, "walrus", facets=["*"])["facetDistribution"]
    assert (counted["source"], "*" in counted) == ({"x": 1}, False)
    assert places(empty, "walrus", filter="language = de") == []
    for options in ({"filter": "sorce != x"}, {"facets": ["sorce"]}):
        with pytest.raises(ScrapixError, match="`sorce`") as refusal:
            reply(empty, "walrus", **options)
        assert "queries" not in str(refusal.value)


def test_a_hit_has_its_section_and_a_snippet_of_plain_text(manual):
    (hit,) = reply(manual, "spreadsheets")["hits"]
    assert hit["_section"] == {
        "title": "Sending email",
        "heading": "Attachments",
        "anchor": "files",
        "url": f"{SITE}email#files",
    }
    assert [tuple(piece.values()) for piece in hit["_snippet"]] == [
        ("Add a ", False),
        ("spreadsheet", True),
        (", as in <img onerror=x>.", False),
    ]
    assert not hit.keys() & {"_outline", "_search", "_escaped"}


def test_pages_of_hits_join_up_and_filters_and_facets_see_them_all(empty):
    empty.write(
        [page(f"p{n}", "walrus " + "word " * n, source="ab"[n % 10 == 9]) for n in range(130)]
    )
    seen = [it for at in range(0, 140, 20) for it in places(empty, "walrus", offset=at)]
    assert sorted(seen) == sorted(f"p{n}" for n in range(130))
    assert reply(empty, "walrus")["estimatedTotalHits"] == 130
    counted = reply(empty, "walrus", facets=["source"], limit=0)
    assert counted["facetDistribution"] == {"source": {"a": 117, "b": 13}}
    only = reply(empty, "walrus", filter="source = B", facets=["source"])
    assert {hit["source"] for hit in only["hits"]} == {"b"}
    assert (only["estimatedTotalHits"], only["facetDistribution"]) == (13, {"source": {"b": 13}})
    for wrong in ("source = ", "content = walrus"):
        with pytest.raises(ScrapixError, match="filter"):
            reply(empty, "walrus", filter=wrong)


def test_a_filter_finds_what_an_index_of_only_those_pages_would(empty):
    others = [page(f"p{n}", "A walrus has tusks and whiskers.", source="a") for n in range(80)]
    kept = [
        page("both", "A walrus has tusks, like word " * 9, source="b"),
        page("one", "A walrus sleeps.", source="b"),
    ]
    empty.write(others + kept)
    assert places(empty, "walrus tusks", filter="source = b") == ["both", "one"]


def test_a_front_end_that_asks_meilisearch_a_question_finds_the_page(
    request, meilisearch_server, state_dir
):
    with closing(open_index(config_of(request, "meilisearch"), state_dir)) as index:
        titles = {"email": "Sending email", "faq": "How do I start?", "sql": "DO"}
        index.write(
            [page(name, f"{text} Some words.", title=text) for name, text in titles.items()]
        )
        for query, uid in {"How do I send an email?": "email", "DO": "sql"}.items():
            assert index.native_search({"q": query})["hits"][0]["uid"] == uid
            assert places(index, query)[0] == uid


def test_any_query_is_answered(manual):
    odd = ["x" * 61, "ß" * 59, "字" * 2000, "a_b " * 2000, "\0", "*", '"', "🙂", "a\ud800b", "-"]
    for query in odd:
        assert reply(manual, query)["query"] == query


def test_a_boost_lifts_or_lowers_a_page_among_many(empty):
    others = [page(f"p{n}", "A walrus sleeps.") for n in range(120)]
    boosted = [
        page("up", "A walrus sleeps.", _boost=3),
        page("down", "A walrus sleeps.", _boost=0.2),
    ]
    empty.write([boosted[1], *others, boosted[0]])
    found = places(empty, "walrus", limit=200)
    assert (found[0], found[-1]) == ("up", "down")


def test_link_text_tells_like_pages_apart(empty):
    def linking(name):
        return page(name, f"See the walrus. {name * 99}", markdown=f"[walrus]({SITE}b) {name * 99}")

    empty.write([page(name, "The walrus.") for name in "abc"] + list(map(linking, "xy")))
    assert places(empty, "walrus")[0] == "b"


def test_a_text_that_a_pipeline_has_changed_keeps_its_sections(empty):
    (document,) = read_page(
        PAGES["email"], SITE + "email", CrawlConfig(start_urls=[SITE])
    ).documents
    odd = page("odd", {"a": ["penguin"]}, _outline=[{"start": "x"}], language=7, _boost="high")
    empty.write([document | {"content": "Preface. " * 9 + document["content"]}, odd])
    assert places(empty, "spreadsheet") == ["email#files"]
    assert places(empty, "penguin") == ["odd"]


def test_hybrid_keeps_identifiers_and_takes_the_filter(request, backend, state_dir, monkeypatch):
    config = config_of(request, backend, embeddings={})
    monkeypatch.setattr(run, "_embedded", lambda *_: [1.0, 0.0])
    pages = [page(f"p{n}", "Shared buffers, and more.", source="a") for n in range(5)]
    near = [with_vector(each, [1.0, n / 10]) for n, each in enumerate(pages)]
    far = with_vector(page("far", "Set shared_buffers. " + "word " * 99, source="b"), [0.0, 1.0])
    with closing(open_index(config, state_dir)) as index:
        index.write([*near, far])

        def first(query, **options):
            found = run.search(index, SearchRequest(query, **options), hybrid=config)
            return found["hits"][0]["uid"]

        assert first("shared_buffers") == first("what does shared_buffers do") == "far"
        assert (first("memory"), first("memory", filter="source = b")) == ("p0", "far")


def test_python_and_the_command_give_the_same_reply(state_dir, tmp_path):
    config = {"start_urls": [SITE]}
    with pytest.raises(ScrapixError, match="crawl first"):
        scrapix_scrapy.search_index(config, "walrus")
    with closing(open_index(CrawlConfig(**config), state_dir)) as index:
        index.write([page("a", "walrus", kind="x"), page("b", "walruses", kind="y")])
    found = scrapix_scrapy.search_index(config, "walrus", filter="kind = y", facets=["kind"])
    options = "--filter", "kind = y", "--facet", "kind", "--limit", 20
    printed = ask("search", "walrus", "-f", save(tmp_path, config), *options)
    assert found | {"processingTimeMs": 0} == printed | {"processingTimeMs": 0}
    assert ([hit["uid"] for hit in found["hits"]], found["facetDistribution"]) == (
        ["b"],
        {"kind": {"y": 1}},
    )
