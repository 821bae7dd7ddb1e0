"""Scrapy commands. A project opts in with `COMMANDS_MODULE = "scrapix_scrapy.commands"`."""
