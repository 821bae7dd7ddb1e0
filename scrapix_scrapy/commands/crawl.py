"""`scrapy crawl`, with an exit code that says whether the job succeeded."""

import argparse

from scrapy.commands import crawl

from scrapix_scrapy._compat import KeepCrawlerMixin
from scrapix_scrapy.errors import EXIT_CODE_STAT


class Command(KeepCrawlerMixin, crawl.Command):
    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        super().run(args, opts)
        self.exitcode = self.exitcode or self.crawler.stats.get_value(EXIT_CODE_STAT, 0)
