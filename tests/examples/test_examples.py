import json
import re
import shutil

import pytest

from scrapix_scrapy.config.loading import load_config
from tests.support.running import PROJECT, config_for, crawl, indexed, path_of, run
from tests.support.servers import NginxServer
from tests.support.site import Reply, html

EXAMPLES = PROJECT / "examples"


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    with NginxServer(tmp_path_factory.mktemp("nginx"), EXAMPLES / "site") as server:
        yield server.url + "/"


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.json")), ids=lambda path: path.name)
def test_each_config_is_valid(path, monkeypatch):
    for name in re.findall(r"\$\{(\w+)\}", path.read_text()):
        monkeypatch.setenv(name, "secret")
    assert load_config(path).warnings == []


def test_the_demo_crawls_and_searches_twice_over(tmp_path):
    for counts in ("4 new", "4 unchanged"):
        result = run("python", EXAMPLES / "demo.py", cwd=tmp_path)
        assert counts in result.stderr
        assert " 1. Raising a starter" in result.stdout


def test_the_demo_takes_a_url(sample, tmp_path):
    result = run("python", EXAMPLES / "demo.py", sample, cwd=tmp_path)
    assert result.returncode == 0
    assert f"    {sample}" in result.stdout


def test_the_products_config(site):
    product = {"@type": "Product", "name": "Pot", "releaseDate": "2024-01-01T00:00:00Z"}
    head = f'<script type="application/ld+json">{json.dumps(product)}</script>'
    site.pages = {
        "/": html("Shop", "/products/pot", "/cart/add", "/products/pot?x=1&sort=up"),
        "/products/pot": html("Pot", text='<b class="price">12</b><img src="/pot.png">', head=head),
    }
    config = json.loads((EXAMPLES / "products.json").read_text()) | {"start_urls": [site.url]}
    [document] = crawl(config).documents
    assert document["custom"] == {"price": "12", "image": site / "pot.png"}
    assert document["schema"]["releaseDate"] == 1704067200
    assert site.asked == ["/", "/products/pot"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["to_langchain.py"], "guide/starter.html"),
        (["to_llamaindex.py"], "guide/loaf.html"),
        (["to_qdrant.py", "fridge"], "guide/starter.html"),
    ],
)
def test_the_rag_examples(sample, arguments, expected):
    script, *rest = arguments
    result = run("python", EXAMPLES / "rag" / script, sample, *rest)
    assert result.returncode == 0, result.stderr
    assert sample + expected in result.stdout


def run_spider(name, site, *arguments):
    result = run("scrapy", "crawl", name, f"-aurl={site.url}", *arguments, cwd=EXAMPLES / "spiders")
    assert "Traceback" not in result.stderr
    return {each["title"]: each for each in indexed(config_for(site, index_uid=name))}


def test_the_shop_spider_carries_data_and_is_rebuilt_from_the_archive(site, state_dir):
    def product(name):
        return (
            f"<h1>{name}</h1><b class=price>€ 9.5</b><div class=description><b>{name}</b> pot</div>"
        )

    site.pages = {
        "/": html("Shop", "/categories/pots"),
        "/categories/pots": "<h1>Pots</h1><a class=product href=/p/1></a><a rel=next href=pots/2>",
        "/categories/pots/2": "<h1>Pots</h1><a class=product href=/p/2>2</a><a href=/ignored>x</a>",
        "/p/1": product("Red"),
        "/p/2": product("Blue"),
    }
    hits = run_spider("shop", site)
    assert hits.keys() == {"Shop", "Red", "Blue"}
    fields = [hits["Blue"][name] for name in ("price", "category", "markdown", "content")]
    assert fields == [9.5, "Pots", "**Blue** pot", "Blue pot"]
    assert "html" not in hits["Blue"]
    assert sorted(site.asked) == sorted(site.pages)

    site.hits = []
    shutil.rmtree(state_dir / "indexes")
    assert run_spider("shop", site, "-areextract=1")["Blue"]["category"] == "Pots"
    assert site.hits == []


def test_the_news_spider_keeps_a_record_that_moves_to_another_page(site, back_end):
    stories = [1, 2, 3, 4]

    def api(hit):
        start = json.loads(hit.body)["after"] or 0
        page = [{"id": n, "link": f"/s/{n}", "headline": f"Story {n}"} for n in stories[start:][:2]]
        reply = {"stories": page, "next": start + 2 if stories[start + 2 :] else None}
        return Reply(json.dumps(reply), content_type="application/json")

    site.pages = {"/": html("News"), "/api/stories": api}
    assert len(run_spider("news", site)) == 4
    stories[:] = [5, 1, 2, 4]
    hits = run_spider("news", site)
    assert sorted(path_of(hit["url"]) for hit in hits.values()) == ["/s/1", "/s/2", "/s/4", "/s/5"]
    assert {hit.method for hit in site.hits if hit.path == "/api/stories"} == {"POST"}
