import json

import pytest

from tests.support.running import path_of, scrapix
from tests.support.servers import free_port
from tests.support.site import Reply, html, redirect

PRODUCT = """<!doctype html><html lang="en"><title>Kettle</title>
<script type="application/ld+json">{"@type": "Product", "name": "Kettle"}</script>
<nav><a href="/shop">Shop</a></nav>
<main><h1>The <em>Steel</em> kettle</h1><p class="price">Now $1,299.50 only</p>
<p class="stock" data-n="3"> Yes </p><p class="tags">a, b, c</p><aside class="ad">Buy more</aside>
<ul><li><b>Red</b> <i>1</i></li><li><b>Blue</b> <i>2</i></li></ul>
<h2 id="care">Care</h2><p>Rinse it with cold water once a week, and never let it boil dry.</p>
</main>"""


@pytest.fixture
def product(site):
    site.pages["/k"] = PRODUCT
    return site / "/k"


def test_scrape_gives_the_default_formats(api, site, product):
    site.pages |= {"/old": redirect("/k"), "/robots.txt": "User-agent: *\nDisallow: /"}
    page = api.post("/scrape", {"url": site / "/old"})
    assert (page["success"], page["url"], page["status_code"]) == (True, product, 200)
    assert page["markdown"].startswith("# The *Steel* kettle")
    assert "Shop" not in page["content"]
    assert page["metadata"] == {
        "title": "Kettle",
        "description": None,
        "author": None,
        "keywords": [],
    }
    assert not {"html", "links", "extract"} & set(page)


def test_scrape_gives_the_formats_and_parts_asked_for(embedded, site, product):
    def scrape(**options):
        return embedded.post("/scrape", {"url": product, **options})

    page = scrape(formats=["rawhtml", "html", "schema", "blocks"], include_links=True)
    assert (page["raw_html"], page["links"]) == (PRODUCT, [site / "/shop"])
    assert "<h1>" in page["html"]
    assert page["schema"]["json_ld_count"] == 1
    assert page["blocks"][-1]["anchor"] == "care"
    assert "Shop" in scrape(only_main_content=False)["content"]
    assert scrape(include_selectors=[".tags", "ul"], exclude_selectors=["i"])["content"] == (
        "a, b, c Red Blue"
    )


@pytest.mark.parametrize(
    ("rule", "value"),
    [
        ({"selector": "h1"}, "The Steel kettle"),
        ({"selectors": [".none", "li b"], "mode": "first"}, "Red"),
        ({"selector": "h1", "mode": "html"}, "The <em>Steel</em> kettle"),
        ({"selector": "em", "mode": "outer_html"}, "<em>Steel</em>"),
        ({"selector": "li", "mode": "count"}, 2),
        ({"selector": "li b", "mode": "list", "transform": ["uppercase"]}, ["RED", "BLUE"]),
        (
            {"selector": "li b", "mode": "list", "transform": ["lowercase", {"join": "/"}]},
            "red/blue",
        ),
        ({"selector": "p", "mode": {"attribute": "data-n"}, "transform": ["parse_number"]}, 3),
        ({"selector": ".price", "transform": ["parse_number"]}, 1299.5),
        ({"selector": ".price", "transform": [{"regex": r"\$(\S+)"}]}, "1,299.50"),
        ({"selector": ".price", "transform": [{"regex": "€"}], "default": 0}, 0),
        ({"selector": ".stock", "mode": "html", "transform": ["trim", "parse_boolean"]}, True),
        ({"selector": ".stock", "mode": "html", "transform": ["normalize_whitespace"]}, "Yes"),
        ({"selector": ".tags", "transform": [{"split": ","}]}, ["a", "b", "c"]),
        ({"selector": "h1", "mode": "html", "transform": ["strip_tags", {"truncate": 5}]}, "The S"),
        ({"selector": "em", "transform": [{"replace": {"from": "ee", "to": "oo"}}]}, "Stool"),
        ({"selector": ".none", "default": "n/a"}, "n/a"),
        (
            {"selector": "li", "mode": "list_of_objects", "fields": {"colour": {"selector": "b"}}},
            [{"colour": "Red"}, {"colour": "Blue"}],
        ),
    ],
)
def test_extract_rules(embedded, product, rule, value):
    rules = {"it": rule, "absent": {"selector": ".none"}}
    assert embedded.post("/scrape", {"url": product, "extract": rules})["extract"] == {"it": value}


