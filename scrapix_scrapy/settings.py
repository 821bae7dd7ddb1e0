"""The Scrapy settings of this project."""

BOT_NAME = "scrapix"
ADDONS = {"scrapix_scrapy.Addon": 100}
COMMANDS_MODULE = "scrapix_scrapy.commands"
LOG_LEVEL = "INFO"
