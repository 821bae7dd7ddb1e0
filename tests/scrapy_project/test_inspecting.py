"""`scrapix inspect` and broken links for a spider's own requests and items."""

from tests.support.running import ask
from tests.support.site import html, redirect


def test_a_plain_spiders_pages_and_items_are_explained(site, project):
    site.pages = {"/": html("Home", "/a", "/gone", "/old"), "/a": html("A")}
    site.pages["/old"] = redirect("/nowhere")
    crawl = project(
        f"""
        class Shop(scrapy.Spider):
            name, start_urls = "shop", [{site / "/"!r}]

            def parse(self, response):
                yield from response.follow_all(css="a", callback=self.product)

            def product(self, response):
                yield {{"url": {site / "/kettle"!r}, "title": "Kettle", "content": "It boils."}}
        """,
        SCHEDULER="scrapix_scrapy.scheduler.FrontierScheduler",
        ITEM_PIPELINES={"scrapix_scrapy.pipelines.IndexPipeline": 900},
    )
    done = crawl("shop")
    assert done.returncode == 0, done.stderr
    [job] = ask("jobs")

    def inspect(path):
        return ask("inspect", site / path, "--index-uid", job["index_uid"])

    assert (inspect("/a")["outcome"], inspect("/a")["linked_from"]) == ("new", [site / "/"])
    assert inspect("/kettle")["documents"][0]["title"] == "Kettle"
    assert inspect("/other")["reason"] == "the spider shop made no request for it"
    links = ask("report", job["job_id"])["broken_links"]
    assert {link["url"]: link["linked_from"] for link in links} == {
        site / "/gone": [site / "/"],
        site / "/old": [site / "/"],
    }
