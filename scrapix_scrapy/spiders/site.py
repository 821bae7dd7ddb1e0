"""The generic spiders: the config says all."""

from scrapix_scrapy.spiders.base import ScrapixSpider


class SiteSpider(ScrapixSpider):
    """`scrapy crawl site -a config=FILE_OR_JSON`, or `-a url=URL`."""

    name = "site"


class ReextractSpider(ScrapixSpider):
    """Makes the documents of `site` again from its archive, without a request to the site."""

    name = "reextract"
    reextract = True
    _reads_archive_of = "site"