def test_a_callers_rules_are_bounded(embedded, site):
    site.pages["/"] = html("A", text="a" * 100_000 + "!")

    def extract(*transform):
        body = {"url": site / "/", "extract": {"x": {"selector": "p", "transform": transform}}}
        return embedded.request("POST", "/scrape", body).json()

    assert extract({"regex": "^(a+)+$"})["extract"] == {}
    assert "RE2" in extract({"regex": r"(a)\1"})["error"]
    assert "over 32 MB" in extract(*[{"replace": {"from": "a", "to": "a" * 1000}}] * 3)["error"]


def test_scrape_tells_each_failure(api, site):
    site.pages = {
        "/slow": Reply("late", wait=1),
        "/a.png": Reply(b"\x89", content_type="image/png"),
    }

    def code_of(url, **options):
        reply = api.request("POST", "/scrape", {"url": url, **options})
        return reply.status_code, reply.json()["code"]

    missing = api.post("/scrape", {"url": site / "/none"})
    assert (missing["success"], missing["status_code"]) == (False, 404)
    assert code_of(site / "/slow", timeout_ms=100) == (500, "timeout")
    assert code_of(f"http://127.0.0.1:{free_port()}/") == (500, "fetch_error")
    assert code_of(site / "/a.png") == (400, "bad_request")
    assert code_of("file:///etc/hostname") == (400, "validation_error")
    assert code_of(site / "/", formats=["pdf"]) == (400, "validation_error")
    assert code_of(site / "/", include_selectors=["<"]) == (400, "validation_error")


def test_headers_and_cookies_stay_with_their_caller_and_host(embedded, site, other_site):
    site.pages["/"] = Reply(status=302, headers={"Location": other_site / "/", "Set-Cookie": "a=1"})
    embedded.post("/scrape", {"url": site / "/", "headers": {"X-Token": "mine", "Cookie": "b=2"}})
    embedded.post("/scrape", {"url": site / "/"})
    sent = [(hit.headers["X-Token"], hit.headers["Cookie"]) for hit in site.hits + other_site.hits]
    assert sent == [("mine", "b=2"), *[(None, None)] * 3]


def test_parse_takes_an_upload_or_a_url(api, product):
    def upload(name, content, **form):
        return api.request("POST", "/parse", files={"file": (name, content)}, data=form)

    options = json.dumps({"formats": ["links"]})
    page = upload("k.html", PRODUCT.encode("utf-16"), url="https://a.test/k", options=options)
    assert page.json()["links"] == ["https://a.test/shop"]
    assert upload("notes.md", "# Notes\n\nA *b*").json()["metadata"]["title"] == "Notes"
    assert upload("a.png", b"\x89PNG").status_code == 400
    assert upload("k.html", PRODUCT, options="{").status_code == 400
    assert api.post("/parse", {"url": product})["metadata"]["title"] == "Kettle"


def test_a_batch_is_a_job_with_the_results_of_scrape(api, site, other_site, product):
    other_site.pages = {"/old": redirect("/new"), "/new": html("New", "/further")}
    urls = [product, other_site / "/old", site / "/none"]
    options = {"formats": ["markdown", "links"], "extract": {"name": {"selector": "title"}}}
    created = api.post("/batch/scrape", {"urls": urls, "headers": {"X-Token": "t"}, **options})
    results = {path_of(each["url"]): each for each in api.results(created["job_id"])}
    alone = api.post("/scrape", {"url": product, **options})
    del alone["scrape_duration_ms"]
    assert results["/k"] == alone | {"outcome": "new"}
    assert results["/new"]["extract"] == {"name": "New"}
    assert (results["/none"]["success"], results["/none"]["status_code"]) == (False, 404)
    assert results["/old"]["error"] == f"redirects to {other_site / '/new'}"
    assert (len(results), other_site.asked) == (4, ["/old", "/new"])
    assert api.get("/page", url=product, job_id=created["job_id"])["markdown"] == alone["markdown"]
    assert other_site.page_hits[0].headers["X-Token"] == "t"


def test_a_batch_keeps_to_its_time_out(embedded, site):
    site.pages = {"/": html("Quick"), "/slow": Reply(html("Slow"), wait=20)}
    body = {"urls": [site / "/", site / "/slow"], "timeout_ms": 2000}
    results = embedded.results(embedded.post("/batch/scrape", body)["job_id"])
    assert {path_of(it["url"]): it["success"] for it in results} == {"/": True, "/slow": False}


