"""A user's Scrapy project in one file, written against the first release. It must keep working."""

from scrapy import Request

from scrapix_scrapy import ScrapixSpider, page

ADDONS = {"scrapix_scrapy.Addon": 100}
COMMANDS_MODULE = "scrapix_scrapy.commands"
SPIDER_MODULES = ["shop"]
SCRAPIX_FLUSH_SECONDS = 0.2


class ShopSpider(ScrapixSpider):
    """`scrapy crawl shop -a region=north`."""

    name = "shop"
    config = {
        "start_urls": ["http://127.83.41.7:18431/shop/"],
        "index_uid": "shop",
        "sitemap": {"enabled": False},
        "concurrency": {"max_concurrent_requests": 2},
    }

    @page("/shop/", "/shop/aisle", follow=False)
    def shelf(self, response):
        for position, link in enumerate(response.css("a::attr(href)").getall()):
            if link.endswith("aisle"):
                yield response.follow(link)
                continue
            yield Request(
                response.urljoin(link),
                callback=self.product,
                method="POST",
                body=f"region={self.region}",
                headers={"X-Shelf": str(position)},
                meta={"shelf": {"url": response.url, "tags": ["café", None]}},
                cb_kwargs={"position": position},
            )

    def product(self, response, position):
        for size in ("small", "large"):
            yield {
                "key": size,
                "title": f"{response.css('title::text').get()}, {size}",
                "html": response.css("main").get(),
                "region": self.region,
                "position": position,
                "shelf": response.meta["shelf"],
            }
