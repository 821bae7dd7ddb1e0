"""HTML: a listing tells each product its category. `scrapy crawl shop`"""

from scrapix_scrapy import ScrapixSpider, page


class ShopSpider(ScrapixSpider):
    name = "shop"
    config = {"start_urls": ["https://shop.example.com/"], "index_uid": "shop"}

    @page("/categories/**", follow=False)
    def category(self, response):
        name = response.css("h1::text").get()
        for link in response.css("a.product"):
            yield response.follow(link, self.product, cb_kwargs={"category": name})
        yield from response.follow_all(css="a[rel=next]")

    def product(self, response, category):
        yield {
            "title": response.css("h1::text").get(),
            "price": float(response.css(".price::text").re_first(r"[\d.]+")),
            "category": category,
            "html": response.css(".description").get(),
        }
