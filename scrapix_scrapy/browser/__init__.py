"""Rendering in Chromium, which has no network access: Scrapy fetches everything for it."""
