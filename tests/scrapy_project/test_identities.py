"""One run never refetches, rewrites or removes the documents of another."""

import json
import shutil

import pytest

from scrapix_scrapy import crawl
from tests.support.running import ask, config_for, path_of, save
from tests.support.site import html

SHOP = """
    class Shop({base}):
        name = "shop"
        config = {config!r}
        cat = "all"

        async def start(self):
            yield scrapy.Request(self.config["start_urls"][0])

        def parse(self, response):
            yield {{"url": response.url, "title": self.cat}}
            yield from response.follow_all(css=f"a[href*={{self.cat}}]")
"""
SCHEDULER = {"SCHEDULER": "scrapix_scrapy.scheduler.FrontierScheduler"}


@pytest.fixture
def shop(site, project):
    site.pages = {"/": html("Home", "/shoes", "/hats"), "/shoes": html("S"), "/hats": html("H")}

    def make(base, config):
        run = project(SHOP.format(base=base, config=config), **SCHEDULER)

        def crawl_shop(*arguments):
            site.hits.clear()
            done = run("shop", *arguments)
            assert done.returncode == 0, done.stderr

        return crawl_shop

    return make


def exported(folder, config, *options):
    ask("export", "-f", save(folder, config), "--output", folder / "out.jsonl", *options)
    return [json.loads(row) for row in (folder / "out.jsonl").read_text().splitlines()]


def titles(documents):
    return sorted((path_of(each["url"]), each["title"]) for each in documents)


@pytest.mark.parametrize("base", ["ScrapixSpider", "scrapy.Spider"])
def test_runs_with_other_arguments_keep_their_own_documents(site, shop, tmp_path, base):
    config = config_for(site, sitemap={"enabled": False})
    crawl_shop = shop(base, config)
    crawl_shop("-a", "cat=shoes")
    shoes = exported(tmp_path, config)
    crawl_shop("-a", "cat=hats")

    assert site.asked == ["/", "/hats"]
    assert titles(exported(tmp_path, config)) == [
        ("/", "hats"),
        ("/", "shoes"),
        ("/hats", "hats"),
        ("/shoes", "shoes"),
    ]
    assert exported(tmp_path, config, "--owner", shoes[0]["_owner"]) == shoes

    crawl_shop("-a", "cat=shoes", "-a", "reextract=1")
    assert site.hits == [] and ask("jobs")[0]["pages"]["unchanged"] == 2


def test_site_and_a_spider_share_an_index_with_no_saved_state(
    site, shop, in_meilisearch, state_dir, tmp_path
):
    config = config_for(site, features={"chunks": {"enabled": True}}, **in_meilisearch)
    crawl_shop = shop("ScrapixSpider", config)
    crawl_shop()
    shutil.rmtree(state_dir)
    generic = list(crawl(config).documents())
    shutil.rmtree(state_dir)
    crawl_shop()

    owner = site.url.removeprefix("http://")
    assert site.asked == ["/"]
    assert titles(generic) == [("/", "Home"), ("/hats", "H"), ("/shoes", "S")]
    assert exported(tmp_path, config, "--owner", f"{owner}#spider:site") == generic
    assert titles(exported(tmp_path, config, "--owner", owner)) == [("/", "all")]
