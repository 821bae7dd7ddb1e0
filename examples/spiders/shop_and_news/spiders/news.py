"""JSON: a paged POST API, with a record for each story. `scrapy crawl news`"""

from scrapy.http import JsonRequest

from scrapix_scrapy import ScrapixSpider, page


class NewsSpider(ScrapixSpider):
    name = "news"
    config = {"start_urls": ["https://news.example.com/"], "index_uid": "news"}

    @page("/", follow=False)
    def home(self, response):
        yield JsonRequest(response.urljoin("/api/stories"), data={"after": None})

    @page("/api/stories")
    def stories(self, response):
        reply = response.json()
        for story in reply["stories"]:
            yield {"key": story["id"], "url": story["link"], "title": story["headline"]}
        if reply["next"]:
            yield JsonRequest(response.url, data={"after": reply["next"]})
