"""Runs the spiders as a user's script would, and prints the settings and stats that they had.

The argument is a JSON list of [spider, arguments, settings].
"""

import json
import sys

from scrapy import Spider
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.settings import BaseSettings, Settings
from scrapy.utils.misc import load_object

COMPONENT_SETTINGS = ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES", "ITEM_PIPELINES")


class PlainSpider(Spider):
    name = "plain"

    async def start(self):
        yield {"url": "http://127.0.0.1/item", "content": "some words"}


def note_settings_read(names):
    get = BaseSettings.get

    def noting(self, name, default=None):
        names.add(name)
        return get(self, name, default)

    BaseSettings.get = noting


def described(crawler):
    settings = crawler.settings
    orders = {
        load_object(component).__name__: order
        for name in COMPONENT_SETTINGS
        for component, order in settings[name].items()
        if order is not None
    }
    numbers = {name: value for name, value in settings.items() if isinstance(value, int | float)}
    ours = {name: value for name, value in numbers.items() if name.startswith("SCRAPIX_")}
    stats = {key: it for key, it in crawler.stats.get_stats().items() if key.startswith("scrapix/")}
    return {"orders": orders, "settings": ours, "stats": stats}


def main():
    read, crawlers = set(), []
    note_settings_read(read)
    project = Settings()
    project.setmodule("scrapix_scrapy.settings", "project")
    process = AsyncCrawlerProcess(project)
    for spider, arguments, settings in json.loads(sys.argv[1]):
        crawlers.append(process.create_crawler(PlainSpider if spider == "plain" else spider))
        crawlers[-1].settings.setdict(settings, "cmdline")
        process.crawl(crawlers[-1], **arguments)
    process.start()
    ours = sorted(name for name in read if str(name).startswith("SCRAPIX_"))
    print(json.dumps({"read": ours, "runs": [described(each) for each in crawlers]}))


if __name__ == "__main__":
    main()
