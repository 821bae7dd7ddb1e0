"""Plain Scrapy: `python with_scrapy.py obvious|floor URL FOLDER`."""

import re
import sys
from pathlib import Path

from scrapy import Request, Spider
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.linkextractors import LinkExtractor

CONCURRENCY = 16


class Obvious(Spider):
    """Scrapy with LinkExtractor, markdownify and datasketch, each used as its docs show."""

    name = "obvious"

    async def start(self):
        from datasketch import MinHashLSH

        self.links = LinkExtractor(allow=f"^{re.escape(self.url)}")
        self.seen = MinHashLSH(threshold=0.9)
        yield Request(self.url)

    def parse(self, response):
        from datasketch import MinHash
        from markdownify import markdownify

        yield from response.follow_all(self.links.extract_links(response))
        markdown, sketch = markdownify(response.text), MinHash()
        words = markdown.lower().split()
        for shingle in set(zip(words, words[1:], words[2:], strict=False)):
            sketch.update(" ".join(shingle).encode())
        is_duplicate = bool(self.seen.query(sketch))
        if not is_duplicate:
            self.seen.insert(response.url, sketch)
        yield {"url": response.url, "markdown": None if is_duplicate else markdown}


class Floor(Spider):
    """Scrapy only fetching the URLs in FOLDER/urls.txt."""

    name = "floor"

    async def start(self):
        for url in (Path(self.folder) / "urls.txt").read_text().split():
            yield Request(url)

    def parse(self, response):
        yield {"url": response.url}


if __name__ == "__main__":
    kind, url, folder = sys.argv[1:]
    settings = {
        "CONCURRENT_REQUESTS": CONCURRENCY,
        "CONCURRENT_REQUESTS_PER_DOMAIN": CONCURRENCY,
        "FEEDS": {f"{folder}/pages.jsonl": {"format": "jsonlines", "overwrite": True}},
        "LOG_LEVEL": "WARNING",
        "REMOTE_CONTROL_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
    }
    process = AsyncCrawlerProcess(settings)
    process.crawl({"obvious": Obvious, "floor": Floor}[kind], url=url, folder=folder)
    process.start()
