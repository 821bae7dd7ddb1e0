"""Scrapix for Scrapy: keep a search index in step with a website."""

__version__ = "0.1.0"
