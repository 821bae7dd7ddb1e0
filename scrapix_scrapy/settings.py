"""The Scrapy settings of this project."""

BOT_NAME = "scrapix"
ADDONS = {"scrapix_scrapy.Addon": 100}
# `scrapy list`, which scrapyd asks, runs no add-on.
SPIDER_MODULES = ["scrapix_scrapy.spiders"]
COMMANDS_MODULE = "scrapix_scrapy.commands"
LOG_LEVEL = "INFO"
