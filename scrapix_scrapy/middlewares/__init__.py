"""Downloader and spider middlewares. The add-on enables them for Scrapix spiders."""
