"""The index that `-f FILE` or `--index-uid I` names."""

from argparse import Namespace

from scrapix_scrapy.cli.terminal import load
from scrapix_scrapy.config.crawl import CrawlConfig
from scrapix_scrapy.config.environment import Environment
from scrapix_scrapy.errors import ScrapixError
from scrapix_scrapy.stores.index import Index, open_index


def named_index(arguments: Namespace) -> tuple[Index, CrawlConfig]:
    """With `--index-uid`, the config is a stand-in that holds what the environment says."""
    stand_in = {"start_urls": ["http://localhost/"], "index_uid": arguments.index_uid}
    config = load(arguments.file or stand_in)
    index = open_index(config, Environment.read().state_dir)
    if not index.exists():
        advice = "" if arguments.file else ", or give its config with -f if that names a back end"
        raise ScrapixError(
            f"there is no index {config.index!r} yet ({index.location}): crawl first{advice}"
        )
    return index, config
