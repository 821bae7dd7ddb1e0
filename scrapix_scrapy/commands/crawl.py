"""`scrapy crawl`, with an exit code that tells whether the job did its work."""

import argparse

from scrapy import Spider
from scrapy.commands import crawl
from scrapy.crawler import Crawler

from scrapix_scrapy.errors import EXIT_CODE_STAT


class Command(crawl.Command):
    def _create_crawler(self, spidercls: type[Spider] | str) -> Crawler:
        self._crawler = super()._create_crawler(spidercls)
        return self._crawler

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        super().run(args, opts)
        self.exitcode = self.exitcode or self._crawler.stats.get_value(EXIT_CODE_STAT, 0)
