SPIDER_MODULES = ["shop_and_news.spiders"]
ADDONS = {"scrapix_scrapy.Addon": 100}
