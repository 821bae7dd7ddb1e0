"""Crawl4AI over HTTP, breadth-first, with no cache and no delay: `python THIS URL FOLDER`."""

import json
import sys
from pathlib import Path

import uvloop
from crawl4ai import AsyncWebCrawler, BrowserConfig, CacheMode, CrawlerRunConfig
from crawl4ai.async_crawler_strategy import AsyncHTTPCrawlerStrategy
from crawl4ai.content_scraping_strategy import LXMLWebScrapingStrategy
from crawl4ai.deep_crawling import BFSDeepCrawlStrategy, FilterChain, URLPatternFilter

NOT_PAGES = ["*.png", "*.svg", "*.pdf", "*.txt", "*.py"]


class Scraping(LXMLWebScrapingStrategy):
    """lxml refuses a text that opens with an XML declaration, as PostgreSQL's pages do."""

    def scrap(self, url, html, **options):
        if html.startswith("<?xml"):
            html = html.partition("?>")[2]
        return super().scrap(url, html, **options)


async def crawl(url, folder):
    only_pages = [URLPatternFilter(f"{url}*"), URLPatternFilter(NOT_PAGES, reverse=True)]
    config = CrawlerRunConfig(
        deep_crawl_strategy=BFSDeepCrawlStrategy(100, FilterChain(only_pages)),
        scraping_strategy=Scraping(),
        cache_mode=CacheMode.DISABLED,
        semaphore_count=16,
        mean_delay=0,
        max_range=0,
        verbose=False,
    )
    async with AsyncWebCrawler(
        AsyncHTTPCrawlerStrategy(), BrowserConfig(verbose=False), base_directory=folder
    ) as crawler:
        results = await crawler.arun(url, config)
    rows = ({"url": page.url, "markdown": str(page.markdown)} for page in results if page.success)
    Path(folder, "pages.jsonl").write_text("\n".join(map(json.dumps, rows)))


if __name__ == "__main__":
    uvloop.run(crawl(*sys.argv[1:]))