def test_cookies_last_for_one_scrape(embedded, site):
    welcome = Reply(status=302, headers={"Location": "/", "Set-Cookie": "ok=1"})
    site.pages["/"] = lambda hit: html("In") if hit.headers["Cookie"] == "ok=1" else welcome
    for _ in range(2):
        assert embedded.post("/scrape", {"url": site / "/"})["metadata"]["title"] == "In"
    assert [hit.headers["Cookie"] for hit in site.hits] == [None, "ok=1", None, "ok=1"]


@pytest.mark.parametrize(
    ("text", "number"),
    [("-$5", -5), ("a .5 b", 0.5), ("12, or 13.", 12), ("1.299,50 €", "none"), ("1,5", "none")],
)
def test_a_number_is_right_or_absent(embedded, site, text, number):
    site.pages["/"] = html("Price", text=text)
    rule = {"selector": "p", "transform": ["parse_number"], "default": "none"}
    answer = embedded.post("/scrape", {"url": site / "/", "extract": {"it": rule}})
    assert answer["extract"] == {"it": number}


def test_values_that_are_nested_too_deeply_are_refused(embedded, site):
    deep = json.loads('{"a":' * 200 + "1" + "}" * 200)
    rules = {"extract": {"it": {"selector": "p", "default": deep}}}
    for path, body in [("/batch/scrape", rules), ("/extract", {"prompt": "All", "schema": deep})]:
        reply = embedded.request("POST", path, {"urls": [site / "/"]} | body)
        assert reply.status_code == 400 and "nested more than 64 deep" in reply.text


@pytest.fixture
def mapped(site):
    entry = "<lastmod>2026-01-02</lastmod><priority>0.8</priority><changefreq>daily</changefreq>"
    site.pages = {
        "/": html("Home", "/a", "/gone", "http://elsewhere.test/"),
        "/a": html("Apples", "/deep", head='<meta name="description" content="Fruit">'),
        "/deep": html("Deep", "/deeper"),
        "/listed": html("Listed", "/behind"),
        "/sitemap.xml": f"<urlset><url><loc>{site / '/listed'}</loc>{entry}</url></urlset>",
    }
    return site


def test_map_lists_the_sitemap_and_then_the_links(api, mapped):
    answer = api.post("/map", {"url": mapped / "/"})
    details = {"lastmod": "2026-01-02", "priority": 0.8, "changefreq": "daily"}
    assert answer["links"] == [
        {"url": mapped / "/listed", "title": "Listed", **details},
        {"url": mapped / "/", "title": "Home"},
        {"url": mapped / "/a", "title": "Apples", "description": "Fruit"},
    ]
    assert (answer["success"], answer["total"]) == (True, 3)


def test_map_keeps_to_its_options(embedded, mapped):
    def paths(**options):
        links = embedded.post("/map", {"url": mapped / "/", **options})["links"]
        return [path_of(link["url"]) for link in links]

    assert paths(get_title=False, get_description=False, limit=2) == ["/listed", "/"]
    assert mapped.asked == ["/"]
    assert paths(search="FRUIT") == ["/a"]
    assert paths(depth=1, sitemap=False) == ["/", "/a", "/deep"]
    assert (
        embedded.request("POST", "/map", {"url": mapped / "/none"}).json()["code"] == "fetch_error"
    )


def test_map_fills_a_small_limit_past_broken_links(embedded, site):
    site.pages = {"/": html("Home", *(f"/gone{n}" for n in range(8)), "/a"), "/a": html("A")}
    links = embedded.post("/map", {"url": site / "/", "limit": 2})["links"]
    assert [path_of(link["url"]) for link in links] == ["/", "/a"]


def test_map_answers_in_time_with_what_it_has(embedded, mapped):
    mapped.pages["/robots.txt"] = "User-agent: *\nCrawl-delay: 2"
    answer = embedded.post("/map", {"url": mapped / "/", "timeout_ms": 3500})
    assert {"url": mapped / "/a"} in answer["links"]
    assert "timeout_ms" in answer["warning"]


def test_the_map_command_needs_no_server(mapped):
    done = scrapix("map", mapped / "/", "--no-sitemap")
    assert (done.returncode, done.stderr) == (0, "")
    assert list(map(path_of, done.stdout.split())) == ["/", "/a", "/gone"]
